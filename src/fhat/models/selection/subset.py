"""Best subset and stepwise selection (ISL section 6.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fhat.core import moment_folds
from fhat.core.metrics import Metric
from fhat.core.protocols import Grid
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import knob, one_of, setting, whole
from fhat.core.splits import Splits
from fhat.data.sample import Sample
from fhat.errors import SettingError, UnsuitableError, count
from fhat.models.selection.searches import Search
from fhat.models.selection.subset_model import CRITERIA, SubsetModel, SubsetPath
from fhat.numerics.arrays import Floats
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments

_FIRST_SIZES = 300  # a search goes further only if it is asked to, or the last of these is the best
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
        if p * min(n, p) ** 2 <= _MOST_COMPARED_WORK:
            return ""
        return f"Searching {p:,} columns in every fold is slow. To run it, name it in `methods`."

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        p = sample.design.width
        Search(self.search, None).settled(len(sample), p)
        rank = len(Search("forward", _FIRST_SIZES).of_sample(sample).members)
        most = max(
            min(rank if rank < _FIRST_SIZES else p, train_rows - 1 - sample.design.intercept), 1
        )
        sizes = range(1, most + 1)
        return {"size": Grid(sizes[:_FIRST_SIZES], above=sizes[_FIRST_SIZES:], complete=True)}

    def fit(self, sample: Sample) -> SubsetModel:
        search = Search(self.search, self.size, _FIRST_SIZES)
        path = search.of_sample(sample)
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
        kind = search.settled(len(sample), design.width)
        criterion = self.criterion if self.size is None else ""
        log_weights = 0.0 if sample.weights is None else float(np.log(sample.weights).sum())
        return SubsetModel(path, size, kind, criterion, log_weights, tuple(doubts))

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Subset"]) -> Floats:
        if self.size is None:
            return self.fit(train).predict(test)[None]
        values = _lines(_search_for(candidates).of_sample(train), candidates)(test.x)
        return values if test.offset is None else values + test.offset

    def fold_errors(
        self, sample: Sample, splits: Splits, candidates: Sequence["Subset"], metric: Metric
    ) -> Floats | None:
        if self.size is None:
            return None

        def solve(moments: Moments) -> Lines:
            path = _search_for(candidates).of_moments(moments, sample.design.intercept)
            return _lines(path, candidates)

        return moment_folds.fold_errors(sample, splits, metric, solve)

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


def _search_for(candidates: Sequence[Subset]) -> Search:
    return Search(candidates[0].search, max(each.size or 0 for each in candidates))


def _lines(path: SubsetPath, candidates: Sequence[Subset]) -> Lines:
    """A fold whose columns run out before a size uses all that it has."""
    return path.lines.take([min(each.size or 0, len(path.members)) for each in candidates])


subset = PublicMethod(Subset)
