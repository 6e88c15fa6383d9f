"""Remembers the call that made a result, as code that a report can show."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from numbers import Number
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_ITEMS = 30  # A longer list is shown by its parameter's name, as a table is.


def recorded(function: Function) -> Function:
    """For a public function whose result has a `__dict__`."""
    parameters = inspect.signature(function).parameters
    place = "folds." if function.__module__ == "fhat.folds" else ""
    seed = {"seed": parameters["seed"].default} if "seed" in parameters else {}

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        given = list(parameters)[: len(arguments)]
        shown = options if "seed" in given else options | {k: options.get(k, 0) for k in seed}
        record(result, place + function.__name__, given, arguments, shown)
        return result

    return cast(Function, call)


def record(
    result: Any,
    name: str,
    labels: Sequence[str],
    arguments: Sequence[Any],
    options: Mapping[str, Any],
) -> None:
    if len(arguments) > 1 and labels[0] == "formula" and hasattr(arguments[0], "shape"):
        labels = ["X", "y", *labels[2:]]
    parts = [_code(value, labels[min(at, len(labels) - 1)]) for at, value in enumerate(arguments)]
    parts += [f"{key}={_code(value, key)}" for key, value in options.items()]
    if hasattr(result, "summary") or name.startswith("folds."):
        vars(result)["_call"] = f"fh.{name}({', '.join(parts)})"


def call_of(result: Any) -> str:
    return getattr(result, "__dict__", {}).get("_call", "")


def _code(value: Any, label: str) -> str:
    if value is None or isinstance(value, str | Number | range):
        return repr(value.item() if isinstance(value, np.generic) else value)
    if isinstance(value, np.ndarray) and value.ndim == 1 and label not in ("X", "y", "data"):
        value = value[: _MOST_ITEMS + 1].tolist()
    if isinstance(value, list | tuple) and len(value) <= _MOST_ITEMS:
        return f"[{', '.join(_code(item, label) for item in value)}]"
    if isinstance(value, dict) and len(value) <= _MOST_ITEMS and label != "data":
        return (
            "{" + ", ".join(f"{key!r}: {_code(item, label)}" for key, item in value.items()) + "}"
        )
    if hasattr(kind := type(value), "build"):
        return f"fh.{value.__name__}"
    if hasattr(kind, "rnorm"):
        return f"fh.{value!r}"
    if hasattr(kind, "get_params") or hasattr(kind, "get_n_splits"):
        return " ".join(repr(value).split())
    return call_of(value) or ("data" if label == "formula" else label)
