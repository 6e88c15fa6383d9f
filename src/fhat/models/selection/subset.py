"""Best subset and stepwise selection (ISL section 6.1)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fhat.core import moment_folds
from fhat.core.metrics import Metric
from fhat.core.protocols import Grid
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import knob, one_of, setting, whole
from fhat.core.splits import Splits
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError, count
from fhat.models.selection.subset_model import CRITERIA, SubsetModel, SubsetPath
from fhat.numerics import subsets
from fhat.numerics.arrays import Floats, reciprocal_or_zero
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments
from fhat.numerics.scaled_columns import weighted_centre_and_spread

MOST_EXHAUSTIVE = 50  # columns
MOST_SUBSETS = 2_000_000_000  # where bounds cannot help, and every subset is tried
_MOST_UNBOUNDED = 26  # columns whose subsets can all be tried, as they must be if rows are fewer
_MOST_NODES = 200_000_000
_FIRST_SIZES = 300  # a search goes further only if it is asked to, or the last of these is the best
_MOST_AUTOMATIC = 24
_MOST_COMPARED_WORK = 3e8


@dataclass(frozen=True)
class Subset:
    """Least squares on the best `size` columns. Each dummy column is a candidate of its own.

    `search` is "exhaustive", "forward", "backward", or "auto": exhaustive up to 24 columns and
    forward beyond. Without a `size`, `criterion` chooses it: "cv" searches again in each fold, and
    "cp", "aic", "bic" and "adj_r2" need one search. `fit.path` has the best model of each size.

    >>> import fhat as fh
    >>> fit = fh.subset("Balance ~ .", fh.datasets.load("Credit"), criterion="bic")
    >>> fit.selected
    ['Income', 'Limit', 'Cards', 'StudentYes']
    """

    size: int | None = knob(whole(1), flexible="higher")
    search: str = setting("exhaustive", one_of("exhaustive", "forward", "backward", "auto"))
    criterion: str = setting("cv", one_of("cv", *CRITERIA))

    name = "subset"
    title = "Subset selection"
    tasks = ("regression",)
    accepts = ("weights", "offset")

    def open_knobs(self) -> tuple[str, ...]:
        return ("size",) if self.size is None and self.criterion == "cv" else ()

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        return sample

    def too_slow(self, sample: Sample) -> str:
        n, p = sample.x.shape
        slow = p * min(n, p) ** 2 > _MOST_COMPARED_WORK
        return f"Searching {p:,} columns in every fold is slow. Ask for it by name." if slow else ""

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        p = sample.design.width
        self._chosen_search(len(sample), p, None)
        rank = len(self._paths(sample, [Subset(_FIRST_SIZES, "forward")]).members)
        most = max(
            min(rank if rank < _FIRST_SIZES else p, train_rows - 1 - sample.design.intercept), 1
        )
        sizes = range(1, most + 1)
        return {"size": Grid(sizes[:_FIRST_SIZES], above=sizes[_FIRST_SIZES:], complete=True)}

    def fit(self, sample: Sample) -> SubsetModel:
        path = self._paths(sample, [self], whole_path=True)
        design, doubts = sample.design, []
        if not path.members:
            raise UnsuitableError("Every predictor is constant. Use predictors that vary.")
        if path.total == 0:
            doubts.append(f"`{design.response}` is constant, so no subset is better than another.")
        if self.size is None:
            size = self._size_by_criterion(path, doubts)
        elif (size := self.size) > len(path.members):
            raise SettingError(
                f"size={size} is too large: these {count(len(sample), 'row')} determine only "
                f"{count(len(path.members), 'column')}. Use size <= {len(path.members)}."
            )
        search = self._chosen_search(len(sample), design.width, self.size)
        criterion = self.criterion if self.size is None else ""
        log_weights = 0.0 if sample.weights is None else float(np.log(sample.weights).sum())
        return SubsetModel(path, size, search, criterion, log_weights, tuple(doubts))

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Subset"]) -> Floats:
        if self.size is None:
            return self.fit(train).predict(test)[None]
        values = _lines(self._paths(train, candidates), candidates)(test.x)
        return values if test.offset is None else values + test.offset

    def fold_errors(
        self, sample: Sample, splits: Splits, candidates: Sequence["Subset"], metric: Metric
    ) -> Floats | None:
        if self.size is None:
            return None

        def solve(moments: Moments) -> Lines:
            return _lines(_from_moments(moments, sample.design, candidates), candidates)

        return moment_folds.fold_errors(sample, splits, metric, solve)

    def _paths(
        self, sample: Sample, candidates: Sequence["Subset"], whole_path: bool = False
    ) -> SubsetPath:
        if moment_folds.is_tall(sample):
            moments = moment_folds.moments_of(sample)
            return _from_moments(moments, sample.design, candidates, whole_path)
        return _from_rows(sample, candidates, whole_path)

    def _chosen_search(self, n: int, p: int, size: int | None) -> str:
        """Which search to run; one that could not finish is refused."""
        if self.search == "auto":
            return "exhaustive" if p <= _MOST_AUTOMATIC and p < n - 1 else "forward"
        if self.search == "backward" and p >= n:
            raise UnsuitableError(
                f"Backward search starts from all {p:,} columns, which {count(n, 'row')} cannot "
                'determine. Use search="forward", or lasso.'
            )
        if self.search == "exhaustive" and not (_can_bound(n, p) or _can_list(p, size)):
            limit = f"{MOST_EXHAUSTIVE}" if p < n else f"{_MOST_UNBOUNDED} when the rows are fewer"
            small = max((k for k in range(2, 30) if _can_list(p, k)), default=1)
            raise UnsuitableError(
                f"An exhaustive search of {p:,} columns is too large to finish: the limit is "
                f'{limit}. Use search="forward" or lasso, or give a size of {small} or less.'
            )
        return self.search

    def _size_by_criterion(self, path: SubsetPath, doubts: list[str]) -> int:
        values = path.criteria()[self.criterion] * (-1 if self.criterion == "adj_r2" else 1)
        if np.isnan(path.noise) and path.total > 0:
            if self.criterion == "cp":
                raise UnsuitableError(
                    f"Cp takes its variance from the full model, which fits these "
                    f'{count(path.rows, "row")} exactly. Use criterion="cv".'
                )
            values = values[: max(path.rows // 2, 1)]
            doubts.append(
                f"With as many columns as rows, {CRITERIA[self.criterion]} favours models that fit "
                f'noise, so only sizes up to {len(values)} were considered. Use criterion="cv".'
            )
        return 1 + int(np.nan_to_num(values, nan=np.inf).argmin())


def _can_bound(n: int, p: int) -> bool:
    return p <= (MOST_EXHAUSTIVE if p < n else _MOST_UNBOUNDED)


def _can_list(p: int, size: int | None) -> bool:
    if size is None:
        return False
    return size == 1 or (p <= 10_000 and math.comb(p, min(size, p // 2)) <= MOST_SUBSETS)


def _lines(path: SubsetPath, candidates: Sequence[Subset]) -> Lines:
    """A fold whose columns run out before a size uses all that it has."""
    return path.lines.take([min(each.size or 0, len(path.members)) for each in candidates])


def _from_moments(
    moments: Moments, design: Design, candidates: Sequence[Subset], whole_path: bool = False
) -> SubsetPath:
    centre, products = moments.about(design.intercept)
    lengths = np.sqrt(products.diagonal())
    factor = reciprocal_or_zero(lengths)
    scaled = products * factor * factor[:, None]
    gram = np.ascontiguousarray(scaled[:-1, :-1])
    source = subsets.Products(gram.__getitem__, scaled[-1, :-1], np.sign(lengths[:-1]))
    found = _search(source, lambda: gram, moments.rows, design, candidates, whole_path)
    return SubsetPath.of(found, centre, lengths, moments.rows, design.intercept)


def _from_rows(sample: Sample, candidates: Sequence[Subset], whole_path: bool) -> SubsetPath:
    """For wide data, where a forward search needs few of the cross-products."""
    n, design = len(sample), sample.design
    weights = np.ones(n) if sample.weights is None else sample.weights
    table = np.column_stack([sample.x, moment_folds.net_response(sample)])
    centre = weighted_centre_and_spread(table, weights / weights.sum())[0] * design.intercept
    table -= centre
    table *= np.sqrt(weights)[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->j", table, table))
    table *= reciprocal_or_zero(lengths)
    x = table[:, :-1]
    source = subsets.Products(lambda j: x[:, j] @ x, table[:, -1] @ x, np.sign(lengths[:-1]))
    found = _search(source, lambda: x.T @ x, n, design, candidates, whole_path)
    return SubsetPath.of(found, centre, lengths, n, design.intercept)


def _search(
    source: subsets.Products,
    gram: Callable[[], Floats],
    n: int,
    design: Design,
    candidates: Sequence[Subset],
    whole_path: bool,
) -> subsets.Subsets:
    p = len(source.usable)
    size = max(each.size or 0 for each in candidates) or None
    search = candidates[0]._chosen_search(n, p, size)
    if search == "backward":
        return subsets.backward(gram(), source.with_response, subsets.independent(gram()))
    rank = min(p, n - design.intercept)
    if search == "forward":
        return subsets.forward(source, min(max(size or rank, _FIRST_SIZES * whole_path), rank))
    from fhat.numerics import best_subsets

    start = subsets.forward(source, rank if _can_bound(n, p) else min(size or rank, rank))
    if len(start.members) < 2:
        return start
    few = p <= _MOST_UNBOUNDED
    if not _can_bound(n, p) or (few and (p >= n or best_subsets.is_delicate(gram(), start))):
        return best_subsets.enumerate_small(gram(), source.with_response, start)
    found = best_subsets.branch_and_bound(gram(), source.with_response, start, _MOST_NODES)
    if found is None:
        raise UnsuitableError(
            f"So many subsets of these {p} columns fit almost equally well that the exhaustive "
            f'search passed its limit of {_MOST_NODES:,} steps. Use search="forward", or lasso.'
        )
    return found


subset = PublicMethod(Subset)
