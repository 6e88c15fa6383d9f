"""Elastic-net paths on glmnet's scale (ISL section 6.2), from moments or from rows.

The objective is  loss + penalty * sum(factor * (l1_ratio * |b| + (1 - l1_ratio) * b^2 / (2 s))),
where b are the slopes of standardised columns, and s is a Gaussian response's spread, or else 1.
Every solution is checked against the optimality conditions of every column.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, Ints, Mask, is_sparse, reciprocal_or_zero
from fhat.numerics.descent import gram_path
from fhat.numerics.lines import Lines
from fhat.numerics.losses import CoxLoss, Loss
from fhat.numerics.moments import Moments
from fhat.numerics.proximal_newton import ProximalNewton
from fhat.numerics.scaled_columns import ScaledColumns

_RIDGE_AS_LASSO = 1e-3  # Ridge never reaches zero, so its path starts where this l1_ratio would.
# The least that one penalty may be, as a share of the one before. Short strides keep the non-zero
# slopes few, which matters only where columns are screened or outnumber the rows.
_SHORT_STRIDE = 0.7
_LONG_STRIDE = 0.05
_ROWS_PER_SLOPE = 10  # from here, strides are long
_DEEPEST = 1e-9  # as a share of the first penalty; below it, strides may be of any length
_RUN = 10  # penalties solved between two checks of all the columns
_NEAR = 0.85  # of its threshold: a gradient expected to come this close earns a place
_SPARE = 40  # zero coefficients that a working set takes on, at least
_MOST_FOR_GRAM = 2500  # coefficients
_MOST_SPARSE_WORK = 1e8  # for the Hessian of a few sparse columns, made dense
_MOST_DENSE_CELLS = 1e8


class Penalty(NamedTuple):
    l1_ratio: float
    factors: Floats  # per column; 0 leaves it unpenalised
    scale: bool  # whether it is on the slopes of standardised columns, or of the columns as given

    def units(self, spread: Floats, response_spread: float) -> tuple[Floats, Floats]:
        """At a penalty of 1, the weights of |b| and of b^2 / 2 for each standardised column."""
        size = 1.0 if self.scale else reciprocal_or_zero(spread)
        squared = (1 - self.l1_ratio) / (response_spread or 1.0)
        return self.factors * size * self.l1_ratio, self.factors * size**2 * squared

    def top(self, gradient: Floats, spread: Floats) -> float:
        """The least penalty that makes every penalised slope 0, from the gradient there."""
        pull = np.abs(gradient) * reciprocal_or_zero(self.factors) * (1.0 if self.scale else spread)
        return float(pull.max(initial=0)) / max(self.l1_ratio, _RIDGE_AS_LASSO)


class Path(NamedTuple):
    lines: Lines  # for each penalty in turn, a line per linear predictor
    converged: Mask


def _ladder(top: float, penalties: Floats, stride: float) -> tuple[Floats, Ints]:
    """Falling penalties, for warm starts, and where the wanted ones stand among them."""
    rungs, above = [], top
    for penalty in sorted(set(penalties.tolist()), reverse=True):
        while penalty < above * stride > top * _DEEPEST:
            rungs.append(above := above * stride)
        rungs.append(penalty)
        above = penalty if penalty < top else top
    ladder = np.array(rungs)
    return ladder, np.searchsorted(-ladder, -penalties)


class MomentProblem:
    """A Gaussian response, from the moments of the columns and then the response."""

    def __init__(self, moments: Moments, intercept: bool, penalty: Penalty) -> None:
        self.penalty, self.spread = penalty, moments.spread()[:-1]
        self.centre, products = moments.about(intercept)
        self.factor = reciprocal_or_zero(self.spread)
        self.gram = products[:-1, :-1] * (self.factor / moments.weight)
        self.gram *= self.factor[:, None]
        self.gradient = products[-1, :-1] * self.factor / moments.weight
        self.response_spread = float(np.sqrt(products[-1, -1] / moments.weight))

    @cached_property
    def top(self) -> float:
        gradient = self.gradient
        if not self.penalty.factors.all():
            barred = np.where(self.penalty.factors > 0, np.inf, 0.0)[None]
            gradient = gradient - self._solve(barred, np.zeros_like(barred))[0] @ self.gram
        return self.penalty.top(gradient, self.spread)

    def path(self, penalties: Floats) -> Path:
        stride = _SHORT_STRIDE if self.penalty.l1_ratio else 0.0
        ladder, places = _ladder(self.top, penalties, stride)
        l1, l2 = self.penalty.units(self.spread, self.response_spread)
        slopes = self._solve(ladder[:, None] * l1, ladder[:, None] * l2)[places] * self.factor
        return Path(Lines.of(self.centre[:-1], self.centre[-1], slopes), np.ones(len(places), bool))

    def _solve(self, l1: Floats, l2: Floats) -> Floats:
        return gram_path(self.gram, self.gradient, l1, l2, 1e-13 * self.response_spread)


@dataclass(frozen=True, eq=False)
class RowProblem:
    """Any loss, on a working set of coefficients that is screened anew for each run of penalties.

    Coefficients are laid out as (predictors, p + 1), with the intercept last.
    """

    columns: ScaledColumns
    loss: Loss
    intercept: bool
    penalty: Penalty
    tolerance: float
    response_spread: float | None = None  # of a Gaussian response
    origin: float = 0.0  # what was taken from that response, to spare the residuals' digits

    @cached_property
    def top(self) -> float:
        return self.penalty.top(self._null[1][:, :-1], self.columns.spread)

    def path(self, penalties: Floats) -> Path:
        ladder, places = _ladder(self.top, penalties, self._stride)
        strides = np.diff(np.log(np.maximum(np.append(self.top, ladder), 1e-300)), prepend=np.inf)
        momenta = np.minimum(strides[1:] / np.minimum(strides[:-1], -1e-12), 1.0).clip(0)
        coef, gradient = self._null
        trend, needed = np.zeros_like(gradient), np.zeros(gradient.shape, bool)
        solved: list[tuple[Ints, Floats, bool]] = []
        while (at := len(solved)) < len(ladder):
            run = ladder[at : at + _RUN]
            start = ladder[at - 1] if at else max(self.top, run[0])
            ahead = gradient + trend * (run[-1] - start)
            working = self._screen(coef, needed, np.abs(ahead), run[-1])
            outside = self._usable.copy()
            outside.flat[working] = False
            run = run if outside.any() else ladder[at:]
            newton = self._newton(working, coef, self.tolerance)
            l1, l2 = (units.flat[working] for units in self._units)
            values, flags = [], []
            for penalty, momentum in zip(run, momenta[at:], strict=False):
                best, converged = newton.solve(penalty * l1, penalty * l2, momentum)
                values.append(best)
                flags.append(converged)
            good = len(run)
            if outside.any():
                gradients = self._gradients(newton.residuals(np.array(values)))
                broken = outside & (np.abs(gradients) > run[:, None, None] * self._units[0])
                good = int(np.append(broken.any(axis=(1, 2)), True).argmax())
                needed = broken.any(axis=0) | (needed & (good == 0))
                if good and (fall := run[good - 1] - start):
                    trend, gradient = (gradients[good - 1] - gradient) / fall, gradients[good - 1]
            solved += [(working, *each) for each in zip(values[:good], flags, strict=False)]
            coef = self._placed(working, values[max(good - 1, 0)])
        chosen = [solved[place] for place in places]
        return Path(self._lines(chosen), np.array([converged for *_, converged in chosen]))

    @property
    def _stride(self) -> float:
        if self.penalty.l1_ratio == 0:
            return 0.0
        tall = self.columns.x.shape[0] >= _ROWS_PER_SLOPE * self._usable.size
        return _LONG_STRIDE if tall and self._usable.size <= 3 * _SPARE else _SHORT_STRIDE

    @cached_property
    def _usable(self) -> Mask:
        usable = np.append(self.columns.spread > 0, self.intercept)
        return np.tile(usable, (len(self.loss.start()), 1))

    @cached_property
    def _units(self) -> Floats:
        units = np.zeros((2, *self._usable.shape))
        each = self.penalty.units(self.columns.spread, self.response_spread or 1.0)
        units[:, :, :-1] = np.array(each)[:, None]
        return units

    @cached_property
    def _null(self) -> tuple[Floats, Floats]:
        """The coefficients and the gradient when only what is unpenalised is fitted."""
        coef = np.zeros(self._usable.shape)
        coef[:, -1] = self.loss.start() * self.intercept
        free = np.flatnonzero(self._usable & np.append(self.penalty.factors == 0, True))
        none = np.zeros(len(free))
        newton = self._newton(free, coef, 1e-13)
        best = newton.solve(none, none, 0.0)[0]
        return self._placed(free, best), self._gradients(newton.residuals(best[None]))[0]

    def _screen(self, coef: Floats, needed: Mask, pull: Floats, penalty: float) -> Ints:
        """What is non-zero or was missed last time, and what looks likeliest to enter next."""
        limit = penalty * self._units[0]
        chosen = self._usable & ((coef != 0) | needed | (limit == 0))
        others = np.flatnonzero(self._usable & ~chosen)
        closeness = pull.flat[others] / limit.flat[others]
        taken, near = int(chosen.sum()), int(np.sum(closeness > _NEAR))
        room = max(min(near, 3 * taken // 4 + 2 * _SPARE), _SPARE)
        if 2 * (taken + room) > taken + len(others):
            return np.flatnonzero(self._usable)
        chosen.flat[others[np.argpartition(-closeness, room)[:room]]] = True
        return np.flatnonzero(chosen)

    def _newton(self, working: Ints, coef: Floats, tolerance: float) -> ProximalNewton:
        outputs, columns = np.divmod(working, coef.shape[1])
        block = self.columns.block(columns, dense=self._suits_gram(len(working)))
        tolerance *= self.response_spread or 1.0
        quadratic = self.response_spread is not None
        return ProximalNewton(self.loss, block, outputs, coef.flat[working], tolerance, quadratic)

    def _suits_gram(self, size: int) -> bool:
        """Whether to form the Hessian of this many coefficients. Cox's has no cheap stand-in."""
        rows = self.columns.x.shape[0]
        if size > _MOST_FOR_GRAM or not is_sparse(self.columns.x):
            return size <= _MOST_FOR_GRAM
        if isinstance(self.loss, CoxLoss):
            return rows * size <= _MOST_DENSE_CELLS
        return rows * size**2 <= _MOST_SPARSE_WORK

    def _placed(self, working: Ints, values: Floats) -> Floats:
        coef = np.zeros(self._usable.shape)
        coef.flat[working] = values
        return coef

    def _gradients(self, residuals: Floats) -> Floats:
        """Of every coefficient, for several penalties in one pass over the columns."""
        gradients = np.zeros((len(residuals), *self._usable.shape))
        products = self.columns.products(residuals.reshape(-1, residuals.shape[-1]))
        gradients[..., :-1] = products.reshape(*residuals.shape[:2], -1)
        return gradients

    def _lines(self, solved: list[tuple[Ints, Floats, bool]]) -> Lines:
        predictors, width = self._usable.shape
        rows = np.repeat(np.arange(len(solved)), [len(working) for working, *_ in solved])
        entries, values = (np.concatenate([each[part] for each in solved]) for part in (0, 1))
        non_zero = values != 0
        outputs, columns = np.divmod(entries[non_zero], width)
        is_used = np.bincount(np.append(columns, width - 1)) > 0
        table = np.zeros((len(solved), predictors, np.count_nonzero(is_used)))
        table[rows[non_zero], outputs, np.cumsum(is_used)[columns] - 1] = values[non_zero]
        table, used = table.reshape(-1, table.shape[-1]), np.flatnonzero(is_used[:-1])
        slopes = table[:, :-1] / self.columns.spread[used]
        return Lines(used, self.columns.centre[used], table[:, -1] + self.origin, slopes)
