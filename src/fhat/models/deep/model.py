"""A trained network: its weights as NumPy arrays, and what it says of itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.pictures import fit_charts
from fhat.core.protocols import fit_property
from fhat.data.sample import Sample
from fhat.display.chart import INK, Band, Chart, Line, Mark, Rule
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Table
from fhat.models.deep.backend import Tensor, gpus, to_tensor
from fhat.models.deep.network import Network
from fhat.numerics.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class NetworkModel:
    network: Network
    arrays: tuple[Array, ...]
    losses: Floats  # per epoch, over the minibatches as they were met, with dropout on
    batch_size: int
    learning_rate: float
    device: str
    doubts: tuple[str, ...] = ()

    @property
    def settled(self) -> dict[str, Any]:
        own = ("batch_size", "learning_rate", "device")
        return {name: getattr(self, name) for name in own} | getattr(
            self.network.body, "settled", {}
        )

    @cached_property
    def _on_device(self) -> tuple[list[Tensor], str]:
        """A saved model may have come to a machine without its GPU."""
        device = self.device if self.device in gpus() else "cpu"
        return [to_tensor(np.array(values), device) for values in self.arrays], device

    def predict(self, rows: Sample) -> Floats:
        weights, device = self._on_device
        return self.network.predict(weights, self.network.body.encode(rows.x), device)

    @fit_property
    def layers(self, fit: Fit) -> pd.DataFrame:
        """A row per layer: the shape of its output, and how many parameters it has."""
        rows = [
            (layer.name, " × ".join(f"{side:,}" for side in layer.output), layer.weights)
            for layer in self.network.layers
        ]
        return pd.DataFrame(rows, columns=["layer", "output", "parameters"])

    @fit_property
    def weights(self, fit: Fit) -> list[Array]:
        """Each layer's weights and biases, from the input on, for standardised data."""
        return [values.copy() for values in self.arrays]

    @fit_property
    def history(self, fit: Fit) -> pd.DataFrame:
        """A row per epoch: the training loss and, if `epochs` was tuned, the held-out error."""
        table = pd.DataFrame({"epoch": np.arange(len(self.losses)) + 1, "training": self.losses})
        if fit.tuning is None:
            return table
        held_out = fit.tuning.table.rename(columns={"epochs": "epoch", "error": "held_out"})
        return table.merge(held_out[["epoch", "held_out", "std_error"]], "outer", "epoch")

    def glance(self, fit: Fit) -> dict[str, float]:
        figures = {"parameters": self.network.size, "epochs": len(self.losses)}
        return {**figures, "training_loss": self.losses[-1]}

    def describe(self, fit: Fit) -> list[Block]:
        given = {name: fit.settings[name] for name in ("dropout", "ridge", "lasso")}
        restraints = [f"{name} {number(value)}" for name, value in given.items() if value]
        facts = {
            "Parameters": self.network.size,
            "Epochs": len(self.losses),
            "Batch size": self.batch_size,
            "Learning rate": self.learning_rate,
            "Regularisation": ", ".join(restraints) or "none",
            f"Training {self._loss_label}": self.losses[-1],
            "Device": self.device,
        }
        return [Table(self.layers(fit)), Facts(facts)]

    def charts(self, fit: Fit) -> list[Chart]:
        """The learning curve and, where the training rows are at hand, the fit itself."""
        history, tuning = self.history(fit), fit.tuning
        few = len(history) <= 30
        marks: list[Mark] = [Line(history["epoch"], history["training"], "training", dots=few)]
        charts = [Chart("Learning curve", "Epoch", self._loss_label.capitalize(), marks)]
        if tuning is not None and tuning.metric in ("mse", "log_loss"):
            rows = history.dropna(subset="held_out")
            epoch, error, spread = rows["epoch"], rows["held_out"], rows["std_error"]
            marks += [
                Band(epoch, error - spread, error + spread, colour=1),
                Line(epoch, error, "held out, ± 1 standard error", 1, dots=len(rows) <= 30),
                Rule(x=len(self.losses), label=f"chosen: {len(self.losses):,}", colour=INK),
            ]
        elif tuning is not None:
            charts += tuning.charts()
        return charts if fit.training is None else [*charts, *fit_charts(fit)]

    @property
    def _loss_label(self) -> str:
        return "log loss" if self.network.classes else "mean squared error"
