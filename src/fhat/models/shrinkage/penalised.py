"""Ridge regression, the lasso and the elastic net (ISL section 6.2)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.core import moment_folds
from fhat.core.metrics import Metric
from fhat.core.protocols import Grid, HeldOut
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import flag, knob, one_of, real, refuse, setting
from fhat.core.splits import Splits
from fhat.data.design import Design, Task
from fhat.data.parts import Parts, Source
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.models.generalized import response
from fhat.models.shrinkage import problems
from fhat.models.shrinkage.penalised_model import PenalisedModel, predictions_of
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.families import Family
from fhat.numerics.lines import Lines
from fhat.numerics.moments import Moments
from fhat.numerics.threads import parallel_map

_GRID_SIZE = 100
_COSTLY_COLUMNS = 500  # beyond this, the far end of a path on rows takes most of its time
_MOST_EXACT_LEAVE_ONE_OUT = 1000  # rows
_MOST_COMPARED_WORK = 5e8

_TASKS: dict[str | None, tuple[Task, ...]] = {
    None: ("regression", "classification", "survival"),
    "gaussian": ("regression",),
    "poisson": ("regression",),
    "binomial": ("regression", "classification"),
    "multinomial": ("classification",),
    "cox": ("survival",),
}


def _term_names(name: str, value: Any) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(each, str) for each in names):
        raise refuse(name, value, "the names of terms or columns")
    return names


def _fixed_ratio(ratio: float) -> Any:
    def check(name: str, value: Any) -> float:
        if real()(name, value) != ratio:
            raise refuse(name, value, "elastic_net, which mixes the two penalties")
        return ratio

    return setting(ratio, check)


@dataclass(frozen=True)
class ElasticNet:
    """A linear model with a mixture of the lasso's and ridge's penalties, on glmnet's scale.

    `penalty` is glmnet's lambda and `l1_ratio` its alpha. The response decides the `family`:
    "gaussian" for numbers, "binomial" or "multinomial" for classes, and "cox" for `Surv()`;
    "poisson" is there on request. Terms named in `keep` are not penalised. Columns are standardised
    unless `scale=False`, and coefficients are on their original scale. `fit.coef_at(penalty)` gives
    those at any other penalty.

    >>> import fhat as fh
    >>> fit = fh.elastic_net("Salary ~ .", fh.datasets.load("Hitters"), penalty=100)
    >>> len(fit.selected)
    10
    """

    penalty: float = knob(real(least=0), flexible="lower", log=True)
    l1_ratio: float = setting(0.5, real(least=0, most=1))
    family: str | None = setting(None, one_of(*filter(None, _TASKS)))
    keep: tuple[str, ...] = setting((), _term_names)
    scale: bool = setting(True, flag)
    ties: str = setting("breslow", one_of("breslow", "efron"))

    name = "elastic_net"
    title = "Elastic net"
    accepts = ("weights", "offset", "strata", "sparse", "parts")

    @property
    def tasks(self) -> tuple[Task, ...]:
        return _TASKS[self.family]

    @property
    def tuning_metrics(self) -> dict[str, str]:
        """As in glmnet. With a rare class, the error rate would choose the empty model."""
        tasks = self.tasks if self.family == "poisson" else ("classification", "survival")
        return dict.fromkeys(tasks, "deviance")

    def adapt(self, sample: Sample) -> Sample:
        require_predictors(self.name, sample)
        return problems.adapted(self, sample)

    def adapt_parts(self, parts: Parts) -> Parts:
        family = problems.family_of(self, parts.preview)
        if family in ("multinomial", "cox"):
            raise UnsuitableError(
                f"{self.name} cannot fit the {family} family to a table in parts. "
                "Read the table into memory."
            )
        if family != "gaussian" and self.penalty is None:
            raise UnsuitableError(
                f"For a table in parts, {self.name} tunes only the gaussian family. Give `penalty` "
                "one value, such as one that was tuned on a sample of the rows."
            )
        return response.adapted_parts(parts, Family.of(family))

    def too_slow(self, sample: Sample) -> str:
        n, p = sample.x.shape
        coefficients = p * (sample.n_classes if sample.n_classes > 2 else 1)
        work = n * min(coefficients, 4 * n) * max(min(coefficients, n), 100)
        if problems.family_of(self, sample) == "gaussian" or work <= _MOST_COMPARED_WORK:
            return ""
        return (
            f"Paths for {coefficients:,} coefficients in every fold are slow. "
            "To run it, name it in `methods`."
        )

    def grids(self, sample: Source, train_rows: int) -> Mapping[str, Grid]:
        """glmnet's 100 penalties, with sparser ones below in case the last is the best."""
        top, rows, columns = problems.top(self, sample), len(sample), sample.design.width
        costly = columns > _COSTLY_COLUMNS and not problems.uses_moments(self, sample)
        decades, further = (4 if rows >= columns else 2), (2 if self.l1_ratio > 0 else 6)
        last = _GRID_SIZE * (decades + further) // decades
        steps = np.append(np.arange(_GRID_SIZE), np.arange(_GRID_SIZE + 2, last, 3))
        values = ((top or 1.0) * 10.0 ** (-decades * steps / (_GRID_SIZE - 1))).tolist()
        first = _GRID_SIZE // 2 if costly and decades == 4 and self.l1_ratio > 0 else _GRID_SIZE
        if problems.is_decomposed(self, sample):  # A second round would decompose every fold again.
            first = len(values)
        return {"penalty": Grid(values[:first], below=values[first:], complete=True)}

    def fit(self, sample: Source) -> PenalisedModel:
        if problems.uses_moments(self, sample):
            return PenalisedModel.of_moments(self, moment_folds.moments_of(sample), sample.design)
        if isinstance(sample, Parts):
            return PenalisedModel.of_parts(self, sample)
        problem = problems.of_sample(self, sample)
        return PenalisedModel.of(self, sample, problem.path(np.array([self.penalty])))

    def predict_path(
        self, train: Sample, test: Sample, candidates: Sequence["ElasticNet"]
    ) -> Floats:
        lines = self._fold_lines(train, candidates)
        return predictions_of(lines, problems.family_of(self, train), test)

    def fold_errors(
        self, sample: Sample, splits: Splits, candidates: Sequence["ElasticNet"], metric: Metric
    ) -> Floats | None:
        family = problems.family_of(self, sample)
        if family == "cox" and metric.name == "deviance" and len(splits) > 1:
            return self._added_deviance(sample, splits, candidates)
        if family != "gaussian" or self._has_leverages(sample, splits):
            return None
        return moment_folds.fold_errors(
            sample, splits, metric, lambda part: self.lines_from(part, sample.design, candidates)
        )

    def lines_from(
        self, moments: Moments, design: Design, candidates: Sequence["ElasticNet"]
    ) -> Lines:
        """Each candidate's Gaussian fit, from moments alone."""
        return problems.of_moments(self, moments, design).path(_penalties(candidates)).lines

    def held_out(
        self, sample: Sample, splits: Splits, candidates: Sequence["ElasticNet"]
    ) -> HeldOut | None:
        """Ridge's leave-one-out from the leverages, where refitting would be slow."""
        if not self._has_leverages(sample, splits):
            return None
        problem = problems.of_sample(self, sample)
        if not isinstance(problem, problems.RidgeProblem):
            return None
        y, penalties = moment_folds.net_response(sample), _penalties(candidates)
        misses = y - problem.path(penalties).lines(sample.x)
        misses /= 1 - problem.leverages(sample.x, sample.weights, penalties)
        note = "These errors come from the leverages, so the columns' scales are those of all rows."
        return HeldOut((sample.y - misses)[:, splits.test], note)

    def row_deviance(self, y: Array, predictions: Floats) -> Floats:
        return Family.of(self.family or "gaussian").row_deviance(y, predictions)

    def _has_leverages(self, sample: Sample, splits: Splits) -> bool:
        many = splits.is_leave_one_out and len(sample) > _MOST_EXACT_LEAVE_ONE_OUT
        return many and self.l1_ratio == 0 and not self.keep

    def _fold_lines(self, train: Sample, candidates: Sequence["ElasticNet"]) -> Lines:
        return problems.of_sample(self, train, in_fold=True).path(_penalties(candidates)).lines

    def _added_deviance(
        self, sample: Sample, splits: Splits, candidates: Sequence["ElasticNet"]
    ) -> Floats:
        """What each fold adds to its training rows' deviance (Verweij and van Houwelingen, 1993).

        A small fold has too few risk sets of its own for a steady partial likelihood.
        """

        def of_fold(fold: int) -> Floats:
            train_rows, test_rows = splits.train_rows(fold), splits.test[splits.span(fold)]
            train, both = sample.take(train_rows), sample
            if len(train_rows) + len(test_rows) < len(sample):
                both = sample.take(np.append(train_rows, test_rows))
            lines = self._fold_lines(train, candidates)
            totals = [problems.deviances(self, rows, lines) for rows in (both, train)]
            weight = len(test_rows) if sample.weights is None else sample.weights[test_rows].sum()
            return (totals[0] - totals[1]) / weight

        return np.column_stack(parallel_map(of_fold, range(len(splits))))


@dataclass(frozen=True)
class Ridge(ElasticNet):
    """Ridge regression: every slope shrinks towards zero. `penalty` is glmnet's lambda.

    It takes the settings of `elastic_net`, with `l1_ratio` fixed at 0.

    >>> import fhat as fh
    >>> fit = fh.ridge("Salary ~ .", fh.datasets.load("Hitters"), penalty=11498)
    >>> round(float(fit.coef["(Intercept)"]), 2)
    407.36
    """

    l1_ratio: float = _fixed_ratio(0.0)

    name = "ridge"
    title = "Ridge regression"


@dataclass(frozen=True)
class Lasso(ElasticNet):
    """The lasso: slopes shrink, and some become exactly zero. `penalty` is glmnet's lambda.

    It takes the settings of `elastic_net`, with `l1_ratio` fixed at 1.

    >>> import fhat as fh
    >>> fh.lasso("Salary ~ .", fh.datasets.load("Hitters"), penalty=100).selected
    ['Hits', 'Walks', 'CRuns', 'CRBI', 'PutOuts']
    """

    l1_ratio: float = _fixed_ratio(1.0)

    name = "lasso"
    title = "Lasso"


def _penalties(candidates: Sequence[ElasticNet]) -> Floats:
    return np.array([candidate.penalty for candidate in candidates])


elastic_net = PublicMethod(ElasticNet)
ridge = PublicMethod(Ridge)
lasso = PublicMethod(Lasso)
