"""Decision trees (ISL section 8.1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from fhat.core.fit import Fit
from fhat.core.protocols import Grid, fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import knob, one_of, real, refuse, setting, whole
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.values import Block, Facts, Text, Verbatim
from fhat.errors import SettingError, count, listing
from fhat.models.trees import drawing, rules
from fhat.models.trees.importance import by_predictor
from fhat.models.trees.predictors import columns_of, predictors_of, ranks_of, weights_of
from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.trees import pruning
from fhat.numerics.trees.growing import Rules, grow
from fhat.numerics.trees.layout import Trees

_MOST_SEARCHED_LEVELS = 16
_MOST_SIZES = 100  # in a default grid
_MOST_PRINTED_LEAVES, _MOST_DRAWN_LEAVES = 60, 30
_LEAST_DIGITS = 6


def _leaf_count(name: str, value: Any) -> int | str:
    if not isinstance(value, str):
        return whole(1)(name, value)
    if value.casefold() != "all":
        raise refuse(name, value, 'a whole number from 1 up, or "all"')
    return "all"


@dataclass(frozen=True)
class Tree:
    """A regression or classification tree, grown greedily and then pruned.

    A node of `min_split` rows or more is split if each side keeps `min_leaf` rows and the split
    removes more than `min_gain` of the root's impurity. For classes, impurity is the `criterion`
    "deviance" or "gini". A factor splits into any two sets of levels.

    The tree is then pruned by cost complexity, to so many `leaves` ("all" leaves it unpruned) or
    at a `penalty` per leaf, the book's alpha. For classes, `prune_by="errors"` counts the cost in
    misclassified rows. See `fit.nodes`, `fit.pruning` and `fit.impurity_importance`.

    >>> import fhat as fh
    >>> fit = fh.tree("log(Salary) ~ Years + Hits", fh.datasets.load("Hitters"), leaves=3)
    >>> fit.nodes["rule"].tolist()
    ['all rows', 'Years < 4.5', 'Years >= 4.5', 'Hits < 117.5', 'Hits >= 117.5']
    """

    leaves: int | str | None = knob(_leaf_count, flexible="higher")
    penalty: float | None = knob(real(least=0), flexible="lower", log=True)
    min_leaf: int = setting(5, whole(1))
    min_split: int | None = setting(None, whole(1))  # twice `min_leaf` allows any split
    min_gain: float = setting(0.01, real(least=0, most=1))
    criterion: str = setting("deviance", one_of("deviance", "gini"))
    prune_by: str = setting("deviance", one_of("deviance", "errors"))

    name = "tree"
    title = "Decision tree"
    tasks = ("regression", "classification")
    accepts = ("weights", "factors")

    def open_knobs(self) -> list[str]:
        if self.leaves is not None and self.penalty is not None:
            raise SettingError("`leaves` and `penalty` both say how far to prune. Give only one.")
        return ["leaves"] if self.leaves is None and self.penalty is None else []

    def fit(self, sample: Sample) -> "TreeModel":
        return self._pruned(self._grown(sample))

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        sizes = self._grown(sample).sequence[::-1] + 1
        if len(sizes) > _MOST_SIZES:
            places = np.geomspace(1, len(sizes), _MOST_SIZES).round().astype(int) - 1
            sizes = sizes[np.unique(places)]
        return {"leaves": Grid(sizes.tolist())}

    def predict_path(self, train: Sample, test: Sample, candidates: Sequence["Tree"]) -> Floats:
        full = self._grown(train)
        reached = full.tree.leaves(columns_of(test))[0]
        return np.stack([full.values[each._pruned(full).stand_in[reached]] for each in candidates])

    def _pruned(self, full: "TreeModel") -> "TreeModel":
        if self.penalty is not None:
            return replace(full, splits=int(np.sum(full.penalties > self.penalty * (1 + 1e-9))))
        if not isinstance(self.leaves, int):
            return full
        if self.leaves <= full.splits + 1:
            return replace(full, splits=self.leaves - 1)
        doubt = (
            f"The tree stopped growing at {count(full.splits + 1, 'leaf', 'leaves')}, short of "
            f"leaves={self.leaves}. For more, lower `min_gain` or `min_leaf`."
        )
        return replace(full, doubts=(doubt,))

    def _grown(self, sample: Sample) -> "TreeModel":
        return sample.cached(
            _Growth(self.min_leaf, self._min_split, self.min_gain, self.criterion, self.prune_by)
        )

    @property
    def _min_split(self) -> int:
        return max(self.min_split or 0, 2 * self.min_leaf)


@dataclass(frozen=True)
class _Growth:
    """The unpruned tree. Equal settings share one, between the default grid and the final fit."""

    min_leaf: int
    min_split: int
    min_gain: float
    criterion: str
    prune_by: str

    def __call__(self, sample: Sample) -> "TreeModel":
        require_predictors("tree", sample)
        y, classes, gini = sample.y, sample.n_classes, self.criterion == "gini"
        weights = sample.weights_or_ones()
        if classes:
            root = _impurity(np.bincount(y, weights)[None], gini)[0]
        elif gini or self.prune_by == "errors":
            raise SettingError(
                f'criterion="gini" and prune_by="errors" are for classes, but '
                f"`{sample.design.response}` is numeric. Omit them, or use factor() around it."
            )
        else:
            root = weights @ np.square(y - np.average(y, weights=weights))
        limits = Rules(
            mtry=len(predictors_of(sample.design).names),
            min_leaf=self.min_leaf,
            min_split=self.min_split,
            min_gain=float(self.min_gain * root / weights.mean()),
            most_searched_levels=_MOST_SEARCHED_LEVELS,
            entropy=bool(classes) and not gini,
        )
        tree, _, cuts, ends = grow(ranks_of(sample), y, classes, weights_of(sample)[None], limits)
        x, size = columns_of(sample), len(tree.column)
        reached = tree.leaves(x)[0].astype(np.intp)
        if classes:
            tally = np.bincount(reached * classes + y, weights, size * classes)
            tally = pruning.node_totals(tree, tally.reshape(size, classes))
            values = tally / tally.sum(axis=1, keepdims=True)
            errors = tally.sum(axis=1) - tally.max(axis=1)
            deviance, impurity = _impurity(tally, False), _impurity(tally, gini)
        else:
            values, deviance = pruning.node_moments(tree, reached, y, weights)
            impurity, errors = deviance, np.empty(0)
        order, penalties = pruning.weakest_links(
            tree, errors if self.prune_by == "errors" else deviance
        )
        rows = pruning.node_totals(tree, np.bincount(reached, minlength=size))
        digits = np.full(size, _LEAST_DIGITS, np.int8)
        sharpness = np.abs(ends).max(axis=0) / (ends[1] - ends[0])
        digits[cuts] = np.clip(np.ceil(np.log10(20 * sharpness)), _LEAST_DIGITS, 17)
        return TreeModel(
            tree,
            values,
            rows,
            deviance,
            impurity,
            errors,
            digits,
            pruning.levels_present(tree, reached, x),
            order,
            penalties,
            len(order),
        )


def _impurity(tally: Array, gini: bool) -> Floats:
    shares = tally / tally.sum(axis=1, keepdims=True)
    return np.sum(tally * (1 - shares) if gini else -2 * xlogy(tally, shares), axis=1) + 0.0


@dataclass(frozen=True, eq=False)
class TreeModel:
    tree: Trees  # unpruned; the next six have an entry for each of its nodes
    values: Floats  # the mean, or the share of each class
    rows: Ints
    deviance: Floats
    impurity: Floats
    errors: Floats  # empty for a numeric response
    digits: Array  # enough to print the cut between the values on either side of it
    present: Array  # beside `tree.sides`, the levels that each split on a factor met
    order: Ints  # the splits, from the last to be pruned to the first
    penalties: Floats  # that remove each of those
    splits: int  # how many of them this tree keeps
    doubts: tuple[str, ...] = ()

    @cached_property
    def stand_in(self) -> Ints:
        return pruning.surviving_ancestors(self.tree, self.order[: self.splits])

    @property
    def sequence(self) -> Ints:
        """How many splits each tree that is best for some penalty keeps, from most to none."""
        falls = np.flatnonzero(self.penalties[1:] < self.penalties[:-1] * (1 - 1e-9)) + 1
        return np.unique([0, *falls, len(self.order)])[::-1]

    def predict(self, rows: Sample) -> Floats:
        return self.values[self.stand_in[self.tree.leaves(columns_of(rows))[0]]]

    @fit_property
    def nodes(self, fit: Fit) -> pd.DataFrame:
        """A row per node, in the printed order. The children of node `i` are `2i` and `2i + 1`."""
        return rules.node_table(self, fit.design)

    @fit_property
    def pruning(self, fit: Fit) -> pd.DataFrame:
        """The nested trees, each with the least `penalty` at which it is the best."""
        kept = self.sequence
        table = {"leaves": kept + 1, "penalty": np.append(self.penalties, 0)[kept]}
        return pd.DataFrame(
            table | {name: self._totals(risk)[kept] for name, risk in self._risks.items()}
        )

    @fit_property
    def impurity_importance(self, fit: Fit) -> pd.Series:
        """The impurity that each predictor's splits remove."""
        columns, gains = self.tree.column[self.order], self._gains(self.impurity)
        removed = np.bincount(columns[: self.splits], gains[: self.splits], len(self.tree.levels))
        return by_predictor(fit.design, removed, "importance")

    def glance(self, fit: Fit) -> dict[str, float]:
        risks = {name: self._totals(risk)[self.splits] for name, risk in self._risks.items()}
        figures = {"leaves": self.splits + 1, "df_residual": fit.n - self.splits - 1, **risks}
        if not fit.classes and self.deviance[0] > 0:
            figures |= {"rss": risks["deviance"], "r2": 1 - risks["deviance"] / self.deviance[0]}
        return figures

    def diagnostics(self, fit: Fit) -> dict[str, Any]:
        numbers = {place: number for place, number, _ in rules.walk(self)}
        reached = self.stand_in[self.tree.leaves(columns_of(fit.sample))[0]]
        return {"leaf": pd.Series(reached).map(numbers).to_numpy()}

    def describe(self, fit: Fit) -> list[Block]:
        figures, used = self.glance(fit), self.impurity_importance(fit)
        grown = f", pruned from {len(self.order) + 1:,}" * (self.splits < len(self.order))
        facts: dict[str, object] = {
            "Leaves": f"{self.splits + 1:,}{grown}",
            "Predictors used": listing(used.index[used > 0], 12, quote="") or "none",
            "Residual deviance": figures["deviance"],
        }
        if fit.classes:
            whole_weight = self.errors[0] / (1 - self.values[0].max() or 1)
            facts["Training error rate"] = figures["errors"] / (whole_weight or 1)
        elif "r2" in figures:
            facts["Training R-squared"] = figures["r2"]
        shown = self._at_most(_MOST_PRINTED_LEAVES)
        blocks: list[Block] = [
            Facts(facts),
            Verbatim(rules.printed(shown, fit.design), "Rules (* marks a leaf)"),
        ]
        if shown is not self:
            blocks.append(
                Text(f"Only the {shown.splits} strongest splits are shown; `fit.nodes` has all.")
            )
        if fit.tuning and 0 < self.splits == len(self.order) and fit.settings["min_gain"] > 0:
            blocks.append(
                Text("No pruning helped, so a larger tree may do better: lower `min_gain`.")
            )
        return blocks

    def charts(self, fit: Fit, kind: str = "tree", leaves: int = _MOST_DRAWN_LEAVES) -> list[Chart]:
        """The tree, with at most so many `leaves`; or its `"regions"` on one or two predictors."""
        if one_of("tree", "regions")("kind", kind) == "regions":
            return drawing.region_charts(self, fit)
        shown = self._at_most(whole(1, 200)("leaves", leaves))
        return [drawing.tree_chart(shown, fit.design, self.splits + 1)]

    def _at_most(self, leaves: int) -> "TreeModel":
        return self if self.splits < leaves else replace(self, splits=leaves - 1)

    @property
    def _risks(self) -> dict[str, Floats]:
        return {"deviance": self.deviance} | ({"errors": self.errors} if len(self.errors) else {})

    def _gains(self, risk: Floats) -> Floats:
        lefts = self.tree.child[self.order]
        return risk[self.order] - risk[lefts] - risk[lefts + 1]

    def _totals(self, risk: Floats) -> Floats:
        """The leaves' total for each number of splits, summed from below to keep small totals."""
        unpruned = risk.sum(where=self.tree.column < 0)
        return np.cumsum(np.append(unpruned, self._gains(risk)[::-1]))[::-1]


tree = PublicMethod(Tree)
