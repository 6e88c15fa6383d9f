"""Boosted trees (ISL section 8.2.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
import pandas as pd
from scipy.special import softmax

from fhat.core.fit import Fit
from fhat.core.metrics import as_metric
from fhat.core.protocols import Grid, fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import knob, real, seed_value, setting, whole
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.values import Block, Facts
from fhat.errors import DataError, count
from fhat.models.trees.importance import by_predictor, predictors_chart, ranking_table
from fhat.models.trees.predictors import columns_of, predictors_of, weights_of
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.trees import boosting
from fhat.numerics.trees.layout import Trees
from fhat.numerics.trees.ranking import binned

MOST_TREES, MOST_SPLITS = 1_000_000, 200
_USUAL_TREES = (
    1, 2, 3, 5, 7, 10, 14, 20, 25, 30, 40, 50, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 650,
    800, 1000,
)  # fmt: skip
_MORE_TREES = (1250, 1500, 2000, 2500, 3000, 4000, 5000)
_USUAL_MIN_LEAF = 10
_LEAST_BINS, _BINS_IN_CACHE, _MOST_EXACT_VALUES = 256, 5120, 512
_MOST_COMPARED_CELLS = 4_000_000
_DRAWS = 9  # keeps the subsamples' random stream apart from those of the folds


@dataclass(frozen=True)
class Boost:
    """Gradient boosting, with squared-error, binomial or multinomial loss.

    Starting from the mean, each of the `trees` is fitted to the residuals of a random `subsample`
    of the rows, with so many `splits` (gbm's `interaction.depth`), and is added times `shrinkage`.
    A leaf has at least `min_leaf` of those rows: by default 10, or fewer on very small data. Every
    number of trees is scored from one run per fold; several `splits` or `shrinkage` are tuned too.
    See `fit.relative_influence`, and `fh.effects` for partial dependence.

    >>> import fhat as fh
    >>> fit = fh.boost("medv ~ .", fh.datasets.load("Boston"), trees=200, splits=4)
    >>> sorted(fit.relative_influence.index[:2])
    ['lstat', 'rm']
    """

    trees: int = knob(whole(1, MOST_TREES), flexible="higher", log=True)
    splits: int = knob(whole(1, MOST_SPLITS), flexible="higher", default=4)
    shrinkage: float = knob(real(above=0, most=1), flexible="higher", log=True, default=0.05)
    subsample: float = setting(0.5, real(above=0, most=1))
    min_leaf: int | None = setting(None, whole(1))
    seed: Seed = setting(0, seed_value)

    name = "boost"
    title = "Boosted trees"
    tasks = ("regression", "classification")
    accepts = ("weights", "factors")
    # The error rate stops falling long before the probabilities are right.
    tuning_metrics = MappingProxyType({"classification": "deviance"})

    def fit(self, sample: Sample) -> "BoostModel":
        require_predictors(self.name, sample)
        plan, x, weights = self._plan(sample), columns_of(sample), weights_of(sample)
        bins = max(_LEAST_BINS, _BINS_IN_CACHE // len(x))
        coded = binned(x, predictors_of(sample.design).levels, bins, max(bins, _MOST_EXACT_VALUES))
        if plan.classes:
            logs = np.log(np.bincount(sample.y, weights, plan.classes).clip(1e-300))
            start = logs[1:] - logs[0] if plan.classes == 2 else logs - logs.mean()
        else:
            start = np.array([sample.y[0] + np.average(sample.y - sample.y[0], weights=weights)])
        trees, gains, scores = boosting.boost(
            coded, sample.y, sample.weights, start, self.trees, plan
        )
        loss = as_metric("deviance", sample)(sample.y, _response(scores.T, plan.classes), weights)
        return BoostModel(trees, start, plan.min_leaf, gains, loss)

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        return {"trees": Grid(_USUAL_TREES, above=_MORE_TREES)}

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Boost"]) -> Floats:
        runs: dict[tuple[int, float], set[int]] = {}
        for each in candidates:
            runs.setdefault((each.splits, each.shrinkage), set()).add(each.trees)
        found = {}
        for (splits, shrinkage), wanted in runs.items():
            stages = sorted(wanted)
            model = replace(self, trees=stages[-1], splits=splits, shrinkage=shrinkage).fit(train)
            for trees, predictions in zip(stages, model.staged(test, stages), strict=True):
                found[trees, splits, shrinkage] = predictions
        return np.stack([found[each.trees, each.splits, each.shrinkage] for each in candidates])

    def too_slow(self, sample: Sample) -> str:
        n, columns = len(sample), len(predictors_of(sample.design).names)
        # A bin costs about as much as 8 cells, and a row's own upkeep as much as 8 columns.
        cells = (n + 8 * min(n, _LEAST_BINS)) * (columns + 8)
        if cells * (sample.n_classes if sample.n_classes > 2 else 1) <= _MOST_COMPARED_CELLS:
            return ""
        return "Tuning it in every fold would take many minutes. To run it, name it in `methods`."

    def _plan(self, sample: Sample) -> boosting.Plan:
        drawn = max(int(self.subsample * len(sample) + 1e-9), 1)
        if self.min_leaf is not None and 2 * self.min_leaf > drawn:
            raise DataError(
                f"Each tree sees {count(drawn, 'row')}, too few for two leaves of "
                f"min_leaf={self.min_leaf}. Lower `min_leaf`, or raise `subsample`."
            )
        min_leaf = self.min_leaf or int(np.clip(drawn // 5, 1, _USUAL_MIN_LEAF))
        seed = int(generator(self.seed, _DRAWS, 0).integers(1 << 62))
        return boosting.Plan(self.splits, self.shrinkage, drawn, min_leaf, sample.n_classes, seed)


def _response(scores: Floats, classes: int) -> Floats:
    if classes == 2:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    return softmax(scores, axis=-1) if classes else scores[..., 0]


@dataclass(frozen=True, eq=False)
class BoostModel:
    trees: Trees  # with more than two classes, a tree per class in each round
    start: Floats
    min_leaf: int
    gains: Floats  # per predictor
    loss: float  # the training rows' mean deviance

    @property
    def settled(self) -> dict[str, int]:
        return {"min_leaf": self.min_leaf}

    def staged(self, rows: Sample, stages: Sequence[int]) -> Floats:
        cycle = len(self.start)
        sums = self.trees.sums(columns_of(rows), [stage * cycle for stage in stages], cycle)
        return _response(self.start + sums, rows.n_classes)

    def predict(self, rows: Sample) -> Floats:
        return self.staged(rows, [len(self.trees) // len(self.start)])[0]

    @fit_property
    def relative_influence(self, fit: Fit) -> pd.Series:
        """Each predictor's percentage of the fall in the residuals' sum of squares."""
        return by_predictor(fit.design, 100 * self.gains / (self.gains.sum() or 1), "influence")

    def glance(self, fit: Fit) -> dict[str, float]:
        return {"trees": len(self.trees) // len(self.start), "deviance": self.loss * fit.n}

    def describe(self, fit: Fit) -> list[Block]:
        settings, classes = fit.settings, len(fit.classes)
        facts = {
            "Loss": {0: "squared error", 2: "binomial"}.get(classes, "multinomial"),
            "Trees": f"{settings['trees']:,}{' per class' * (classes > 2)}",
            "Splits per tree": settings["splits"],
            "Shrinkage": settings["shrinkage"],
            "Subsample": settings["subsample"],
            f"Training mean {'deviance' if classes else 'squared error'}": self.loss,
        }
        return [Facts(facts), ranking_table(self.relative_influence(fit), "Relative influence (%)")]

    def charts(self, fit: Fit) -> list[Chart]:
        return [
            predictors_chart(fit, self.relative_influence(fit), "Relative influence", "Percent")
        ]


boost = PublicMethod(Boost)
