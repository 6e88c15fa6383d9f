"""One support vector problem (ISL sections 9.2 and 9.3), for any number of costs.

Kernel problems go to libsvm, through scikit-learn, with a kernel matrix that all costs and all
pairs of classes share.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.linear_margin import solve_linear
from fhat.numerics.threads import map_blocks, stop_if_cancelled

MOST_STORED_ROWS = 6000  # beyond it libsvm computes the kernel's rows as it needs them
MOST_PRIMAL_COLUMNS = 1000
_LEAST_PRIMAL_ROWS = 300
_HARD_COST = 1e9  # stands for infinity, with a kernel whose diagonal is about 1
_MOST_SPANNING = 3000
_STRIP_ROWS = 64


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        if self.name == "radial":  # The squared lengths ride along in the one matrix product.
            left, right = (np.einsum("ij,ij->i", each, each) for each in (a, b))
            a = np.column_stack([2 * a, -left, -np.ones(len(a))]) * self.gamma
            values = a @ np.column_stack([b, np.ones(len(b)), right]).T
            # Far below this, exp is slow, and libsvm's single precision meets denormal numbers.
            return np.exp(np.clip(values, -60.0, 0.0, out=values), out=values)
        if self.name == "linear":
            return a @ b.T
        base = (self.gamma * a) @ b.T
        base += self.coef0
        values = base.copy()
        for _ in range(self.degree - 1):
            values *= base
        return values

    def combine(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        """self(a, b) @ weights, without the whole matrix."""
        size = max(100_000 // max(len(b), 1), 32)
        blocks = map_blocks(lambda rows: self(a[rows], b) @ weights, len(a), size)
        return np.concatenate([np.empty((0, *weights.shape[1:])), *blocks])

    def diagonal(self, x: Floats) -> Floats:
        """Each row's kernel with itself; a bound on it, if `coef0` is negative."""
        if self.name == "radial":
            return np.ones(len(x))
        squares = np.einsum("ij,ij->i", x, x)
        if self.name == "linear":
            return squares
        with np.errstate(over="ignore"):
            return (self.gamma * squares + abs(self.coef0)) ** self.degree

    def largest(self, x: Floats) -> float:
        return float(self.diagonal(x).max())


class Solution(NamedTuple):
    """The decision function is `intercept` plus the sum of `weights` times the kernel."""

    weights: Floats  # per row: its multiplier, signed
    intercept: float
    slopes: Floats | None  # the same function, for a linear kernel
    converged: bool


@dataclass(frozen=True, eq=False)
class Points:
    """Training rows under a kernel."""

    x: Floats
    kernel: Kernel

    @cached_property
    def twins(self) -> Ints | None:
        """A number per row that equal rows share; None if all differ."""
        as_bytes = (self.x + 0.0).view(np.dtype((np.void, self.x[0].nbytes)))  # -0.0 becomes 0.0
        distinct, twins = np.unique(as_bytes.ravel(), return_inverse=True)
        return twins if len(distinct) < len(self.x) else None

    @cached_property
    def matrix(self) -> Floats:
        """Only half is computed, in strips that stay in the cache."""
        matrix = np.empty((len(self.x),) * 2)

        def fill(rows: slice) -> None:
            matrix[rows, : rows.stop] = strip = self.kernel(self.x[rows], self.x[: rows.stop])
            matrix[: rows.start, rows] = strip[:, : rows.start].T

        map_blocks(fill, len(self.x), max(_STRIP_ROWS, self.x.shape[1]))
        return matrix

    def among(self, rows: Ints) -> Floats:
        return self.matrix if len(rows) == len(self.x) else self.matrix[np.ix_(rows, rows)]


@dataclass(frozen=True, eq=False)
class Problem:
    """Tell classes -1 and 1 apart or, given `epsilon`, fit numbers to within it."""

    points: Points
    rows: Ints  # those that take part, in order
    y: Floats
    weights: Floats  # multiply the cost
    epsilon: float | None = None

    @cached_property
    def x(self) -> Floats:
        return self.points.x[self.rows]

    def path(self, costs: Sequence[float], tolerance: float) -> Iterator[Solution]:
        """For increasing costs. Once no multiplier is held down, a higher cost changes nothing."""
        solution, settled = None, False
        for cost in costs:
            stop_if_cancelled()
            if solution is None or not settled:
                bounds = self.bounds(cost)
                solution = self._solve(bounds, tolerance)
                settled = solution.converged and bool(
                    np.all(abs(solution.weights) < 0.999 * bounds)
                )
            yield solution

    def bounds(self, cost: float) -> Floats:
        if np.isinf(cost):
            return np.full(len(self.y), _HARD_COST / (self.points.kernel.largest(self.x) or 1.0))
        return cost * self.weights

    def _solve(self, bounds: Floats, tolerance: float) -> Solution:
        (n, p), linear = self.x.shape, self.points.kernel.name == "linear"
        primal = linear and p <= MOST_PRIMAL_COLUMNS
        if not (primal and n >= max(_LEAST_PRIMAL_ROWS, p)):
            solution = self._by_libsvm(bounds, tolerance, (100 if primal else 2000) * n + 20_000)
            if solution.converged or not primal:
                return solution
        if self.epsilon is None:
            multipliers, slopes, intercept, solved = solve_linear(
                self.x, self.y, np.ones(n), bounds
            )
            return Solution(multipliers * self.y, intercept, slopes, solved)
        # Each row is held from below and from above.
        sign = np.repeat([1.0, -1.0], n)
        target, twice = sign * np.tile(self.y, 2) - self.epsilon, np.vstack([self.x, self.x])
        multipliers, slopes, intercept, solved = solve_linear(
            twice, sign, target, np.tile(bounds, 2)
        )
        return Solution(multipliers[:n] - multipliers[n:], intercept, slopes, solved)

    @cached_property
    def _twins(self) -> Ints | None:
        """Rows that are equal in y too."""
        if self.points.twins is None:
            return None
        pairs = self.points.twins[self.rows] + 1j * self.y
        return np.unique(pairs, return_inverse=True)[1]

    @cached_property
    def _libsvm_input(self) -> tuple[Floats, dict[str, Any]]:
        kernel = self.points.kernel
        if len(self.points.x) <= MOST_STORED_ROWS:
            return self.points.among(self.rows), {"kernel": "precomputed", "gamma": 1.0}
        name = {"radial": "rbf", "polynomial": "poly", "linear": "linear"}[kernel.name]
        settings = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
        return self.x, {"kernel": name, "cache_size": 500, **settings}

    def _by_libsvm(self, bounds: Floats, tolerance: float, most_steps: int) -> Solution:
        import sklearn

        (data, settings), (classifier, regressor) = self._libsvm_input, _machines()
        settings = settings | {"tol": tolerance, "max_iter": most_steps, "C": bounds.max()}
        if self.epsilon is None:
            machine = classifier(random_state=0, **settings)
        else:
            machine = regressor(epsilon=self.epsilon, **settings)
            machine.tol *= self.y.std() or 1.0
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            machine.fit(data, self.y, bounds / bounds.max() if np.ptp(bounds) else None)
        weights = np.zeros(len(self.y))
        weights[machine.support_] = machine.dual_coef_[0]
        if (twins := self._twins) is not None:  # libsvm splits their multiplier arbitrarily.
            weights = (
                bounds * np.bincount(twins, weights)[twins] / np.bincount(twins, bounds)[twins]
            )
        slopes = weights @ self.x if self.points.kernel.name == "linear" else None
        return Solution(weights, float(machine.intercept_[0]), slopes, machine.fit_status_ == 0)

    def decisions(self, solution: Solution) -> Floats:
        """At the problem's own rows."""
        if solution.slopes is not None:
            return self.x @ solution.slopes + solution.intercept
        if len(self.points.x) <= MOST_STORED_ROWS:
            return self._libsvm_input[0] @ solution.weights + solution.intercept
        support = solution.weights != 0
        sums = self.points.kernel.combine(self.x, self.x[support], solution.weights[support])
        return sums + solution.intercept

    def left_out_margins(self, solution: Solution, cost: float) -> Floats:
        """An estimate of y times the decision at each row, had it been left out.

        A support vector loses its multiplier times its squared distance from the flat through the
        others on the margin (the span rule of Vapnik and Chapelle, 2000).
        """
        from scipy.linalg import lapack

        kernel, x, multipliers = self.points.kernel, self.x, np.abs(solution.weights)
        margins, at_bound = (
            self.y * self.decisions(solution),
            multipliers > 0.999 * self.bounds(cost),
        )
        free, bound = np.flatnonzero((multipliers > 0) & ~at_bound), np.flatnonzero(at_bound)
        spanned = kernel.name == "linear" and len(free) > 2 * (x.shape[1] + 1)  # many times over
        if len(free) < 2 or spanned:
            return margins
        # A large constant in the kernel acts as the intercept; the ridge allows for equal rows.
        size = kernel.largest(x)
        constant, ridge = 1e3 * size, 1e-7 * size
        for group in np.array_split(free, -(-len(free) // _MOST_SPANNING)):
            matrix = kernel(x[group], x[group]) + constant
            matrix.flat[:: len(group) + 1] += ridge
            lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if failed:  # A polynomial with a negative `coef0` is not an inner product.
                return margins
            root = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
            margins[group] -= multipliers[group] / np.einsum("ij,ij->j", root, root)
        for part in np.array_split(bound, len(bound) // 1024 + 1):
            reached = (kernel(x[part], x[group]) + constant) @ root.T
            own = kernel.diagonal(x[part]) + constant
            margins[part] -= multipliers[part] * (own - np.einsum("ij,ij->i", reached, reached))
        return margins


@cache
def _machines() -> tuple[Any, Any]:
    from sklearn.svm import SVC, SVR

    # `Solution.converged` reports it instead. A context manager would not be safe among threads.
    class Quiet:
        def _warn_from_fit_status(self) -> None:
            pass

    return type("SVC", (Quiet, SVC), {}), type("SVR", (Quiet, SVR), {})
