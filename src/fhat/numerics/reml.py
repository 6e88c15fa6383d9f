"""Smoothing parameters by restricted maximum likelihood, from cross-products alone."""

from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.threads import stop_if_cancelled

_MOST_STEPS = 200
_LONGEST_STEP = 4.0  # in log penalty
_FLAT = 1e-7  # a slope of the log likelihood that counts as none


class Problem(NamedTuple):
    """Least squares with a ridge penalty on every coefficient; unpenalised ones are swept out."""

    gram: Floats
    moment: Floats
    total: float  # the sum of squares with every coefficient at 0
    roughness: Floats  # a coefficient's penalty is this times its term's parameter
    starts: Ints  # where each term's coefficients begin
    df: float | None  # rows less unpenalised coefficients; None if the error variance is 1

    def score(self, logs: Floats) -> tuple[float, Floats, Floats]:
        """-2 log likelihood at these log parameters, with its gradient and Hessian."""
        from scipy.linalg import lapack

        starts = self.starts
        penalty = np.repeat(np.exp(logs), np.diff(starts, append=len(self.moment))) * self.roughness
        # In units where each penalty is 1, the matrix is I plus a positive semi-definite one.
        unit = 1 / np.sqrt(penalty)
        matrix = self.gram * unit * unit[:, None] + np.eye(len(unit))
        lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            return np.inf, logs, logs
        determinant = 2 * np.log(lower.diagonal()).sum()
        root = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        inverse, moment = root.T @ root, self.moment * unit
        solved = inverse @ moment

        def by_pair(values: Floats) -> Floats:
            return np.add.reduceat(np.add.reduceat(values, starts, axis=1), starts)

        misfit = max(self.total - solved @ moment, 0) + 1e-13 * self.total + 1e-300
        misfit_slope = np.add.reduceat(solved**2, starts)
        misfit_bend = np.diag(misfit_slope) - 2 * by_pair(inverse * solved * solved[:, None])
        slope = np.add.reduceat(inverse.diagonal() - 1, starts)
        bend = np.diag(np.add.reduceat(inverse.diagonal(), starts)) - by_pair(inverse**2)
        if self.df is None:
            return determinant + misfit, slope + misfit_slope, bend + misfit_bend
        share = misfit_slope / misfit
        bend += self.df * (misfit_bend / misfit - np.outer(share, share))
        return determinant + self.df * np.log(misfit), slope + self.df * share, bend


def minimise(problem: Problem, start: Floats | None = None) -> Floats:
    """The log parameters, by Newton's method within bounds."""
    level = np.log(np.maximum(np.maximum.reduceat(problem.gram.diagonal(), problem.starts), 1e-30))
    roughest = np.log(np.maximum.reduceat(problem.roughness, problem.starts))
    low, high = level - roughest - 12, level + 20
    if start is None:  # at about 4 degrees of freedom
        ends = np.append(problem.starts[1:], len(problem.moment))
        start = level - np.log(problem.roughness[np.minimum(problem.starts + 2, ends - 1)])
    logs = np.clip(start, low, high)
    value, slope, bend = problem.score(logs)
    for _ in range(_MOST_STEPS):
        stop_if_cancelled()
        free = np.where(slope < 0, logs < high, logs > low)
        if np.isinf(value) or np.abs(slope[free]).max(initial=0) < _FLAT:
            break
        sizes, directions = np.linalg.eigh(bend[np.ix_(free, free)])
        along = directions.T @ slope[free]
        step = np.zeros(len(logs))
        step[free] = -directions @ (
            along / np.maximum(abs(sizes), abs(along) / _LONGEST_STEP + 1e-12)
        )
        # A term that is becoming a line would creep there by steps of 1.
        straightening = (logs > level + 3) & (step > 0.9) & (slope > -0.02) & (slope < 0)
        step[straightening] = (high - logs)[straightening]
        for _ in range(12):
            trial = np.clip(logs + step, low, high)
            found = problem.score(trial)
            if found[0] <= value + 1e-13 * (abs(value) + (problem.df or 1)):
                break
            step /= 3
        else:
            break
        moved, logs, (value, slope, bend) = np.abs(trial - logs).max(), trial, found
        if moved < 1e-6:
            break
    return logs
