"""Which search for subsets can finish, and the path that it finds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fhat.core import moment_folds
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError, count
from fhat.models.selection.subset_model import SubsetPath
from fhat.numerics import subsets
from fhat.numerics.arrays import Floats, reciprocal_or_zero
from fhat.numerics.moments import Moments
from fhat.numerics.scaled_columns import weighted_centre_and_spread

MOST_EXHAUSTIVE = 50  # columns
MOST_SUBSETS = 2_000_000_000  # where bounds cannot help, and every subset is tried
_MOST_UNBOUNDED = 26  # columns whose subsets can all be tried, as they must be if rows are fewer
_MOST_NODES = 200_000_000
_MOST_AUTOMATIC = 24


class Search(NamedTuple):
    kind: str
    size: int | None  # the largest that is needed; None for all
    reach: int = 0  # the size that a forward search goes on to, even if `size` is less

    def settled(self, n: int, p: int) -> str:
        """Which search to run; one that could not finish is refused."""
        if self.kind == "auto":
            return "exhaustive" if p <= _MOST_AUTOMATIC and p < n - 1 else "forward"
        if self.kind == "backward" and p >= n:
            raise UnsuitableError(
                f"Backward search starts from all {p:,} columns, which {count(n, 'row')} cannot "
                'determine. Use search="forward", or lasso.'
            )
        if self.kind == "exhaustive" and not (_can_bound(n, p) or _can_list(p, self.size)):
            limit = f"{MOST_EXHAUSTIVE}" if p < n else f"{_MOST_UNBOUNDED} when the rows are fewer"
            small = max((k for k in range(2, 30) if _can_list(p, k)), default=1)
            raise UnsuitableError(
                f"An exhaustive search of {p:,} columns is too large to finish: the limit is "
                f'{limit}. Use search="forward" or lasso, or give a size of {small} or less.'
            )
        return self.kind

    def of_sample(self, sample: Sample) -> SubsetPath:
        if moment_folds.is_tall(sample):
            return self.of_moments(moment_folds.moments_of(sample), sample.design.intercept)
        return self._of_rows(sample)

    def of_moments(self, moments: Moments, intercept: bool) -> SubsetPath:
        centre, products = moments.about(intercept)
        lengths = np.sqrt(products.diagonal())
        factor = reciprocal_or_zero(lengths)
        scaled = products * factor * factor[:, None]
        gram = np.ascontiguousarray(scaled[:-1, :-1])
        source = subsets.Products(gram.__getitem__, scaled[-1, :-1], np.sign(lengths[:-1]))
        found = self._run(source, lambda: gram, moments.rows, intercept)
        return SubsetPath.of(found, centre, lengths, moments.rows, intercept)

    def _of_rows(self, sample: Sample) -> SubsetPath:
        """For wide data, where a forward search needs few of the cross-products."""
        n, intercept = len(sample), sample.design.intercept
        weights = sample.weights_or_ones()
        table = np.column_stack([sample.x, moment_folds.net_response(sample)])
        centre = weighted_centre_and_spread(table, weights / weights.sum())[0] * intercept
        table -= centre
        table *= np.sqrt(weights)[:, None]
        lengths = np.sqrt(np.einsum("ij,ij->j", table, table))
        table *= reciprocal_or_zero(lengths)
        x = table[:, :-1]
        source = subsets.Products(lambda j: x[:, j] @ x, table[:, -1] @ x, np.sign(lengths[:-1]))
        found = self._run(source, lambda: x.T @ x, n, intercept)
        return SubsetPath.of(found, centre, lengths, n, intercept)

    def _run(
        self, source: subsets.Products, gram: Callable[[], Floats], n: int, intercept: bool
    ) -> subsets.Subsets:
        p = len(source.usable)
        kind, rank = self.settled(n, p), min(p, n - intercept)
        needed = min(self.size or rank, rank)
        if kind == "backward":
            return subsets.backward(gram(), source.with_response)
        if kind == "forward":
            return subsets.forward(source, max(needed, min(self.reach, rank)))
        start = subsets.forward(source, rank if _can_bound(n, p) else needed)
        if len(start.members) < 2:
            return start
        return _exhaustive(gram(), source.with_response, start, n)


def _exhaustive(
    gram: Floats, with_response: Floats, start: subsets.Subsets, n: int
) -> subsets.Subsets:
    from fhat.numerics import best_subsets

    p = len(gram)
    few = p <= _MOST_UNBOUNDED
    if not _can_bound(n, p) or (few and (p >= n or best_subsets.is_delicate(gram, start))):
        return best_subsets.enumerate_small(gram, with_response, start)
    found = best_subsets.branch_and_bound(gram, with_response, start, _MOST_NODES)
    if found is None:
        raise UnsuitableError(
            f"So many subsets of these {p} columns fit almost equally well that the exhaustive "
            f'search passed its limit of {_MOST_NODES:,} steps. Use search="forward", or lasso.'
        )
    return found


def _can_bound(n: int, p: int) -> bool:
    return p <= (MOST_EXHAUSTIVE if p < n else _MOST_UNBOUNDED)


def _can_list(p: int, size: int | None) -> bool:
    if size is None:
        return False
    return size == 1 or (p <= 10_000 and math.comb(p, min(size, p // 2)) <= MOST_SUBSETS)
