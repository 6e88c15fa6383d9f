"""The best model of each size, and what a `subset` fit says of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import fit_method, fit_property
from fhat.core.settings import whole
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.chart import INK, Chart, Line, Mark, Points, Rule
from fhat.display.values import Block, Facts, Table, Text
from fhat.errors import count, listing
from fhat.numerics.arrays import Floats, Ints, reciprocal_or_zero
from fhat.numerics.lines import Lines
from fhat.numerics.subsets import Subsets

CRITERIA = {"cp": "Cp", "aic": "AIC", "bic": "BIC", "adj_r2": "adjusted R-squared"}
_EXACT = 1e-13  # of the total sum of squares: a smaller RSS is rounding
_MOST_IN_MAP = 40


@dataclass(frozen=True, eq=False)
class SubsetPath:
    members: tuple[Ints, ...]  # the columns of each size from 1
    lines: Lines  # of each size from 0
    rss: Floats
    total: float
    rows: int
    intercept: bool
    noise: float  # the full model's residual variance; NaN if it has none, or was not fitted

    @classmethod
    def of(
        cls, found: Subsets, centre: Floats, lengths: Floats, rows: int, intercept: bool
    ) -> "SubsetPath":
        """`centre` and `lengths` undo the scaling of the columns and, last, of the response."""
        slopes = np.vstack([np.zeros(len(centre) - 1), found.slopes])
        slopes *= lengths[-1] * reciprocal_or_zero(lengths[:-1])
        total = float(lengths[-1] ** 2)
        rss = total * np.maximum(found.unexplained, _EXACT)
        df = rows - intercept - len(rss)
        noise = rss[-1] / df if len(rss) and df > 0 and found.complete else np.nan
        lines = Lines.of(centre[:-1], centre[-1], slopes)
        members = tuple(np.sort(columns) for columns in found.members)
        return cls(members, lines, rss, total, rows, intercept, float(noise))

    def criteria(self) -> dict[str, Floats]:
        """On the scales of R's leaps package."""
        n, used = self.rows, np.arange(1, len(self.rss) + 1) + self.intercept
        with np.errstate(all="ignore"):
            unexplained = self.rss / self.total
            misfit = np.where(used < n, unexplained, np.nan)
            return {
                "rss": self.rss,
                "r2": 1 - unexplained,
                "adj_r2": 1 - misfit * (n - self.intercept) / (n - used),
                "cp": self.rss / self.noise - n + 2 * used,
                "aic": n * np.log(misfit) + 2 * used,
                "bic": n * np.log(misfit) + np.log(n) * used,
            }


@dataclass(frozen=True, eq=False)
class SubsetModel:
    best: SubsetPath
    size: int
    search: str
    criterion: str  # that chose the size; "" if it was given or cross-validated
    log_weights: float  # their sum, for the likelihood
    doubts: tuple[str, ...]

    @property
    def settled(self) -> dict[str, object]:
        return {"size": self.size, "search": self.search}

    def predict(self, rows: Sample) -> Floats:
        values = self.best.lines.take([self.size])(rows.x)[0]
        return values if rows.offset is None else values + rows.offset

    def coefficients(self, design: Design) -> pd.Series:
        """Of the chosen columns only."""
        return self._coefficients(design, self.size)

    @fit_method
    def coef_at(self, fit: Fit, size: int) -> pd.Series:
        """The coefficients of the best model of another size."""
        return self._coefficients(fit.design, whole(1, len(self.best.members))("size", size))

    @fit_property
    def selected(self, fit: Fit) -> list[str]:
        """The names of the chosen columns."""
        return self._names(fit.design, self.size)

    @fit_property
    def path(self, fit: Fit) -> pd.DataFrame:
        """A row per size from 1: `rss`, `r2`, `adj_r2`, `cp`, `aic`, `bic` and `selected`."""
        sizes = range(1, len(self.best.members) + 1)
        selected = [self._names(fit.design, size) for size in sizes]
        return pd.DataFrame({"size": sizes, **self.best.criteria(), "selected": selected})

    def glance(self, fit: Fit) -> dict[str, float]:
        """AIC and BIC are on the scale of `lm`, a constant away from those of `path`."""
        figures = {name: values[self.size - 1] for name, values in self.best.criteria().items()}
        n, used, rss = self.best.rows, self.size + self.best.intercept, figures["rss"]
        with np.errstate(divide="ignore"):
            loglik = (self.log_weights - n * (np.log(2 * np.pi * rss / n) + 1)) / 2
        return {
            "size": self.size,
            "df_residual": n - used,
            "sigma": np.sqrt(rss / (n - used)) if n > used else np.nan,
            **figures,
            "loglik": loglik,
            "aic": 2 * (used + 1) - 2 * loglik,
            "bic": np.log(n) * (used + 1) - 2 * loglik,
        }

    def describe(self, fit: Fit) -> list[Block]:
        by = f", with the best {CRITERIA[self.criterion]}" if self.criterion else ""
        size = f"{self.size} of {count(fit.design.width, 'column')}{by}"
        path = self.path(fit)
        changes = map(_change, [[], *path["selected"]], path["selected"])
        shown = path[["size", "rss", "adj_r2", "cp", "bic"]].assign(change=list(changes))
        shown.insert(0, "", np.where(path["size"] == self.size, "*", ""))
        headings = {"rss": "RSS", "adj_r2": "adj. R2", "cp": "Cp", "bic": "BIC"}
        estimates = self.coefficients(fit.design).rename_axis("term").reset_index()
        return [
            Facts({"Search": self.search, "Size": size}),
            Table(estimates, "Coefficients"),
            Table(shown.dropna(axis=1, how="all"), "Best of each size", "", headings, 30),
            Text("No standard errors are given: those of least squares would ignore the search."),
        ]

    def charts(self, fit: Fit) -> list[Chart]:
        """Each criterion against size, as in ISL figure 6.2, and which columns each size has."""
        sizes, criteria = np.arange(1, len(self.best.members) + 1), self.best.criteria()
        charts = fit.tuning.charts("Cross-validation") if fit.tuning else []
        wanted = dict.fromkeys([self.criterion or "bic", "bic", "cp", "adj_r2"])
        ticks = {size: str(size) for size in sizes[:: -(-len(sizes) // 10)]}
        for name in [name for name in wanted if np.isfinite(criteria[name]).any()]:
            values, label = criteria[name], CRITERIA[name][0].upper() + CRITERIA[name][1:]
            at = np.nanargmax(values) if name == "adj_r2" else np.nanargmin(values)
            marks: list[Mark] = [
                Line(sizes, values, dots=len(sizes) <= 60),
                Points([at + 1], [values[at]], f"best: size {at + 1}", INK, size=7),
            ]
            charts.append(Chart(label, "Number of columns", label, marks, x_ticks=ticks))
        return [*charts[:3], self._map(fit.design)]

    def _map(self, design: Design) -> Chart:
        members = self.best.members[:_MOST_IN_MAP]
        columns = np.concatenate(members)
        by_entry = pd.unique(columns)[:_MOST_IN_MAP]
        places = pd.Index(by_entry).get_indexer(columns)
        sizes = np.repeat(np.arange(1, len(members) + 1), [len(each) for each in members])
        side = float(np.clip(130 / len(by_entry), 3, 8))
        squares = Points(sizes[places >= 0], -places[places >= 0], "", 0, "s", side)
        return Chart(
            "Columns in the best model of each size",
            "Number of columns",
            "",
            [squares, Rule(x=self.size)],
            x_ticks={
                size: str(size) for size in range(1, len(members) + 1, len(members) // 10 + 1)
            },
            y_ticks={-place: design.columns[column] for place, column in enumerate(by_entry)},
            size=(5.2, max(3.8, 0.16 * len(by_entry))),
        )

    def _names(self, design: Design, size: int) -> list[str]:
        return [design.columns[column] for column in self.best.members[size - 1]]

    def _coefficients(self, design: Design, size: int) -> pd.Series:
        values = self.best.lines.take([size]).coefficients(design.width, design.intercept)[0]
        places = [*[0] * design.intercept, *(self.best.members[size - 1] + design.intercept)]
        return pd.Series(values, design.coefficient_names, name="estimate").iloc[places]


def _change(before: list[str], after: list[str]) -> str:
    had, has = set(before), set(after)
    moves = [f"+{name}" for name in after if name not in had]
    moves += [f"-{name}" for name in before if name not in has]
    return " ".join(moves) if len(moves) <= 5 else listing(moves, 3, quote="")
