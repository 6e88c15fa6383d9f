"""Recurrent networks for time series (ISL section 10.5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from fhat.core.settings import one_of, setting, whole
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError, listing
from fhat.models.deep.backend import Tensor, to_tensor
from fhat.models.deep.method import NetworkMethod, PublicNetwork
from fhat.models.deep.network import Layer
from fhat.models.deep.recurrence import GATES, Recurrence
from fhat.models.deep.scaling import Scaling
from fhat.models.deep.shapes import lagged_columns, row_shape
from fhat.numerics.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Rnn(NetworkMethod):
    """A recurrent neural network, for a table made by `lags` or an array of sequences.

    An array is (n, steps) or (n, steps, series), oldest step first. In a table, the columns named
    like `volume_lag2` make the sequence, and any other predictor is fed in at every step; or
    `steps` cuts the predictors, in order, into that many. `cell` is "simple", "gru" or "lstm", with
    a state of `units` numbers. Tables of lags are validated on forward folds, in row order. The
    other settings are those of `neural_net`.

    >>> import fhat as fh
    >>> table = fh.lags(fh.datasets.load("NYSE"), "log_volume", ["DJ_return"], steps=3)
    >>> fh.rnn("log_volume ~ .", table, units=12, epochs=1).layers["output"].tolist()
    ['3 × 2', '12', '1']
    """

    units: int = setting(16, whole(1, 4096))
    cell: str = setting("simple", one_of(*GATES))
    steps: int | None = setting(None, whole(1))

    name = "rnn"
    title = "Recurrent neural network"

    def adapt(self, sample: Sample) -> Sample:
        _places(sample, self.steps)
        return sample

    def body(self, sample: Sample) -> "Sequences":
        places = _places(sample, self.steps)
        series = np.empty(sample.x.shape[1], np.intp)
        series[places] = np.arange(places.shape[1])
        recurrence = Recurrence(self.cell, places.shape[1], self.units)
        return Sequences(Scaling.standard(sample.x, series), places, recurrence)


def _places(sample: Sample, length: int | None) -> Ints:
    """(steps, inputs): the column of the design matrix that gives each input at each step."""
    columns, shape = sample.x.shape[1], row_shape(sample.design)
    if length is None and shape and prod(shape) == columns:
        length = shape[0]
    if length is not None:
        if columns % length or columns == 0:
            raise UnsuitableError(
                f"steps={length} does not divide the {columns:,} predictors evenly. "
                "Give each step the same columns."
            )
        return np.arange(columns).reshape(length, -1)
    series = lagged_columns(sample.design)
    if not series and sample.design.columns == tuple(f"x{j + 1}" for j in range(max(columns, 1))):
        return np.arange(columns)[:, None]
    if not series:
        raise UnsuitableError(
            "rnn needs sequences, but no predictor is named like `volume_lag1`. Make the table "
            "with fh.lags(), pass an array of (n, steps, series), or say how many `steps` the "
            "predictors make."
        )
    (first, steps), *others = series.items()
    for name, own in others:
        if own.keys() != steps.keys():
            raise UnsuitableError(
                f"rnn needs the same lags of every series, but `{first}` has "
                f"{listing(sorted(steps), quote='')} and `{name}` has "
                f"{listing(sorted(own), quote='')}. Use all of a series' lags, or none."
            )
    lagged = {place for own in series.values() for place in own.values()}
    constant = [place for place in range(columns) if place not in lagged]
    oldest_first = sorted(steps, reverse=True)
    return np.array([[*(own[step] for own in series.values()), *constant] for step in oldest_first])


@dataclass(frozen=True, eq=False)
class Sequences:
    scaling: Scaling
    places: Ints
    recurrence: Recurrence

    learning_rate = 0.003

    @property
    def layers(self) -> list[Layer]:
        steps = Layer("steps × inputs", self.places.shape, 0, 0)
        return [steps, self.recurrence.layer(len(self.places))]

    def encode(self, x: Floats) -> Array:
        return self.scaling(x).take(self.places, axis=1)

    def initial(self, random: np.random.Generator) -> list[Array]:
        return self.recurrence.initial(random)

    def features(
        self, weights: Sequence[Tensor], inputs: Array, device: str, random: object
    ) -> Tensor:
        return self.recurrence.states(weights, to_tensor(inputs, device))[:, -1]


rnn = PublicNetwork(Rnn)
