"""The candidates that a simulation runs, and the encoding of simulated rows for them."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice, product
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.simulation.scenario import RESPONSE, Scenario
from fhat.core.fit import Fit
from fhat.core.protocols import Method
from fhat.core.public import PublicMethod, suited
from fhat.core.resampling import predict_candidates
from fhat.core.settings import Knob, knobs_of, real
from fhat.core.tuner import Tuned, untuned
from fhat.data.columns import Factor, level_name
from fhat.data.design import Design
from fhat.data.frame import Frame
from fhat.data.prepare import prepare
from fhat.data.sample import Sample, learn, replay
from fhat.errors import FormulaError, SettingError, UnsuitableError, listing
from fhat.models import catalogue
from fhat.numerics.arrays import Array, Floats

MOST_CANDIDATES = 1000
_MOST_DEFAULT_VALUES = 30
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NOT_SIMULATED = ("metric", "rule", "weights", "missing")


@dataclass(frozen=True, eq=False)
class Stretch:
    """Candidates that differ only in knobs, so that one pass can serve them all."""

    names: tuple[str, ...]  # of the scenario's predictors
    design: Design
    candidates: tuple[Method, ...]

    @property
    def takes_columns_as_they_are(self) -> bool:
        return self.design.is_plain and self.design.sources == self.names

    def sample(self, x: Floats, y: Array) -> Sample:
        """A training set, with its knots and scales learned afresh."""
        sample = self.encoded(x, y)
        # Rows of one class predict that class, and never reach the method.
        return sample if sample.n_classes and not np.ptp(y) else suited(self.candidates[0], sample)

    def encoded(self, x: Floats, y: Array) -> Sample:
        design, frame = self.design, self._frame(x, y)
        if self.takes_columns_as_they_are:
            return Sample(design, frame, x, y)
        fresh = learn(design.text, replace(design.formula, response=None), frame, (), None, False)
        self._require_all(fresh, x)
        kept = {"formula": design.formula, "task": design.task, "classes": design.classes}
        return replace(fresh, design=replace(fresh.design, **kept), y=y)  # type: ignore[arg-type]

    def seeded(self, seed: int) -> Sequence[Method]:
        """A random method's own randomness is part of its variance, so each repeat has a seed."""
        if all(field.name != "seed" for field in fields(untuned(self.candidates[0]))):  # type: ignore[arg-type]
            return self.candidates
        return [_with_seed(candidate, seed) for candidate in self.candidates]

    def fits(self, x: Floats, y: Array, seed: int) -> list[Fit]:
        sample = self.sample(x, y)
        return [Fit.of(candidate, sample) for candidate in self.seeded(seed)]

    def predict(self, x: Floats, y: Floats, new: Floats, seeds: Sequence[int]) -> Floats:
        """Fit each of several training sets: (sets, candidates, its rows then `new`[, classes])."""
        at_once = getattr(self.candidates[0], "predict_repeats", None)
        if at_once is not None and self.takes_columns_as_they_are:
            predictions = at_once(x, y, new, self.candidates)
            if predictions is not None:
                return predictions
        return np.stack([self._predict_one(*each, new) for each in zip(x, y, seeds, strict=True)])

    def _predict_one(self, x: Floats, y: Array, seed: int, new: Floats) -> Floats:
        train, points = self.sample(x, y), np.concatenate([x, new])
        if train.design is self.design and self.takes_columns_as_they_are:
            rows = Sample(self.design, self._frame(points), points, np.empty(0))
        else:
            rows = replay(train.design, self._frame(points))[0]
            self._require_all(rows, points)
        return predict_candidates(self.seeded(seed), train, rows)

    def _frame(self, x: Floats, y: Array | None = None) -> Frame:
        places = dict(zip(self.names, range(len(self.names)), strict=True))
        if y is None:
            return Frame(places, pd.RangeIndex(len(x)), block=x)
        column = Factor(y, self.design.classes) if self.design.classes else y
        return Frame(places | {RESPONSE: -1}, pd.RangeIndex(len(x)), None, x, {RESPONSE: column})

    def _require_all(self, rows: Sample, x: Floats) -> None:
        if len(rows) < len(x):
            raise FormulaError(
                f"'{self.design.text}' is undefined at some of the scenario's points. "
                "Use terms that are defined for every x."
            )


def _with_seed(method: Any, seed: int) -> Method:
    inner = {"method": _with_seed(method.method, seed)} if isinstance(method, Tuned) else {}
    return replace(method, seed=seed, **inner)


@dataclass(frozen=True, eq=False)
class Path:
    formula: str
    stretches: tuple[Stretch, ...]
    settings: Mapping[str, tuple[Any, ...]]  # those that vary, with their value in each candidate
    knobs: Mapping[str, Knob]

    def __len__(self) -> int:
        return sum(len(stretch.candidates) for stretch in self.stretches)

    @property
    def method(self) -> Method:
        return self.stretches[0].candidates[0]

    def values(self, place: int) -> dict[str, Any]:
        return {name: values[place] for name, values in self.settings.items()}

    def by_flexibility(self) -> Array:
        """The candidates' places, least flexible first."""
        keys = [np.arange(len(self))]
        for name, values in reversed(list(self.settings.items())):
            ranks = [value if isinstance(value, int | float) else math.inf for value in values]
            keys.append(np.multiply(ranks, -1 if self.knob(name).flexible == "lower" else 1))
        return np.lexsort(keys)

    def knob(self, name: str) -> Knob:
        """Any other setting is simply shown in rising order."""
        return self.knobs.get(name, Knob("higher", log=False))

    def lowest(self, errors: Floats) -> Array:
        """For each row of errors, the place of the lowest. A tie goes to the least flexible."""
        order = self.by_flexibility()
        losses = np.nan_to_num(errors[:, order], nan=np.inf)
        return order[(losses <= losses.min(axis=1, keepdims=True) * (1 + 1e-12)).argmax(axis=1)]

    def only(self, places: Sequence[int]) -> "Path":
        """Some of the candidates, given by their rising places."""
        kept, stretches = (place in places for place in range(len(self))), []
        for stretch in self.stretches:
            if candidates := tuple(each for each in stretch.candidates if next(kept)):
                stretches.append(replace(stretch, candidates=candidates))
        settings = {name: tuple(v[place] for place in places) for name, v in self.settings.items()}
        return replace(self, stretches=tuple(stretches), settings=settings)

    def predict(self, x: Floats, y: Array, new: Floats, seeds: Sequence[int]) -> Floats:
        parts = [stretch.predict(x, y, new, seeds) for stretch in self.stretches]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def make_path(
    method: Any,
    scenario: Scenario,
    pilot: tuple[Floats, Array],
    train_rows: Callable[[Sample], int],
    formula: str | None,
    settings: Mapping[str, Any],
) -> Path:
    """Every combination of the settings given several values, and of the method's open knobs.

    Default grids are made for the `pilot` training set. A fit is one candidate, tuning and all.
    """
    if isinstance(method, Fit):
        if settings or formula is not None:
            raise SettingError("A fit has its formula and settings. To vary them, pass its method.")
        design = _design(method.design.text, scenario, pilot, method.recipe)
        return Path(design.text, (Stretch(scenario.names, design, (method.recipe,)),), {}, {})
    function = catalogue.find(method)
    for name in settings.keys() & set(_NOT_SIMULATED):
        raise SettingError(f"`{name}` does not apply to a simulation. Omit it.")
    formula = f"{RESPONSE} ~ ." if formula is None else str(formula)
    blanks = _blanks(formula, settings)
    own = {name: value for name, value in settings.items() if name not in blanks}
    outer = blanks | {n: vs for n, v in own.items() if (vs := _several(function, n, v))}
    _require_few(math.prod(map(len, outer.values())))

    stretches, rows = [], list[dict[str, Any]]()
    for values in product(*outer.values()):
        chosen = dict(zip(outer, values, strict=True))
        recipe = function.build(**own | {n: v for n, v in chosen.items() if n not in blanks})
        text = _filled(formula, chosen)
        stretch = Stretch(scenario.names, _design(text, scenario, pilot, recipe), (recipe,))
        sample, points = stretch.sample(*pilot), [dict[str, Any]()]
        if isinstance(recipe, Tuned):
            points = _grid_points(recipe, sample, train_rows(sample))
            stretch = replace(stretch, candidates=tuple(map(recipe.with_values, points)))
        stretches.append(stretch)
        rows += [chosen | point for point in points]
        _require_few(len(rows))
    declared = knobs_of(function.kind)
    names = dict.fromkeys(name for row in rows for name in row)
    varied = {name: tuple(row.get(name) for row in rows) for name in names}
    # A knob given one value is listed too, so that the table has the same columns either way.
    for name in declared:
        if name not in varied and own.get(name) is not None:
            varied[name] = (getattr(stretches[0].candidates[0], name),) * len(rows)
    path = Path(formula, tuple(stretches), varied, declared)
    if any(name in own for name in declared):
        # A path puts up with a value that the rows cannot support, where a fit says what is wrong.
        path.only([path.by_flexibility()[-1]]).stretches[0].fits(*pilot, 0)
    return path


def _blanks(formula: str, settings: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """The values of each {name} in the formula."""
    blanks = {}
    for name in _PLACEHOLDER.findall(formula):
        if name not in settings or not (values := _listed(np.atleast_1d(settings[name]))):
            raise SettingError(f"The formula has {{{name}}}. Give it values, as in {name}=[1, 2].")
        for value in values:
            real()(name, value)
        blanks[name] = values
    return blanks


def _filled(formula: str, values: Mapping[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda blank: level_name(values[blank[1]]), formula)


def _listed(values: Iterable[Any]) -> tuple[Any, ...]:
    first = islice(values, MOST_CANDIDATES + 1)
    return tuple(value.item() if isinstance(value, np.generic) else value for value in first)


def _several(function: PublicMethod, name: str, value: Any) -> tuple[Any, ...]:
    """The values of a setting that is no knob, unless a list is what the setting takes."""
    check = function.checks.get(name)
    is_list = isinstance(value, list | tuple | range | np.ndarray) and np.iterable(value)
    if check is None or name in function.knobs or not is_list:
        return ()
    try:
        check(name, value)
    except SettingError:
        return tuple(dict.fromkeys(check(name, each) for each in _listed(value)))
    return ()


def _design(
    formula: str, scenario: Scenario, pilot: tuple[Floats, Array], recipe: Method
) -> Design:
    task = "classification" if scenario.classes else "regression"
    if task not in recipe.tasks:
        kind = "classes" if scenario.classes else "a numeric response"
        raise UnsuitableError(
            f"{recipe.name} does not model {kind}, which this scenario has. Use another method."
        )
    table = dict(zip(scenario.names, pilot[0].T, strict=True)) | {RESPONSE: pilot[1].astype(float)}
    design = prepare(formula, table, ("regression",)).design
    if design.response != RESPONSE or RESPONSE in design.sources:
        raise FormulaError(
            f"A scenario's response is `{RESPONSE}`. Write '{RESPONSE} ~ ...', with terms in "
            f"{listing(scenario.names)}."
        )
    return replace(design, task=task, classes=scenario.classes)


def _grid_points(recipe: Tuned, sample: Sample, train_rows: int) -> list[dict[str, Any]]:
    grids = {}
    for name, grid in recipe.grids(sample, train_rows).items():
        values = list(grid.values)
        if recipe.candidates[name] is None and len(values) > _MOST_DEFAULT_VALUES:
            places = np.linspace(0, len(values) - 1, _MOST_DEFAULT_VALUES).round().astype(int)
            values = [values[place] for place in places]
        grids[name] = _listed(values)
    _require_few(math.prod(map(len, grids.values())))
    return [dict(zip(grids, point, strict=True)) for point in product(*grids.values())]


def _require_few(candidates: int) -> None:
    if candidates > MOST_CANDIDATES:
        raise SettingError(
            f"These settings make more than the limit of {MOST_CANDIDATES:,} candidates. "
            "Give fewer values."
        )
