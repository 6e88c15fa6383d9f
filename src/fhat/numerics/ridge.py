"""Ridge paths from one decomposition (ISL section 6.2.1)."""

from dataclasses import dataclass, replace

import numpy as np

from fhat.numerics.arrays import Floats, reciprocal_or_zero
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments
from fhat.numerics.penalised_path import Path, Penalty, RowProblem
from fhat.numerics.scaled_columns import ScaledColumns
from fhat.numerics.spectrum import Spectrum
from fhat.numerics.threads import block_rows, map_blocks

_SOLVE_CONDITION = 1e7


@dataclass(frozen=True, eq=False)
class RidgeProblem:
    """A Gaussian response, with every column penalised alike."""

    spectrum: Spectrum
    penalty: Penalty

    @property
    def top(self) -> float:
        return self.penalty.top(self.spectrum.gradient, self.spectrum.spread)

    def path(self, penalties: Floats) -> Path:
        slopes = self.spectrum.covariances * self._inverses(penalties)
        return Path(self.spectrum.lines(slopes), np.ones(len(penalties), bool))

    def leverages(self, x: Floats, weights: Floats | None, penalties: Floats) -> Floats:
        """(penalties, rows) of the training rows."""
        spectrum, inverses = self.spectrum, self._inverses(penalties)
        axes = spectrum.axes * spectrum.factor[:, None]

        def of_block(rows: slice) -> Floats:
            return inverses @ np.square((x[rows] - spectrum.centre) @ axes).T + spectrum.intercept

        shares = 1 / len(x) if weights is None else weights / weights.sum()
        return np.hstack(map_blocks(of_block, len(x), block_rows(x.shape[1]))) * shares

    def _inverses(self, penalties: Floats) -> Floats:
        added = penalties / (self.spectrum.response_variance**0.5 or 1.0)
        return 1 / (self.spectrum.variances + added[:, None])


def one_ridge(moments: Moments, intercept: bool, scale: bool, penalty: float) -> Path | None:
    """By one solve, far quicker than a decomposition; None if that would lose digits."""
    centre, products = moments.about(intercept)
    products, spread = products / moments.weight, moments.spread()[:-1]
    factor = reciprocal_or_zero(spread) if scale else np.sign(spread)
    gram = products[:-1, :-1] * factor * factor[:, None]
    added = penalty / (products[-1, -1] ** 0.5 or 1.0)
    if not added * _SOLVE_CONDITION > gram.trace():
        return None
    gram[np.diag_indices_from(gram)] += added
    slopes = np.linalg.solve(gram, products[-1, :-1] * factor) * factor
    return Path(Lines.of(centre[:-1], centre[-1], slopes[None]), np.ones(1, bool))


@dataclass(frozen=True, eq=False)
class RotatedProblem:
    """Any loss on wide data. The slopes lie in the span of the rows, so n scores stand for p."""

    whole: RowProblem
    shares: Floats

    @property
    def top(self) -> float:
        return self.whole.top

    def path(self, penalties: Floats) -> Path:
        columns, penalty = self.whole.columns, self.whole.penalty
        free, centred = penalty.factors == 0, columns.x - columns.shift
        spectrum = Spectrum.of_rows(centred * ~free, self.shares, self.shares, False, penalty.scale)
        turn = spectrum.axes * spectrum.factor[:, None]
        scores, rank = np.hstack([centred @ turn, centred[:, free]]), turn.shape[1]
        if rank == 0:
            return self.whole.path(penalties)
        factors = np.append(np.full(rank, penalty.factors.max()), penalty.factors[free])
        small = ScaledColumns.of(scores, self.shares, centred=False)
        problem = replace(self.whole, columns=small, penalty=Penalty(0.0, factors, scale=False))
        lines, converged = problem.path(penalties)
        on_scores = lines.coefficients(len(factors), intercept=False)
        slopes = on_scores[:, :rank] @ turn.T
        slopes[:, free] = on_scores[:, rank:]
        return Path(Lines.of(columns.centre, lines.levels, slopes), converged)
