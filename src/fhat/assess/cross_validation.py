"""The error of any fit on rows that it has not seen (ISL section 5.1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.metrics import Metric, as_metric, likeliest
from fhat.core.predictions import class_labels
from fhat.core.public import suited
from fhat.core.resampling import fold_runners, held_out, unscored_doubts
from fhat.core.scores import score, scored_rows
from fhat.core.settings import seed_value
from fhat.core.splits import Splits, as_splitter, is_structured, make_splits, reserved_columns
from fhat.core.tuner import untuned
from fhat.data.prepare import prepare
from fhat.data.sample import Sample
from fhat.display.calls import recorded
from fhat.display.chart import Chart, Mark, Points, Rule
from fhat.display.numbers import number
from fhat.display.values import Block, Doubt, Facts, Summary, Text, shows_summary
from fhat.errors import SettingError, warn
from fhat.models import catalogue
from fhat.models.foreign import Foreign, is_estimator
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed

MOST_EXACT_REFITS = 1000  # With more folds than this, an approximate shortcut is accepted.
_QUICK_CELLS = 200_000


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    fit: Fit
    metric: Metric
    error: float
    std_error: float
    splits: Splits
    held_out: Floats  # numbers or probabilities, in the order of `splits.test`
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def predictions(self) -> pd.Series:
        """Each held-out row's prediction, in the table's order; with repeats, their mean's."""
        values, index = self._by_row()
        if values.ndim == 2:
            return class_labels(self.fit.design, likeliest(values), values).set_axis(index)
        return pd.Series(values, index, name=self.fit.design.response)

    @property
    def probabilities(self) -> pd.DataFrame:
        """For a classifier, the held-out probability of each class."""
        if not self.fit.classes:
            raise SettingError("This fit predicts numbers, not classes. Use `.predictions`.")
        return pd.DataFrame(*self._by_row(), columns=pd.Index(self.fit.classes))

    @property
    def table(self) -> pd.DataFrame:
        """A row per fold: how many rows it scored, and its error."""
        sample, splits, rows = self.fit.sample, self.splits, []
        scored = scored_rows(self.held_out[None])
        for fold in range(len(splits)):
            span = splits.span(fold)
            test, values = splits.test[span][scored[span]], self.held_out[span][scored[span]]
            extras = (
                None if each is None else each[test] for each in (sample.weights, sample.strata)
            )
            error = self.metric(sample.y[test], values, *extras) if len(test) else np.nan
            rows.append((fold + 1, len(test), error))
        return pd.DataFrame(rows, columns=["fold", "n", "error"])

    def summary(self) -> Summary:
        facts = {
            "Method": self.fit.method.title,
            "Formula": self.fit.design.text,
            "Rows": self.fit.n,
        }
        blocks: list[Block] = [Facts(facts), *map(Text, self.notes), *map(Doubt, self.doubts)]
        finding = (
            f"By {self.splits.description}, the {self.metric.label} is {number(self.error)} "
            f"(standard error {number(self.std_error, 2)})."
        )
        return Summary("Cross-validation", blocks, finding)

    def charts(self) -> list[Chart]:
        table = self.table
        marks: list[Mark] = [
            Points(table["fold"], table["error"], colour=0),
            Rule(y=self.error, label="overall"),
        ]
        return [Chart("Error in each fold", "Fold", f"Held-out {self.metric.label}", marks)]

    def _by_row(self) -> tuple[Floats, pd.Index]:
        means = pd.DataFrame(self.held_out).groupby(self.splits.test).mean()
        values = means.to_numpy().reshape(len(means), *self.held_out.shape[1:])
        return values, self.fit.sample.frame.labels[means.index]


def require_fit(value: Any, caller: str) -> Fit:
    if not isinstance(value, Fit):
        remedy = 'Make one first, as in fh.lm("y ~ x", data).'
        if hasattr(value, "best_method"):
            remedy = "Pass its `.best`, or one of its `.fits`."
        raise SettingError(f"{caller} needs a fit, not a {type(value).__name__}. {remedy}")
    return value


def refits_quickly(fit: Fit) -> bool:
    """Whether ten more fits would take so little time that they need not be asked for."""
    entry = catalogue.entries().get(fit.method.name)
    usual = entry is not None and entry.compared != {}
    return usual and fit.training is not None and fit.n * max(fit.design.width, 20) <= _QUICK_CELLS


def default_cv(cv: Any, recipes: list[Any]) -> Any:
    """Fits tuned on grouped or forward folds are judged on such folds, unless told otherwise."""
    own = (getattr(recipe, "cv", None) or getattr(recipe, "default_cv", None) for recipe in recipes)
    return cv if cv is not None else next((s for s in own if s and is_structured(s)), None)


@recorded
def cross_validate(
    fit: Any,
    *table: Any,
    cv: Any = None,
    repeats: int = 1,
    metric: Any = None,
    seed: Seed = 0,
    executor: Any = None,
) -> CrossValidation:
    """Make the fit again on each fold's training rows, and score it on the others.

    Everything is learned afresh in each fold: levels, knots, scales, imputed values and tuning.
    `cv` is a number of folds (10 by default), "loo", a label per row, one of `fhat.folds`, or a
    scikit-learn splitter. `executor` is a Dask client to spread the folds over.

    A scikit-learn estimator may stand in for the fit, with a formula and a table after it.

    >>> import fhat as fh
    >>> fit = fh.lm("mpg ~ horsepower", fh.datasets.load("Auto"))
    >>> round(fh.cross_validate(fit, cv="loo").error, 2)
    24.23
    """
    if is_estimator(fit) and len(table) == 2:
        recipe = Foreign(fit, seed_value("seed", seed))
        prepared = prepare(
            table[0], table[1], recipe.tasks, reserved=reserved_columns(as_splitter(cv))
        )
        fit = Fit.of(recipe, suited(recipe, prepared))
    elif is_estimator(fit) or len(table) + (cv is not None) > 1:
        raise SettingError(
            "cross_validate takes a fit alone, or an estimator with a formula and a table. "
            "Give other options by name."
        )
    elif table:
        (cv,) = table
    sample: Sample = require_fit(fit, "cross_validate").sample
    splitter = as_splitter(default_cv(cv, [fit.recipe]), repeats)
    measure = as_metric(metric or getattr(fit.recipe, "metric", None), sample, untuned(fit.recipe))
    splits = make_splits(splitter, sample, seed_value("seed", seed))
    exact = len(splits) <= MOST_EXACT_REFITS
    with fold_runners([(fit.recipe, sample)], splits, executor) as (runner,):
        predictions, approximation = held_out([fit.recipe], sample, splits, exact, elsewhere=runner)
    result = validation_of(fit, measure, splits, predictions, approximation)
    warn(result.doubts)
    return result


def validation_of(
    fit: Fit, metric: Metric, splits: Splits, predictions: Floats, approximation: str
) -> CrossValidation:
    """From the fit's held-out predictions, as `held_out` gives them."""
    scores = score(metric, fit.sample, splits, predictions)
    tuned = "The settings were tuned again inside each fold." if fit.tuning else ""
    return CrossValidation(
        fit,
        metric,
        float(scores.error[0]),
        float(scores.std_error[0]),
        splits,
        predictions[0],
        tuple(filter(None, (tuned, approximation, *fit.notes))),
        tuple(unscored_doubts(fit.sample, splits, scored_rows(predictions))),
    )
