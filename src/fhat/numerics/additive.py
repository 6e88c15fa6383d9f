"""Additive models (ISL section 7.7), by solving the backfitting equations all at once.

Each smooth is its straight line, fitted with the linear terms, plus a wiggle. One pass over the
rows gives the cross-products, and everything else works on those. Other families repeat that on
the working response, choosing the smoothness afresh each time. Python's libraries for additive
models have no REML.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fhat.numerics import reml
from fhat.numerics.arrays import Floats
from fhat.numerics.families import Family
from fhat.numerics.spline_rows import SplineRows
from fhat.numerics.threads import stop_if_cancelled
from fhat.numerics.wiggles import LocalWiggle, Smoother, SplineWiggle

_MOST_STEPS = 80
_MOST_SMOOTHNESS_CHOICES = 30  # The working response can make the choice cycle; then it is held.
_SETTLED = 1e-13  # of the deviance: what a step must still move the fit by
_RIDGE = 1e-14  # keeps the equations solvable when separation takes weights to 0


class WiggleFit(NamedTuple):
    df: float
    test_df: float  # 2 tr F - tr F^2, which allows for smoothing bias
    gain: float  # how much the working sum of squares would grow without it
    gram: Floats  # of its B-splines, under the final weights


class AdditiveFit(NamedTuple):
    coefficients: Floats  # of the dense columns, then of every term's B-splines
    covariance: Floats  # for a dispersion of 1
    wiggles: list[WiggleFit]
    eta: Floats
    converged: bool
    drifting: bool  # whether some rows were still running off to an infinite eta


def slices_of(sizes: Sequence[int], start: int = 0) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=start))]


@dataclass
class _Equations:
    """The coefficients of the dense columns and the wiggles solve `matrix @ them = right`."""

    smoothers: Sequence[Smoother]
    wiggles: Sequence[SplineWiggle | LocalWiggle]
    width: int  # of the dense columns
    rows: int | None  # None if the dispersion is known

    def __post_init__(self) -> None:
        self.raw = slices_of([wiggle.curves.shape[0] for wiggle in self.wiggles], self.width)
        self.own = slices_of([wiggle.curves.shape[1] for wiggle in self.wiggles], self.width)
        self.size = self.own[-1].stop if self.own else self.width
        self.is_local = np.zeros(self.size, bool)
        for wiggle, own in zip(self.wiggles, self.own, strict=True):
            self.is_local[own] = isinstance(wiggle, LocalWiggle)
        self.penalty = np.zeros(self.size)
        self.logs: Floats | None = None

    def reduced(self, values: Floats) -> Floats:
        """Rows by B-spline become rows by wiggle."""
        parts = (w.curves.T @ values[raw] for w, raw in zip(self.wiggles, self.raw, strict=True))
        return np.concatenate([values[: self.width], *parts])

    def expanded(self, values: Floats) -> Floats:
        parts = (w.curves @ values[own] for w, own in zip(self.wiggles, self.own, strict=True))
        return np.concatenate([values[: self.width], *parts])

    def update(self, products: Floats, weight: Floats, previous: Floats, choose: bool) -> None:
        """From the cross-products of the dense columns, the B-splines and, last, the response."""
        self.products = products[:-1, :-1]
        mixed = self.reduced(self.products).T
        self.gram, self.moment = self.reduced(mixed), self.reduced(products[-1, :-1])
        ridge = _RIDGE * self.gram.diagonal().max()
        self.matrix, self.right = self.gram + ridge * np.eye(self.size), self.moment.copy()
        self.operators, open_terms = {}, []
        for at, (wiggle, raw, own) in enumerate(zip(self.wiggles, self.raw, self.own, strict=True)):
            if isinstance(wiggle, LocalWiggle):
                self.operators[at] = operator = wiggle.operator(weight)
                self.matrix[own], self.right[own] = (
                    operator @ mixed[raw],
                    operator @ products[-1, raw],
                )
                self.matrix[own, own] = np.eye(len(operator))
            elif (df := self.smoothers[at].df) is not None:
                self.penalty[own] = wiggle.penalty_for(df, products[raw, raw]) * wiggle.roughness
            else:
                open_terms.append((own, wiggle.roughness))
        if open_terms and choose:
            self._choose_smoothness(open_terms, products[-1, -1], previous * self.is_local)
        self.matrix[np.diag_indices(self.size)] += self.penalty

    def _choose_smoothness(
        self, terms: list[tuple[slice, Floats]], total: float, local: Floats
    ) -> None:
        """Local regressions have no likelihood, so their last fit is taken as given."""
        moment = self.moment - self.gram @ local
        total -= float(local @ (self.moment + moment))
        chosen = np.concatenate([np.arange(own.start, own.stop) for own, _ in terms])
        others = np.setdiff1d(np.flatnonzero(~self.is_local), chosen)
        cross = np.column_stack([self.gram[np.ix_(others, chosen)], moment[others]])
        settled = self.matrix[np.ix_(others, others)] + np.diag(self.penalty[others])
        unit = 1 / np.sqrt(settled.diagonal())[:, None]
        swept = cross.T @ (unit * np.linalg.solve(settled * unit * unit.T, unit * cross))
        problem = reml.Problem(
            self.gram[np.ix_(chosen, chosen)] - swept[:-1, :-1],
            moment[chosen] - swept[-1, :-1],
            max(total - swept[-1, -1], 1e-15 * total),
            np.concatenate([roughness for _, roughness in terms]),
            np.cumsum([0, *(len(roughness) for _, roughness in terms[:-1])]),
            None if self.rows is None else max(self.rows - self.width, 1),
        )
        self.logs = reml.minimise(problem, self.logs)
        for (own, roughness), log in zip(terms, self.logs, strict=True):
            self.penalty[own] = np.exp(log) * roughness

    def solve(self, right: Floats) -> Floats:
        unit = 1 / np.sqrt(self.matrix.diagonal())
        solved = np.linalg.solve(self.matrix * unit * unit[:, None], (unit * right.T).T)
        return (unit * solved.T).T

    def uncertainty(self, solution: Floats) -> tuple[Floats, list[WiggleFit]]:
        """The covariance is Bayesian, or with local regressions that of repeated samples."""
        inverse = self.solve(np.eye(self.size))
        shrinkage, covariance = np.eye(self.size) - inverse * self.penalty, inverse
        if self.operators:
            gathering = self.reduced(np.eye(len(self.products)))
            for at, operator in self.operators.items():
                gathering[self.own[at], self.raw[at]] = operator
            response = inverse @ gathering
            shrinkage = response @ self.reduced(self.products).T
            covariance = response @ self.products @ response.T
        once, twice = shrinkage.diagonal(), np.einsum("ij,ji->i", shrinkage, shrinkage)
        slope, fits = self.moment - self.gram @ solution, []
        for smoother, raw, own in zip(self.smoothers, self.raw, self.own, strict=True):
            df, gain = float(once[own].sum()), np.nan
            test_df = 2 * df - float(twice[own].sum())
            if smoother.df is not None or smoother.span is not None:
                move = inverse[:, own] @ np.linalg.solve(inverse[own, own], solution[own])
                gain = float(move @ (2 * slope + self.gram @ move))
            df = df if smoother.df is None else smoother.df - 1
            fits.append(WiggleFit(max(df, 0.0), test_df, gain, self.products[raw, raw]))
        return self.expanded(self.expanded(covariance).T), fits


def fit_additive(
    dense: Floats,
    x: Floats,
    smoothers: Sequence[Smoother],
    y: Floats,
    family: Family,
    weights: Floats,
    offset: Floats,
    dispersed: bool,
) -> AdditiveFit:
    """`dense` is orthonormal under `weights`, and spans each smooth's line. Bases refer to `x`.

    `dispersed` makes REML estimate the dispersion, rather than take it to be 1.
    """
    splines, (n, width) = SplineRows([each.basis for each in smoothers], x), dense.shape
    columns = np.empty((n, width + 1))
    columns[:, :-1] = dense
    order = np.r_[:width, width + 1 : width + 1 + splines.size, width]

    def products_of(response: Floats, weight: Floats) -> Floats:
        columns[:, -1] = response
        return splines.gram(columns, weight)[np.ix_(order, order)]

    # The dense columns' own fit is taken out first, so that sums of squares keep their digits.
    least_squares = family.label == "gaussian"
    eta = y if least_squares else family.start(y)
    start = (weights * (eta - offset)) @ dense
    known = offset + dense @ start
    products = products_of(eta - known, weights)
    blocks = slices_of([each.basis.size for each in smoothers], width)
    wiggles = [
        SplineWiggle.of(each.basis, products[block, block])
        if each.span is None
        else LocalWiggle.of(each, products[block, block], x)
        for each, block in zip(smoothers, blocks, strict=True)
    ]
    equations = _Equations(smoothers, wiggles, width, n if dispersed else None)

    def eta_of(solution: Floats) -> Floats:
        coefficients = equations.expanded(solution)
        return known + dense @ coefficients[:width] + splines @ coefficients[width:]

    def deviance_of(eta: Floats) -> float:
        with np.errstate(all="ignore"):
            return float(weights @ family.deviance(y, eta))

    solution, weight, local = np.zeros(equations.size), weights, equations.is_local.any()
    deviance, converged, step = np.inf, False, np.zeros(1)
    for turn in range(_MOST_STEPS):
        stop_if_cancelled()
        if not least_squares:
            weight, residual = family.working(y, eta)
            weight = weight * weights
            products = products_of(eta - known + residual, weight)
        equations.update(products, weight, solution, turn < _MOST_SMOOTHNESS_CHOICES)
        trial = equations.solve(equations.right)
        trial_eta = eta_of(trial)
        if least_squares and not (local and equations.logs is not None):
            solution, eta, converged = trial, trial_eta, True
            break
        # Backfitting with a local regression minimises nothing, so it is only kept from wild steps.
        allowed = (deviance + equations.penalty @ solution**2) * (1.5 if local else 1 + 1e-9)
        eta = eta if turn else known
        for _ in range(30):
            deviance = deviance_of(trial_eta)
            if deviance + equations.penalty @ trial**2 < allowed:
                break
            trial, trial_eta = (trial + solution) / 2, (trial_eta + eta) / 2
        solution, eta, step = trial, trial_eta, trial_eta - eta
        floor = 0.1 if not family.has_dispersion else 1e-10 * products[-1, -1]
        converged = turn > 0 and float(weight @ step**2) <= _SETTLED * (deviance + floor)
        if converged or not np.isfinite(deviance):
            break
    covariance, fits = equations.uncertainty(solution)
    coefficients = equations.expanded(solution)
    coefficients[:width] += start
    drifting = not least_squares and np.abs(step).max() > 0.1
    return AdditiveFit(coefficients, covariance, fits, eta, bool(converged), bool(drifting))
