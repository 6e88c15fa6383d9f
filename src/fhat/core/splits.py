"""Ways to hold rows out. `fhat.folds` is their public face."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fhat.core.settings import refuse, whole
from fhat.data.columns import Factor, as_factor, is_missing
from fhat.data.sample import Sample
from fhat.errors import DataError, SettingError, count
from fhat.numerics.arrays import Array, Ints
from fhat.numerics.randomness import RRandom, Seed, generator

MOST_REPEATS = 1000
# Rows made by `fhat.lags` overlap in time, so random folds would flatter a flexible method.
_LAG = re.compile(r"_lag\d+$")


@dataclass(frozen=True, eq=False)
class Splits:
    """Fold `i` holds out `test[bounds[i]:bounds[i + 1]]`, and trains on the rest or `trains[i]`."""

    rows: int
    test: Ints
    bounds: Ints
    description: str
    trains: Sequence[Ints] | None = None
    repeats: int = 1

    @classmethod
    def of_labels(cls, labels: Array, description: str) -> "Splits":
        sizes = np.bincount(labels)
        if np.count_nonzero(sizes) < 2:
            raise DataError(f"{description.capitalize()} needs at least 2 folds with rows in them.")
        order = np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable")
        return cls(len(labels), order, np.append(0, np.cumsum(sizes[sizes > 0])), description)

    @classmethod
    def of_pairs(cls, rows: int, pairs: Sequence[Sequence[Array]], description: str) -> "Splits":
        """From (training rows, held-out rows) pairs."""
        if not pairs or not all(len(train) and len(test) for train, test in pairs):
            raise DataError(
                f"With {count(rows, 'row')}, {description} leaves none to train on or to hold out. "
                "Use fewer folds, or more rows."
            )
        trains, tests = zip(*pairs, strict=True)
        bounds = np.append(0, np.cumsum([len(test) for test in tests]))
        return cls(rows, np.concatenate(tests), bounds, description, trains)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[tuple[Ints, Ints]]:
        return ((self.train_rows(fold), self.test[self.span(fold)]) for fold in range(len(self)))

    def span(self, fold: int) -> slice:
        return slice(self.bounds[fold], self.bounds[fold + 1])

    def train_rows(self, fold: int) -> Ints:
        if self.trains is not None:
            return self.trains[fold]
        trained = np.ones(self.rows, bool)
        trained[self.test[self.span(fold)]] = False
        return np.flatnonzero(trained)

    @property
    def test_sizes(self) -> Ints:
        return np.diff(self.bounds)

    @property
    def train_sizes(self) -> Ints:
        if self.trains is None:
            return self.rows - self.test_sizes
        return np.array([len(train) for train in self.trains])

    @property
    def fold_of_test(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.test_sizes)

    @property
    def is_partition(self) -> bool:
        """Whether each row is held out once, and each fold trains on all the others."""
        return self.trains is None and self.repeats == 1

    @property
    def is_leave_one_out(self) -> bool:
        return self.is_partition and len(self) == self.rows


class Splitter(Protocol):
    """One with a true `structured` keeps related rows apart, so inner folds must use it too."""

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits: ...


def _shuffled(sample: Sample, seed: Seed, repeat: int, stratify: bool) -> Ints:
    """The rows in random order; if stratified, class after class."""
    order = generator(seed, repeat).permutation(len(sample))
    if stratify and sample.task == "classification":
        return order[np.argsort(sample.y[order], kind="stable")]
    if stratify and sample.task == "survival":
        return order[np.argsort(sample.y[order, -1], kind="stable")]
    return order


def _codes(sample: Sample, column: str, role: str) -> Factor:
    values = sample.frame.column(column)
    if (missing := is_missing(values)).any():
        raise DataError(
            f"`{column}` gives the {role}, but is missing at "
            f"{sample.frame.describe_rows(missing)}. Fill in or filter those rows."
        )
    return as_factor(values).without_unused()


@dataclass(frozen=True)
class KFold:
    folds: int | None = None  # 10, or the rows if fewer; but forward folds for lagged columns
    stratify: bool = True

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        if self.folds is None and any(map(_LAG.search, sample.design.sources[:1000])):
            return Forward().splits(sample, seed, repeat)
        n = len(sample)
        folds = self.folds or max(min(10, n), 2)
        if folds > n:
            raise DataError(
                f"{folds} folds need {folds} rows, but there {'is' if n == 1 else 'are'} only {n}. "
                "Use fewer folds or more rows, or give the setting one value."
            )
        if isinstance(seed, RRandom):  # as cv.glm draws them
            labels = (seed.sample(folds * -(-n // folds), n) - 1) % folds
        else:
            labels = np.empty(n, np.intp)
            labels[_shuffled(sample, seed, repeat, self.stratify)] = np.arange(n) % folds
        return Splits.of_labels(labels, f"{folds}-fold cross-validation")


@dataclass(frozen=True)
class LeaveOneOut:
    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        n = len(sample)
        if n < 2:
            raise DataError("Leave-one-out needs at least 2 rows. Use more rows.")
        return Splits(n, np.arange(n), np.arange(n + 1), "leave-one-out cross-validation")


@dataclass(frozen=True)
class Holdout:
    share: float
    stratify: bool = True

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        n = len(sample)
        size, held = round(n * self.share), np.ones(n, bool)
        if isinstance(seed, RRandom):  # as the book's `train <- sample(n, size)`
            held[seed.sample(n, n - size) - 1] = False
        else:
            evenly = np.diff(np.arange(n + 1) * size // n) > 0
            held[_shuffled(sample, seed, repeat, self.stratify)] = evenly
        pair = np.flatnonzero(~held), np.flatnonzero(held)
        return Splits.of_pairs(n, [pair], f"a {self.share:.0%} validation set")


@dataclass(frozen=True)
class Grouped:
    column: str
    folds: int = 10
    structured = True

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        groups = _codes(sample, self.column, "groups")
        sizes, folds = groups.counts(), min(self.folds, len(groups.levels))
        # Groups are dealt out in rounds, largest first, each round in a new random order.
        random = generator(seed, repeat)
        order = np.lexsort((random.random(len(sizes)), -sizes))
        rounds = np.tile(np.arange(folds), (-(-len(sizes) // folds), 1))
        fold_of_group = np.empty(len(sizes), np.intp)
        fold_of_group[order] = random.permuted(rounds, axis=1).ravel()[: len(sizes)]
        description = f"{folds}-fold cross-validation grouped by `{self.column}`"
        return Splits.of_labels(fold_of_group[groups.codes], description)


@dataclass(frozen=True)
class Forward:
    column: str | None = None
    folds: int = 5
    gap: int = 0
    structured = True
    random = False

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        moment = (
            np.arange(len(sample)) if self.column is None else self._moments(sample, self.column)
        )
        moments = int(moment.max()) + 1
        folds = max(min(self.folds, moments - 1), 1)
        edges = np.arange(1, folds + 2) * moments // (folds + 1)
        pairs = [
            (
                np.flatnonzero(moment < edges[fold] - self.gap),
                np.flatnonzero((moment >= edges[fold]) & (moment < edges[fold + 1])),
            )
            for fold in range(folds)
        ]
        order = "row order" if self.column is None else f"`{self.column}`"
        return Splits.of_pairs(len(sample), pairs, f"{folds}-fold forward validation by {order}")

    @staticmethod
    def _moments(sample: Sample, column: str) -> Array:
        """Each row's rank in time. Text must be ISO dates: its alphabetical order means nothing."""
        times = _codes(sample, column, "order in time")
        dates = pd.to_datetime(pd.Series(times.names), format="ISO8601", errors="coerce", utc=True)
        if isinstance(times.levels[0], str) and dates.notna().all():
            return pd.factorize(dates, sort=True)[0][times.codes]
        if not times.declared:
            raise DataError(
                f"`{column}` gives the order in time, but holds text such as "
                f"`{times.names[int(dates.isna().argmax())]}`. Convert it to dates or numbers."
            )
        return times.codes


@dataclass(frozen=True, eq=False)
class Given:
    """Folds named by a column, or by a label for each row of the table or each row used."""

    column: str | None = None
    labels: Array | None = None  # codes for each row of the user's table; -1 where there is none
    random = False

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        if self.column is not None:
            codes = _codes(sample, self.column, "folds").codes
        else:
            assert self.labels is not None
            codes = self.aligned(sample).labels[sample.frame.positions]  # type: ignore[index]
            if np.any(codes < 0):
                rows = sample.frame.describe_rows(codes < 0)
                raise DataError(f"`cv` has no fold label for {rows}. Give each row a label.")
        return Splits.of_labels(codes, f"cross-validation on {len(np.unique(codes))} given folds")

    def aligned(self, sample: Sample) -> "Given":
        """With labels tied to the table's rows, so that any subset of them can find its own."""
        in_table = len(sample.frame.index)
        if self.labels is None or len(self.labels) == in_table:
            return self
        if len(self.labels) != len(sample):
            raise SettingError(
                f"`cv` has {count(len(self.labels), 'fold label')}, but the table has "
                f"{count(in_table, 'row')}, of which {len(sample):,} are used. Give one per row."
            )
        labels = np.full(in_table, -1)
        labels[sample.frame.positions] = self.labels
        return Given(labels=labels)


@dataclass(frozen=True, eq=False)
class Foreign:
    """A splitter from scikit-learn, or anything with its `split(X, y)`."""

    splitter: Any
    random = False

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        name = type(self.splitter).__name__
        try:
            pairs = list(self.splitter.split(sample.x, sample.y if len(sample.y) else None))
        except ValueError as error:
            raise SettingError(
                f"{name} cannot split these rows: {error} For groups, use fh.folds.grouped(column)."
            ) from None
        return Splits.of_pairs(len(sample), pairs, f"validation by {name}")


@dataclass(frozen=True, eq=False)
class Repeated:
    splitter: Any
    repeats: int

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        each = [self.splitter.splits(sample, seed, turn) for turn in range(self.repeats)]
        trains = None if each[0].trains is None else [t for s in each for t in s.trains]
        return replace(
            each[0],
            test=np.concatenate([splits.test for splits in each]),
            bounds=np.append(0, np.cumsum(np.concatenate([s.test_sizes for s in each]))),
            description=f"{each[0].description}, repeated {self.repeats} times",
            trains=trains,
            repeats=self.repeats,
        )


def as_splitter(cv: Any, repeats: int = 1) -> Splitter:
    """From anything that `cv=` takes."""
    splitter = _single_splitter(cv)
    if (repeats := whole(1, MOST_REPEATS)("repeats", repeats)) == 1:
        return splitter
    if isinstance(splitter, LeaveOneOut | Repeated) or not getattr(splitter, "random", True):
        raise SettingError(
            f"These folds are not random, so repeats={repeats} adds nothing. Omit it."
        )
    return Repeated(splitter, repeats)


def _single_splitter(cv: Any) -> Splitter:
    if cv is None:
        return KFold()
    if isinstance(cv, str):
        return LeaveOneOut() if cv.casefold() in ("loo", "loocv") else Given(column=cv)
    if hasattr(cv, "splits"):
        return cv
    if hasattr(cv, "get_n_splits"):
        return Foreign(cv)
    if not hasattr(cv, "__len__"):
        return KFold(whole(2)("cv", cv))
    numeric = isinstance(dtype := getattr(cv, "dtype", None), np.dtype) and dtype.kind in "fiub"
    labels = np.asarray(cv, dtype=None if numeric else object)
    if labels.ndim != 1:
        raise refuse("cv", cv, 'a number of folds, "loo", a label per row, or one of fh.folds')
    return Given(labels=pd.factorize(labels, sort=True)[0])


def make_splits(splitter: Splitter, sample: Sample, seed: Seed) -> Splits:
    return splitter.splits(sample, seed.copy() if isinstance(seed, RRandom) else seed, 0)


def single_pass(splitter: Splitter) -> Splitter:
    """The splitter without its repeats."""
    return splitter.splitter if isinstance(splitter, Repeated) else splitter


def is_structured(splitter: Splitter) -> bool:
    return getattr(single_pass(splitter), "structured", False)


def reserved_columns(splitter: Splitter) -> list[str]:
    """Columns that only say which fold a row is in, and so are no predictors."""
    inner = single_pass(splitter)
    return [inner.column] if isinstance(inner, Grouped | Given) and inner.column else []
