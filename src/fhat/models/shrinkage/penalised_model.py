"""A fitted ridge, lasso or elastic net, and the path that it lies on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.moment_folds import shares_of
from fhat.core.protocols import fit_method, fit_property
from fhat.core.settings import real, refuse
from fhat.core.tuner import MOST_CANDIDATES
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.parts import Parts
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Table
from fhat.errors import count
from fhat.models.generalized.estimation import likelihood_figures
from fhat.models.generalized.response import numeric_response, predictions_from
from fhat.models.shrinkage import problems
from fhat.models.shrinkage.path_chart import path_chart
from fhat.models.survival.hazards import BaselineHazard
from fhat.numerics.arrays import Floats
from fhat.numerics.families import Family
from fhat.numerics.lines import Lines
from fhat.numerics.losses import CoxLoss, class_probabilities
from fhat.numerics.moments import Moments
from fhat.numerics.penalised_irls import penalised_irls
from fhat.numerics.penalised_path import Path
from fhat.numerics.scaled_columns import ScaledColumns

if TYPE_CHECKING:
    from fhat.models.shrinkage.penalised import ElasticNet

_MOST_CLASS_CHARTS = 8


def predictions_of(lines: Lines, family: str, rows: Sample) -> Floats:
    """(models, rows[, classes]); for Cox, the linear predictor."""
    eta = lines(rows.x)
    if family == "multinomial":
        by_class = eta.reshape(len(eta) // rows.n_classes, rows.n_classes, len(rows))
        return class_probabilities(by_class, 1).transpose(0, 2, 1)
    if rows.offset is not None:
        eta += rows.offset
    return eta if family == "cox" else predictions_from(eta, Family.of(family), rows.design)


@dataclass(frozen=True, eq=False)
class PenalisedModel:
    lines: Lines  # one, or one per class
    family: str
    deviance: float
    null_deviance: float
    doubts: tuple[str, ...] = ()
    baseline: BaselineHazard | None = None

    @classmethod
    def of(cls, method: "ElasticNet", sample: Sample, path: Path) -> "PenalisedModel":
        family = problems.family_of(method, sample)
        lines, baseline = _conventional(path.lines, family, sample.design), None
        if isinstance(loss := problems.loss_of(method, sample), CoxLoss):
            baseline = BaselineHazard.of(loss.fitted(lines(sample.x) - lines.intercepts))
        constant = sample.task == "regression" and sample.offset is None and np.ptp(sample.y) == 0
        doubts = _doubts(method, sample.design, len(sample), bool(constant), path)
        deviance = float(problems.deviances(method, sample, lines)[0])
        return cls(
            lines, family, deviance, problems.null_deviance(method, sample), doubts, baseline
        )

    @classmethod
    def of_moments(cls, method: "ElasticNet", moments: Moments, design: Design) -> "PenalisedModel":
        """The Gaussian fit, from the moments of the columns and then the response."""
        path = problems.at_one_penalty(method, moments, design)
        rss = float(path.lines.squared_errors(moments)[0]) * moments.weight
        total = float(moments.about(design.intercept)[1][-1, -1])
        doubts = _doubts(method, design, moments.rows, total == 0, path)
        return cls(path.lines, "gaussian", rss, total, doubts)

    @classmethod
    def of_parts(cls, method: "ElasticNet", parts: Parts) -> "PenalisedModel":
        """The binomial or Poisson fit."""
        family, design = Family.of(problems.family_of(method, parts.preview)), parts.design
        rows, penalty = parts.rows(numeric_response), problems.penalty_of(method, design)
        path, deviance = penalised_irls(rows, family, design.intercept, penalty, method.penalty)
        null_deviance = likelihood_figures(parts, family, 1, deviance)[0]
        doubts = _doubts(method, design, len(parts), False, path)
        return cls(path.lines, family.name, deviance, null_deviance, doubts)

    @property
    def settled(self) -> dict[str, str]:
        return {"family": self.family}

    def predict(self, rows: Sample) -> Floats:
        return predictions_of(self.lines, self.family, rows)[0]

    @property
    def answer(self) -> Callable[..., pd.Series | pd.DataFrame]:
        """Only a Cox model has this hook. As in glmnet, its linear predictor is not centred."""
        if (baseline := self.baseline) is None:
            raise AttributeError("answer")

        def answer(fit: Fit, rows: Sample, type: str | None = None, times: Any = None) -> Any:
            return baseline.answer(self.predict(rows) - self.lines.intercepts, rows, type, times)

        return answer

    def coefficients(self, design: Design) -> pd.Series | pd.DataFrame:
        table = self._table(self.lines, design).T
        if self.family == "multinomial":
            return table.set_axis(list(design.classes), axis=1)
        return table[0].rename("estimate")

    @fit_method
    def coef_at(self, fit: Fit, penalty: Any) -> pd.Series | pd.DataFrame:
        """The coefficients at any penalty, solved exactly; for several, a row for each."""
        if np.ndim(penalty) > 1 or not 0 < np.size(penalty) <= MOST_CANDIDATES:
            raise refuse("penalty", penalty, f"a number, or a list of 1 to {MOST_CANDIDATES:,}")
        values = np.array([real(least=0)("penalty", each) for each in np.atleast_1d(penalty)])
        lines = self._lines_at(fit, values)
        if np.ndim(penalty) == 0:
            return replace(self, lines=lines).coefficients(fit.design)
        index = pd.Index(values, name="penalty")
        if self.family == "multinomial":
            index = pd.MultiIndex.from_product([index, pd.Index(fit.classes, name="class")])
        return self._table(lines, fit.design).set_axis(index)

    @fit_property
    def selected(self, fit: Fit) -> list[str]:
        """The columns whose coefficients are not zero."""
        used = self.lines.columns[self.lines.slopes.any(axis=0)]
        return [fit.design.columns[column] for column in used]

    @fit_property
    def path(self, fit: Fit) -> pd.DataFrame:
        """A row per penalty of the grid: `nonzero` slopes, and the share of deviance explained."""
        penalties = self._grid(fit)
        lines = self._lines_at(fit, penalties)
        used = lines.slopes.reshape(len(penalties), len(self.lines.levels), -1).any(axis=1)
        explained = self._explained(problems.deviances(fit.method, fit.sample, lines))  # type: ignore[arg-type]
        return pd.DataFrame({"penalty": penalties, "nonzero": used.sum(1), "dev_ratio": explained})

    def glance(self, fit: Fit) -> dict[str, float]:
        explained = float(self._explained(self.deviance))
        figures = {
            "penalty": fit.settings["penalty"],
            "nonzero": len(self.selected(fit)),
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "dev_ratio": explained,
        }
        return figures | (
            {"rss": self.deviance, "r2": explained} if self.family == "gaussian" else {}
        )

    def diagnostics(self, fit: Fit) -> dict[str, Floats]:
        """For Cox: the linear predictor, and the martingale residual."""
        if self.baseline is None:
            return {}
        sample, loss = fit.sample, problems.loss_of(fit.method, fit.sample)  # type: ignore[arg-type]
        residual = loss.residuals(loss.fitted(self.lines(sample.x)))[0] / shares_of(sample)
        return {"fitted": self.predict(sample) - self.lines.intercepts, "residual": residual}

    def describe(self, fit: Fit) -> list[Block]:
        settings, design, used = fit.settings, fit.design, len(self.selected(fit))
        ties = f", with {settings['ties'].capitalize()} ties" if self.family == "cox" else ""
        mixture = f" (l1_ratio {number(settings['l1_ratio'])})" * (0 < settings["l1_ratio"] < 1)
        scale = "standardised" if settings["scale"] else "unscaled"
        facts = {
            "Family": self.family + ties,
            "Penalty": f"{number(settings['penalty'])}{mixture}, on {scale} columns",
            **({"Not penalised": ", ".join(settings["keep"])} if settings["keep"] else {}),
            "Non-zero slopes": f"{used:,} of {design.width:,}",
            "Deviance explained": float(self._explained(self.deviance)),
        }
        table = pd.DataFrame(self.coefficients(design)).rename(columns=level_name)
        table = table[table.any(axis=1) | (table.index == "(Intercept)")]
        zeros = design.width - used
        footnote = f"{count(zeros, 'other slope is', 'other slopes are')} exactly 0." * (zeros > 0)
        shown = table.reset_index(names="term", allow_duplicates=True)
        return [Facts(facts), Table(shown, "Coefficients", footnote)]

    def charts(self, fit: Fit) -> list[Chart]:
        """Standardised coefficients against the penalty, as in ISL figures 6.4 and 6.6."""
        penalties, chosen, sample = self._grid(fit), fit.settings["penalty"], fit.sample
        penalties = np.unique(np.append(penalties[penalties > 0], [chosen] * (chosen > 0)))
        lines = self._lines_at(fit, penalties, roughly=True)
        spread = ScaledColumns.of(sample.x, np.full(len(sample), 1 / len(sample))).spread
        names = [fit.design.columns[column] for column in lines.columns]
        slopes = lines.slopes.reshape(len(penalties), len(self.lines.levels), len(names))
        titles = [f"Coefficients of class {level_name(level)}" for level in fit.classes]
        titles = titles[:_MOST_CLASS_CHARTS] if self.family == "multinomial" else ["Coefficients"]
        paths = [
            path_chart(title, penalties, slopes[:, k] * spread[lines.columns], names, chosen)
            for k, title in enumerate(titles)
        ]
        return [*paths, *(fit.tuning.charts("Cross-validation") if fit.tuning else [])]

    def _explained(self, deviance: Any) -> Any:
        return 1 - deviance / (self.null_deviance or np.nan)

    def _table(self, lines: Lines, design: Design) -> pd.DataFrame:
        intercept = design.intercept and self.family != "cox"
        names = ["(Intercept)"] * intercept + list(design.columns)
        return pd.DataFrame(lines.coefficients(design.width, intercept), columns=names)

    def _grid(self, fit: Fit) -> Floats:
        if fit.tuning is not None:
            return np.array(fit.tuning.candidates["penalty"])
        return np.array(fit.method.grids(fit.sample, fit.n)["penalty"].values)  # type: ignore[attr-defined]

    def _lines_at(self, fit: Fit, penalties: Floats, roughly: bool = False) -> Lines:
        problem = problems.of_sample(fit.method, fit.sample, roughly)  # type: ignore[arg-type]
        return _conventional(problem.path(penalties).lines, self.family, fit.design)


def _conventional(lines: Lines, family: str, design: Design) -> Lines:
    """The classes' intercepts add up to 0, as in glmnet."""
    if family == "multinomial":
        classes = len(design.classes)
        excess = lines.intercepts.reshape(-1, classes).mean(axis=1)
        return replace(lines, levels=lines.levels - np.repeat(excess, classes))
    return lines


def _doubts(
    method: "ElasticNet", design: Design, rows: int, constant: bool, path: Path
) -> tuple[str, ...]:
    if constant:
        return (f"`{design.response}` is constant, so there is nothing to fit.",)
    if not path.converged.all():
        remedy = "a larger penalty" + (", or take terms out of `keep`" if method.keep else "")
        return (
            "The fit did not converge: with so little penalty, some coefficients may grow without "
            f"limit. Use {remedy}.",
        )
    if method.penalty == 0 and design.width >= rows:
        return (
            f"With no penalty, {count(rows, 'row')} cannot determine "
            f"{count(design.width, 'slope')}: this is one of many exact fits. "
            "Use a penalty above 0.",
        )
    return ()
