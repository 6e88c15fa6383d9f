"""Signs that held-out error flatters every method: a giveaway, or folds that part related rows."""

import math
import re

import numpy as np
import pandas as pd

from fhat.core.splits import Splits
from fhat.data.columns import Factor
from fhat.data.formula import columns_named
from fhat.data.sample import Sample
from fhat.data.syntax import quoted
from fhat.errors import count, listing
from fhat.numerics.arrays import Array, Floats, is_sparse

_ROWS_LOOKED_AT = 3000
_NEARLY_ONE = 0.998  # a squared correlation that no honest predictor reaches
_BY_CHANCE = 1e-3  # how often, at most, noise may raise the alarm
_FEWEST_DATES, _PERSISTENT = 30, 0.6  # the correlation of one date's response with the next's
_IDENTIFIER = re.compile(r"(^|[_. ])(id|Id|ID)$|[a-z](Id|ID)$")


def leak_doubts(sample: Sample, splits: Splits) -> list[str]:
    if is_sparse(sample.x) or sample.x.shape[1] == 0:
        return []
    return [
        *_giveaways(sample),
        *_identifiers(sample),
        *_repeated_rows(sample, splits),
        *_shuffled_time(sample, splits),
    ]


def _identifiers(sample: Sample) -> list[str]:
    """Numbers that only label rows or subjects, and that `.` took for a measurement."""
    design, doubts = sample.design, []
    for name in filter(_IDENTIFIER.search, design.sources):
        values = sample.frame.column(name)
        if (
            name in columns_named(design.text)[0]
            or isinstance(values, Factor)
            or np.any(values % 1 > 0)
        ):
            continue
        shared = " Rows that share one belong in one fold: use fh.folds.grouped or --group."
        doubts.append(
            f"`{name}` looks like a label, but is used as a number. If it is one, leave it out, as "
            f"in '{design.text} - {quoted(name)}'.{shared * (len(np.unique(values)) < len(values))}"
        )
    return doubts


def _shuffled_time(sample: Sample, splits: Splits) -> list[str]:
    """Folds that train on the future of a response that changes slowly."""
    if splits.trains is not None or sample.task == "survival" or sample.n_classes > 2:
        return []
    for name in filter(sample.frame.is_dated, sample.frame.text_names):
        by_date = pd.Series(sample.y).groupby(np.asarray(sample.frame.column(name))).mean()
        centred = by_date.to_numpy() - by_date.mean()
        if (
            len(centred) >= _FEWEST_DATES
            and centred[1:] @ centred[:-1] > _PERSISTENT * centred @ centred
        ):
            return [
                f"`{sample.design.response}` changes slowly over `{name}`, and these folds train "
                "on dates either side of each held-out row. The error is that of filling gaps, and "
                f"a forecast's would be larger. For that, use fh.folds.forward({name!r}) or --time."
            ]
    return []


def _giveaways(sample: Sample) -> list[str]:
    if len(sample) > _ROWS_LOOKED_AT:
        sample = sample.take(np.random.default_rng(0).choice(len(sample), _ROWS_LOOKED_AT, False))
    design, classes = sample.design, sample.task == "classification"
    y = sample.y[:, -2] if sample.task == "survival" else sample.y
    tries = sample.x.shape[1]
    telling = _separates(sample.x, y, tries) if classes else _same_order(sample.x, y)
    found = [
        t.label for t in design.terms if t.label not in design.levels and telling[t.columns].any()
    ]
    for variable, codes in sample.factor_codes().items():
        if _determines(codes, y, tries) or (
            not classes and _separates(y[:, None], codes, tries)[0]
        ):
            found.append(variable)
    if found:
        them = "it" if len(found) == 1 else "them"
        example = f", as in '{design.text} - {' - '.join(found[:8])}'"
        return [
            f"{listing(found)} give{'s' * (len(found) == 1)} `{design.response}` away: it follows "
            f"almost exactly from {them}. If that would not be known when predicting, leave "
            f"{them} out{example * columns_named(design.text)[1]}."
        ]
    return [] if classes or len(y) < 2 * tries + 20 else _exact_sum(sample, y)


def _same_order(x: Floats, y: Floats) -> Array:
    """Per column: whether the response is a rising or falling function of it."""
    if len(y) < 12:
        return np.zeros(x.shape[1], bool)
    ranks = pd.DataFrame(np.column_stack([x, y])).rank().to_numpy() - (len(y) + 1) / 2
    squares = np.square(ranks).sum(axis=0)
    return np.square(ranks[:, -1] @ ranks[:, :-1]) > _NEARLY_ONE * squares[:-1] * squares[-1]


def _separates(x: Floats, codes: Array, tries: int) -> Array:
    """Per column: whether the groups' ranges do not overlap."""
    groups = pd.DataFrame(x).groupby(codes)
    sizes = groups.size().tolist()
    ways = math.lgamma(len(x) + 1) - sum(math.lgamma(n + 1) for n in (*sizes, len(sizes)))
    if ways < math.log(tries / _BY_CHANCE):
        return np.zeros(x.shape[1], bool)
    low, high = np.sort(groups.min().to_numpy(), axis=0), np.sort(groups.max().to_numpy(), axis=0)
    return np.asarray((high[:-1] < low[1:]).all(axis=0))


def _determines(codes: Array, y: Array, tries: int) -> bool:
    """Whether the response is the same within each level."""
    levels = len(np.unique(codes))
    commonest = pd.Series(y).value_counts(normalize=True).iloc[0]
    unlikely = commonest ** (len(y) - levels) * tries < _BY_CHANCE
    return bool(unlikely and pd.Series(y).groupby(codes).nunique().max() == 1)


def _exact_sum(sample: Sample, y: Floats) -> list[str]:
    if sample.x.shape[1] > 500:
        return []
    x, y = sample.x - sample.x.mean(axis=0), y - y.mean()
    x /= np.maximum(np.linalg.norm(x, axis=0), 1e-300)
    slopes = np.linalg.lstsq(x, y)[0] / np.linalg.norm(y)
    if np.linalg.norm(y / np.linalg.norm(y) - x @ slopes) > 1e-6:
        return []
    parts = [term.label for term in sample.design.terms if np.any(abs(slopes[term.columns]) > 1e-4)]
    return [
        f"{listing(parts)} give `{sample.design.response}` away: it is an exact weighted sum of "
        "them. If they would not be known when predicting, leave them out."
    ]


def _repeated_rows(sample: Sample, splits: Splits) -> list[str]:
    weights = np.random.default_rng(0).uniform(1, 2, sample.x.shape[1])
    used = pd.DataFrame(np.column_stack([np.einsum("ij,j->i", sample.x, weights), sample.y]))
    if not used.duplicated().any():
        return []
    # Columns that the model does not use may tell rows apart; one that never repeats is an id.
    others = [
        sample.frame.column(name) for name in sample.frame.names[:200] if _is_plain(sample, name)
    ]
    columns = [pd.factorize(c.codes if isinstance(c, Factor) else c)[0] for c in others]
    columns = [codes for codes in columns if codes.max() + 1 < len(sample)]
    same = _row_numbers([*used.to_numpy().T, *columns])
    shuffled = _row_numbers(
        [np.random.default_rng(at).permutation(c) for at, c in enumerate(columns)]
    )
    repeats, by_chance = (len(sample) - len(np.unique(rows)) for rows in (same, shuffled))
    if repeats < max(3, 0.005 * len(sample), 4 * by_chance) or len(splits) > 1000:
        return []
    twinned = np.unique(
        np.concatenate([test[np.isin(same[test], same[train])] for train, test in splits])
    )
    if len(twinned) == 0:
        return []
    return [
        f"{count(len(twinned), 'held-out row')} ({sample.frame.describe_rows(twinned, 3)}) have a "
        "duplicate among their training rows, which flatters flexible methods. Drop the "
        "duplicates, or keep them in one fold with fh.folds.grouped or --group."
    ]


def _is_plain(sample: Sample, name: str) -> bool:
    try:
        sample.frame.column(name)
    except ValueError:
        return False
    return True


def _row_numbers(columns: list[Array]) -> Array:
    """Equal for equal rows."""
    if not columns:
        return np.empty(0)
    return pd.util.hash_pandas_object(
        pd.DataFrame(dict(enumerate(columns))), index=False
    ).to_numpy()
