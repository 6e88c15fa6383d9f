"""Minus the log likelihood, per unit of weight, as a function of linear predictors.

`eta` has a row per predictor (one, or one per class) and a column per row of data. Only canonical
links occur, so the gradient is the plain residual and the Hessian needs no response.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.families import Family
from fhat.numerics.threads import block_rows, map_pieces

if TYPE_CHECKING:
    from fhat.numerics.partial_likelihood import PartialLikelihood

_UNCOUPLED = np.empty((0, 0))


class Loss(Protocol):
    def start(self) -> Floats:
        """A good intercept for each linear predictor."""

    def value(self, eta: Floats) -> float:
        """Half the mean deviance."""

    def residuals(self, eta: Floats) -> Floats:
        """Minus the gradient by `eta`."""

    def curvature(self, eta: Floats) -> tuple[Floats, Floats]:
        """The Hessian by `eta` as `descent.sweep_columns` takes it: `weights` and `shares`."""

    def hessian(self, eta: Floats, columns: Floats, outputs: Ints) -> Floats:
        """By the coefficients of `columns` (m, n), each in the predictor that `outputs` gives."""


def cross_products(columns: Floats, weights: Floats) -> Floats:
    """columns @ diag(weights) @ columns.T, with no copy of the whole."""
    roots = np.sqrt(weights)

    def of_blocks(blocks: list[slice]) -> Floats:
        scaled = (columns[:, rows] * roots[rows] for rows in blocks)
        return reduce(iadd, (block @ block.T for block in scaled))

    return reduce(iadd, map_pieces(of_blocks, len(roots), block_rows(4 * len(columns))))


@dataclass(frozen=True, eq=False)
class FamilyLoss:
    family: Family
    y: Floats
    shares: Floats  # the rows' weights, which add up to 1
    offset: Floats | None = None

    def start(self) -> Floats:
        level = self.family.eta(np.array([self.y @ self.shares]))
        if self.offset is None:
            return level
        if self.family.link == "log":
            return level - np.logaddexp.reduce(self.offset + np.log(self.shares))
        return level - self.offset @ self.shares

    def value(self, eta: Floats) -> float:
        return float(self.family.deviance(self.y, self._whole(eta)[0]) @ self.shares) / 2

    def residuals(self, eta: Floats) -> Floats:
        return (self.y - self.family.mean(self._whole(eta))) * self.shares

    def curvature(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.family.working(self.y, self._whole(eta))[0] * self.shares, _UNCOUPLED

    def hessian(self, eta: Floats, columns: Floats, outputs: Ints) -> Floats:
        return cross_products(columns, self.curvature(eta)[0][0])

    def _whole(self, eta: Floats) -> Floats:
        return eta if self.offset is None else eta + self.offset


def class_probabilities(eta: Floats, axis: int) -> Floats:
    odds = np.exp(eta - eta.max(axis=axis, keepdims=True))
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


@dataclass(frozen=True, eq=False)
class MultinomialLoss:
    """Every class has its own predictor: the penalty, not a baseline, settles their level."""

    indicators: Floats  # (classes, n)
    shares: Floats

    def start(self) -> Floats:
        return np.log(self.indicators @ self.shares)

    def value(self, eta: Floats) -> float:
        eta = eta - eta.max(axis=0)
        surprise = np.log(np.exp(eta).sum(axis=0)) - (eta * self.indicators).sum(axis=0)
        return float(surprise @ self.shares)

    def residuals(self, eta: Floats) -> Floats:
        return (self.indicators - class_probabilities(eta, 0)) * self.shares

    def curvature(self, eta: Floats) -> tuple[Floats, Floats]:
        chances = np.maximum(class_probabilities(eta, 0), 1e-100)
        return chances * self.shares, chances

    def hessian(self, eta: Floats, columns: Floats, outputs: Ints) -> Floats:
        weights, chances = self.curvature(eta)
        hessian = -cross_products(columns * chances[outputs], self.shares)
        bounds = np.searchsorted(outputs, np.arange(len(eta) + 1))
        for k, own in enumerate(map(slice, bounds[:-1], bounds[1:])):
            # Directly, since p - p^2 would lose every digit of a probability near 1.
            rest = np.delete(chances, k, axis=0).sum(axis=0)
            hessian[own, own] = cross_products(columns[own], weights[k] * rest)
        return hessian


@dataclass(frozen=True, eq=False)
class CoxLoss:
    likelihood: "PartialLikelihood"
    offset: Floats | None = None

    @cached_property
    def _latest(self) -> list[Any]:
        """A predictor and its evaluation, which the value and both derivatives share."""
        return [None, None]

    @cached_property
    def weight(self) -> float:
        return float(self.likelihood.sets.weights.sum())

    def start(self) -> Floats:
        return np.zeros(1)

    def at(self, eta: Floats) -> Any:
        if self._latest[0] is not eta:
            whole = eta[0] if self.offset is None else eta[0] + self.offset
            self._latest[:] = eta, self.likelihood.at(whole)
        return self._latest[1]

    def value(self, eta: Floats) -> float:
        return (self.likelihood.saturated - self.at(eta).value) / self.weight

    def residuals(self, eta: Floats) -> Floats:
        return self.at(eta).gradient[None] / self.weight

    def curvature(self, eta: Floats) -> tuple[Floats, Floats]:
        """A diagonal bound on the Hessian, which is dense."""
        return self.at(eta).expected[None] / self.weight, _UNCOUPLED

    def hessian(self, eta: Floats, columns: Floats, outputs: Ints) -> Floats:
        return self.at(eta).information(columns) / self.weight
