"""The prediction against each predictor (as in ISL figures 3.7, 4.13 and 7.11), and its slopes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fhat.assess.cross_validation import require_fit
from fhat.assess.interpretation.slopes import Averages, in_focus, known_mean, linear_inference
from fhat.assess.interpretation.variables import MOST_LEVELS, Values, predictors
from fhat.core.fit import Fit
from fhat.core.inputs import Inputs, predictions_at, predictor_name, rows_of
from fhat.core.settings import flag, share
from fhat.data.columns import level_name
from fhat.data.frame import is_table
from fhat.display.calls import recorded
from fhat.display.chart import Band, Chart, Intervals, Line, Mark
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Summary, Table, Text, shows_summary
from fhat.errors import SettingError, count, listing
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import critical_value, two_sided_p
from fhat.numerics.randomness import generator
from fhat.numerics.threads import parallel_map

MOST_VARIABLES = 200
MOST_CURVES = 12  # values of `by`
_ROWS, _ROWS_IF_LINEAR = 1000, 20_000  # that a mean is taken over
_CELLS = 2_000_000  # encoded at once
_MOST_PANELS = 12


class Curve(NamedTuple):
    label: str  # of the value of `by` and the class
    values: Values
    keys: dict[str, Any]  # the same, as columns of the table
    fit: Floats
    lower: Floats
    upper: Floats


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    fit: Fit
    variables: tuple[Values, ...]
    by: Values | None
    curves: tuple[Curve, ...]
    rows: Averages
    level: float
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """The curves: `variable`, `value`, `fit`, and any band from `lower` to `upper`."""
        frames = [
            pd.DataFrame(
                {"variable": c.values.name, "value": c.values.listed, **c.keys}
                | {"fit": c.fit, "lower": c.lower, "upper": c.upper}
            )
            for c in self.curves
        ]
        return pd.concat(frames, ignore_index=True)

    @cached_property
    def slopes(self) -> pd.DataFrame:
        """Per predictor, the mean over rows of its slope, or of each level's difference."""
        records = []
        for by_keys, inputs in _at_each(self.by, self.rows.inputs):
            rows = Averages(self.fit, inputs, self.rows.weights)
            for values, changes in zip(
                self.variables, parallel_map(rows.changes, self.variables), strict=True
            ):
                records += [
                    {"variable": values.name, "change": label, **by_keys, **class_keys}
                    | {"estimate": estimate, "std_error": std_error}
                    for label, estimates, std_error in changes
                    for class_keys, estimate in zip(_outputs(self.fit), estimates, strict=True)
                ]
        table = pd.DataFrame(
            records or dict.fromkeys(["variable", "change", "estimate", "std_error"], np.empty(0))
        )
        df = np.inf if self.rows.inference is None else self.rows.inference.df
        estimate, margin = table["estimate"], critical_value(self.level, df) * table["std_error"]
        p_value = two_sided_p(estimate / table["std_error"], df)
        return table.assign(
            p_value=p_value, conf_low=estimate - margin, conf_high=estimate + margin
        )

    def tidy(self) -> pd.DataFrame:
        return self.slopes.copy()

    def summary(self) -> Summary:
        slopes = self.slopes.dropna(axis=1, how="all")
        footnote = "A slope is per unit, or per day for dates; a difference is between two levels."
        facts = {"Method": self.fit.method.title, "Formula": self.fit.design.text}
        blocks: list[Block] = [
            Facts(facts | {"Prediction": _outcome(self.fit)}),
            Table(slopes, f"Average changes, over {count(len(self.rows.inputs), 'row')}", footnote),
            *map(Text, self.notes),
        ]
        return Summary("Effects", blocks, self._finding())

    def charts(self) -> list[Chart]:
        """On one scale, so that a small effect looks small."""
        shown, charts = self.variables[:_MOST_PANELS], []
        scale = _limits([curve for curve in self.curves if curve.values in shown])
        for values in shown:
            curves = [curve for curve in self.curves if curve.values is values]
            marks = [m for k, curve in enumerate(curves) for m in _marks(curve, k, len(curves))]
            labels = f"Effect of {values.name}", values.name, _outcome(self.fit)
            chart = Chart(*labels, marks, y_limits=scale, size=(4.6, 3.4))
            if values.discrete:
                room = 12 if all(label.isdigit() for label in values.labels) else 24
                ticks = dict(list(enumerate(values.labels))[:: -(-len(values) // room)])
                chart = replace(chart, x_ticks=ticks, x_limits=(-0.5, len(values) - 0.5))
            elif values.dated:
                ticks = dict(zip(np.asarray(values.column)[::16], values.labels[::16], strict=True))
                chart = replace(chart, x_ticks=ticks)
            charts.append(chart)
        return charts

    def _finding(self) -> str:
        spans = [np.nan_to_num(np.fmax.reduce(c.fit) - np.fmin.reduce(c.fit)) for c in self.curves]
        widest = self.curves[int(np.argmax(spans))]
        most = " most" if len(self.variables) > 1 else ""
        where = f", for {widest.label}" if widest.label else ""
        return (
            f"The prediction varies{most} over `{widest.values.name}`: between "
            f"{number(np.fmin.reduce(widest.fit))} and {number(np.fmax.reduce(widest.fit))}{where}."
        )


def _outcome(fit: Fit) -> str:
    if len(fit.classes) == 2:
        event = level_name(fit.classes[fit.event_position])
        return f"Probability that {fit.design.response} is {event}"
    if fit.classes:
        return f"Probability of each {fit.design.response}"
    if fit.design.task == "survival":
        return "Log relative hazard" if hasattr(fit, "coef") else "Risk score"
    return fit.design.response


def _limits(curves: list[Curve]) -> tuple[float, float] | None:
    """A band far wider than all the curves is cut off, so that it does not flatten them."""
    fits = np.concatenate([curve.fit for curve in curves])
    low, high = np.fmin.reduce(fits), np.fmax.reduce(fits)
    if not high - low > 1e-9 * abs(high):
        return None
    heights = np.concatenate([fits, *(np.append(c.lower, c.upper) for c in curves)])
    heights = heights.clip(low - 3 * (high - low), high + 3 * (high - low))
    low, high = np.nanmin(heights), np.nanmax(heights)
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def _marks(curve: Curve, place: int, curves: int) -> list[Mark]:
    if curve.values.discrete:
        at = np.arange(len(curve.values)) + (place - (curves - 1) / 2) * 0.4 / curves
        return [Intervals(at, curve.fit, curve.lower, curve.upper, curve.label, place)]
    x = np.asarray(curve.values.column)
    return [Band(x, curve.lower, curve.upper, colour=place), Line(x, curve.fit, curve.label, place)]


def _outputs(fit: Fit) -> list[dict[str, Any]]:
    return [{"class": level} for level in fit.classes] if len(fit.classes) > 2 else [{}]


def _at_each(by: Values | None, inputs: Inputs) -> list[tuple[dict[str, Any], Inputs]]:
    if by is None:
        return [({}, inputs)]
    return [({"by": value}, by.given_to_all(inputs, k)) for k, value in enumerate(by.listed)]


def _band(fit: Fit, inputs: Inputs, level: float) -> Floats | None:
    """(2, rows), if the model has confidence or credible intervals."""
    if not hasattr(fit.model, "interval") or len(fit.classes) > 2:
        return None
    rows, usable = inputs.encode()
    for kind in ("confidence", "credible") if len(rows) else ():
        if (bounds := fit.model.interval(rows, kind, level)) is not None:
            band = np.full((2, len(usable)), np.nan)
            band[:, usable] = bounds
            return band
    return None


def _curves(rows: Averages, values: Values, by: Values | None, level: float) -> list[Curve]:
    """The mean prediction over the rows at each value. A single row has its band too."""
    fit, curves, places = rows.fit, [], np.arange(len(values))
    cells = len(places) * len(rows.inputs) * max(fit.design.width, 1)
    parts = np.array_split(places, min(-(-cells // _CELLS), len(places)))
    for by_keys, inputs in _at_each(by, rows.inputs):
        encoded = (values.crossed(inputs, part).encode() for part in parts)
        predicted = np.concatenate([in_focus(fit, predictions_at(fit, *each)) for each in encoded])
        means = known_mean(predicted.reshape(len(places), len(inputs), -1), rows.weights)
        band = _band(fit, values.crossed(inputs, places), level) if len(inputs) == 1 else None
        lower, upper = np.full((2, len(places)), np.nan) if band is None else band
        for class_keys, mean in zip(_outputs(fit), means.T, strict=True):
            words = [f"{by.name} = {number(by_keys['by'])}"] if by else []
            label = ", ".join([*map(level_name, class_keys.values()), *words])
            curves.append(Curve(label, values, by_keys | class_keys, mean, lower, upper))
    return curves


@recorded
def effects(
    fit: Fit,
    variables: Any = None,
    data: Any = None,
    *,
    by: str | None = None,
    average: bool | None = None,
    level: float = 0.95,
) -> Effects:
    """The prediction against each of `variables` (by default, all), and its average slopes.

    Where the model has confidence bands they are shown, with the other predictors at their medians
    or commonest levels. Otherwise, or with `average=True`, a curve is the mean prediction over the
    rows: the partial dependence. `by` draws a curve for each value of a second predictor.

    `.table` holds the curves. `.slopes` follows each predictor through its interactions and
    splines. The rows are those of `data`, or else the training rows.

    >>> import fhat as fh
    >>> fit = fh.lm("mpg ~ poly(horsepower, 2)", fh.datasets.load("Auto"))
    >>> fh.effects(fit, "horsepower").slopes["estimate"].round(4).item()
    -0.2091
    """
    if require_fit(fit, "effects").design.task == "unsupervised":
        raise SettingError(f"{fit.method.name} has no response to show effects on. Use fit.plot().")
    if data is None and (is_table(variables) or getattr(variables, "ndim", 1) == 2):
        variables, data = None, variables  # effects(fit, table)
    level, sample = share("level", level), rows_of(fit, data)
    by = None if by is None else predictor_name(fit, by)
    names = [name for name in predictors(fit, variables) if name != by]
    if not 0 < len(names) <= MOST_VARIABLES:
        raise SettingError(
            f"effects shows 1 to {MOST_VARIABLES} predictors besides `by`, not {len(names):,}. "
            "Name the ones to show."
        )
    inputs = Inputs.of(fit, sample)
    shown = tuple(Values.across(inputs, name) for name in names)
    panels = None if by is None else Values.few(inputs, by)
    if panels is not None and len(panels) > MOST_CURVES:
        raise SettingError(
            f"`{by}` has more than the {MOST_CURVES} values that `by` can show. "
            "Make it the variable, and the other one `by`."
        )

    def some_rows(most: int) -> Averages:
        chosen = np.sort(generator(0).permutation(len(inputs))[:most])
        weights = np.ones(len(chosen)) if sample.weights is None else sample.weights[chosen]
        return Averages(fit, inputs.take(chosen), weights)

    typical = None if average else inputs.typical()
    if average is None and typical is not None:
        average = _band(fit, typical, level) is None
    if flag("average", average) or typical is None:
        rows = some_rows(_ROWS)
        notes = [
            f"Each curve is a partial dependence: the mean over {count(len(rows.inputs), 'row')}."
        ]
    else:
        rows = Averages(fit, typical, np.ones(1))
        notes = ["Each curve holds the other predictors at their medians or commonest levels."]
    if cut := [v.name for v in shown if v.discrete and len(v) == MOST_LEVELS]:
        notes.append(f"At most {MOST_LEVELS} levels are shown of {listing(cut)}.")
    each = parallel_map(lambda values: _curves(rows, values, panels, level), shown)
    affordable = max(min(_ROWS_IF_LINEAR, _CELLS // max(fit.design.width, 1)), _ROWS)
    for_slopes = some_rows(_ROWS if linear_inference(fit) is None else affordable)
    curves = tuple(curve for curves in each for curve in curves)
    return Effects(fit, shown, panels, curves, for_slopes, level, tuple(notes))
