"""Repeats in independent groups.

A group has test points of its own, and gives an unbiased estimate of each figure. The spread of
the groups is then a standard error that covers every source of chance, and nothing is kept per
repeat. The user's functions run only in the calling thread: tasks get arrays.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fhat.assess.simulation.path import Path
from fhat.assess.simulation.scenario import Scenario, Truth
from fhat.core.metrics import as_metric, likeliest
from fhat.core.resampling import assess
from fhat.core.splits import Splitter, make_splits
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import row_blocks, stop_if_cancelled

TEST_POINTS = 500
_USUAL_GROUPS = 20
_MOST_IN_GROUP = 100
_VALUES_IN_GROUP = 1 << 20
_VALUES_AT_ONCE = 1 << 17


class Group(NamedTuple):
    x: Floats  # (training sets, rows, predictors); one set stands for all on a fixed design
    truth: Truth  # at `x`
    size: int
    seed: int

    def drawn(self) -> tuple[Floats, Array, list[int]]:
        """Each repeat's predictors, responses and seed."""
        random = generator(self.seed, 0)
        y = self.truth.responses(random, self.size // len(self.x)).reshape(self.size, -1)
        x = np.broadcast_to(self.x, (self.size, *self.x.shape[1:]))
        return x, y, random.integers(2**31, size=self.size).tolist()


def draw_group(scenario: Scenario, n: int, size: int, random: np.random.Generator) -> Group:
    x = np.stack([scenario.draw(n, random) for _ in range(1 if scenario.is_fixed else size)])
    return Group(x, scenario.truth(x), size, int(random.integers(2**63)))


def draw_pilot(scenario: Scenario, n: int, seed: Seed) -> tuple[Floats, Array]:
    """A training set on which to check the settings, and make default grids. It has every class."""
    (x,), (y,), _ = draw_group(scenario, n, 1, generator(seed, 0)).drawn()
    classes = np.arange(len(scenario.classes) if len(scenario.classes) <= n else 0)
    while absent := np.setdiff1d(classes, y).tolist():
        y[np.flatnonzero(y == np.bincount(y).argmax())[0]] = absent[0]
    return x, y


def group_sizes(repeats: int, values_per_repeat: int) -> Iterator[int]:
    largest = min(max(_VALUES_IN_GROUP // values_per_repeat, 3), _MOST_IN_GROUP)
    groups = max(min(_USUAL_GROUPS, repeats // 2), -(-repeats // largest))
    return (repeats // groups + (place < repeats % groups) for place in range(groups))


class Task(NamedTuple):
    group: Group
    new: Floats  # the points to predict beyond the training rows
    truth: Truth  # at the test points and then the chosen ones, which end the predicted rows


def tasks(scenario: Scenario, n: int, repeats: int, chosen: Floats, seed: Seed) -> Iterator[Task]:
    for place, size in enumerate(group_sizes(repeats, n * len(scenario.names))):
        random = generator(seed, 1, place)
        group = draw_group(scenario, n, size, random)
        points = np.concatenate([scenario.test_points(TEST_POINTS, random), chosen])
        yield Task(group, chosen if scenario.is_fixed else points, scenario.truth(points))


@dataclass(frozen=True, eq=False)
class Plan:
    path: Path
    chosen: int  # how many chosen points follow the test points
    cv: Splitter | None


def run_group(plan: Plan, task: Task) -> dict[str, Floats]:
    """Each figure, as (candidates, overall and then each chosen point) or (candidates,)."""
    x, y, seeds = task.group.drawn()
    n, tested = x.shape[1], len(task.truth.mean) - plan.chosen
    tally = _Classes(task.truth) if task.truth.sd is None else _Numbers(task.truth, task.group.seed)
    step = max(_VALUES_AT_ONCE // (len(plan.path) * (n + len(task.new))), 1)
    train, test = [], []
    for span in row_blocks(0, len(y), step):
        stop_if_cancelled()
        predictions = plan.path.predict(x[span], y[span], task.new, seeds[span])
        train.append(tally.train_error(predictions[:, :, :n], y[span]))
        losses = tally.add(predictions[:, :, -len(task.truth.mean) :])
        test.append(_overall_and_chosen(losses, tested))
    figures = {name: _overall_and_chosen(values, tested) for name, values in tally.parts().items()}
    test_errors = np.concatenate(test)
    figures |= {
        "train_error": np.concatenate(train).mean(axis=0),
        "test_error": test_errors.mean(0),
    }
    if plan.cv is not None:
        errors = np.array([_cv_errors(plan, *each) for each in zip(x, y, seeds, strict=True)])
        picks = plan.path.lowest(errors)
        figures |= {
            "cv_error": errors.mean(axis=0),
            "cv_share": np.bincount(picks, minlength=len(plan.path)) / len(picks),
            "tuned_error": test_errors[np.arange(len(picks)), picks, :1].mean(axis=0),
        }
    return figures


def _overall_and_chosen(values: Floats, tested: int) -> Floats:
    overall = values[..., :tested].mean(axis=-1, keepdims=True)
    return np.concatenate([overall, values[..., tested:]], axis=-1)


class _Numbers:
    """Sums over repeats, measured from the first repeat so that a large bias costs no digits."""

    def __init__(self, truth: Truth, seed: int) -> None:
        self.truth, self.random, self.repeats = truth, generator(seed, 1), 0

    @staticmethod
    def train_error(fitted: Floats, y: Floats) -> Floats:
        return np.square(fitted - y[:, None]).mean(axis=-1)

    def add(self, predictions: Floats) -> Floats:
        """Returns the squared errors on fresh noisy responses."""
        if self.repeats == 0:
            self.first = predictions[0].copy()
            self.sums, self.squares = np.zeros((2, *self.first.shape))
        self.repeats += len(predictions)
        gaps = predictions - self.first
        self.sums += gaps.sum(axis=0)
        self.squares += np.einsum("rkm,rkm->km", gaps, gaps)
        fresh = self.truth.responses(self.random, len(predictions))
        return np.square(np.subtract(predictions, fresh[:, None], out=gaps), out=gaps)

    def parts(self) -> dict[str, Floats]:
        shift = self.sums / self.repeats
        bias = self.first + shift - self.truth.mean
        variance = (self.squares - shift * self.sums) / (self.repeats - 1)
        return {
            "bias": bias,
            # The square of a mean of few fits also holds part of their variance.
            "bias2": np.square(bias) - variance / self.repeats,
            "variance": variance,
            "irreducible": np.broadcast_to(self.truth.irreducible, bias.shape),
        }


class _Classes:
    """Test errors are what a prediction loses against the Bayes classifier's, point by point."""

    def __init__(self, truth: Truth) -> None:
        self.regret = truth.mean.max(axis=-1, keepdims=True) - truth.mean

    @staticmethod
    def train_error(fitted: Floats, y: Array) -> Floats:
        wrong = likeliest(fitted) != y[:, None]
        return np.where(np.isnan(fitted[..., 0]), np.nan, wrong).mean(axis=-1)

    def add(self, probabilities: Floats) -> Floats:
        lost = self.regret[np.arange(len(self.regret)), likeliest(probabilities)]
        return np.where(np.isnan(probabilities[..., 0]), np.nan, lost)

    def parts(self) -> dict[str, Floats]:
        return {}


def _cv_errors(plan: Plan, x: Floats, y: Array, seed: int) -> Floats:
    assert plan.cv is not None
    errors = []
    for stretch in plan.path.stretches:
        sample = stretch.sample(x, y)
        metric = as_metric("error_rate" if sample.design.classes else "mse", sample)
        splits = make_splits(plan.cv, sample, seed)
        errors.append(assess(stretch.seeded(seed), sample, splits, metric).scores.error)
    return np.concatenate(errors)


class Average:
    """The running mean of independent estimates, and its standard error."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = 0
        self.mean, self._squares = np.zeros((2, *shape))

    def add(self, estimate: Floats) -> None:
        self.count += 1
        gap = estimate - self.mean
        self.mean += gap / self.count
        self._squares += gap * (estimate - self.mean)

    @property
    def std_error(self) -> Floats:
        return np.sqrt(self._squares / (self.count * (self.count - 1) or np.nan))
