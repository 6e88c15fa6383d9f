"""Several linear predictors on the same columns: what a path of linear models comes to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fhat.numerics.arrays import Floats, Ints, is_sparse
from fhat.numerics.moments import Moments
from fhat.numerics.threads import block_rows, map_blocks


@dataclass(frozen=True, eq=False)
class Lines:
    """Line i is levels[i] + (x[:, columns] - centre) @ slopes[i]. Other columns have slope 0."""

    columns: Ints
    centre: Floats
    levels: Floats
    slopes: Floats

    @classmethod
    def of(cls, centre: Floats, levels: float | Floats, slopes: Floats) -> "Lines":
        """From a row of slopes for every column."""
        used = np.flatnonzero(slopes.any(axis=0))
        return cls(used, centre[used], np.full(len(slopes), levels), slopes[:, used])

    def __call__(self, x: Any) -> Floats:
        """(lines, rows), with no digits lost to a column's offset."""
        if is_sparse(x):
            return (x.tocsc()[:, self.columns] @ self.slopes.T).T + self.intercepts[:, None]
        values = np.empty((len(self.levels), len(x)))
        used = slice(None) if len(self.columns) == x.shape[1] else self.columns

        def fill(rows: slice) -> None:
            values[:, rows] = self.slopes @ (x[rows, used] - self.centre).T + self.levels[:, None]

        map_blocks(fill, len(x), block_rows(len(self.columns)))
        return values

    def take(self, lines: Any) -> "Lines":
        return replace(self, levels=self.levels[lines], slopes=self.slopes[lines])

    @property
    def intercepts(self) -> Floats:
        return self.levels - self.slopes @ self.centre

    def coefficients(self, width: int, intercept: bool) -> Floats:
        """A row per line: the intercept, if it is wanted, then the slopes of all columns."""
        table = np.zeros((len(self.levels), 1 + width))
        table[:, 0], table[:, 1 + self.columns] = self.intercepts, self.slopes
        return table if intercept else table[:, 1:]

    def squared_errors(self, moments: Moments) -> Floats:
        """Each line's mean, over the rows that gave these moments of the columns and response."""
        used = np.append(self.columns, -1)
        weights = np.column_stack([self.slopes, np.full(len(self.slopes), -1.0)])
        spread = np.einsum("ij,ij->i", weights @ moments.products[np.ix_(used, used)], weights)
        bias = self.slopes @ (moments.mean[self.columns] - self.centre)
        bias += self.levels - moments.mean[-1]
        return np.maximum(spread, 0.0) / moments.weight + bias**2
