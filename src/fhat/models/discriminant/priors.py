"""The `prior` setting, and the tables by class that the generative classifiers share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.predictions import class_position
from fhat.core.settings import real, refuse
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.values import Table
from fhat.errors import SettingError, count, listing
from fhat.numerics.arrays import Array, Floats

# (class, probability) pairs. The classes are None where the probabilities came in level order.
Prior: TypeAlias = tuple[tuple[str | None, float], ...]

_WANTED = 'a probability for each class, as in [0.3, 0.7] or {"No": 0.3, "Yes": 0.7}'


def prior_value(name: str, value: Any) -> Prior:
    if hasattr(value, "items"):
        pairs = [(level_name(level), chance) for level, chance in value.items()]
    elif isinstance(value, list | tuple) or np.ndim(value) == 1:
        pairs = [each if isinstance(each, tuple) else (None, each) for each in value]
    else:
        raise refuse(name, value, _WANTED)
    if any(len(pair) != 2 for pair in pairs):
        raise refuse(name, value, _WANTED)
    prior = tuple((level, real(above=0, below=1)(name, chance)) for level, chance in pairs)
    if abs((total := sum(chance for _, chance in prior)) - 1) > 1e-3:
        raise SettingError(f"The values of `{name}` add up to {total:g}. Make them add up to 1.")
    return prior


def with_prior_checked(prior: Prior | None, sample: Sample) -> Sample:
    """A fold may lack a class that the prior names, but the whole table may not."""
    for level, _ in prior or ():
        if level is not None:
            class_position(sample.design, level, "`prior`")
    return sample


def class_priors(prior: Prior | None, design: Design, counts: Array) -> Floats:
    """In level order. By default, each class's share of the rows."""
    if prior is None:
        return counts / counts.sum()
    names = [level_name(level) for level in design.classes]
    if prior[0][0] is None:
        if len(prior) != len(names):
            raise SettingError(
                f"`prior` has {count(len(prior), 'value')}, but these rows have {len(names)} "
                f"classes of `{design.response}`: {listing(names)}. Give a dict, by class."
            )
        chances = np.array([chance for _, chance in prior])
    else:
        by_class = dict(prior)
        if lacking := [name for name in names if name not in by_class]:
            raise SettingError(f"`prior` has no value for {listing(lacking)}. Give each class one.")
        chances = np.array([by_class[name] for name in names])
    return chances / chances.sum()


def by_class(fit: Fit, values: Floats, columns: Sequence[object]) -> pd.DataFrame:
    classes = pd.Index(fit.classes, name=fit.design.response)
    return pd.DataFrame(values, classes, pd.Index(columns), copy=True)


def prior_series(fit: Fit, prior: Floats) -> pd.Series:
    return by_class(fit, prior, ["prior"])["prior"]


def labelled_table(frame: pd.DataFrame, title: str, footnote: str = "") -> Table:
    """With the index as a first column, whatever the other columns are called."""
    shown = pd.DataFrame(frame.to_numpy())
    shown.insert(0, "label", [level_name(label) for label in frame.index])
    headings: dict[Any, str] = {"label": "", **dict(enumerate(map(level_name, frame.columns)))}
    return Table(shown, title, footnote, headings, most_rows=30)


def class_tables(fit: Fit, prior: Floats, means: Floats) -> list[Table]:
    return [
        labelled_table(prior_series(fit, prior).to_frame(), "Prior probabilities"),
        labelled_table(by_class(fit, means, fit.design.columns).T, "Class means"),
    ]
