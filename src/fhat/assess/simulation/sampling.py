"""The sampling distribution of a fit's coefficients under a scenario (ISL section 3.1.2)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.simulation.estimates import FIGURES, SamplingDistribution
from fhat.assess.simulation.groups import Group, draw_group, draw_pilot, group_sizes
from fhat.assess.simulation.named import as_scenario
from fhat.assess.simulation.path import Path, Stretch, make_path
from fhat.assess.simulation.scenario import Scenario
from fhat.core.executors import spread
from fhat.core.fit import Fit
from fhat.core.public import suited
from fhat.core.settings import real, seed_value, share, whole
from fhat.display.calls import recorded
from fhat.display.progress import progress_bar
from fhat.errors import FormulaError, SettingError, listing, suggestion, warn
from fhat.models import catalogue
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import stop_if_cancelled

MOST_ESTIMATES = 20_000_000


@recorded
def sampling_distribution(
    method: Any,
    scenario: Scenario | str,
    repeats: int = 1000,
    *,
    formula: str | None = None,
    n: int | None = None,
    truth: Mapping[str, float] | None = None,
    level: float = 0.95,
    seed: Seed = 0,
    executor: Any = None,
    **settings: Any,
) -> SamplingDistribution:
    """How a method's coefficients vary between training sets, and how often intervals hold.

    `method`, `formula` and `settings` are as for `bias_variance`; several values of a setting are
    shown side by side. The `truth` of each term is, unless given, its coefficient in an unpenalised
    fit to the scenario without noise.

    >>> import fhat as fh
    >>> result = fh.sampling_distribution("lm", "heteroscedastic", vcov=["classical", "HC3"])
    >>> result.table.query("term == 'x3'")["coverage"].round(1).tolist()
    [0.7, 0.9]
    """
    scenario, level = as_scenario(scenario), share("level", level)
    repeats, seed = whole(2, MOST_ESTIMATES)("repeats", repeats), seed_value("seed", seed)
    n = scenario.training_rows(n)
    x, y = draw_pilot(scenario, n, seed)
    path = make_path(method, scenario, (x, y), len, formula, settings)
    cells = _cells(scenario, path, x, y, truth)
    if repeats * len(cells) > MOST_ESTIMATES:
        raise SettingError(
            f"{repeats:,} repeats of {len(cells):,} coefficients are past the limit of "
            f"{MOST_ESTIMATES:,} estimates. Use fewer repeats or values."
        )
    groups = (
        draw_group(scenario, n, size, generator(seed, 1, place))
        for place, size in enumerate(group_sizes(repeats, x.size))
    )
    plan = path, [rows["term"].tolist() for _, rows in cells.groupby(level=0)], level
    parts, doubted, example = [], 0, ""
    with progress_bar(repeats) as bar:
        for draws, doubts in spread(_run_group, plan, groups, executor):
            parts.append(draws)
            doubted, example = doubted + len(doubts), example or "".join(doubts[:1])
            bar.advance(len(draws))
    doubts = [f"{doubted:,} of the training sets gave a warning, such as: {example}"] * bool(
        doubted
    )
    warn(doubts)
    cells = cells.reset_index(drop=True)
    return SamplingDistribution(scenario, path, cells, np.concatenate(parts), level, n, (*doubts,))


def _coefficients(fit: Fit, level: float = 0.95) -> dict[str, Floats]:
    """`FIGURES` by term; with several classes, by "class: term"."""
    tidy = fit.tidy(level)
    if not {"term", "estimate"} <= set(tidy):
        raise SettingError(f"{fit.method.name} has no coefficients. Use fh.bias_variance.")
    cells = dict(zip(tidy.columns, tidy.to_numpy().T, strict=True))
    terms = cells["term"]
    if "class" in cells:
        terms = [f"{of}: {term}" for of, term in zip(cells["class"], terms, strict=True)]
    figures = [cells.get(name, np.full(len(terms), np.nan)) for name in FIGURES]
    return dict(zip(terms, np.array(figures, float).T, strict=True))


def _run_group(plan: tuple[Path, list[list[str]], float], group: Group) -> tuple[Floats, list[str]]:
    """The figures of each repeat and cell, and a doubt for each repeat that has any."""
    path, terms, level = plan
    draws, doubts = np.full((group.size, sum(map(len, terms)), len(FIGURES)), np.nan), list[str]()
    classes, not_selected = path.stretches[0].design.classes, [0, np.nan, np.nan, np.nan]
    for row, x, y, seed in zip(draws, *group.drawn(), strict=True):
        stop_if_cancelled()
        if classes and len(np.unique(y)) < len(classes):
            doubts.append("A class has no rows, so the training set is left out.")
            continue
        fits = [fit for stretch in path.stretches for fit in stretch.fits(x, y, seed)]
        found = zip((_coefficients(fit, level) for fit in fits), terms, strict=True)
        row[:] = [figures.get(term, not_selected) for figures, own in found for term in own]
        doubts += [doubt for fit in fits for doubt in fit.doubts][:1]
    return draws, doubts


def _cells(scenario: Scenario, path: Path, x: Floats, y: Any, given: Any) -> pd.DataFrame:
    """The settings, `term` and `truth`, indexed by the candidate's place."""
    tables: list[pd.DataFrame] = []
    for stretch in path.stretches:
        if not (scenario.is_fixed or stretch.design.row_wise):
            raise FormulaError(
                f"'{stretch.design.text}' learns its columns from each training set, so its "
                "coefficients change meaning. Use terms such as I(x^2), or a fixed design."
            )
        fits = stretch.fits(x, y, 0)
        terms = list(dict.fromkeys(term for fit in fits for term in _coefficients(fit)))
        truth = _noiseless(scenario, stretch, fits[0]) if given is None else _checked(given, terms)
        terms = list(truth) if truth.keys() > set(terms) else terms  # those not selected here too
        columns = {"term": terms, "truth": [truth.get(term, np.nan) for term in terms]}
        for place in range(len(tables), len(tables) + len(fits)):
            tables.append(pd.DataFrame(path.values(place) | columns, [place] * len(terms)))
    return pd.concat(tables)


def _checked(truth: Any, terms: list[str]) -> dict[str, float]:
    if not isinstance(truth, Mapping | pd.Series):
        raise SettingError(f"`truth` must be a dict from terms to numbers: {listing(terms)}.")
    for term in set(truth.keys()) - set(terms):
        raise SettingError(f"`truth` has no such term as `{term}`. {suggestion(str(term), terms)}")
    return {str(term): real()("truth", value) for term, value in truth.items()}


def _noiseless(scenario: Scenario, stretch: Stretch, fit: Fit) -> dict[str, float]:
    """The coefficients for the whole population: each class counts by its probability."""
    x, method = scenario.population(), fit.method
    mean = scenario.truth(x).mean
    if not (hasattr(fit.model, "inference") and "weights" in method.accepts):
        if not scenario.classes:
            method = catalogue.find("glm").build(family=getattr(method, "family", None))
        elif hasattr(method, "family"):
            method = catalogue.find("logistic").build()
        else:  # Coefficients that are not log odds, such as a discriminant's, have no such truth.
            return {}
    if scenario.classes:
        rows, classes = np.nonzero(mean > 0)
        sample = stretch.encoded(x, classes[: len(x)]).take(rows)
        sample = replace(sample, y=classes, weights=mean[rows, classes])
    else:
        sample = stretch.encoded(x, np.array(mean))
    limit = _coefficients(Fit.of(method, suited(method, sample)))
    return {term: figures[0] for term, figures in limit.items()}
