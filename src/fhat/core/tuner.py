"""The one tuner. A tuned method is itself a method, so nested cross-validation needs no code."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from fhat.core.metrics import Metric, as_metric
from fhat.core.moment_folds import judge_of_parts
from fhat.core.protocols import Grid, Method, Model
from fhat.core.resampling import Assessment, assess, assess_out_of_bag, unscored_doubts
from fhat.core.settings import Knob, knobs_of
from fhat.core.splits import Splitter, make_splits, reserved_columns
from fhat.core.tuning import Tuning
from fhat.data.design import Task
from fhat.data.parts import Parts, Source
from fhat.data.sample import Sample
from fhat.display.numbers import number
from fhat.errors import SettingError
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed

MOST_CANDIDATES = 10_000
_HOMING_STEPS = 3


@dataclass(frozen=True, eq=False)
class TunedModel:
    method: Method  # with the chosen values
    model: Model
    tuning: Tuning

    def predict(self, rows: Sample) -> Floats:
        return self.model.predict(rows)


@dataclass(frozen=True, eq=False)
class Tuned:
    method: Method
    candidates: Mapping[str, tuple[Any, ...] | None]  # None asks for the method's own grid
    cv: Splitter
    metric: Any = None
    rule: str = "min"
    seed: Seed = 0

    @property
    def name(self) -> str:
        return self.method.name

    @property
    def title(self) -> str:
        return self.method.title

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.method.tasks

    @property
    def accepts(self) -> tuple[str, ...]:
        return self.method.accepts

    def grids(self, sample: Source, train_rows: int) -> dict[str, Grid]:
        wants_default = None in self.candidates.values()
        defaults = self.method.grids(sample, train_rows) if wants_default else {}  # type: ignore[attr-defined]
        return {
            name: defaults[name] if values is None else Grid(values)
            for name, values in self.candidates.items()
        }

    def metric_for(self, sample: Sample) -> Any:
        return self.metric or getattr(self.method, "tuning_metrics", {}).get(sample.task)

    def with_values(self, values: Mapping[str, Any]) -> Method:
        return replace(self.method, **values)  # type: ignore[type-var]

    def fit(self, sample: Sample) -> TunedModel:
        tuning = self.tune(sample)
        method = self.with_values(tuning.best)
        return TunedModel(method, method.fit(sample), tuning)

    def tune(self, source: Source) -> Tuning:
        sample = source.outline(reserved_columns(self.cv)) if isinstance(source, Parts) else source
        splits = make_splits(self.cv, sample, self.seed)
        metric = as_metric(self.metric_for(sample), sample, self.method)
        judge: Callable[..., Assessment] = assess
        if isinstance(source, Parts):
            judge = judge_of_parts(source, splits, metric)
        elif splits.is_leave_one_out and hasattr(self.method, "out_of_bag"):
            judge = assess_out_of_bag
        grids = self.grids(source, int(splits.train_sizes.min()))
        knobs = {name: knobs_of(self.method)[name] for name in grids}
        values = {name: list(grid.values) for name, grid in grids.items()}
        if math.prod(map(len, values.values())) > MOST_CANDIDATES:
            raise SettingError(
                f"These settings make more than the limit of {MOST_CANDIDATES:,} candidates. "
                "Give fewer values."
            )
        results: dict[tuple[Any, ...], tuple[float, float]] = {}
        for step in range(_HOMING_STEPS + 2):
            points = list(product(*values.values()))
            untried = [point for point in points if point not in results]
            methods = [self.with_values(dict(zip(grids, p, strict=True))) for p in untried]
            scores, scored, approximation = judge(methods, sample, splits, metric)
            results |= zip(untried, zip(scores.error, scores.std_error, strict=True), strict=True)
            error, std_error = np.array([results[point] for point in points]).T
            lowest = choose(points, error, std_error, knobs, metric, "min")
            more = _further_values(grids, values, points[lowest], metric.as_loss(error))
            if not more or step > _HOMING_STEPS:
                break
            for name, added in more.items():
                descending = values[name][0] > values[name][-1]
                values[name] = sorted([*values[name], *added], reverse=descending)

        chosen = choose(points, error, std_error, knobs, metric, self.rule)
        doubts = unscored_doubts(sample, splits, scored)
        # An edge matters only if the error is still falling there.
        if len(points) > 1 and np.sum(error == error[lowest]) == 1:
            doubts += _edge_doubts(grids, values, points[lowest])
        return Tuning(
            dict(zip(grids, zip(*points, strict=True), strict=True)),
            knobs,
            error,
            std_error,
            chosen,
            lowest,
            metric.name,
            metric.label,
            self.rule,
            "out-of-bag error" if judge is assess_out_of_bag else splits.description,
            approximation,
            tuple(doubts),
        )


def untuned(method: Method) -> Method:
    return method.method if isinstance(method, Tuned) else method


def choose(
    points: Sequence[tuple[Any, ...]],
    error: Floats,
    std_error: Floats,
    knobs: Mapping[str, Knob],
    metric: Metric,
    rule: str,
) -> int:
    """The least flexible candidate that is as good as the best, or within one standard error."""

    def flexibility(place: Any) -> list[float]:
        ranks = [math.inf if isinstance(value, str) else value for value in points[place]]
        signs = [1 if knob.flexible == "higher" else -1 for knob in knobs.values()]
        return [sign * rank for sign, rank in zip(signs, ranks, strict=True)]

    loss = np.nan_to_num(metric.as_loss(error), nan=np.inf)
    lowest = min(np.flatnonzero(loss <= loss.min() + 1e-12 * abs(loss.min())), key=flexibility)
    if rule == "min" or np.isnan(std_error[lowest]):
        return int(lowest)
    return int(min(np.flatnonzero(loss <= loss[lowest] + std_error[lowest]), key=flexibility))


def _further_values(
    grids: Mapping[str, Grid], values: Mapping[str, list[Any]], best: tuple[Any, ...], loss: Floats
) -> dict[str, list[Any]]:
    """Beyond an edge where the best lies, or else closer to the minimum."""
    more = {}
    for (name, grid), value in zip(grids.items(), best, strict=True):
        tried, added = values[name], list[Any]()
        if grid.below and value == min(tried):
            added += grid.below
        if grid.above and value == max(tried):
            added += grid.above
        if grid.continuous and len(grids) == 1:
            added += _vertex(tried, loss, tried.index(value))
        if added := [candidate for candidate in added if candidate not in tried]:
            more[name] = added
    return more


def _vertex(tried: list[float], loss: Floats, best: int) -> list[float]:
    """The lowest point of a parabola, in log value, through the best and the two closest to it."""
    if not 0 < best < len(tried) - 1:
        return []
    steps = np.log(np.divide(tried, tried[best]))
    near = np.argsort(np.abs(steps))[:3]
    bend, slope, _ = np.polyfit(steps[near], loss[near], 2)
    low, high = sorted(steps[[best - 1, best + 1]])
    if bend > 0 and low < (step := -slope / (2 * bend)) < high and abs(step) > 5e-4:
        return [float(f"{tried[best] * np.exp(step):.4g}")]
    return []


def _edge_doubts(
    grids: Mapping[str, Grid], values: Mapping[str, list[Any]], best: tuple[Any, ...]
) -> list[str]:
    return [
        f"The best {name}, {number(value)}, is the {size} that was tried. "
        f"A {size[:-2]}r one may do better: give your own values of `{name}`."
        for (name, grid), value in zip(grids.items(), best, strict=True)
        for size, beyond, edge in (("smallest", grid.below, min), ("largest", grid.above, max))
        if beyond is not None and not grid.complete and value == edge(values[name])
    ]
