"""Stepwise selection of whole terms (ISL sections 3.2.2 and 6.1.2)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fhat.assess.inference.selected import Move, Selected
from fhat.assess.inference.submodels import (
    NO_DF,
    Submodels,
    Term,
    columns_of,
    criterion,
    margins_of,
    ratio_test,
    removable,
    require_likelihood,
    toggled,
    with_terms,
)
from fhat.core.fit import Fit
from fhat.core.inference import Likelihood
from fhat.core.protocols import Method
from fhat.core.settings import one_of, refuse, share
from fhat.data.formula import Formula, expand
from fhat.data.prepare import prepare
from fhat.data.sample import Sample, learn
from fhat.display.calls import recorded
from fhat.errors import SettingError, UnsuitableError, count, suggestion, warn
from fhat.numerics.threads import stop_if_cancelled

MOST_TERMS = 1000


@dataclass(frozen=True, eq=False)
class Stepwise:
    """A method that searches.

    It reads its candidates from the rows' own table, so that cross-validation and the bootstrap
    repeat the search and not just the final fit.
    """

    method: Method
    scope: Formula
    start: tuple[tuple[str, ...], ...]
    keep: tuple[tuple[str, ...], ...]
    direction: str
    criterion: str
    level: float

    def __getattr__(self, name: str) -> Any:
        """It describes itself as its method does, but offers none of that method's shortcuts."""
        if name not in ("name", "title", "tasks", "accepts", "row_deviance"):
            raise AttributeError(name)
        return getattr(self.method, name)

    def fit(self, sample: Sample) -> Selected:
        return self.choose(sample)[0]

    def choose(self, sample: Sample) -> tuple[Selected, Sample]:
        sample = _widened(sample, self.scope)
        terms, moves = self._search(Submodels(self.method, sample), len(sample))
        chosen = with_terms(sample, terms)
        how = self.direction, self.criterion, self.level, len(self.scope.terms)
        return Selected(self.method.fit(chosen), chosen.design, tuple(moves), *how), chosen

    def _search(self, submodels: Submodels, rows: int) -> tuple[list[Term], list[Move]]:
        terms, margins = list(self.start), margins_of(self.scope.terms)
        current, visited = submodels.of(terms), {frozenset(terms)}
        name = "bic" if self.criterion == "bic" else "aic"
        moves = [Move("", current.df, current.deviance, criterion(current, rows, name), np.nan)]
        while True:
            stop_if_cancelled()
            present, changes = frozenset(terms), list[Term]()
            if self.direction != "forward":
                changes += [term for term in removable(terms, margins) if term not in self.keep]
                changes.reverse()  # Of equal terms the later leaves, as it would be aliased.
            if self.direction != "backward":
                absent = (term for term in self.scope.terms if term not in present)
                changes += [
                    term
                    for term in absent
                    if margins.get(term, set()) <= present
                    and current.df + len(columns_of(submodels.sample, [term])) < rows
                ]
            options = sorted(
                (rank, place, result)
                for place, result in enumerate(submodels.around(terms, changes))
                if (rank := self._rank(current, result, changes[place] in present, rows))
            )
            fresh = (each for each in options if present ^ {changes[each[1]]} not in visited)
            if (best := next(fresh, None)) is None:
                return terms, moves
            term, result = changes[best[1]], best[2]
            pair = (result, current) if term in present else (current, result)
            label = f"{'-' if term in present else '+'} {':'.join(term)}"
            value, p_value = criterion(result, rows, name), ratio_test(*pair, pair[1], rows)[1]
            moves.append(Move(label, result.df, result.deviance, value, p_value))
            terms, current = toggled(terms, term), result
            visited.add(frozenset(terms))

    def _rank(
        self, current: Likelihood, result: Likelihood, leaving: bool, rows: int
    ) -> tuple[float, ...] | None:
        """Lowest for the best move, and None for one that is not worth making."""
        if abs(result.df - current.df) < NO_DF:  # An aliased term goes first, and never enters.
            return (-np.inf,) if leaving else None
        if self.criterion != "p":
            before, after = (criterion(each, rows, self.criterion) for each in (current, result))
            return (after,) if after < before - 1e-7 else None
        smaller, larger = (result, current) if leaving else (current, result)
        statistic, p_value = ratio_test(smaller, larger, larger, rows)
        if leaving:
            return (-p_value,) if p_value > self.level else None
        return (p_value, -statistic) if p_value < self.level else None


@recorded
def step(
    fit: Fit,
    scope: str | Fit | None = None,
    *,
    direction: str | None = None,
    criterion: str = "aic",
    level: float = 0.05,
    keep: str | Sequence[str] = (),
) -> Fit:
    """Add or drop one term at a time, for as long as `criterion` ("aic", "bic" or "p") improves.

    `direction` is "backward", "forward" or "mixed" ("both"). The search starts from `fit`, and may
    add the terms of `scope`, a formula or a larger fit. With no scope it stays among the fit's own
    terms, and a forward search starts from none of them. `level` is the p-value to enter or stay;
    `keep` names terms that never leave. A main effect stays while an interaction contains it.

    The result is a fit, with `.steps`. It shows no p-values, since the search would make them too
    small; `fh.cross_validate` and `fh.bootstrap` repeat the search on each set of rows.

    >>> import fhat as fh
    >>> fh.step(fh.lm("medv ~ .", fh.datasets.load("Boston"))).steps["step"].tolist()
    ['start', '- indus', '- age']
    """
    own = require_likelihood(fit, "step").design.formula
    default = "backward" if scope is None and own.terms else "mixed"
    direction = one_of("backward", "forward", "mixed", "both")("direction", direction or default)
    criterion = one_of("aic", "bic", "p")("criterion", criterion)
    loglik = fit.model.likelihood().loglik
    if criterion != "p" and loglik is not None and np.isnan(loglik):
        raise UnsuitableError(
            f'This fit has no likelihood, and so no {criterion.upper()}. Use criterion="p".'
        )
    widest = own if scope is None and own.terms else _scope(fit, "~ ." if scope is None else scope)
    if len(widest.terms) > MOST_TERMS:
        raise UnsuitableError(
            f"The search has {len(widest.terms):,} terms, past the limit of {MOST_TERMS:,}. "
            'Use lasso, or subset with search="forward".'
        )
    kept = _kept(widest, [keep] if isinstance(keep, str) else keep)
    begun = () if scope is None and direction == "forward" else own.terms
    start = tuple(sorted(dict.fromkeys([*begun, *kept]), key=len))
    how = direction.replace("both", "mixed"), criterion, share("level", level)
    recipe = Stepwise(fit.method, widest, start, kept, *how)
    model, sample = recipe.choose(fit.sample)
    doubts = (*sample.doubts, *getattr(model.model, "doubts", ()))
    warn(doubt for doubt in doubts if doubt not in fit.doubts)
    return Fit(
        recipe, fit.method, sample.design, model, len(sample), None, sample.notes, doubts, sample
    )


def _scope(fit: Fit, scope: object) -> Formula:
    """The fit's formula with the scope's terms added."""
    own = fit.design.formula
    if isinstance(scope, Fit):
        others = scope.design.formula.terms
    elif isinstance(scope, str):
        right = scope.partition("~")[2] if "~" in scope else scope
        text = f"{own.response} ~ {right.strip()}"
        roles = [
            name for extra in (*own.offsets, *own.strata) for name in fit.design.sources_of(extra)
        ]
        reserved = [fit.design.weights or "", *roles]
        missing = "impute" if fit.design.impute else "drop"
        whole = prepare(text, fit.sample.frame, fit.method.tasks, None, missing, reserved)
        others = whole.design.formula.terms
    else:
        raise refuse("scope", scope, "a formula such as '~ a + b + c', or a larger fit")
    known = set(map(frozenset, own.terms))
    terms = [*own.terms, *(term for term in others if frozenset(term) not in known)]
    return replace(own, terms=tuple(sorted(terms, key=len)))


def _kept(scope: Formula, labels: Iterable[str]) -> tuple[Term, ...]:
    known, margins, kept = {frozenset(t): t for t in scope.terms}, margins_of(scope.terms), set()
    for wanted in (term for label in labels for term in expand(f"~ {label}", ()).terms):
        if (term := known.get(frozenset(wanted))) is None:
            name, names = ":".join(wanted), [":".join(each) for each in scope.terms]
            raise SettingError(f"`keep` names `{name}`, not a term. {suggestion(name, names)}")
        kept |= {term, *margins.get(term, ())}
    return tuple(term for term in scope.terms if term in kept)


def _widened(sample: Sample, scope: Formula) -> Sample:
    """The same rows with every candidate's columns, less any that lack a candidate's value."""
    design = sample.design
    if design.formula == scope:
        return sample
    fresh = learn(str(scope), replace(scope, response=None), sample.frame, (), None, design.impute)
    notes = sample.notes
    if lost := len(sample) - len(fresh):
        rows = np.flatnonzero(np.isin(sample.frame.positions, fresh.frame.positions))
        notes += (f"{count(lost, 'row')} dropped for missing values in the candidate terms.",)
        sample = replace(sample.take(rows), doubts=sample.doubts)
    learned = {call: state for call, state in design.learned.items() if call in design.response}
    wider = replace(
        fresh.design,
        formula=scope,
        task=design.task,
        classes=design.classes,
        weights=design.weights,
        learned=learned | dict(fresh.design.learned),
    )
    return replace(sample, design=wider, x=fresh.x, strata=fresh.strata, notes=notes)
