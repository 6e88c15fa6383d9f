"""Networks of dense layers (ISL sections 10.1 and 10.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.core.settings import flag, setting
from fhat.data.sample import Sample
from fhat.models.deep.backend import Tensor, to_tensor
from fhat.models.deep.method import NetworkMethod, PublicNetwork, Validation, widths
from fhat.models.deep.network import Layer
from fhat.models.deep.scaling import LARGEST_INPUT, Scaling
from fhat.numerics.arrays import Array, is_sparse, reciprocal_or_zero


@dataclass(frozen=True)
class NeuralNet(NetworkMethod):
    """A neural network of dense layers, for a numeric response or for classes.

    `layers` gives the units in each hidden layer, such as 50 or [256, 128]. Predictors are
    standardised unless `scale=False`; a sparse matrix stays sparse. `dropout` is the share of
    hidden units dropped at each step, and `ridge` and `lasso` penalise the weights. Without
    `epochs`, training stops when the error on held-out rows has not fallen for `patience` epochs,
    and the network is then trained on all rows for the best number.

    >>> import fhat as fh
    >>> fit = fh.neural_net("Species ~ .", fh.datasets.load("iris"), layers=[16, 8], epochs=60)
    >>> fit.layers["parameters"].tolist()
    [0, 80, 136, 27]
    >>> fit.predict([[5.0, 3.4, 1.5, 0.2]]).item()
    'setosa'
    """

    layers: tuple[int, ...] = setting((64,), widths)
    scale: bool = setting(True, flag)

    name = "neural_net"
    title = "Neural network"
    accepts = ("weights", "sparse")
    default_cv = Validation(most_rows_for_folds=1000)

    def body(self, sample: Sample) -> "Columns":
        x: Any = sample.x
        columns, sparse = x.shape[1], is_sparse(x)
        if not self.scale:
            scaling = Scaling.none(columns)
        elif sparse:  # Centring would fill the matrix, and a rare word's deviation is tiny.
            largest = abs(x).max(axis=0).toarray().ravel()
            scaling = Scaling(np.zeros(columns), reciprocal_or_zero(largest))
        else:
            scaling = Scaling.standard(x)
        # Adam moves each weight by about the learning rate, and a unit by that for each input.
        inputs = max(x.nnz / len(sample), 1) if sparse else columns
        return Columns(scaling, float(f"{min(0.01, 0.02 / inputs**0.5, 0.5 / inputs):.1g}"))


@dataclass(frozen=True, eq=False)
class Columns:
    """The body of a plain network, whose features are the predictors themselves."""

    scaling: Scaling
    learning_rate: float

    @property
    def layers(self) -> list[Layer]:
        return [Layer("input", (len(self.scaling.factor),), 0, 0)]

    def encode(self, x: Any) -> Array:
        if not is_sparse(x):
            return self.scaling(x)
        if self.scaling.centre.any():
            return self.scaling(x.toarray())
        scaled = x.tocsr(copy=True)
        values = scaled.data * self.scaling.factor[scaled.indices]
        scaled.data = np.clip(values, -LARGEST_INPUT, LARGEST_INPUT).astype(np.float32)
        return scaled

    def initial(self, random: np.random.Generator) -> list[Array]:
        return []

    def features(
        self, weights: Sequence[Tensor], inputs: Array, device: str, random: object
    ) -> Tensor:
        return to_tensor(inputs, device)


neural_net = PublicNetwork(NeuralNet)
