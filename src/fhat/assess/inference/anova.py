"""Analysis of variance and of deviance: F tests and likelihood ratio tests of terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from fhat.assess.inference.nesting import require_nested, require_same_rows
from fhat.assess.inference.submodels import (
    Submodels,
    criterion,
    margins_of,
    ratio_test,
    removable,
    require_likelihood,
)
from fhat.core.fit import Fit
from fhat.core.inference import Likelihood
from fhat.core.settings import one_of
from fhat.display.calls import recorded
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import SettingError, listing, warn

_SIGNIFICANT = 0.05
_HEADINGS = {
    "term": "",
    "model": "Model",
    "df": "Df",
    "sum_sq": "Sum Sq",
    "mean_sq": "Mean Sq",
    "rss": "RSS",
    "deviance": "Deviance",
    "df_residual": "Resid. Df",
    "residual_deviance": "Resid. Dev",
    "aic": "AIC",
}


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Anova:
    table: pd.DataFrame
    test: str  # "F" or "Chisq"
    finding: str
    formulas: dict[str, str]
    note: str
    doubts: tuple[str, ...] = ()

    def tidy(self) -> pd.DataFrame:
        return self.table.copy()

    def summary(self) -> Summary:
        headings = _HEADINGS | {"statistic": self.test, "p_value": f"Pr(>{self.test})"}
        # A chi-squared statistic is the fall in deviance, which has its own column.
        hidden = ["formula", *["statistic"] * (self.test != "F")]
        shown = self.table.drop(columns=hidden, errors="ignore")
        table = Table(shown, headings=headings, most_rows=200, missing="")
        blocks: list[Block] = [Facts(self.formulas), table, Text(self.note)]
        title = f"Analysis of {'variance' if 'sum_sq' in self.table else 'deviance'}"
        return Summary(title, [*blocks, *map(Doubt, self.doubts)], self.finding)


@recorded
def anova(*fits: Fit, kind: str | None = None) -> Anova:
    """Test the terms of one fit, or several nested fits against each other.

    One fit's terms are added in the formula's order; `kind="drop"` instead tests each against all
    the others, as R's `drop1` does. Several fits may come in any order. The tests are F tests where
    the dispersion is estimated, and otherwise likelihood ratio tests. `.table` holds the figures.

    >>> import fhat as fh
    >>> boston = fh.datasets.load("Boston")
    >>> line, curve = (fh.lm(f"medv ~ poly(lstat, {d})", boston) for d in (1, 2))
    >>> round(float(fh.anova(line, curve).table["statistic"][1]), 1)
    135.2
    """
    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    if not fits:
        raise SettingError('anova needs a fit, as in fh.anova(fh.lm("y ~ a + b", data)).')
    fits = tuple(require_likelihood(fit, "anova") for fit in fits)
    if len(fits) > 1 and kind is not None:
        raise SettingError("`kind` is for the terms of one fit. Omit it to compare several fits.")
    if len(fits) > 1:
        result = _nested(fits)
    elif one_of("sequential", "drop")("kind", kind or "sequential") == "drop":
        result = _drop_one(fits[0])
    else:
        result = _sequential(fits[0])
    robust = [
        "These F tests assume a constant variance, unlike the fit's robust standard errors. "
        "For tests that do not, see fit.tidy()."
    ] * any(fit.settings.get("vcov", "classical") != "classical" for fit in fits)
    warn(robust)
    doubts = dict.fromkeys([*robust, *(doubt for fit in fits for doubt in fit.doubts)])
    return replace(result, doubts=tuple(doubts))


def _steps(
    models: Sequence[Likelihood], base: Sequence[Likelihood], largest: Likelihood, rows: int
) -> pd.DataFrame:
    """A row per model, with its test against the one beside it in `base`."""
    records = []
    for model, other in zip(models, base, strict=True):
        smaller, larger = sorted([model, other], key=lambda each: each.df)
        df, fall = larger.df - smaller.df, max(smaller.deviance - larger.deviance, 0.0)
        change = (np.nan, np.nan) if model is other else (df, fall if df else 0.0)
        test = ratio_test(smaller, larger, largest, rows)
        records.append((*change, rows - model.df, model.deviance, *test))
    fall_name, left_name = (
        ("sum_sq", "rss") if largest.family == "gaussian" else ("deviance", "residual_deviance")
    )
    columns = ["df", fall_name, "df_residual", left_name, "statistic", "p_value"]
    return pd.DataFrame(records, columns=columns, dtype=float)


def _test_name(largest: Likelihood) -> str:
    return "Chisq" if largest.dispersion is None else "F"


def _verdict(table: pd.DataFrame, given: str) -> str:
    tested = table.dropna(subset="p_value")
    clear = tested["p_value"] < _SIGNIFICANT
    useful, idle = list(tested["term"][clear]), list(tested["term"][~clear])
    if not useful:
        return f"{given}, no term improves the fit at the 5% level." if idle else ""
    rest = f"; {listing(idle)} do{'es' * (len(idle) == 1)} not" if idle else ""
    verb = f"improve{'s' * (len(useful) == 1)}"
    return f"{given}, {listing(useful)} {verb} the fit at the 5% level{rest}."


def _sequential(fit: Fit) -> Anova:
    terms, full = fit.design.formula.terms, fit.model.likelihood()
    models = [*Submodels(fit.method, fit.sample).in_sequence(), full]
    table = _steps(models, [models[0], *models[:-1]], full, fit.n)
    table.insert(0, "term", ["NULL", *(":".join(term) for term in terms)])
    if "sum_sq" in table:
        table.loc[len(table), ["term", "df", "sum_sq"]] = (
            "Residuals",
            fit.n - full.df,
            full.deviance,
        )
        table = table.drop(index=0, columns=["df_residual", "rss"]).reset_index(drop=True)
        table.insert(3, "mean_sq", table["sum_sq"] / table["df"].where(table["df"] > 0))
    note = (
        'Each term is tested after those above it, so their order matters. kind="drop" tests each '
        "after all the others."
    )
    finding = _verdict(table, "Added in the formula's order")
    return Anova(table, _test_name(full), finding, {"Formula": fit.design.text}, note)


def _drop_one(fit: Fit) -> Anova:
    terms, full = fit.design.formula.terms, fit.model.likelihood()
    free = removable(terms, margins_of(terms))
    models = [full, *Submodels(fit.method, fit.sample).around(terms, free)]
    table = _steps(models, [full] * len(models), full, fit.n).drop(columns="df_residual")
    table.insert(0, "term", ["<none>", *(":".join(term) for term in free)])
    table.insert(4, "aic", [criterion(model, fit.n) for model in models])
    note = "Each row is the model without that term."
    if held := [":".join(term) for term in terms if term not in set(free)]:
        note += f" An interaction contains {listing(held)}, which cannot be dropped alone."
    finding = _verdict(table, "Given all the other terms")
    return Anova(table, _test_name(full), finding, {"Formula": fit.design.text}, note)


def _nested(given: Sequence[Fit]) -> Anova:
    require_same_rows(given)
    fits = sorted(given, key=lambda fit: fit.model.likelihood().df)
    for smaller, larger in pairwise(fits):
        require_nested(smaller, larger)
    models = [fit.model.likelihood() for fit in fits]
    table = _steps(models, [models[0], *models[:-1]], models[-1], fits[0].n)
    table = table[[*table.columns[2:4], *table.columns[:2], "statistic", "p_value"]]
    table.insert(0, "model", range(1, len(fits) + 1))
    table.insert(1, "formula", [fit.design.text for fit in fits])
    gains = table["model"][table["p_value"] < _SIGNIFICANT]
    if len(gains):
        finding = f"Model {gains.max()} improves on model {gains.max() - 1} at the 5% level"
        finding += "." if gains.max() == len(fits) else ", and no larger model improves further."
    else:
        finding = "No model improves on the one before it at the 5% level, so model 1 will do."
    formulas = {f"Model {at}": fit.design.text for at, fit in enumerate(fits, 1)}
    note = "Each model is tested against the one above it."
    if len(fits) > 2 and models[-1].dispersion is not None:
        note += " Every F uses the variance of the largest."
    return Anova(table, _test_name(models[-1]), finding, formulas, note)
