"""Bagging and random forests (ISL sections 8.2.1 and 8.2.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.metrics import likeliest
from fhat.core.predictions import class_labels
from fhat.core.protocols import fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import knob, seed_value, setting, whole
from fhat.data.columns import level_name
from fhat.data.sample import Sample
from fhat.display.chart import Chart, Line
from fhat.display.values import Block, Facts, Table
from fhat.errors import DataError, UnsuitableError, count
from fhat.models.trees.importance import by_predictor, predictors_chart, ranking_table
from fhat.models.trees.predictors import columns_of, predictors_of, ranks_of, weights_of
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import parallel_map
from fhat.numerics.trees.growing import Rules, grow
from fhat.numerics.trees.layout import Trees, out_of_bag

MOST_TREES = 100_000
MOST_NODES = 500_000_000  # 8 GB
_MOST_EXACT_ROWS = 2000
_MOST_SEARCHED_LEVELS = 6
_MOST_COMPARED_WORK = 1e9  # trees times rows times columns drawn: minutes in a comparison
_MOST_TABULATED_CLASSES = 12
_BAGS = 8  # keeps the trees' random streams apart from those of the folds


@dataclass(frozen=True)
class Forest:
    """A random forest, for a numeric response or for classes.

    Each of the `trees` grows on a bootstrap sample, and each node draws `mtry` predictors to split
    on: by default a third of them for numbers, and their square root for classes. Several values
    of `mtry` are compared by out-of-bag error, unless `cv` gives folds. A node of `node_size` rows
    or fewer is not split: by default 5 for numbers, and 1 for classes. `weights` are the rows'
    chances of being drawn. See `fit.oob_error`, `fit.oob_curve` and `fit.impurity_importance`.

    >>> import fhat as fh
    >>> fit = fh.forest("medv ~ .", fh.datasets.load("Boston"), trees=100)
    >>> sorted(fit.impurity_importance.index[:2]), bool(fit.oob_error < 13)
    (['lstat', 'rm'], True)
    """

    trees: int = setting(500, whole(1, MOST_TREES))
    mtry: int | None = knob(whole(1), flexible="higher")
    node_size: int | None = setting(None, whole(1))
    seed: Seed = setting(0, seed_value)

    name = "forest"
    title = "Random forest"
    tasks = ("regression", "classification")
    accepts = ("weights", "factors")
    default_cv = "loo"  # which the tuner answers with `out_of_bag`

    def open_knobs(self) -> list[str]:
        return []

    def usual_mtry(self, predictors: int, classify: bool) -> int:
        return max(math.isqrt(predictors) if classify else predictors // 3, 1)

    def fit(self, sample: Sample) -> "ForestModel":
        rules = self._rules(sample)
        trees, removed, left_out = self._grow(sample, rules)
        weights, classes = weights_of(sample), sample.n_classes
        means, curve = out_of_bag(
            trees, left_out, columns_of(sample), sample.y, weights, classes > 0
        )
        seen = ~np.isnan(means[:, 0])
        y, weights, variance = sample.y[seen], weights[seen], math.nan
        confusion = np.zeros((classes, classes))
        if classes:
            np.add.at(confusion, (likeliest(_shaped(means[seen], classes)), y), weights)
        elif seen.any():
            variance = np.average(np.square(y - np.average(y, weights=weights)), weights=weights)
        return ForestModel(
            trees,
            left_out,
            rules.mtry,
            int(rules.node_size),
            removed / self.trees,
            curve,
            int(seen.sum()),
            float(variance),
            confusion,
        )

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Forest"]) -> Floats:
        """As `fit`, without the out-of-bag figures."""
        return np.stack(
            [_mean(each._grow(train, each._rules(train))[0], test) for each in candidates]
        )

    def out_of_bag(self, sample: Sample, candidates: Sequence["Forest"]) -> Floats:
        grown = (each._grow(sample, each._rules(sample)) for each in candidates)
        return np.stack([_mean_out_of_bag(trees, left_out, sample) for trees, _, left_out in grown])

    def too_slow(self, sample: Sample) -> str:
        if self.trees * len(sample) * (self._rules(sample).mtry + 3) <= _MOST_COMPARED_WORK:
            return ""
        return "It would take many minutes on data this large. To run it, name it in `methods`."

    def _rules(self, sample: Sample) -> Rules:
        require_predictors(self.name, sample)
        n, predictors = len(sample), len(predictors_of(sample.design).names)
        if self.mtry is not None and self.mtry > predictors:
            raise DataError(
                f"mtry={self.mtry} is more than the {count(predictors, 'predictor')}; a factor "
                f"counts as one. Use mtry <= {predictors}."
            )
        node_size = self.node_size or (1 if sample.n_classes else 5)
        if self.trees * n * min(4 / (node_size + 1), 1) > MOST_NODES:
            raise UnsuitableError(
                f"{self.trees:,} trees on {n:,} rows could pass the limit of {MOST_NODES:,} nodes. "
                "Use fewer `trees`, or a larger `node_size`."
            )
        return Rules(
            mtry=self.mtry or self.usual_mtry(predictors, sample.n_classes > 0),
            exact=n <= _MOST_EXACT_ROWS,
            node_size=float(node_size),
            most_searched_levels=_MOST_SEARCHED_LEVELS,
        )

    def _grow(self, sample: Sample, rules: Rules) -> tuple[Trees, Floats, Array]:
        """The trees, the impurity that each predictor removed, and the rows that each left out."""
        n, ranks = len(sample), ranks_of(sample)
        chances = None if sample.weights is None else weights_of(sample) / n
        # Two classes split as the numbers 0 and 1 do, whose sum of squares is half the Gini sum.
        classes, scale = (0, 2) if sample.n_classes == 2 else (sample.n_classes, 1)
        batch = int(np.clip(min(60_000 // n, 3_000_000 // (n * rules.mtry)), 1, 50))

        def grow_batch(first: int) -> tuple[Trees, Floats, Array]:
            random, size = generator(self.seed, _BAGS, first), min(batch, self.trees - first)
            seed = int(random.integers(1, 1 << 62))
            drawn = random.choice(n, (size, n), p=chances) + n * np.arange(size)[:, None]
            times = np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n)
            grown = grow(ranks, sample.y, classes, times.astype(float), rules, seed)
            return grown.trees, grown.removed, np.packbits(times == 0, axis=1, bitorder="little")

        parts, removed, left_out = zip(
            *parallel_map(grow_batch, range(0, self.trees, batch)), strict=True
        )
        return Trees.join(parts), scale * np.sum(removed, axis=0), np.concatenate(left_out)


@dataclass(frozen=True)
class Bagging(Forest):
    """Bagged trees: the `forest` whose nodes may split on any predictor, with the same settings.

    >>> import fhat as fh
    >>> fh.bagging("medv ~ .", fh.datasets.load("Boston"), trees=25).settings["mtry"]
    12
    """

    name = "bagging"
    title = "Bagged trees"

    def usual_mtry(self, predictors: int, classify: bool) -> int:
        return predictors


def _shaped(means: Floats, classes: int) -> Floats:
    if classes == 2:
        return np.hstack([1 - means, means]).clip(0, 1)
    return means if classes else means[:, 0]


def _mean(trees: Trees, rows: Sample) -> Floats:
    return _shaped(trees.sums(columns_of(rows))[0] / len(trees), rows.n_classes)


def _mean_out_of_bag(trees: Trees, left_out: Array, rows: Sample) -> Floats:
    unused = np.zeros(len(rows))
    means, _ = out_of_bag(trees, left_out, columns_of(rows), unused, unused, False)
    return _shaped(means, rows.n_classes)


@dataclass(frozen=True, eq=False)
class ForestModel:
    trees: Trees
    left_out: Array  # per tree, a bit per training row
    mtry: int
    node_size: int
    removed: Floats  # per predictor, the impurity that it removed from a tree on average
    errors: Floats  # out of bag, after each tree
    judged: int  # the rows that some tree left out
    variance: float  # of their response, if it is numeric
    confusion: Floats  # their weight, by predicted and true class

    @property
    def settled(self) -> dict[str, int]:
        return {"mtry": self.mtry, "node_size": self.node_size}

    def predict(self, rows: Sample) -> Floats:
        return _mean(self.trees, rows)

    def predict_out_of_bag(self, rows: Sample) -> Floats:
        """Of the training rows, in order, each by the trees that did not draw it; or NaN."""
        return _mean_out_of_bag(self.trees, self.left_out, rows)

    @fit_property
    def oob_error(self, fit: Fit) -> float:
        """The out-of-bag mean squared error, or error rate."""
        return float(self.errors[-1])

    @fit_property
    def oob_curve(self, fit: Fit) -> pd.Series:
        """The out-of-bag error of the first so many trees."""
        trees = pd.RangeIndex(1, len(self.errors) + 1, name="trees")
        return pd.Series(self.errors, trees, name="oob_error", copy=True)

    @fit_property
    def impurity_importance(self, fit: Fit) -> pd.Series:
        """The sum of squares, or rows times Gini index, that each predictor removes per tree."""
        return by_predictor(fit.design, self.removed, "importance")

    def glance(self, fit: Fit) -> dict[str, float]:
        figures = {"trees": len(self.trees), "mtry": self.mtry, "oob_error": self.errors[-1]}
        return figures | (
            {"oob_r2": 1 - self.errors[-1] / self.variance} if self.variance > 0 else {}
        )

    def diagnostics(self, fit: Fit) -> dict[str, Any]:
        predicted = self.predict_out_of_bag(fit.sample)
        if fit.classes:
            return {"out_of_bag": class_labels(fit.design, likeliest(predicted), predicted).array}
        return {"out_of_bag": predicted}

    def describe(self, fit: Fit) -> list[Block]:
        facts: dict[str, object] = {
            "Trees": len(self.trees),
            "Predictors per split (mtry)": f"{self.mtry:,} of {len(self.removed):,}",
            self._error_label: self.errors[-1],
        }
        if "oob_r2" in (figures := self.glance(fit)):
            facts["Out-of-bag R-squared"] = figures["oob_r2"]
        if self.judged < fit.n:
            facts["Rows ever out of bag"] = self.judged
        blocks: list[Block] = [Facts(facts)]
        if 0 < len(fit.classes) <= _MOST_TABULATED_CLASSES:
            names = [level_name(level) for level in fit.classes]
            table = pd.DataFrame(self.confusion, columns=[f"true {name}" for name in names])
            table.insert(0, "predicted", names)
            blocks.append(Table(table, "Out-of-bag predictions"))
        return [*blocks, ranking_table(self.impurity_importance(fit), self._importance_label)]

    def charts(self, fit: Fit) -> list[Chart]:
        curve = self.oob_curve(fit)
        line = Line(curve.index, curve, dots=len(curve) <= 30)
        return [
            Chart("Error as trees are added", "Trees", self._error_label, [line]),
            predictors_chart(
                fit, self.impurity_importance(fit), "Importance", self._importance_label
            ),
        ]

    @property
    def _error_label(self) -> str:
        return f"Out-of-bag {'error rate' if len(self.confusion) else 'mean squared error'}"

    @property
    def _importance_label(self) -> str:
        return f"Mean fall in {'Gini impurity' if len(self.confusion) else 'the sum of squares'}"


forest = PublicMethod(Forest)
bagging = PublicMethod(Bagging)
