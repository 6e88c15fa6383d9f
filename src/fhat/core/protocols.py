"""What a method must provide, and what it may.

A *method* is a frozen dataclass of settings. Its `fit` returns a *model*: a frozen dataclass of
numbers, text and arrays, which is what gets saved. Users see neither; `Fit` presents both.

Everything beyond `Method` and `Model` is optional, and is found by name. The protocols below give
the signatures. Deleting a path or a shortcut changes only the run time.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

from fhat.data.design import Design, Task
from fhat.data.sample import Sample
from fhat.numerics.arrays import Array, Floats

if TYPE_CHECKING:
    import pandas as pd

    from fhat.core.fit import Fit
    from fhat.core.inference import Inference
    from fhat.core.metrics import Metric
    from fhat.core.splits import Splits
    from fhat.data.parts import Parts
    from fhat.display.chart import Chart
    from fhat.display.values import Block

Function = TypeVar("Function", bound=Callable[..., Any])


class Model(Protocol):
    def predict(self, rows: Sample) -> Floats:
        """(m,) numbers or risk scores, or (m, classes) probabilities; NaN where undetermined."""


class Method(Protocol):
    @property
    def name(self) -> str:
        """The public function's name."""

    @property
    def title(self) -> str: ...

    @property
    def tasks(self) -> tuple[Task, ...]: ...

    @property
    def accepts(self) -> tuple[str, ...]:
        """Which of "weights", "offset", "strata", "smooths", "sparse" and "counts" it can use.

        With "parts", `fit` also takes `Parts`: rows too many to hold at once. With "factors", it
        reads `factor_codes`, and so needs no dummies.
        """

    def fit(self, sample: Sample) -> Model:
        """Never warns or prints: it may run in a fold, on any thread. See `Described.doubts`."""


@dataclass(frozen=True)
class Grid:
    """Default candidates for one setting."""

    values: Sequence[Any]
    # Values to add if the best is the smallest, or the largest. None marks a true limit; anything
    # else, even (), means that a best value still at that edge is reported.
    below: Sequence[Any] | None = None
    above: Sequence[Any] | None = None
    complete: bool = False  # whether `below` and `above` reach the true limits
    continuous: bool = False  # whether to home in on the minimum between neighbouring values


class Tunable(Protocol):
    """A method with settings declared by `knob`.

    It may also have `open_knobs()`, naming those to tune when not given (by default, all that are
    None); `default_cv`; `tuning_metrics`, by task, where the usual metric is too coarse to tune by;
    and `out_of_bag(sample, candidates)`, whose predictions stand in for those of leave-one-out.
    """

    def grids(self, sample: Sample, train_rows: int) -> Mapping[str, Grid]:
        """For each open knob. Every value must be usable on a fold with `train_rows` rows."""


class HasPath(Protocol):
    def predict_path(self, train: Sample, test: Sample, candidates: Sequence[Self]) -> Floats:
        """Each candidate's predictions, stacked, from one pass. They differ only in knobs."""


class HeldOut(NamedTuple):
    predictions: Floats  # (candidates, held-out rows[, classes]), in the order of `Splits.test`
    approximation: str = ""  # how they differ from true refits, if they do


class HasShortcut(Protocol):
    """Work over all folds at once. Either call may decline by returning None.

    They are offered only where one matrix serves every fold. `unpenalised = True` widens that to
    designs that span the same columns in each fold.
    """

    unpenalised: ClassVar[bool]

    def held_out(
        self, sample: Sample, splits: "Splits", candidates: Sequence[Self]
    ) -> HeldOut | None: ...

    def fold_errors(
        self, sample: Sample, splits: "Splits", candidates: Sequence[Self], metric: "Metric"
    ) -> Floats | None:
        """(candidates, folds) weighted mean losses, where predictions need not be formed."""


class HasRepeats(Protocol):
    def predict_repeats(
        self, x: Floats, y: Floats, new: Floats, candidates: Sequence[Self]
    ) -> Floats | None:
        """For simulation: fit each training set, x (sets, n, p) and y (sets, n), in one call.

        Returns (sets, candidates, its own rows then `new`), or None to decline. It is offered only
        where the design is just the columns.
        """


class Particular(Protocol):
    """Hooks for a method with special needs."""

    least_squares: bool  # lets the bootstrap solve many resamples at once
    predicts_mean: bool  # of two classes, `predict` gives the event's probability, as glm does

    def adapt(self, sample: Sample) -> Sample:
        """Recode a new sample once, before any fold is cut; raise `UnsuitableError` to refuse."""

    def adapt_parts(self, parts: "Parts") -> "Parts":
        """The same for a table in parts, once `adapt` has seen its preview."""

    def too_slow(self, sample: Sample) -> str:
        """Why `compare` should leave this method out unless it is asked for; or ""."""

    def row_deviance(self, y: Array, predictions: Floats) -> Floats:
        """The loss behind `metric="deviance"`. `default_metric` may name another default."""


class Described(Protocol):
    """What a model may say of itself. Only `diagnostics` and `charts` may need training rows.

    `core/inference.py` has the hooks by which a model joins `anova` and `check`.
    """

    doubts: tuple[str, ...]  # issued as warnings by the public call, and printed

    def coefficients(self, design: Design) -> "Floats | pd.Series | pd.DataFrame":
        """An array follows `design.coefficient_names`."""

    def inference(self, design: Design) -> "Inference": ...

    def tidy(self, fit: "Fit", **options: Any) -> "pd.DataFrame":
        """In place of the table made from `inference` or `coefficients`."""

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats] | None:
        """Bounds, or None if there is no formula for this kind. For classes: of the event."""

    def answer(self, fit: "Fit", rows: Sample, **options: Any) -> "pd.Series | pd.DataFrame":
        """What `fit.predict` gives, where that is not the number or the likeliest class."""

    def glance(self, fit: "Fit") -> Mapping[str, Any]: ...

    def diagnostics(self, fit: "Fit") -> Mapping[str, Array]:
        """Columns for `fit.augment()`."""

    def predict_out_of_bag(self, rows: Sample) -> Floats:
        """For the training rows, perhaps with a column shuffled; `importance` uses it."""

    def aligned_with(self, original: Self) -> Self:
        """Where signs are arbitrary: a bootstrap refit, with the original's."""

    def boundary_marks(self, fit: "Fit", plane: Any) -> Sequence[Any]:
        """What to draw over the decision boundary, such as margins."""

    def for_saving(self, fit: "Fit") -> Self:
        """The model with any figures of its summary that it otherwise takes from the rows."""

    def finding(self, fit: "Fit") -> str:
        """The result in plain words, where no held-out error can tell it."""

    def describe(self, fit: "Fit") -> Sequence["Block"]:
        """The body of the summary."""

    def charts(self, fit: "Fit", **options: Any) -> Sequence["Chart"]: ...


def fit_property(function: Function) -> Function:
    """Show a model's `name(self, fit)` as the attribute `fit.name`."""
    function.shown_as = "property"  # type: ignore[attr-defined]
    return function


def fit_method(function: Function) -> Function:
    """Show a model's `name(self, fit, ...)` as the method `fit.name(...)`."""
    function.shown_as = "method"  # type: ignore[attr-defined]
    return function
