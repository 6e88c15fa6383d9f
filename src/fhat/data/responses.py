"""What kind of problem a response poses, and its encoding."""

import numpy as np

from fhat.data.arguments import numbers
from fhat.data.columns import Column, Factor, Level, as_factor
from fhat.data.design import Task
from fhat.data.frame import Frame
from fhat.errors import DataError, UnsuitableError, listing
from fhat.numerics.arrays import Array

_MOST_NUMERIC_CLASSES = 50
MOST_CLASSES = 1000
_SMALLEST = 1e-100


def settle_task(
    name: str, response: Column, tasks: tuple[Task, ...]
) -> tuple[Task, tuple[Level, ...]]:
    """The response's own task if it is among `tasks`; else numbers as classes, or TRUE as 1."""
    if name.startswith("Surv(") != (tasks == ("survival",)) and not (
        name.startswith("Surv(") and "survival" in tasks
    ):
        raise UnsuitableError(
            f"This method cannot model a censored response such as `{name}`. Use cox."
            if name.startswith("Surv(")
            else f"This method needs a response such as Surv(time, event), not `{name}`."
        )
    if name.startswith("Surv("):
        return "survival", ()
    if not isinstance(response, Factor) and "regression" in tasks:
        return "regression", ()
    if "classification" not in tasks:
        assert isinstance(response, Factor)
        if response.is_logical:
            return "regression", ()
        raise UnsuitableError(
            f"This method needs a numeric response, but `{name}` holds classes "
            f"({listing(response.without_unused().names, 4)}). Use a classifier such as logistic."
        )
    if not isinstance(response, Factor) and response.ndim > 1:
        raise UnsuitableError(f"This method needs one class per row, not `{name}`. Use glm.")
    classes = as_factor(response).without_unused()
    if len(classes.levels) == 1:
        raise DataError(
            f"`{name}` has only the class `{classes.names[0]}`, so there is nothing to tell "
            "apart. Use rows from at least two classes."
        )
    if not isinstance(response, Factor) and len(classes.levels) > 2:
        fractional = any(isinstance(level, float) for level in classes.levels)
        if fractional or len(classes.levels) > min(_MOST_NUMERIC_CLASSES, len(response) / 2):
            raise UnsuitableError(
                f"This method needs classes, but `{name}` is numeric with "
                f"{len(classes.levels):,} distinct values. Use a regression method such as lm, "
                f"or write factor({name}) if these are classes."
            )
    if len(classes.levels) > MOST_CLASSES:
        raise DataError(
            f"`{name}` has {len(classes.levels):,} classes, past the limit of {MOST_CLASSES:,}. "
            f"Pool the rare ones with lump({name})."
        )
    return "classification", classes.levels


def encode_response(
    name: str, response: Column, task: Task, classes: tuple[Level, ...], frame: Frame
) -> Array:
    if task != "classification":
        if isinstance(response, Factor) and not response.is_logical:
            raise DataError(
                f"`{name}` holds text, such as {listing(response.names, 3)}, not numbers."
            )
        values = np.array(numbers(response))
        if task == "regression" and _is_tiny(values):
            raise DataError(
                f"`{name}` is below {_SMALLEST:g} in every row, where squares lose their digits. "
                "Give it in smaller units."
            )
        if task == "survival":
            _check_times(name, values, frame)
        return values
    found = as_factor(response)
    codes = found.codes_among(classes)
    if np.any(codes < 0):
        raise DataError(
            f"`{name}` has the class {listing(found[codes < 0].without_unused().names)} at "
            f"{frame.describe_rows(codes < 0)}, which the training rows did not have. "
            "Correct or filter those rows."
        )
    return codes.astype(np.intp)


def _is_tiny(values: Array) -> bool:
    """The first value nearly always settles it."""
    return abs(values.flat[:1].sum()) < _SMALLEST and 0 < np.abs(values).max(initial=0) < _SMALLEST


def _check_times(name: str, y: Array, frame: Frame) -> None:
    if y.shape[1] == 2 and (negative := y[:, 0] < 0).any():
        raise DataError(
            f"`{name}` has a negative time at {frame.describe_rows(negative)}. "
            "Measure each time from the start of that row's follow-up."
        )
    if y.shape[1] == 3 and (empty := y[:, 1] <= y[:, 0]).any():
        raise DataError(
            f"`{name}` does not stop after it starts at {frame.describe_rows(empty)}. "
            "Correct or filter those rows; the order is Surv(start, stop, event)."
        )
