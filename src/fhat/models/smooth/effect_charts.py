"""A panel for each term of an additive model (ISL figures 7.11 to 7.14)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fhat.core.fit import Fit
from fhat.core.inputs import Inputs
from fhat.core.pictures import fit_charts, shown_rows
from fhat.core.settings import flag
from fhat.data.columns import Factor, level_name
from fhat.data.design import Term
from fhat.data.syntax import Call, deparse, names_in, parse
from fhat.display.chart import GREY, Axes, Band, Chart, Intervals, Line, Mark, Points
from fhat.errors import DataError, FormulaError, SettingError, suggestion
from fhat.models.smooth.additive_model import AdditiveModel, Effect
from fhat.models.smooth.contours import contour_chart
from fhat.numerics.arrays import Floats
from fhat.numerics.distributions import critical_value
from fhat.numerics.local_regression import grid_of

MOST_PANELS = 12
_MOST_NAMED_LEVELS = 30
_MOST_TICKS = 500
_POINTS = 200
_PANEL = (4.0, 3.4)


@dataclass(frozen=True, eq=False)
class Rug:
    """A tick along the foot of the chart at each value."""

    x: Floats

    def draw(self, axes: Axes) -> None:
        x = np.unique(self.x)
        x = x[np.unique(np.linspace(0, len(x) - 1, _MOST_TICKS).astype(int))]
        axes.vlines(x, 0, 0.025, transform=axes.get_xaxis_transform(), color=GREY, linewidth=0.5)


def effect_charts(
    fit: Fit, model: AdditiveModel, wanted: str | Sequence[str] | None, residuals: bool
) -> list[Chart]:
    """With one predictor, the fit over the data. With many terms, those with the clearest tests."""
    pairs = list(zip(fit.design.terms, model.effects, strict=True))
    if wanted is not None:
        names = wanted if isinstance(wanted, list | tuple) else [wanted]
        pairs = [pair for name in names for pair in _named(fit, pairs, str(name))]
    elif len(fit.design.sources) == 1 and not fit.design.levels:
        return fit_charts(fit)
    elif len(pairs) > MOST_PANELS:
        clearest = np.argsort(model.terms(fit)["p_value"].to_numpy(), kind="stable")[:MOST_PANELS]
        pairs = [pairs[at] for at in sorted(clearest)]
    residuals = flag("residuals", residuals)
    panels = (_panel(fit, model, *pair, residuals) for pair in pairs if pair[1].df > 0)
    return [replace(panel, size=_PANEL) for panel in panels if panel] or fit_charts(fit)


def _named(fit: Fit, pairs: list[tuple[Term, Effect]], name: str) -> list[tuple[Term, Effect]]:
    """By a term's label, or by a column that it uses."""
    found = [
        (term, effect)
        for term, effect in pairs
        if name == effect.label or name in fit.design.sources_of(term.variables[0])
    ]
    if not found:
        hint = suggestion(name, [effect.label for _, effect in pairs])
        raise SettingError(f"The model has no term `{name}`. {hint}")
    return found


def _panel(
    fit: Fit, model: AdditiveModel, term: Term, effect: Effect, residuals: bool
) -> Chart | None:
    """None for a term that no one axis can show, such as an interaction."""
    sample, design = fit.sample, fit.design
    if len(term.variables) > 1:
        return None
    title, ticks = effect.label, None
    if effect.is_smooth:
        title += f", {effect.df:.1f} df" * (not title.endswith(f" {effect.df:g})"))
        names, observed = _arguments(term), sample.x[:, term.columns]
        if len(names) == 2:
            return _surface(title, names, model, term, effect, observed)
        name, at = names[0], observed[:, 0]
        grid, x = np.linspace(at.min(), at.max(), _POINTS), np.tile(sample.x[0], (_POINTS, 1))
        x[:, term.columns.start] = grid
    elif term.label in design.levels:
        name, at = term.label, sample.factor_codes()[term.label]
        grid, first = np.unique(at, return_index=True)
        x, levels = sample.x[first], design.levels[term.label]
        ticks = dict(enumerate(map(level_name, levels))) if len(grid) <= _MOST_NAMED_LEVELS else {}
    elif along := _along_source(fit, term):
        name, at, grid, x = along
    else:
        return None

    values, variance = model.contribution(x, effect)
    margin = critical_value(0.95, model.test_df) * np.sqrt(variance)
    marks: list[Mark] = []
    if residuals:
        shown = shown_rows(fit.n)
        rows = sample.take(shown)
        partial = model.contribution(rows.x, effect)[0] + model.working(rows)[1]
        marks.append(Points(at[shown], partial))
    if ticks is None:
        marks += [Band(grid, values - margin, values + margin), Line(grid, values), Rug(at)]
    else:
        marks.append(Intervals(grid, values, values - margin, values + margin))
    limits = None if ticks is None else (-0.5, len(grid) - 0.5)
    return Chart(title, name, _scale(fit, model), marks, x_ticks=ticks, x_limits=limits)


def _scale(fit: Fit, model: AdditiveModel) -> str:
    link = model.family.link
    if link == "identity":
        return f"Effect on {fit.design.response}"
    return "Effect on the log odds" if link == "logit" else f"Effect on the {link} scale"


def _arguments(term: Term) -> list[str]:
    """What a smooth is a function of."""
    call = parse(term.label)
    if not (isinstance(call, Call) and call.function in ("s", "lo")):
        return [term.label.strip("`")]
    nodes = (*call.arguments, *(node for _, node in call.keywords))
    return [deparse(node).strip("`") for node in nodes if names_in(node)]


def _along_source(fit: Fit, term: Term) -> tuple[str, Floats, Floats, Floats] | None:
    """For a term such as ns(x, 4): the column's name and values, a grid, and the matrix there."""
    sources, inputs = fit.design.sources_of(term.label), Inputs.of(fit, fit.sample)
    if len(sources) != 1 or isinstance(at := inputs.column(sources[0]), Factor):
        return None
    grid = np.linspace(at.min(), at.max(), _POINTS)
    try:
        rows, usable = inputs.take(np.zeros(_POINTS, np.intp)).changed({sources[0]: grid}).encode()
    except (DataError, FormulaError):
        return None
    return sources[0], at, grid[usable], rows.x


def _surface(
    title: str, names: list[str], model: AdditiveModel, term: Term, effect: Effect, rows: Floats
) -> Chart | None:
    if effect.basis is None:
        return None
    axes = [np.linspace(column.min(), column.max(), 80) for column in rows.T]
    x = np.tile(model.space.centre, (80 * 80, 1))
    x[:, term.columns] = grid_of(axes)
    heights = model.contribution(x, effect)[0].reshape(80, 80).T
    return contour_chart(title, names, axes, heights, rows)
