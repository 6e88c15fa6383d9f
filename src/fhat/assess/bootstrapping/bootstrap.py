"""The bootstrap of any fit, or of any function of a table."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import isfunction, signature
from typing import Any

import numpy as np

from fhat.assess.bootstrapping import intervals, refits, statistics
from fhat.assess.bootstrapping.result import Bootstrap
from fhat.assess.bootstrapping.schemes import Jackknife, Scheme
from fhat.assess.bootstrapping.statistics import Batch, Figures, Statistic
from fhat.assess.cross_validation import default_cv
from fhat.core.executors import spread
from fhat.core.fit import Fit
from fhat.core.inputs import rows_of
from fhat.core.public import PublicMethod
from fhat.core.settings import flag, one_of, seed_value, share, whole
from fhat.core.splits import Grouped, single_pass
from fhat.data.columns import as_factor, level_name
from fhat.data.frame import Frame, as_frame
from fhat.display.calls import recorded
from fhat.display.progress import progress_bar
from fhat.errors import DataError, FhatWarning, SettingError, count, warn
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.randomness import RRandom, Seed

MOST_REPEATS = 1_000_000
MOST_REPLICATES = 200_000_000  # repeats times terms
_MOST_DEFAULT_ROWS = 20


@recorded
def bootstrap(
    source: Fit | Callable[[Any], Any],
    data: Any = None,
    *,
    repeats: int = 1000,
    resample: str | None = None,
    block: int | None = None,
    groups: Any = None,
    statistic: Callable[[Fit], Any] | None = None,
    retune: bool = True,
    interval: str = "percentile",
    level: float = 0.95,
    seed: Seed = 0,
    executor: Any = None,
) -> Bootstrap:
    """Standard errors, bias and intervals, from computing something again on resampled rows.

    `bootstrap(fit)` is for the coefficients, `bootstrap(fit, new)` for predictions, and
    `bootstrap(fit, statistic=f)` for `f(refit)`. A tuned fit is tuned again each time, unless
    `retune=False`. `bootstrap(function, data)` is for `function(resampled data)`.

    `resample` is "cases" (the default), "residuals" or "blocks" of `block` consecutive rows.
    `groups`, a column or a label per row, resamples whole groups. `interval` is "percentile",
    "bca", "basic" or "normal". Resamples that fail are counted and reported. `executor` takes a
    Dask client. With `seed=fh.RRandom(s)` the resamples are those of R's `boot`.

    >>> import fhat as fh
    >>> fit = fh.lm("mpg ~ horsepower", fh.datasets.load("Auto"))
    >>> fh.bootstrap(fit, seed=fh.RRandom(1)).std_error.round(4).tolist()
    [0.8439, 0.0074]
    """
    repeats, level = whole(2, MOST_REPEATS)("repeats", repeats), share("level", level)
    interval, seed = one_of(*intervals.KINDS)("interval", interval), seed_value("seed", seed)
    resample = _resampling(resample, block, groups)
    if isinstance(source, Fit):
        cv = single_pass(default_cv(None, [source.recipe]))
        if groups is None and resample == "cases" and isinstance(cv, Grouped):
            groups = cv.column
        rows, frame = source.n, source.sample.frame
        retune = flag("retune", retune)
        extract, facts, notes = _of_fit(source, data, statistic, retune)
        estimate, recipe = extract(source), source.recipe if retune else source.method
        cases = refits.OfFit(
            refits.for_resampled_rows(recipe), source.sample, source.model, extract, estimate, None
        )
        job: Statistic = refits.OfLeastSquares.if_possible(source, cases)
        leaving_out = job
        if resample == "residuals":
            noisy = replace(cases, recipe=recipe, residuals=refits.Residuals.of(source))
            job = refits.OfLeastSquares.if_possible(source, noisy)
    else:
        _require_function(source, statistic, resample)
        data, rows = statistics.indexable(data)
        # The copy keeps later changes to the user's table from reaching a BCa interval.
        data = statistics.take_rows(data, np.arange(rows))
        estimate = statistics.figures_of(source(statistics.take_rows(data, np.arange(rows))))
        job = leaving_out = plain = statistics.OfFunction(source, data, estimate)
        if groups is None:
            job = statistics.OfReduction.if_possible(plain)
        frame = as_frame(data if isinstance(groups, str) else np.empty((rows, 0)))
        facts, notes = {"Statistic": getattr(source, "__name__", "").strip("<>") or "function"}, []
    _require_estimate(estimate, repeats)

    scheme, facts["Resampled"] = _scheme(rows, resample, block, _group_codes(frame, groups), seed)
    if isinstance(seed, RRandom):
        scheme = scheme.from_r(seed, repeats)
    values, cause = _replicates(job, scheme, repeats, executor)
    values[:, ~np.isfinite(estimate.values)] = np.nan
    jackknife: Any = partial(_jackknife, leaving_out, replace(scheme, drawn=None))
    if interval == "bca":  # Now, while the executor is at hand.
        jackknife = jackknife(executor).copy
    result = Bootstrap(estimate, values, interval, level, jackknife, facts, tuple(notes), ())
    result = replace(result, doubts=_failures(result, cause))
    warn(result.doubts)
    return result


def _resampling(resample: Any, block: Any, groups: Any) -> str:
    default = "cases" if block is None else "blocks"
    resample = one_of("cases", "residuals", "blocks")("resample", resample or default)
    if (block is not None and resample != "blocks") or (groups is not None and resample != "cases"):
        given = "groups" if groups is not None and resample != "cases" else "block"
        raise SettingError(f'`{given}` does not apply to resample="{resample}". Omit one of them.')
    return resample


def _require_function(source: Any, statistic: Any, resample: str) -> None:
    if not callable(source) or isinstance(source, PublicMethod):
        raise SettingError(
            f"bootstrap needs a fit or a function first, not {type(source).__name__}. "
            'Use fh.bootstrap(fh.lm("y ~ x", data)), or fh.bootstrap(np.median, values).'
        )
    parameters = signature(source).parameters.values() if isfunction(source) else ()
    if sum(p.kind is p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters) > 1:
        raise SettingError(
            "The function is given the resampled rows alone, without R's indices. "
            "Give it one argument, as in lambda rows: rows.mean()."
        )
    if statistic is not None or resample == "residuals":
        raise SettingError(
            '`statistic` and resample="residuals" need a fit. Pass one, or omit them.'
        )


def _of_fit(
    fit: Fit, new: Any, statistic: Any, retune: bool
) -> tuple[Callable[[Fit], Figures], dict[str, object], list[str]]:
    """What to take from each refit, and what to say of it."""
    extract: Callable[[Fit], Figures]
    notes = []
    if isinstance(new, int):
        raise SettingError(f"The second argument is the rows to predict. Write repeats={new}.")
    if statistic is not None:
        if not callable(statistic) or new is not None:
            raise SettingError(
                "`statistic` must be a function of a fit, and comes without a table."
            )
        extract, name = refits.UsersFigures(statistic), "a function of the fit"
    elif fit.design.task in ("unsupervised", "survival") and not hasattr(fit, "coef"):
        raise SettingError(
            f"A {fit.method.name} fit has no coefficients. Say what to bootstrap, "
            "as in statistic=lambda fit: fit.glance()."
        )
    elif new is None and _has_telling_coefficients(fit):
        extract, name = statistics.figures_of, "coefficients"
    else:
        rows = rows_of(fit, new)
        if new is None and len(rows) > _MOST_DEFAULT_ROWS:
            rows = rows.take(np.linspace(0, len(rows) - 1, _MOST_DEFAULT_ROWS).astype(np.intp))
            notes.append(
                f"{fit.method.name} has no slopes, so these are its predictions for "
                f"{len(rows)} of the training rows. For others, use fh.bootstrap(fit, new)."
            )
        extract = refits.Predictions(rows, tuple(map(str, rows.frame.labels)))
        name = "predictions, by row"
        if len(fit.classes) == 2:
            name = f"probability of {level_name(fit.classes[fit.event_position])}, by row"
    if fit.tuning is not None:
        notes.append(
            "The settings were tuned again on each resample."
            if retune
            else "The tuned settings were held fixed, so the spread leaves out their uncertainty."
        )
    return (
        extract,
        {"Method": fit.method.title, "Formula": fit.design.text, "Statistic": name},
        notes,
    )


def _has_telling_coefficients(fit: Fit) -> bool:
    """An intercept alone says nothing of a model that has predictors."""
    coef = getattr(fit, "coef", None)
    return coef is not None and (set(coef.index) != {"(Intercept)"} or not fit.design.sources)


def _require_estimate(estimate: Figures, repeats: int) -> None:
    if not np.isfinite(estimate.values).any():
        raise DataError(
            "The statistic is not finite on the original rows, so there is nothing to bootstrap. "
            "If the data have missing values, drop those rows first."
        )
    if repeats * len(estimate.terms) > MOST_REPLICATES:
        raise SettingError(
            f"{repeats:,} resamples of {len(estimate.terms):,} figures are past the limit of "
            f"{MOST_REPLICATES:,} values. Use fewer repeats, or fewer figures."
        )


def _group_codes(frame: Frame, groups: Any) -> Ints | None:
    if groups is None:
        return None
    if isinstance(groups, str):
        column = frame.column(groups)
    elif np.shape(groups) == (len(frame),):
        column = as_frame({"groups": groups}).column("groups")
    else:  # A label for each row of the table, of which the fit dropped some.
        column = frame.with_column("groups", groups).column("groups")
    codes = as_factor(column).without_unused().codes
    if np.any(codes < 0):
        raise DataError(
            f"The group is missing at {frame.describe_rows(codes < 0)}. Fill it in, or drop them."
        )
    return codes


def _scheme(
    rows: int, resample: str, block: Any, groups: Ints | None, seed: Seed
) -> tuple[Scheme, str]:
    """With its description."""
    if rows < 2 or (groups is not None and groups.max() == 0):
        unit = "rows" if groups is None else "groups"
        raise DataError(f"The bootstrap needs at least 2 {unit} to draw from. Use more {unit}.")
    length = 1
    if resample == "blocks":
        usual = min(round(1.5 * rows ** (1 / 3)), rows // 2)
        length = whole(1, rows // 2)("block", usual if block is None else block)
    scheme = Scheme(rows, seed if isinstance(seed, int) else 0, length, groups)
    if resample == "blocks":
        return scheme, f"{count(rows, 'row')}, in blocks of {length:,}"
    if groups is not None:
        return scheme, f"{scheme.units:,} whole groups, of {count(rows, 'row')} in all"
    return scheme, count(rows, "residual" if resample == "residuals" else "row")


def _run_batch(shared: tuple[Statistic, Scheme | Jackknife], numbers: range) -> Batch:
    statistic, scheme = shared
    return statistic(scheme.resamples(numbers))


def _replicates(job: Statistic, scheme: Scheme | Jackknife, repeats: int, executor: Any) -> Batch:
    size = -(-job.batch // scheme.stride) * scheme.stride
    tasks = (range(first, min(first + size, repeats)) for first in range(0, repeats, size))
    if job.thread_safe or executor is not None:
        batches = spread(_run_batch, (job, scheme), tasks, executor)
    else:
        batches = map(partial(_run_batch, (job, scheme)), tasks)
    values, cause = [], ""
    with progress_bar(repeats) as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", FhatWarning)  # The original rows have given theirs.
        bar.at(0, "bootstrap")
        for batch in batches:
            values.append(batch.values)
            cause = cause or batch.cause
            bar.advance(len(batch.values))
    return Batch(np.concatenate(values), cause)


def _jackknife(job: Statistic, scheme: Scheme, executor: Any = None) -> Floats:
    parts = scheme.jackknife()
    return _replicates(job, parts, len(parts), executor).values


def _failures(result: Bootstrap, cause: str) -> tuple[str, ...]:
    repeats = len(result.values)
    if np.sum(~np.isnan(result.values), axis=0).max() < 2:
        raise DataError(f"The resamples failed, so there is no standard error. The first: {cause}")
    if not result.failed:
        return ()
    return (
        f"{result.failed:,} of {repeats:,} resamples failed, for some or all terms, and are left "
        f"out of those terms' figures, which may understate the spread. The first: {cause}",
    )
