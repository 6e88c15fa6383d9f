"""A recurrent layer (ISL section 10.5), run by PyTorch's kernels on weights that are passed in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fhat.models.deep.backend import Tensor
from fhat.models.deep.dense import glorot
from fhat.models.deep.network import Layer
from fhat.numerics.arrays import Array

GATES = {"simple": 1, "gru": 3, "lstm": 4}


@dataclass(frozen=True)
class Recurrence:
    cell: str
    inputs: int
    units: int

    def layer(self, steps: int) -> Layer:
        rows = GATES[self.cell] * self.units
        weights = rows * (self.inputs + self.units)
        name = "recurrent, tanh" if self.cell == "simple" else self.cell.upper()
        return Layer(name, (self.units,), weights + 2 * rows, weights * steps)

    def initial(self, random: np.random.Generator) -> list[Array]:
        """In PyTorch's order. Orthogonal weights and an open forget gate preserve the state."""
        units, gates = self.units, GATES[self.cell]
        entering = glorot(random, (gates * units, self.inputs), self.inputs, gates * units)
        carried = np.linalg.qr(random.normal(size=(gates * units, units))).Q
        if self.cell == "simple":
            carried *= 0.5  # With no gate to forget by, old inputs would count as much as new.
        bias = np.zeros(gates * units, np.float32)
        if self.cell == "lstm":
            bias[units : 2 * units] = 1
        return [entering, carried.astype(np.float32), bias, np.zeros_like(bias)]

    def states(self, weights: Sequence[Tensor], sequences: Tensor) -> Tensor:
        """From (rows, steps, inputs) to (rows, steps, units)."""
        import torch

        start = sequences.new_zeros(1, len(sequences), self.units)
        kernel: Tensor = {"simple": torch.rnn_tanh, "gru": torch.gru, "lstm": torch.lstm}[self.cell]
        return kernel(
            sequences,
            (start, start) if self.cell == "lstm" else start,
            list(weights),
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=weights[0].requires_grad,
            bidirectional=False,
            batch_first=True,
        )[0]
