"""Several fits side by side, as journals print them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.cross_validation import require_fit
from fhat.core.fit import Fit
from fhat.core.settings import flag, whole
from fhat.data.columns import level_name
from fhat.display import latex, markdown
from fhat.display.calls import recorded
from fhat.display.chart import Chart, Intervals, Mark, Rule
from fhat.display.numbers import number
from fhat.display.values import Doubt, Summary, Table, shows_summary
from fhat.errors import SettingError

_FIGURES = {
    "r2": "R-squared",
    "adj_r2": "Adjusted R-squared",
    "sigma": "Residual std. error",
    "concordance": "Concordance",
    "loglik": "Log likelihood",
    "aic": "AIC",
    "bic": "BIC",
}
_STARS = {0.001: "***", 0.01: "**", 0.05: "*"}
_MOST_PLOTTED = 30


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class ModelTable:
    fits: Mapping[str, Fit]
    digits: int
    stars: bool

    def tidy(self) -> pd.DataFrame:
        """The numbers behind the table: a row per model and term."""
        parts = {name: _terms(fit) for name, fit in self.fits.items()}
        return pd.concat(parts, names=["model", None]).reset_index(0).reset_index(drop=True)

    @property
    def table(self) -> pd.DataFrame:
        """The cells as text."""
        return self._block().frame.map(str.strip)

    def to_text(self) -> str:
        return str(self)

    def to_markdown(self) -> str:
        return markdown.block(self._block())

    def to_latex(self) -> str:
        """A `tabular` and its note; it needs the `booktabs` package."""
        return latex.block(self._block())

    def to_html(self) -> str:
        from fhat.display.html import render

        return render(self.summary())

    def summary(self) -> Summary:
        doubts = (f"{name}: {doubt}" for name, fit in self.fits.items() for doubt in fit.doubts)
        return Summary("Models side by side", [self._block(), *map(Doubt, doubts)])

    def charts(self) -> list[Chart]:
        tidy = self.tidy().query("term != '(Intercept)'")
        places = {term: -at for at, term in enumerate(tidy["term"].unique()[:_MOST_PLOTTED])}
        tidy = tidy[tidy["term"].isin(places) & np.isfinite(tidy["estimate"])]
        marks: list[Mark] = [Rule(x=0)]
        for colour, name in enumerate(self.fits):
            own = tidy[tidy["model"] == name]
            at = own["term"].map(places) + 0.6 * (0.5 - (colour + 0.5) / len(self.fits))
            ends = own["conf_low"], own["conf_high"]
            marks.append(Intervals(at, own["estimate"], *ends, name, colour, horizontal=True))
        ticks, size = {at: term for term, at in places.items()}, (6.5, 2 + 0.3 * len(places))
        label = "Estimate and 95% interval"
        return [Chart("Coefficients", label, "", marks, y_ticks=ticks, size=size, legend="beside")]

    def _block(self) -> Table:
        tidy, fits = self.tidy(), self.fits
        rows: list[list[str]] = []

        def add(label: str, cells: Sequence[str]) -> None:
            if any(cell.strip() for cell in cells):
                rows.append([label, *cells])

        def plain(text: str) -> str:
            return text + " " * (3 if self.stars else 1)  # lines up with the digits above

        by_cell = {(row.model, row.term): row for row in tidy.itertuples()}
        for term in tidy["term"].unique():
            cells = [by_cell.get((name, term)) for name in fits]
            add(term, [self._estimate(cell) if cell else "" for cell in cells])
            add("", [self._error(cell) if cell else "" for cell in cells])
        add("Response", [plain(_response(fit)) for fit in fits.values()])
        add("Method", [plain(_method(fit)) for fit in fits.values()])
        add("Rows", [plain(number(fit.n)) for fit in fits.values()])
        glances = [fit.glance() for fit in fits.values()]
        for name, label in _FIGURES.items():
            values = (glance.get(name, np.nan) for glance in glances)
            decimals = 1 if name in ("loglik", "aic", "bic") else None
            add(label, ["" if np.isnan(v) else plain(self._figure(v, decimals)) for v in values])

        notes = ["Standard errors are in parentheses."] * bool(tidy["std_error"].notna().any())
        if self.stars and notes:
            notes.append(", ".join(f"{mark} p < {p:g}" for p, mark in _STARS.items()) + ".")
        for name, fit in fits.items():
            if hasattr(fit.model, "nominal"):
                notes.append(f"Column {name} was chosen by search, so it has no tests.")
            elif fit.settings.get("vcov", "classical") != "classical":
                notes.append(f"Column {name} has {fit.settings['vcov']} standard errors.")
        frame = pd.DataFrame(rows, columns=["", *fits])
        return Table(frame, footnote=" ".join(notes), most_rows=len(frame), right=tuple(fits))

    def _figure(self, value: float, decimals: int | None = None) -> str:
        """Fixed decimals, unless they would show fewer than two digits."""
        if decimals is None and value and not 10.0 ** (1 - self.digits) <= abs(value) < 1e12:
            return "NA" if np.isnan(value) else f"{value:#.2g}"
        return f"{value + 0.0:.{self.digits if decimals is None else decimals}f}"

    def _estimate(self, row: Any) -> str:
        marks = next((mark for p, mark in _STARS.items() if row.p_value < p), "")
        return self._figure(row.estimate) + (marks.ljust(3) if self.stars else " ")

    def _error(self, row: Any) -> str:
        if np.isnan(row.std_error):
            return ""
        return f"({self._figure(row.std_error)})" + "  " * self.stars


@recorded
def table(
    *fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    names: Sequence[str] | None = None,
    digits: int = 3,
    stars: bool = True,
) -> ModelTable:
    """Coefficients, standard errors and figures of fit, with a column per model.

    Pass fits, or a dict of them by name. The result prints as text and shows as HTML; for a
    document it has `to_markdown()`, `to_latex()` and `to_html()`.

    >>> import fhat as fh
    >>> auto = fh.datasets.load("Auto")
    >>> fits = fh.lm("mpg ~ horsepower", auto), fh.lm("mpg ~ horsepower + year", auto)
    >>> fh.table(*fits).table.iloc[2].tolist()
    ['horsepower', '-0.158***', '-0.132***']
    """
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    if isinstance(given, Mapping):
        names, given = list(given) if names is None else names, list(given.values())
    if not given:
        raise SettingError("table needs one or more fits, as in fh.table(small, large).")
    default = [f"({at})" for at in range(1, len(given) + 1)]
    labels = default if names is None else [names] if isinstance(names, str) else [*map(str, names)]
    if len(labels) != len(given) or len({*labels} - {""}) != len(given):
        raise SettingError(f"`names` needs a different name for each of the {len(given)} fits.")
    by_name = {name: require_fit(fit, "table") for name, fit in zip(labels, given, strict=True)}
    result = ModelTable(by_name, whole(1, 15)("digits", digits), flag("stars", stars))
    result.tidy()  # A fit with no coefficients is refused now, rather than when printed.
    return result


def _terms(fit: Fit) -> pd.DataFrame:
    tidy = fit.tidy()
    if "class" in tidy:
        labels = tidy.pop("class").map(level_name) + ": " + tidy["term"]
        return tidy.assign(term=labels)
    return tidy


def _response(fit: Fit) -> str:
    if len(fit.classes) != 2:
        return fit.design.response
    return f"{fit.design.response} = {level_name(fit.classes[fit.event_position])}"


def _method(fit: Fit) -> str:
    family = fit.model.likelihood().family if hasattr(fit.model, "likelihood") else None
    return (
        f"{fit.method.name}, {family}" if family and "family" in fit.settings else fit.method.name
    )
