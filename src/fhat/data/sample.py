"""Rows in the form that methods work on, and the learning and replaying of their design."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fhat.data import checks
from fhat.data.arguments import Learned
from fhat.data.columns import Column, Factor, Level, as_factor, is_missing
from fhat.data.design import MOST_CELLS, Design, Task, source_columns
from fhat.data.evaluate import Evaluator
from fhat.data.factors import strata
from fhat.data.formula import Formula
from fhat.data.frame import Frame
from fhat.data.responses import encode_response, settle_task
from fhat.errors import DataError, UnsuitableError, listing
from fhat.numerics.arrays import Array, Floats, Mask, is_sparse
from fhat.numerics.rows import Part, Rows

Result = TypeVar("Result")

STRATA = "(strata)"


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete rows as numbers. New rows, about to be predicted, have an empty `y`."""

    design: Design
    frame: Frame  # the same rows, with the user's columns
    x: Floats  # no column of ones; sparse only for a method that asks for it
    y: Array  # numbers; positions in `design.classes`; or the columns of Surv() or cbind()
    weights: Floats | None = None  # all positive
    offset: Floats | None = None
    strata: Array | None = None  # positions in `design.levels[STRATA]`
    notes: tuple[str, ...] = ()  # what was done to the table
    doubts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for values in (self.x, self.y, self.weights, self.offset):
            if isinstance(values, np.ndarray):
                values.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        """What `cached` holds is not worth sending to another process."""
        return {name: value for name, value in vars(self).items() if name != "_results"}

    def __len__(self) -> int:
        return self.x.shape[0]

    @property
    def task(self) -> Task:
        return self.design.task

    @property
    def n_classes(self) -> int:
        return len(self.design.classes)

    @property
    def preview(self) -> "Sample":
        """With `each` and `rows`, this lets one piece of code fit a sample or `Parts`."""
        return self

    def each(self, function: Callable[["Sample"], Result]) -> Iterable[Result]:
        return [function(self)]

    def rows(self, response: Callable[["Sample"], Array] = attrgetter("y")) -> Rows:
        return Rows(Part(self.x, response(self), self.weights, self.offset), len(self))

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def indicators(self) -> Floats:
        """The classes as a 0/1 column each."""
        return (self.y[:, None] == np.arange(self.n_classes)).astype(float)

    def densified(self) -> "Sample":
        rows, columns = self.x.shape
        if rows * columns > MOST_CELLS:
            raise UnsuitableError(
                f"This method needs a dense matrix, and {rows:,} by {columns:,} is past the limit "
                f"of {MOST_CELLS:,} cells. Use a method that takes sparse input, such as lasso."
            )
        return replace(self, x=self.x.toarray())  # type: ignore[attr-defined]

    def values(self, variable: str) -> Column:
        """One of the formula's variables; a factor comes with the design's levels."""
        values = self.design.evaluator(self.frame).variable(variable)
        if variable not in self.design.levels:
            return values
        return Factor(self.design.level_codes(variable, values), self.design.levels[variable])

    def take(self, rows: Array) -> "Sample":
        """Some rows, with the design as it is. Use `relearn` where that could leak."""

        def part(values: Any) -> Any:
            return values if values is None or values.shape[0] == 0 else values[rows]

        x = self.x
        by_column = not is_sparse(x) and x.flags.f_contiguous and rows.dtype != bool
        return Sample(
            self.design,
            self.frame.take(rows),
            x.T.take(rows, axis=1).T if by_column else x[rows],
            *map(part, (self.y, self.weights, self.offset, self.strata)),
        )

    def relearn(self, rows: Array) -> "Sample":
        """Some rows, with levels, knots and imputed values learned from them alone.

        The response keeps its classes and its scale, so that errors stay comparable.
        """
        design = self.design
        if design.row_wise and not self._loses_levels(rows):
            return self.take(rows)
        predictors = replace(design.formula, response=None)
        arguments = design.text, predictors, self.frame.take(rows), (), None, design.impute
        fresh = learn(*arguments, whole_factors=design.whole_factors)
        learned = {call: s for call, s in design.learned.items() if call in design.response}
        relearned = replace(
            design,
            levels=fresh.design.levels,
            widths=fresh.design.widths,
            learned=learned | dict(fresh.design.learned),
            fills=fresh.design.fills,
        )
        y = self.y[rows] if len(self.y) else self.y
        weights = None if self.weights is None else self.weights[rows]
        return Sample(relearned, fresh.frame, fresh.x, y, weights, fresh.offset, fresh.strata)

    def split(self, train_rows: Array, test_rows: Array) -> tuple["Sample", "Sample", Mask]:
        """Training rows, the test rows that they can speak for, and which test rows those are."""
        train = self.relearn(train_rows)
        if train.design is self.design:
            return train, self.take(test_rows), np.ones(len(test_rows), bool)
        test, usable = replay(train.design, self.frame.take(test_rows), refuse_unseen=False)
        kept = test_rows[usable]
        weights = None if self.weights is None else self.weights[kept]
        y = self.y[kept] if len(self.y) else self.y
        return train, replace(test, y=y, weights=weights), usable

    def cached(self, compute: Callable[["Sample"], Result]) -> Result:
        """`compute(self)`, kept with the sample: for work that tuning would otherwise repeat."""
        results = self.__dict__.setdefault("_results", {})
        if compute not in results:
            results[compute] = compute(self)
        return results[compute]

    def factor_codes(self) -> dict[str, Array]:
        """Each factor's positions among its levels."""
        return self.cached(_factor_codes)

    def _loses_levels(self, rows: Array) -> bool:
        return any(
            not np.bincount(codes[rows], minlength=len(self.design.levels[variable])).all()
            for variable, codes in self.factor_codes().items()
        )


def _factor_codes(sample: Sample) -> dict[str, Array]:
    variables = [variable for variable in sample.design.levels if variable != STRATA]
    codes = {variable: as_factor(sample.values(variable)).codes for variable in variables}
    return codes if sample.strata is None else codes | {STRATA: sample.strata}


class Lessons(NamedTuple):
    """What whole columns teach."""

    learned: dict[str, Learned]
    fills: dict[str, Level]


def learn(
    text: str,
    formula: Formula,
    frame: Frame,
    tasks: tuple[Task, ...],
    weights: str | None,
    impute: bool,
    lessons: Lessons | None = None,
    whole_factors: bool = False,
) -> Sample:
    """Learn the design from a frame, and encode its complete rows.

    As in R, knots and scales come from whole columns, before incomplete rows are dropped.
    `lessons` gives them, and the imputed values, where the frame is only some of the rows.
    """
    extras = [*formula.offsets, *formula.strata]
    sources = formula.bare_columns
    if sources is None or extras or not frame.has_all(sources):
        sources = source_columns([*formula.variables, *extras], frame)
    impute, block = impute and not is_sparse(frame.block), None
    if not impute:  # Even complete rows must teach what to fill new ones with.
        block = _ready_matrix(Design(text, formula, "unsupervised", sources), frame, copy=True)
    dates = tuple(filter(frame.is_dated, sources)) if frame.text_names and block is None else ()
    if lessons is None:
        lessons = Lessons({}, typical_values(frame, sources) if impute else {})
    evaluator = Evaluator(frame, *lessons)
    values = {} if block is not None else predictor_values(formula, evaluator)
    outcome = outcome_values(formula.response, weights, evaluator)
    keep, omissions = checks.usable_rows(values | outcome, weights, evaluator)
    notes, doubts = omissions.remarks(weights)
    if keep is not None:
        frame, block = frame.take(keep), None if block is None else block[keep]
        values = {name: column[keep] for name, column in values.items()}
        outcome = {name: column[keep] for name, column in outcome.items()}

    levels: dict[str, tuple[Level, ...]] = {}
    widths: dict[str, int] = {}
    for variable, column in values.items():
        if isinstance(column, Factor):
            levels[variable] = column.without_unused().levels
        elif column.ndim == 2:
            widths[variable] = column.shape[1]
    y: Array = np.empty(0)
    task: Task = "unsupervised"
    classes: tuple[Level, ...] = ()
    if formula.response is not None:
        response = outcome[formula.response]
        task, classes = settle_task(formula.response, response, tasks)
        y = encode_response(formula.response, response, task, classes, frame)
    design = Design(
        text,
        formula,
        task,
        sources,
        levels,
        widths,
        lessons.learned,
        lessons.fills,
        classes,
        weights,
        impute,
        dates,
        whole_factors,
    )
    encoded = _encode(design, frame, values, block)
    row_weights: Any = None if weights is None else np.array(outcome[weights])
    return replace(encoded, y=y, weights=row_weights, notes=notes + design.notes, doubts=doubts)


def replay(
    design: Design, frame: Frame, refuse_unseen: bool = True, response: bool = False
) -> tuple[Sample, Mask]:
    """Encode new rows as the training rows were. Returns the complete ones, and which they are."""
    frame = checks.with_dates(frame, design.dates)
    block = _ready_matrix(design, frame, copy=False)
    evaluator = design.evaluator(frame)
    values = {} if block is not None else predictor_values(design.formula, evaluator)
    outcome = outcome_values(design.response if response else None, None, evaluator)
    usable = np.ones(len(frame), bool)
    for missing in checks.gaps(values | outcome, frame).values():
        usable &= ~missing
    for variable, known in design.levels.items():
        unseen = design.level_codes(variable, values[variable]) == -2
        if refuse_unseen and unseen.any():
            new = as_factor(values[variable])[unseen].without_unused().names
            name = " + ".join(design.formula.strata) if variable == STRATA else variable
            raise DataError(
                f"`{name}` has the level {listing(new)} at {frame.describe_rows(unseen)}, which "
                "the training rows did not have. "
                f"Known levels: {listing(Factor(unseen, known).names, 12)}. "
                "Correct or filter those rows, or fit with lump() around the column."
            )
        usable &= ~unseen
    if not usable.all():
        frame, block = frame.take(usable), None if block is None else block[usable]
        values = {name: column[usable] for name, column in values.items()}
    sample = _encode(design, frame, values, block)
    if response:
        observed = outcome[design.response][usable]
        y = encode_response(design.response, observed, design.task, design.classes, frame)
        sample = replace(sample, y=y)
    return sample, usable


def _ready_matrix(design: Design, frame: Frame, copy: bool) -> Any:
    """The frame's own matrix, if it is complete and just what the design asks for."""
    if design.formula.offsets or design.formula.strata:
        return None
    block = frame.matrix(design.sources) if design.is_plain else None
    if block is None:
        return None
    if copy and block is frame.block:
        return checks.finite_copy(block)
    return block if checks.all_finite(block) else None


def predictor_values(formula: Formula, evaluator: Evaluator) -> dict[str, Column]:
    values = {name: evaluator.variable(name) for name in (*formula.variables, *formula.offsets)}
    if formula.strata:
        values[STRATA] = strata(*map(evaluator.variable, formula.strata))
    return values


def outcome_values(
    response: str | None, weights: str | None, evaluator: Evaluator
) -> dict[str, Column]:
    """Neither is ever imputed."""
    frame, outcome = evaluator.frame, dict[str, Column]()
    if response is not None:
        outcome[response] = Evaluator(frame, evaluator.learned, {}).variable(response)
    if weights is not None:
        outcome[weights] = checks.valid_weights(weights, frame)
    return outcome


def _encode(design: Design, frame: Frame, values: dict[str, Column], block: Any) -> Sample:
    if block is None:
        x = design.matrix(values, len(frame))
    else:
        x = block if is_sparse(block) else block.view()
    offsets: list[Any] = [values[name] for name in design.formula.offsets]
    groups = design.level_codes(STRATA, values[STRATA]) if design.formula.strata else None
    return Sample(
        design, frame, x, np.empty(0), None, np.sum(offsets, 0) if offsets else None, groups
    )


def typical_values(frame: Frame, names: tuple[str, ...]) -> dict[str, Level]:
    """A median that occurs in each numeric column, and each factor's commonest level."""
    fills: dict[str, Level] = {}
    for name in names:
        column = frame.column(name)
        observed = column[~is_missing(column)]
        if len(observed) == 0:
            raise DataError(f"`{name}` has no values to impute from. Leave it out of the formula.")
        if isinstance(observed, Factor):
            fills[name] = observed.levels[int(observed.counts().argmax())]
        else:
            fills[name] = float(np.quantile(observed, 0.5, method="lower"))
    return fills
