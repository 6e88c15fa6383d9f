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
from fhat.numerics.moments import product
from fhat.numerics.threads import block_rows, map_pieces

if TYPE_CHECKING:
    from fhat.numerics.partial_likelihood import Evaluation, PartialLikelihood

_LEAST_WEIGHT = 1e-20
_UNCOUPLED = np.empty((0, 0))


class Loss(Protocol):
    def start(self) -> Floats:
        """A good intercept for each linear predictor."""

    def value(self, eta: Floats) -> float:
        """Half the mean deviance."""

    def fitted(self, eta: Floats) -> Any:
        """What the derivatives at `eta` are made from."""

    def residuals(self, fitted: Any) -> Floats:
        """Minus the gradient by `eta`."""

    def curvature(self, fitted: Any) -> tuple[Floats, Floats]:
        """The Hessian by `eta` as `descent.sweep_columns` takes it: `weights` and `shares`."""

    def hessian(self, fitted: Any, columns: Floats, outputs: Ints) -> Floats:
        """By the coefficients of `columns` (m, n), each in the predictor that `outputs` gives."""


def cross_products(columns: Floats, weights: Floats) -> Floats:
    """columns @ diag(weights) @ columns.T, with no copy of the whole."""
    roots, size = np.sqrt(weights), max(block_rows(2 * len(columns)), 2 * len(columns))
    if len(roots) <= size:
        return product(block := columns * roots, block.T)

    def of_blocks(blocks: list[slice]) -> Floats:
        scaled = (columns[:, rows] * roots[rows] for rows in blocks)
        return reduce(iadd, (product(block, block.T) for block in scaled))

    return reduce(iadd, map_pieces(of_blocks, len(roots), size))


@dataclass(frozen=True, eq=False)
class FamilyLoss:
    family: Family
    y: Floats
    shares: Floats  # the rows' weights, which add up to 1
    offset: Floats | None = None

    def start(self) -> Floats:
        mean = np.array([self.y @ self.shares])
        if self.family.name != "gaussian":  # A fold may have nothing but zeros.
            mean = mean.clip(1e-12, 1 - 1e-12 if self.family.name == "binomial" else None)
        level = self.family.eta(mean)
        if self.offset is None:
            return level
        if self.family.link == "log":
            return level - np.logaddexp.reduce(self.offset + np.log(self.shares))
        return level - self.offset @ self.shares

    def value(self, eta: Floats) -> float:
        return float(self.family.deviance(self.y, self._whole(eta)[0]) @ self.shares) / 2

    def fitted(self, eta: Floats) -> Floats:
        return self.family.mean(self._whole(eta))

    def residuals(self, fitted: Floats) -> Floats:
        return (self.y - fitted) * self.shares

    def curvature(self, fitted: Floats) -> tuple[Floats, Floats]:
        return (self.family.variance(fitted) + _LEAST_WEIGHT) * self.shares, _UNCOUPLED

    def hessian(self, fitted: Floats, columns: Floats, outputs: Ints) -> Floats:
        return cross_products(columns, self.curvature(fitted)[0][0])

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

    def fitted(self, eta: Floats) -> Floats:
        return class_probabilities(eta, 0)

    def residuals(self, fitted: Floats) -> Floats:
        return (self.indicators - fitted) * self.shares

    def curvature(self, fitted: Floats) -> tuple[Floats, Floats]:
        chances = fitted + _LEAST_WEIGHT
        return chances * self.shares, chances

    def hessian(self, fitted: Floats, columns: Floats, outputs: Ints) -> Floats:
        hessian = -cross_products(columns * fitted[outputs], self.shares)
        # Not p - p^2, which would lose every digit of a probability near 1.
        variances = fitted * ((1 - np.eye(len(fitted))) @ fitted) + _LEAST_WEIGHT
        bounds = np.searchsorted(outputs, np.arange(len(fitted) + 1)).tolist()
        for weights, own in zip(
            variances * self.shares, map(slice, bounds, bounds[1:]), strict=True
        ):
            hessian[own, own] = cross_products(columns[own], weights)
        return hessian


@dataclass(frozen=True, eq=False)
class CoxLoss:
    likelihood: "PartialLikelihood"
    offset: Floats | None = None

    @cached_property
    def weight(self) -> float:
        return float(self.likelihood.sets.weights.sum())

    def start(self) -> Floats:
        return np.zeros(1)

    def fitted(self, eta: Floats) -> "Evaluation":
        return self.likelihood.at(eta[0] if self.offset is None else eta[0] + self.offset)

    def value(self, eta: Floats) -> float:
        return (self.likelihood.saturated - self.fitted(eta).value) / self.weight

    def residuals(self, fitted: "Evaluation") -> Floats:
        return fitted.gradient[None] / self.weight

    def curvature(self, fitted: "Evaluation") -> tuple[Floats, Floats]:
        """A diagonal bound on the Hessian, which is dense."""
        return fitted.expected[None] / self.weight, _UNCOUPLED

    def hessian(self, fitted: "Evaluation", columns: Floats, outputs: Ints) -> Floats:
        return fitted.information(columns) / self.weight
