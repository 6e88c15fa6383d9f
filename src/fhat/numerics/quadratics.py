"""A loss's quadratic approximation on some coefficients, in the two forms that descent takes."""

from typing import Any

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.descent import DAMPING, Cholesky, descend, sweep_columns
from fhat.numerics.losses import Loss
from fhat.numerics.threads import stop_if_cancelled

_SWEEPS_PER_LEAP = 5
_MOST_LEAPS = 200
_PROGRESS = 0.03  # A quadratic that is only a model is not worth solving further than this.


def penalty_of(coef: Floats, l1: Floats, l2: Floats) -> float:
    return float(l1 @ np.abs(coef) + (l2 * coef) @ coef / 2)


class GramQuadratic:
    """Holds the Hessian whole, and finds the exact minimum."""

    slack = 1e-3  # the share of a step that it may leave undone

    def __init__(self, loss: Loss, fitted: Any, block: Floats, outputs: Ints) -> None:
        self.gram = loss.hessian(fitted, block, outputs)
        self.factor = Cholesky.empty(len(block))
        self._ridge: tuple[Floats, Floats, int] | None = None  # the last l2, and its factorisation
        self.typical_curvature = float(self.gram.trace()) / max(len(block), 1)
        self.cost = len(block) / 16  # of making it, in evaluations of the gradient

    def minimise(
        self, coef: Floats, gradient: Floats, l1: Floats, l2: Floats, tolerance: float
    ) -> tuple[Floats, float]:
        """The best coefficients, and the move's squared length in the Hessian's measure."""
        if not l1.any() and (move := self._ridge_step(gradient - l2 * coef, l2)) is not None:
            return coef + move, float(move @ self.gram @ move)
        best, left = coef.copy(), gradient.copy()
        descend(self.gram, left, best, l1, l2, 1e-3 * tolerance, *self.factor)
        return best, float((best - coef) @ (gradient - left))

    def _ridge_step(self, slope: Floats, l2: Floats) -> Floats | None:
        """With no lasso penalty there are no signs to find, and one factorisation is enough."""
        from scipy.linalg import lapack

        if self._ridge is None or not np.array_equal(self._ridge[0], l2):
            matrix = self.gram.copy()
            matrix.flat[:: len(l2) + 1] += l2 + DAMPING * self.gram.diagonal()
            root, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
            self._ridge = l2, root, failed
        _, root, failed = self._ridge
        return None if failed or not len(l2) else lapack.dpotrs(root, slope)[0]

    def distance(self, move: Floats) -> float:
        """About how far a move of the coefficients takes the predictors."""
        return float(abs(move @ self.gram @ move) / (self.typical_curvature + 1e-300)) ** 0.5


class ColumnQuadratic:
    """Works on the sparse columns themselves, in memory proportional to their non-zeros."""

    cost, slack = 0.0, 1.0

    def __init__(self, loss: Loss, fitted: Any, block: Any, outputs: Ints) -> None:
        self.block, self.outputs = block, outputs
        self.rows = block.indices.view(f"u{block.indices.itemsize}")  # spares a test for negatives
        self.weights, self.shares = loss.curvature(fitted)
        own = self.weights * (1 - self.shares) if len(self.shares) else self.weights
        squares = type(block)((block.data**2, block.indices, block.indptr), shape=block.shape)
        self.diagonal = (squares @ own.T)[np.arange(len(outputs)), outputs]
        self.typical_curvature = float(self.diagonal.mean())

    def minimise(
        self, coef: Floats, gradient: Floats, l1: Floats, l2: Floats, tolerance: float
    ) -> tuple[Floats, float]:
        """Sweeps, with a leap by Anderson's extrapolation after every few.

        An unpenalised last coefficient, such as the intercept, is kept at its best throughout.
        That centres the columns without filling them in.
        """
        best = coef.copy()
        pushed = np.zeros((len(self.weights) + bool(len(self.shares)), self.weights.shape[1]))
        columns = self.block.data, self.rows, self.block.indptr, self.outputs
        follows = len(self.shares) == 0 and l1[-1] == l2[-1] == 0 < self.diagonal[-1]
        everything, leans, pull = np.arange(len(coef) - follows), np.zeros(len(coef)), 0.0
        if follows:
            root = self.diagonal[-1] ** 0.5
            leans = self.block @ (self.block[[-1]].toarray()[0] * self.weights[0]) / root
            pull = gradient[-1] / root
        diagonal = np.maximum(self.diagonal - leans**2, 1e-6 * self.diagonal)
        model = gradient - leans * pull, diagonal, best, l1, l2, self.weights, self.shares

        def sweep(visit: Ints) -> float:
            lean = float(leans @ (best - coef))
            return sweep_columns(*columns, visit, *model, pushed, leans, lean)

        def length(values: Floats, moves: Floats) -> float:
            return self._length(moves) - float(leans @ (values - coef)) ** 2

        def objective(values: Floats, moves: Floats) -> float:
            gain = float(model[0] @ (values - coef)) - length(values, moves) / 2
            return penalty_of(values, l1, l2) - gain

        goal = max(_PROGRESS * sweep(everything), 0.1 * tolerance)
        for _ in range(_MOST_LEAPS):
            stop_if_cancelled()
            active, history = np.flatnonzero(best[everything]), [(best.copy(), pushed.copy())]
            while len(history) <= _SWEEPS_PER_LEAP and sweep(active) > goal:
                history.append((best.copy(), pushed.copy()))
            if len(history) > _SWEEPS_PER_LEAP:
                leap = _extrapolated(*map(np.array, zip(*history, strict=True)))
                if objective(*leap) < objective(best, pushed):
                    best[:], pushed[:] = leap
            elif sweep(everything) <= goal:
                break
        squared = length(best, pushed) + pull**2
        if follows:
            best[-1] += (pull - leans @ (best - coef)) / leans[-1]
        return best, squared

    def distance(self, move: Floats) -> float:
        return float(np.linalg.norm(move))

    def _length(self, pushed: Floats) -> float:
        moves = pushed[: len(self.weights)]
        squares = np.divide(moves**2, self.weights, np.zeros_like(moves), where=self.weights > 0)
        shared = pushed[-1] ** 2 / self.weights.sum(axis=0) if len(self.shares) else 0.0
        return float(squares.sum() - np.sum(shared))


def _extrapolated(coefs: Floats, pushes: Floats) -> tuple[Floats, Floats]:
    """The mixture of the last few iterates whose moves most nearly cancel."""
    moves = np.diff(coefs, axis=0)
    products = moves @ moves.T
    products += 1e-12 * products.trace() * np.eye(len(moves))
    mixture = np.linalg.solve(products, np.ones(len(moves)))
    mixture /= mixture.sum()
    return mixture @ coefs[1:], np.tensordot(mixture, pushes[1:], 1)
