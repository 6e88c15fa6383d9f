"""A method fitted to some of a formula's terms, on the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fhat.assess.cross_validation import require_fit
from fhat.core.fit import Fit
from fhat.core.inference import Likelihood
from fhat.core.protocols import Method
from fhat.data.design import Design, source_columns
from fhat.data.sample import STRATA, Sample
from fhat.errors import NotAvailableError
from fhat.numerics.arrays import Ints
from fhat.numerics.distributions import chi_squared_p, f_p
from fhat.numerics.threads import parallel_map

Term: TypeAlias = tuple[str, ...]  # its variables

NO_DF = 1e-6  # A smoother's degrees of freedom are only found to about this.


def require_likelihood(value: Any, caller: str) -> Fit:
    fit = require_fit(value, caller)
    if hasattr(fit.model, "nominal"):
        raise NotAvailableError(
            f"{caller} treats a model as fixed in advance, but this one was chosen by search. Use "
            "the fit that the search began from, or fit.nominal for its uncorrected figures."
        )
    if not hasattr(fit.model, "likelihood"):
        raise NotAvailableError(
            f"{caller} needs a likelihood, which a {fit.method.name} fit does not have. Use lm, "
            "glm, logistic, gam or cox; or judge it with fh.compare or fh.importance."
        )
    return fit


def ratio_test(
    smaller: Likelihood, larger: Likelihood, largest: Likelihood, rows: int
) -> tuple[float, float]:
    """The statistic and p-value: F on the largest model's dispersion, or else chi-squared."""
    df, fall = larger.df - smaller.df, max(smaller.deviance - larger.deviance, 0.0)
    if df < NO_DF:
        return np.nan, np.nan
    if largest.dispersion is None:
        return fall, float(chi_squared_p(fall, df))
    with np.errstate(all="ignore"):
        statistic = float(np.float64(fall) / df / largest.dispersion)
    return statistic, float(f_p(statistic, df, rows - largest.df))


def criterion(likelihood: Likelihood, rows: int, name: str = "aic") -> float:
    """AIC or BIC on the scale of R's `step`: for least squares, n log(RSS / n) plus the penalty."""
    penalty = 2.0 if name == "aic" else np.log(likelihood.n or rows)
    if likelihood.loglik is not None and likelihood.family != "gaussian":
        spent = likelihood.df + (likelihood.dispersion is not None)
        return penalty * spent - 2 * likelihood.loglik
    if likelihood.dispersion is None:
        return likelihood.deviance + penalty * likelihood.df
    with np.errstate(divide="ignore"):
        return float(rows * np.log(likelihood.deviance / rows) + penalty * likelihood.df)


def margins_of(terms: Sequence[Term]) -> dict[Term, set[Term]]:
    """For each interaction, the other terms that it contains."""
    by_first: dict[str, list[Term]] = {}
    for term in terms:
        by_first.setdefault(term[0], []).append(term)
    return {
        term: {part for first in term for part in by_first.get(first, ()) if set(part) < set(term)}
        for term in terms
        if len(term) > 1
    }


def removable(terms: Sequence[Term], margins: dict[Term, set[Term]]) -> list[Term]:
    """Those that no interaction among them contains."""
    held = set().union(*(margins.get(term, ()) for term in terms))
    return [term for term in terms if term not in held]


def toggled(terms: Sequence[Term], term: Term) -> list[Term]:
    """With the term taken out; or else put in, after the others of its degree."""
    if term in terms:
        return [other for other in terms if other != term]
    return sorted([*terms, term], key=len)


def narrowed(sample: Sample, terms: Sequence[Term], intercept: bool | None = None) -> Design:
    """The design of some of the terms, with what it has learned."""
    design = sample.design
    intercept = design.intercept if intercept is None else intercept
    formula = replace(design.formula, terms=tuple(terms), intercept=intercept)
    used = [*formula.variables, *formula.offsets, *formula.strata]
    # An array's columns are known by position, so new arrays must still have them all.
    sources = design.sources if sample.frame.table is None else source_columns(used, sample.frame)
    named, text = {*used, STRATA}, str(formula)
    return replace(
        design,
        text=text,
        formula=formula,
        sources=sources,
        levels={name: levels for name, levels in design.levels.items() if name in named},
        widths={name: width for name, width in design.widths.items() if name in named},
        learned={call: state for call, state in design.learned.items() if call in text},
        fills={name: value for name, value in design.fills.items() if name in sources},
    )


def with_terms(sample: Sample, terms: Sequence[Term], intercept: bool | None = None) -> Sample:
    design = narrowed(sample, terms, intercept)
    if _keeps_coding(sample, design):
        x = sample.x[:, columns_of(sample, terms)]
    else:
        values = {variable: sample.values(variable) for variable in design.formula.variables}
        x = design.matrix(values, len(sample))
    return replace(sample, design=design, x=x)


def _layout(sample: Sample) -> dict[Term, Any]:
    return {term.variables: term for term in sample.design.terms}


def _keeps_coding(sample: Sample, part: Design) -> bool:
    """A factor takes more columns when a term that gave it a baseline has gone."""
    layout = sample.cached(_layout)
    return all(layout[term.variables].contrasts == term.contrasts for term in part.terms)


def columns_of(sample: Sample, terms: Sequence[Term]) -> Ints:
    spans = (sample.cached(_layout)[term].columns for term in terms)
    return np.array([at for span in spans for at in range(span.start, span.stop)], np.intp)


class Submodels:
    """Likelihoods by refitting, or by the method's `submodels` shortcut where it applies."""

    def __init__(self, method: Method, sample: Sample) -> None:
        self.method, self.sample, design = method, sample, sample.design
        self.shortcut = method.submodels(sample) if hasattr(method, "submodels") else None
        crossed = (v for term in design.formula.terms if len(term) > 1 for v in term)
        self.may_recode = bool(design.levels) and (
            not design.intercept or any(variable in design.levels for variable in crossed)
        )

    def of(self, terms: Sequence[Term]) -> Likelihood:
        if self._is_quick(terms):
            return self.shortcut(columns_of(self.sample, terms), [np.empty(0, np.intp)])[0]  # type: ignore[misc]
        return self.method.fit(with_terms(self.sample, terms)).likelihood()  # type: ignore[attr-defined]

    def in_sequence(self) -> list[Likelihood]:
        """With none of the design's terms, then the first, and so on up to all but the last."""
        terms = self.sample.design.terms
        if self.shortcut:
            starts = [np.arange(term.columns.start) for term in terms]
            return self.shortcut(np.empty(0, np.intp), starts)
        return [self.of(self.sample.design.formula.terms[:size]) for size in range(len(terms))]

    def around(self, terms: Sequence[Term], changes: Sequence[Term]) -> list[Likelihood]:
        """After each change alone: a term taken out of `terms`, or put in."""
        found: dict[Term, Likelihood] = {}
        if self.shortcut and self._is_quick(terms):
            quick = [c for c in changes if not self.may_recode or self._is_quick(toggled(terms, c))]
            results = self.shortcut(
                columns_of(self.sample, terms), [columns_of(self.sample, [c]) for c in quick]
            )
            found = dict(zip(quick, results, strict=True))
        slow = [change for change in changes if change not in found]
        found |= zip(slow, parallel_map(lambda c: self.of(toggled(terms, c)), slow), strict=True)
        return [found[change] for change in changes]

    def _is_quick(self, terms: Sequence[Term]) -> bool:
        design = self.sample.design
        if self.shortcut is None or not self.may_recode:
            return self.shortcut is not None
        part = replace(design, formula=replace(design.formula, terms=tuple(terms)))
        return _keeps_coding(self.sample, part)
