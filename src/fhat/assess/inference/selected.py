"""A model that a search chose. It predicts as usual, but keeps its tests to itself."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import fit_property
from fhat.data.design import Design
from fhat.data.sample import Sample, replay
from fhat.display.chart import Chart, Line
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Table, Text
from fhat.errors import count
from fhat.numerics.arrays import Floats

_TESTS = ("f", "statistic", "p_value")
_SHOWN = {"sigma": "Residual standard error", "r2": "R-squared", "deviance": "Deviance"}


@dataclass(frozen=True)
class Move:
    step: str  # "+ term" or "- term"; empty at the start
    df: float
    deviance: float
    criterion: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Selected:
    model: Any
    design: Design  # of the chosen terms; in a fold, they need not be those of the rows
    moves: tuple[Move, ...]
    direction: str
    criterion: str
    level: float
    candidates: int

    def predict(self, rows: Sample) -> Floats:
        if all(
            getattr(rows.design, part) == getattr(self.design, part)
            for part in ("formula", "levels", "learned", "fills")
        ):
            return self.model.predict(rows)
        own, usable = replay(self.design, rows.frame, refuse_unseen=False)
        known = self.model.predict(own)
        values = np.full((len(rows), *known.shape[1:]), np.nan)
        values[usable] = known
        return values

    @fit_property
    def nominal(self, fit: Fit) -> Fit:
        """The same fit, as if its formula had been fixed in advance."""
        return replace(fit, recipe=fit.method, model=self.model)

    @fit_property
    def steps(self, fit: Fit) -> pd.DataFrame:
        """A row per move, with the figures of the model that it led to."""
        table = pd.DataFrame(map(asdict, self.moves)).replace({"step": {"": "start"}})
        if self.criterion == "p":
            return table.drop(columns="criterion")
        return table.drop(columns="p_value").rename(columns={"criterion": self.criterion})

    def coefficients(self, design: Design) -> Any:
        """Of the terms in `design`, with 0 for any that this search left out."""
        own = self.design
        coef = self.model.coefficients(own) if hasattr(self.model, "coefficients") else None
        if not isinstance(coef, pd.DataFrame):
            inference = self.model.inference(own)
            coef = pd.Series(inference.estimate, list(inference.terms), name="estimate")
        if design.formula == own.formula:
            return coef
        constant = design.coefficient_names[: design.intercept]
        return coef.reindex([*coef.index.intersection(constant), *design.columns], fill_value=0)

    def glance(self, fit: Fit) -> dict[str, Any]:
        figures = self.model.glance(self.nominal(fit))
        return {name: value for name, value in figures.items() if name not in _TESTS}

    def describe(self, fit: Fit) -> list[Block]:
        rule = f"p-value, at {self.level:g}," if self.criterion == "p" else self.criterion.upper()
        opening = (
            f"{self.direction.capitalize()} selection by {rule} kept "
            f"{len(self.design.formula.terms)} of {count(self.candidates, 'term')}."
        )
        headings = {"step": "", "df": "Df", "deviance": "Deviance", "p_value": "p when moved"}
        steps = Table(self.steps(fit), "Steps", headings=headings | {"aic": "AIC", "bic": "BIC"})
        estimates = pd.DataFrame(fit.coef).rename_axis("term").reset_index()
        figures = self.glance(fit)
        facts = {label: number(figures[name]) for name, label in _SHOWN.items() if name in figures}
        caution = (
            "These terms were chosen for fitting these rows well, so the usual standard errors and "
            "p-values would overstate the evidence, and are not shown. fh.cross_validate and "
            "fh.bootstrap repeat the search; fit.nominal ignores it."
        )
        table = Table(estimates, "Coefficients", headings={"term": "", "estimate": "Estimate"})
        return [Text(opening), steps, replace(table, most_rows=200), Facts(facts), Text(caution)]

    def charts(self, fit: Fit) -> list[Chart]:
        steps = self.steps(fit)
        name = "deviance" if self.criterion == "p" else self.criterion
        label = "Deviance" if self.criterion == "p" else name.upper()
        ticks = dict(enumerate(steps["step"])) if len(steps) <= 25 else None
        path = Line(np.arange(len(steps)), steps[name], dots=True)
        title = f"{self.direction.capitalize()} selection"
        return [Chart(title, "" if ticks else "Step", label, [path], x_ticks=ticks)]

    def __getattr__(self, name: str) -> Any:
        """The hooks that do not test coefficients are the chosen model's own, if it has them."""
        if name not in ("interval", "answer", "diagnostics", "checks"):
            raise AttributeError(name)
        hook = getattr(self.model, name)
        if name == "interval":
            return hook
        return lambda fit, *others, **options: hook(self.nominal(fit), *others, **options)
