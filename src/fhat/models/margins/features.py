"""The columns that a support vector machine measures distance on, made as R's e1071 makes them."""

from dataclasses import dataclass

import numpy as np

from fhat.data.sample import Sample
from fhat.numerics.arrays import Floats, Ints, centre_and_spread, reciprocal_or_zero


@dataclass(frozen=True, eq=False)
class Features:
    """Dummies are left as 0 and 1, and the first factor gets one for its baseline too."""

    centre: Floats
    factor: Floats
    completed: Ints  # the first factor's dummies

    @classmethod
    def of(cls, sample: Sample, scale: bool, centred: bool) -> "Features":
        """`centred` says that the kernel does not depend on the origin, so any will do."""
        design, (centre, spread) = sample.design, centre_and_spread(sample.x)
        factors = (
            [term for term in design.terms if term.label in design.levels] if design.levels else []
        )
        scaled = np.full(len(centre), scale)
        for term in factors:
            scaled[term.columns] = False
        completed = np.empty(0, np.intp)
        if factors and factors[0].contrasts[0] and not factors[0].label.startswith("contr.sum("):
            completed = np.arange(factors[0].columns.start, factors[0].columns.stop)
        factor = np.where(scaled, reciprocal_or_zero(spread), 1.0)
        return cls(centre * (scaled | centred), factor, completed)

    @property
    def width(self) -> int:
        return len(self.centre) + bool(len(self.completed))

    def __call__(self, x: Floats) -> Floats:
        points = np.empty((len(x), self.width))
        own = np.subtract(x, self.centre, out=points[:, : x.shape[1]])
        own *= self.factor
        if len(self.completed):
            points[:, -1] = 1 - x[:, self.completed].sum(axis=1)
        return points

    def original(self, slopes: Floats, intercepts: Floats) -> Floats:
        """(1 + columns, machines): the same linear functions, of the design's own columns."""
        own = slopes[: len(self.centre)] * self.factor[:, None]
        intercepts = intercepts - self.centre @ own
        if len(self.completed):
            own[self.completed] -= slopes[-1]
            intercepts = intercepts + slopes[-1]
        return np.vstack([intercepts, own])
