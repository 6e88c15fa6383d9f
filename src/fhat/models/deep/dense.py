"""The dense layers that end every network, with their backpropagation (ISL section 10.7.1).

The chain rule is written out here because, for layers of this size, autograd's bookkeeping takes
several times as long as the arithmetic.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fhat.models.deep.backend import Tensor, to_tensor
from fhat.numerics.arrays import Array

_FEW_INPUTS = 20


class Activation(NamedTuple):
    apply: Callable[[Tensor], Tensor]  # in place
    slope: Callable[[Tensor], Tensor]  # in terms of the activation's value


ACTIVATIONS = {
    "relu": Activation(lambda z: z.relu_(), lambda a: a.sign()),
    "sigmoid": Activation(lambda z: z.sigmoid_(), lambda a: a - a * a),
    "tanh": Activation(lambda z: z.tanh_(), lambda a: 1 - a * a),
}


def glorot(random: np.random.Generator, shape: Sequence[int], fan_in: int, fan_out: int) -> Array:
    """Starting weights under which signals and gradients keep their size from layer to layer."""
    limit = (6 / (fan_in + fan_out)) ** 0.5
    return (random.random(shape, np.float32) - 0.5) * (2 * limit)


def initial_layers(widths: Sequence[int], random: np.random.Generator) -> list[Array]:
    """Weights (inputs, units) and biases, for each layer in turn.

    Hidden units get random biases, so that their bends lie all over the data. Where there are many
    inputs the first weights start small: training changes them only in the directions of its rows,
    and what is left of them is noise in every prediction.
    """
    arrays = []
    for layer, (inputs, units) in enumerate(pairwise(widths)):
        matrix, bias = glorot(random, (inputs, units), inputs, inputs), np.zeros(units, np.float32)
        if layer < len(widths) - 2:
            bias = glorot(random, (units,), inputs, inputs)
        elif layer:
            matrix *= 0.3  # so that the first predictions are near the mean
        if layer == 0:
            matrix *= min(_FEW_INPUTS / inputs, 1) ** 0.5
        arrays += [matrix, bias]
    return arrays


def dropout_mask(like: Tensor, rate: float, random: np.random.Generator, device: str) -> Tensor:
    """0 for a dropped unit, and for the others the factor that keeps the expected total."""
    size, cut = like.numel(), min(round(rate * 65536), 65535)
    draws = random.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size]
    mask = (draws >= cut).astype(np.float32)
    mask *= 65536 / (65536 - cut)
    return to_tensor(mask.reshape(like.shape), device)


class DenseLayers:
    """`weights` are laid out as by `initial_layers`."""

    def __init__(self, weights: Sequence[Tensor], activation: str) -> None:
        self.layers = list(zip(weights[::2], weights[1::2], strict=True))
        self.transposed = [matrix.t() for matrix in weights[::2]]
        self.activation = ACTIVATIONS[activation]

    def forward(
        self, values: Tensor, mask: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, list[Tensor], list[tuple[Tensor, Tensor | None]]]:
        """The outputs; each layer's inputs; and each hidden layer's activations and mask."""
        inputs, hidden = [values], []
        for matrix, bias in self.layers[:-1]:
            active = self.activation.apply(inputs[-1].mm(matrix).add_(bias))
            kept = None if mask is None else mask(active)
            hidden.append((active, kept))
            inputs.append(active if kept is None else active * kept)
        matrix, bias = self.layers[-1]
        return inputs[-1].mm(matrix).add_(bias), inputs, hidden

    def backward(
        self,
        slopes: Tensor,
        inputs: Sequence[Tensor],
        hidden: Sequence[tuple[Tensor, Tensor | None]],
        gradients: Sequence[Tensor],
    ) -> Tensor:
        """Fill `gradients`, given the loss's slopes in the outputs.

        Returns its slopes in the first layer's units, before their activation.
        """
        import torch

        for layer in reversed(range(len(self.layers))):
            gradients[2 * layer].copy_(inputs[layer].t().mm(slopes))
            torch.sum(slopes, 0, out=gradients[2 * layer + 1])
            if layer:
                active, kept = hidden[layer - 1]
                slopes = slopes.mm(self.transposed[layer]).mul_(self.activation.slope(active))
                slopes = slopes if kept is None else slopes.mul_(kept)
        return slopes
