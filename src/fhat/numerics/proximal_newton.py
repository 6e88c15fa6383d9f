"""Follows a penalised loss's minimum from one penalty to the next, on a fixed set of columns."""

from typing import Any, NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, Ints, is_sparse
from fhat.numerics.losses import Loss
from fhat.numerics.moments import product
from fhat.numerics.quadratics import ColumnQuadratic, GramQuadratic, penalty_of
from fhat.numerics.threads import stop_if_cancelled

_MOST_STEPS = 200
_SURE_STEP = 1e-2  # a move this small in the linear predictor cannot raise the objective by much
_SLOW = 0.3  # when steps shrink by less than this, the Hessian is out of date


class Point(NamedTuple):
    coef: Floats
    gradient: Floats  # minus the loss's, at `coef`
    eta: Floats
    fitted: Any


class ProximalNewton:
    """Newton's method, with descent for each step and a Hessian that is renewed only when it pays.

    Coefficient j multiplies row j of `block` in the linear predictor `outputs[j]`. It has converged
    when the predictors are within `tolerance` of their limit, in root mean square.
    """

    def __init__(
        self, loss: Loss, block: Any, outputs: Ints, coef: Floats, tolerance: float, exact: bool
    ) -> None:
        self.loss, self.block, self.outputs, self.tolerance = loss, block, outputs, tolerance
        self.exact = exact  # whether the loss is quadratic, so that one Hessian serves for ever
        self.transposed = block.T
        self.predictors = len(loss.start())
        self.places = outputs, np.arange(len(outputs))
        self.point = self._evaluate(coef)
        self.last = self.before = self.point
        self._renew()

    def solve(self, l1: Floats, l2: Floats, momentum: float) -> tuple[Floats, bool]:
        """The best coefficients, and whether they converged.

        `momentum` is this change of penalty as a share of the one before.
        """
        stop_if_cancelled()
        self._leap(l1, l2, 0.0 if self.exact else momentum)
        size = previous = np.inf
        for _ in range(_MOST_STEPS):
            stale = self.wasted + 1 > self.model.cost or size > _SLOW * previous
            if stale and not self.exact:
                self._renew()
            previous = size
            target, size = self._step(self.point.coef, self.point.gradient, l1, l2)
            # What a step leaves undone is in proportion to how far the Hessian has moved.
            if size * min(self.model.slack + 4 * (self.drift + size), 1) <= self.tolerance:
                self.before, self.last = self.last, self.point
                return target, True
            self._move(target, size, l1, l2)
            self.wasted += 1
        self.before = self.last = self.point
        return self.point.coef, False

    def residuals(self, coefs: Floats) -> Floats:
        """For each row of coefficients, from one pass over the columns."""
        spread = np.zeros((len(coefs), self.predictors, coefs.shape[1]))
        spread[:, self.outputs, self.places[1]] = coefs
        etas = spread.reshape(len(coefs) * self.predictors, -1) @ self.block
        return np.array(
            [self.loss.residuals(self.loss.fitted(eta)) for eta in np.split(etas, len(coefs))]
        )

    def _leap(self, l1: Floats, l2: Floats, momentum: float) -> None:
        """A first step, from where the last two solutions point, that costs no evaluation."""
        last, before = self.last, self.before
        coef = last.coef + momentum * (last.coef - before.coef)
        gradient = last.gradient + momentum * (last.gradient - before.gradient)
        target, size = self._step(coef, gradient, l1, l2)
        self._move(target, size, l1, l2)

    def _step(self, coef: Floats, gradient: Floats, l1: Floats, l2: Floats) -> tuple[Floats, float]:
        curvature = self.model.typical_curvature + 1e-300
        target, length = self.model.minimise(coef, gradient, l1, l2, self.tolerance * curvature)
        return target, (abs(length) / curvature) ** 0.5

    def _move(self, target: Floats, size: float, l1: Floats, l2: Floats) -> None:
        """To the target, or as much of the way as lowers the objective."""
        start, eta = self.point, self._predict(target)
        if not (size <= _SURE_STEP or self.exact):
            height = self.loss.value(start.eta) + penalty_of(start.coef, l1, l2)
            for _ in range(40):
                if self.loss.value(eta) + penalty_of(target, l1, l2) <= height * (1 + 1e-12):
                    break
                target, eta = (start.coef + target) / 2, (start.eta + eta) / 2
            else:
                return
        self.point = self._evaluate(target, eta)
        self.drift += 0.0 if self.exact else self.model.distance(target - start.coef)

    def _renew(self) -> None:
        kind = ColumnQuadratic if is_sparse(self.block) else GramQuadratic
        self.model: ColumnQuadratic | GramQuadratic = kind(
            self.loss, self.point.fitted, self.block, self.outputs
        )
        self.wasted = 0  # steps since then, beyond the first for each penalty
        self.drift = 0.0  # how far the predictors have moved since then

    def _predict(self, coef: Floats) -> Floats:
        if self.predictors == 1:
            return (self.transposed @ coef)[None]
        spread = np.zeros((self.predictors, len(coef)))
        spread[self.places] = coef
        return np.ascontiguousarray(spread @ self.block)

    def _evaluate(self, coef: Floats, eta: Floats | None = None) -> Point:
        eta = self._predict(coef) if eta is None else eta
        residuals = self.loss.residuals(fitted := self.loss.fitted(eta))
        if self.predictors == 1:
            return Point(coef, product(self.block, residuals[0]), eta, fitted)
        return Point(coef, product(self.block, residuals.T).T[self.places], eta, fitted)
