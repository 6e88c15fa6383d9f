"""What every network is: a body that makes features, then dense layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np

from fhat.models.deep.backend import Tensor, single_torch_thread
from fhat.models.deep.dense import DenseLayers
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.threads import map_blocks

_WORK_PER_BLOCK = 200_000_000  # multiplications, in prediction


class Layer(NamedTuple):
    name: str
    output: tuple[int, ...]  # its shape, for one row
    weights: int
    work: int  # multiplications per row


class Body(Protocol):
    """The part in which networks differ. It also holds the scales or words of the training rows."""

    @property
    def learning_rate(self) -> float:
        """The one to use if none is given."""

    @property
    def layers(self) -> Sequence[Layer]:
        """From the input to the features."""

    def encode(self, x: Floats) -> Array:
        """A design matrix's rows as the network's input."""

    def initial(self, random: np.random.Generator) -> list[Array]:
        """Starting weights, in float32. Those of one dimension are biases."""

    def features(
        self,
        weights: Sequence[Tensor],
        inputs: Array,
        device: str,
        random: np.random.Generator | None,
    ) -> Tensor:
        """(rows, features). There is a `random` only in training."""


@dataclass(frozen=True, eq=False)
class Network:
    """Everything but the weights."""

    body: Any  # a Body
    hidden: tuple[int, ...]
    activation: str
    classes: int  # 0 for a numeric response, which is learned on a standard scale:
    centre: float
    spread: float

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the features, and of each dense layer."""
        return (prod(self.body.layers[-1].output), *self.hidden, self.classes or 1)

    @property
    def layers(self) -> list[Layer]:
        names = [f"dense, {self.activation}"] * len(self.hidden)
        names.append("output, softmax" if self.classes else "output")
        dense = zip(names, pairwise(self.widths), strict=True)
        return [*self.body.layers, *(Layer(n, (b,), (a + 1) * b, a * b) for n, (a, b) in dense)]

    @property
    def work(self) -> int:
        return sum(layer.work for layer in self.layers)

    @property
    def size(self) -> int:
        return sum(layer.weights for layer in self.layers)

    def parts(self, arrays: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        """The body's share of a list of weights or gradients, and the dense layers'."""
        dense = 2 * (len(self.hidden) + 1)
        return arrays[:-dense], arrays[-dense:]

    def predict(self, weights: Sequence[Tensor], inputs: Array, device: str) -> Floats:
        own, dense = self.parts(weights)
        layers = DenseLayers(dense, self.activation)

        def of_block(rows: slice) -> Array:
            with single_torch_thread():
                features = self.body.features(own, inputs[rows], device, None)
                return layers.forward(features)[0].cpu().numpy()

        size = min(max(_WORK_PER_BLOCK // self.work, 8), 4096)
        blocks = map_blocks(of_block, inputs.shape[0], size)
        outputs = np.concatenate([np.empty((0, self.classes or 1)), *blocks])
        if not self.classes:
            return self.centre + self.spread * outputs[:, 0]
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
