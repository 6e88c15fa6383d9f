"""Matrix completion by repeated low-rank approximation (ISL algorithm 12.1)."""

from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.threads import stop_if_cancelled

_SMALL_SIDE = 40


class LowRank(NamedTuple):
    filled: Floats
    axes: Floats  # (columns, rank), orthonormal
    mse: float  # over the observed cells
    steps: int
    converged: bool


def complete(gappy: Floats, rank: int, tolerance: float, most_steps: int) -> LowRank:
    """Fill the NaNs, starting from column means; a column with no value starts from 0.

    It stops when a step lowers the observed cells' error by at most `tolerance` times that of the
    column means. In a large matrix, each step improves the last step's axes by one power iteration
    in place of a whole decomposition, which has the same fixed points at O(n p rank) a step.
    """
    missing = np.isnan(gappy)
    filled, cells = np.ascontiguousarray(np.where(missing, 0.0, gappy)), np.flatnonzero(missing)
    means = filled.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    filled.flat[cells] = means[cells % len(means)]
    flat, observed = filled.reshape(-1), max(filled.size - len(cells), 1)
    first = last = float(np.square(filled - means).sum()) / observed
    axes, approximation = _leading_axes(filled, rank), np.empty_like(filled)
    for step in range(1, most_steps + 1):
        stop_if_cancelled()
        scores = filled @ axes
        np.matmul(scores, axes.T, out=approximation)
        flat[cells] = approximation.reshape(-1)[cells]
        approximation -= filled
        mse = float(np.vdot(approximation, approximation)) / observed
        if last - mse <= tolerance * first:
            return LowRank(filled, axes, mse, step, True)
        last = mse
        if min(filled.shape) <= _SMALL_SIDE:
            axes = _leading_axes(filled, rank)
        else:
            axes = np.linalg.qr((scores.T @ filled).T)[0]
    return LowRank(filled, axes, mse, most_steps, False)


def _leading_axes(matrix: Floats, rank: int) -> Floats:
    n, p = matrix.shape
    if min(n, p) <= _SMALL_SIDE:
        root = np.linalg.qr(matrix, mode="r") if n > 2 * p else matrix
        return np.linalg.svd(root, full_matrices=False)[2][:rank].T
    axes = np.random.default_rng(0).normal(size=(p, rank + 10))
    for _ in range(4):
        axes = np.linalg.qr(((matrix @ axes).T @ matrix).T)[0]
    return axes @ np.linalg.svd(matrix @ axes, full_matrices=False)[2][:rank].T
