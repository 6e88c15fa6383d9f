"""Turns a method's dataclass into the function that users call."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from itertools import islice
from typing import Any

import numpy as np

from fhat.core.fit import Fit
from fhat.core.protocols import Method
from fhat.core.settings import knobs_of, one_of, seed_value
from fhat.core.splits import Given, as_splitter, reserved_columns
from fhat.core.tuner import MOST_CANDIDATES, Tuned, untuned
from fhat.data.parts import Parts
from fhat.data.prepare import prepare
from fhat.data.sample import Sample
from fhat.data.survey import prepare_parts
from fhat.display.calls import record
from fhat.errors import SettingError, UnsuitableError, suggestion, warn
from fhat.files.partitions import in_parts
from fhat.numerics.arrays import is_sparse

_DATA_OPTIONS = {"weights": None, "missing": "drop"}
_TUNING_OPTIONS = {"cv": None, "metric": None, "rule": "min", "seed": 0}

_SHARED_HELP = """

Call it as `{name}(formula, data, ...)` or `{name}(X, y, ...)`. `missing` is "drop" or "impute".
"""
_TUNING_HELP = """Given several values or none, {knobs} is chosen by cross-validation: `cv` is a
number of folds, "loo", a label per row or one of `fhat.folds`; `rule` is "min" or "1se".
"""


class PublicMethod:
    """`fh.knn` and its like: checks the settings, prepares the data, fits, and warns."""

    def __init__(self, kind: type[Any]) -> None:
        self.kind = kind
        self.knobs = knobs_of(kind)
        self.checks = {f.name: f.metadata["check"] for f in fields(kind) if "check" in f.metadata}
        self.__name__ = self.__qualname__ = name = kind.name
        self.__module__ = kind.__module__
        self.__doc__ = inspect.cleandoc(kind.__doc__ or "") + _SHARED_HELP.format(name=name)
        self.defaults = {f.name: f.default for f in fields(kind) if f.name in self.checks}
        if self.knobs:
            self.__doc__ += _TUNING_HELP.format(knobs=" or ".join(f"`{k}`" for k in self.knobs))
            self.defaults = self.defaults | _TUNING_OPTIONS

    @property
    def __signature__(self) -> inspect.Signature:
        parameter = inspect.Parameter
        named = (self.defaults | _DATA_OPTIONS).items()
        return inspect.Signature(
            [
                parameter("formula", parameter.POSITIONAL_OR_KEYWORD),
                parameter("data", parameter.POSITIONAL_OR_KEYWORD, default=None),
                *(parameter(name, parameter.KEYWORD_ONLY, default=value) for name, value in named),
            ],
            return_annotation=Fit,
        )

    def __repr__(self) -> str:
        return f"<fhat method {self.__name__}>"

    def __reduce__(self) -> str:
        """Like a function, it is copied and sent to other processes by name."""
        return self.__name__

    def __call__(
        self,
        formula: Any = None,
        data: Any = None,
        *,
        weights: Any = None,
        missing: str = "drop",
        **settings: Any,
    ) -> Fit:
        if formula is None:  # The data came by keyword: `data=` alone, or `X=` and `y=`.
            formula, data = settings.pop("X", data), settings.pop("y", None)
        recipe = self.build(**settings)
        reserved = reserved_columns(recipe.cv) if isinstance(recipe, Tuned) else []
        if "parts" in recipe.accepts and (large := in_parts(formula, data)):
            parts = prepare_parts(*large, recipe.tasks, weights, missing, reserved)
            fit = Fit.of(recipe, _suited_parts(recipe, parts))
        else:
            whole = "factors" in recipe.accepts
            sample = prepare(formula, data, recipe.tasks, weights, missing, reserved, whole)
            if isinstance(recipe, Tuned) and isinstance(recipe.cv, Given):
                recipe = replace(recipe, cv=recipe.cv.aligned(sample))
            fit = Fit.of(recipe, suited(recipe, sample))
        self._record(fit, [formula, data], weights, missing, settings)
        warn(fit.doubts)
        return fit

    def _record(
        self, fit: Fit, table: list[Any], weights: Any, missing: str, settings: dict[str, Any]
    ) -> None:
        options = settings | ({} if weights is None else {"weights": weights})
        options |= {} if missing == "drop" else {"missing": missing}
        if hasattr(fit.recipe, "seed"):
            options.setdefault("seed", fit.recipe.seed)
        record(
            fit, self.__name__, ["formula", "data"], table[: 1 + (table[1] is not None)], options
        )

    def build(self, **settings: Any) -> Method:
        """The method with these settings, not yet fitted."""
        given, several = {}, dict[str, Any]()
        for name, value in settings.items():
            if name not in self.defaults and name != "seed":
                hint = suggestion(name, [*self.defaults, *_DATA_OPTIONS])
                if name in _TUNING_OPTIONS:
                    hint = "It has nothing to tune; for its error, use fh.cross_validate(fit)."
                raise SettingError(f"{self.__name__} has no setting `{name}`. {hint}")
            if value is None or name not in self.checks:
                continue
            if name in self.knobs and _is_several(value):
                checked = (self.checks[name](name, v) for v in islice(value, MOST_CANDIDATES + 1))
                several[name] = tuple(dict.fromkeys(checked))
                if not several[name]:
                    raise SettingError(f"`{name}` has no values. Give one or more, or omit it.")
            else:
                given[name] = self.checks[name](name, value)
        method = self.kind(**given, **{name: values[0] for name, values in several.items()})
        unset = (name for name in self.knobs if getattr(method, name) is None)
        open_knobs = method.open_knobs() if hasattr(method, "open_knobs") else unset
        candidates = dict.fromkeys(open_knobs) | several
        if not candidates:
            return method
        options = _TUNING_OPTIONS | {k: v for k, v in settings.items() if v is not None}
        cv = getattr(method, "default_cv", None) if options["cv"] is None else options["cv"]
        return Tuned(
            method,
            {name: candidates[name] for name in self.knobs if name in candidates},
            as_splitter(cv),
            options["metric"],
            one_of("min", "1se")("rule", options["rule"]),
            seed_value("seed", options["seed"]),
        )


def _is_several(value: Any) -> bool:
    scalar_array = isinstance(value, np.ndarray) and value.ndim == 0
    return isinstance(value, Iterable) and not (isinstance(value, str | Mapping) or scalar_array)


def suited(recipe: Method, sample: Sample) -> Sample:
    """The sample as this method needs it, or an `UnsuitableError` that says why it cannot be."""
    method, formula = untuned(recipe), sample.design.formula
    if sample.task not in method.tasks:
        kinds = {"regression": "a numeric", "classification": "a class", "survival": "a censored"}
        raise UnsuitableError(f"{method.name} does not model {kinds[sample.task]} response.")
    smooth = not sample.design.is_plain and any(
        variable.startswith(("s(", "lo(")) for variable in formula.variables
    )
    needs = {
        "weights": (sample.weights is not None, "weights. Omit them"),
        "offset": (sample.offset is not None, "offset(). Make it a predictor, or use glm"),
        "strata": (sample.strata is not None, "strata(). Use the column as a predictor"),
        "smooths": (smooth, "s() or lo() terms. Use gam, or a basis such as ns(x, 4)"),
        "counts": (
            sample.task == "regression" and sample.y.ndim > 1,
            'a response of several columns. Fit one at a time, or use glm(family="binomial")',
        ),
    }
    for feature, (present, remedy) in needs.items():
        if present and feature not in method.accepts:
            raise UnsuitableError(f"{method.name} cannot use {remedy}.")
    if is_sparse(sample.x) and "sparse" not in method.accepts:
        sample = sample.densified()
    return method.adapt(sample) if hasattr(method, "adapt") else sample


def _suited_parts(recipe: Method, parts: Parts) -> Parts:
    method, parts = untuned(recipe), replace(parts, preview=suited(recipe, parts.preview))
    labels = getattr(getattr(recipe, "cv", None), "labels", None)
    if labels is not None and len(labels) != len(parts):
        raise SettingError(
            f"`cv` has {len(labels):,} labels, but {len(parts):,} rows are used. For a table in "
            "parts, put the labels in a column and give its name."
        )
    return method.adapt_parts(parts) if hasattr(method, "adapt_parts") else parts


def require_predictors(name: str, sample: Sample) -> None:
    if sample.x.shape[1] == 0:
        raise UnsuitableError(f"{name} needs at least one predictor. Add one after the ~.")
