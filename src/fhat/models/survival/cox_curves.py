"""A Cox model's predicted survival curves, with their intervals and pictures."""

from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.settings import share
from fhat.data.columns import Factor, level_name
from fhat.data.sample import Sample
from fhat.display.chart import Chart, Intervals, Mark, Rule
from fhat.display.numbers import number
from fhat.errors import DataError, SettingError, suggestion
from fhat.models.survival.hazards import as_times
from fhat.models.survival.pictures import MOST_LABELLED, step_marks, survival_chart, thinned
from fhat.models.survival.product_limit import interval_kind, survival_bounds
from fhat.numerics.arrays import Floats

_MOST_CURVES = 50
_MOST_RATIOS = 30


def _curves(fit: Fit, rows: Sample, times: Floats) -> tuple[Floats, Floats]:
    """(rows, times): survival, and the standard error of its log (Tsiatis, 1981)."""
    model, slots = fit.model, fit.model.baseline.slots(times, rows.strata)
    cumulative = model.baseline.cumulative(model.predict(rows), slots)
    evaluation = model.evaluation(fit.sample)
    variance, means = evaluation.hazard_uncertainty(model.centred(fit.sample).T)
    # The quadratic form in (row - mean), expanded so that no array has all three dimensions.
    used, places = np.unique(slots, return_inverse=True)
    centred, means = model.centred(rows), means[used]
    weighted, total = centred @ model.covariance, np.empty(cumulative.shape)
    own = variance[used] + np.einsum("ij,ij->i", means @ model.covariance, means)
    for row, place in enumerate(np.broadcast_to(places.reshape(slots.shape), total.shape)):
        total[row] = own[place] + weighted[row] @ centred[row] - 2 * means[place] @ weighted[row]
    with np.errstate(all="ignore"):
        return np.exp(-cumulative), cumulative * np.sqrt(total.clip(0))


def curve_table(fit: Fit, new: Any, times: Any, level: float, interval: str) -> pd.DataFrame:
    rows, usable, index = fit.encode(new)
    times = as_times(np.unique(fit.model.baseline.times) if times is None else times, len(index))
    survival, error = np.full((2, len(index), len(times)), np.nan)
    survival[usable], error[usable] = _curves(fit, rows, times)
    kind = interval_kind("interval", interval)
    low, high = survival_bounds(survival, error, kind, share("level", level))
    with np.errstate(invalid="ignore"):
        figures = {"estimate": survival, "std_error": survival * error}
    figures |= {"conf_low": low, "conf_high": high}
    keys = {"row": index.to_flat_index().repeat(len(times)), "time": np.tile(times, len(index))}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in figures.items()})


def charts(fit: Fit, by: str | None, new: Any) -> list[Chart]:
    if by is not None and new is not None:
        raise SettingError("`by` and `new` each settle which curves to draw. Give only one.")
    if new is not None:
        return [_curve_chart(fit, new, "Predicted survival")]
    if by is not None and by not in fit.design.sources:
        raise SettingError(f"The model has no column `{by}`. {suggestion(by, fit.design.sources)}")
    ratios = [] if by is not None else _ratio_charts(fit)
    by = by or _strongest_source(fit)
    others = ", all else typical" * (len(fit.design.sources) > 1)
    title = f"Survival by {by}{others}" if by else "Predicted survival"
    try:
        return [*ratios, _curve_chart(fit, _typical_rows(fit, by), title)]
    except DataError:  # Typical values of several strata() columns may never occur together.
        if not ratios:
            raise
        return ratios


def _curve_chart(fit: Fit, new: Any, title: str) -> Chart:
    rows, usable, index = fit.encode(new)
    if len(rows) > _MOST_CURVES:
        raise SettingError(
            f"{len(rows):,} curves are past the limit of {_MOST_CURVES}. Pass fewer rows as `new`."
        )
    times = np.unique(np.append(fit.model.baseline.times, fit.sample.y[:, -2].max()))
    times = times[thinned(len(times))]
    survival, error = _curves(fit, rows, times)
    heights = zip(survival, *survival_bounds(survival, error, "log", 0.95), strict=True)
    marks: list[Mark] = []
    for place, (label, each) in enumerate(zip(index[usable], heights, strict=True)):
        marks += step_marks(times, each, str(label), place, len(rows))
    return survival_chart(title, fit.design, marks)


def _strongest_source(fit: Fit) -> str | None:
    design = fit.design
    strength = np.abs(fit.model.inference(design).tidy()["statistic"].fillna(0.0).to_numpy())
    if not len(strength):
        return next(iter(design.sources), None)
    term = next(term for term in design.terms if strength.argmax() < term.columns.stop)
    return design.sources_of(term.variables[0])[0]


def _typical_rows(fit: Fit, by: str | None) -> pd.DataFrame:
    """A row for each of a few values of `by`, with other columns at a median or commonest level."""
    evaluator = fit.design.evaluator(fit.sample.frame)
    columns: dict[str, Any] = {}
    labels = [""]
    for name in fit.design.sources:
        column = evaluator.column(name)
        if isinstance(column, Factor):
            commonest = np.argsort(-column.counts(), kind="stable")
            shown = np.sort(commonest[: min(MOST_LABELLED, np.count_nonzero(column.counts()))])
            typical, values = column.levels[commonest[0]], [column.levels[at] for at in shown]
        else:
            column = column[~np.isnan(column)]
            low, typical, high = np.quantile(column, [0.1, 0.5, 0.9], method="lower")
            few = np.unique(column)
            values = (few if len(few) <= 4 else np.unique([low, typical, high])).tolist()
        columns[name] = values if name == by else typical
        if name == by:
            labels = [number(v) if isinstance(v, float) else level_name(v) for v in values]
    return pd.DataFrame(columns, index=labels)


def _ratio_charts(fit: Fit) -> list[Chart]:
    table = fit.tidy(exponentiate=True)
    table = table[(table["conf_low"] > 1e-100) & (table["conf_high"] < 1e100)]
    if table.empty:
        return []
    table = table.loc[table["statistic"].abs().nlargest(_MOST_RATIOS).index].sort_index()
    at = -np.arange(len(table))
    bars = Intervals(at, table["estimate"], table["conf_low"], table["conf_high"], horizontal=True)
    return [
        Chart(
            "Hazard ratios, with 95% intervals",
            "Hazard ratio per unit",
            "",
            [Rule(x=1.0), bars],
            log_x=True,
            y_ticks=dict(zip(at.tolist(), table["term"], strict=True)),
            y_limits=(at[-1] - 0.6, 0.6),
            size=(6.0, max(4.0, 0.2 * len(table) + 1)),
        )
    ]
