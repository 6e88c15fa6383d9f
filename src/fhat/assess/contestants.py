"""Who takes part in a comparison: methods on one sample, or fits brought onto common rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from fhat.assess.cross_validation import require_fit
from fhat.core.fit import Fit
from fhat.core.protocols import Method
from fhat.core.public import PublicMethod, suited
from fhat.core.tuner import untuned
from fhat.data.sample import Sample
from fhat.data.syntax import Call, Name, deparse, parse
from fhat.errors import DataError, SettingError, UnsuitableError, count, listing
from fhat.models import catalogue
from fhat.models.foreign import Foreign, is_estimator
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed

_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda values: 10**values,
    "sqrt": lambda values: np.square(np.maximum(values, 0)),
}


@dataclass(frozen=True, eq=False)
class Contestant:
    label: str
    recipe: Method
    sample: Sample
    fit: Fit | None = None  # on all its rows, if the user made it already
    inverse: str = ""  # the transformation to undo, to reach the shared scale

    def on_shared_scale(self, predictions: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return _INVERSES[self.inverse](predictions) if self.inverse else predictions


def from_catalogue(
    sample: Sample, methods: Any, tuning: Mapping[str, Any]
) -> tuple[list[Contestant], dict[str, str]]:
    """The methods that suit the sample, and the reason for each that does not.

    `tuning` holds options for every method that tunes, such as the seed.
    """
    contestants, skipped = [], {}
    for label, recipe in _recipes(methods, tuning).items():
        if methods is None and "unsupervised" in recipe.tasks:
            continue
        try:
            adapted = suited(recipe, sample)
            if adapted.task != sample.task:
                name = sample.design.response
                raise UnsuitableError(f"It takes `{name}` as classes. Write factor({name}).")
            too_slow = getattr(untuned(recipe), "too_slow", None)
            if methods is None and too_slow and (reason := too_slow(adapted)):
                raise UnsuitableError(reason)
        except UnsuitableError as reason:
            skipped[label] = str(reason)
        else:
            contestants.append(Contestant(label, recipe, adapted))
    return contestants, skipped


def _recipes(methods: Any, tuning: Mapping[str, Any]) -> dict[str, Method]:
    entries = catalogue.entries().values()
    variants = {
        label: (entry, settings) for entry in entries for label, settings in entry.variants.items()
    }
    if methods is None:
        methods = list(variants)
    elif isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",") if name.strip()]
    elif is_estimator(methods) or not isinstance(methods, Iterable):
        methods = [methods]

    def build(function: PublicMethod, settings: Mapping[str, Any]) -> Method:
        options = {name: value for name, value in tuning.items() if name in function.defaults}
        return function.build(**(options | dict(settings)))

    recipes: dict[str, Method] = {}
    for method in methods:
        given = (
            methods[method]
            if isinstance(methods, Mapping)
            else method
            if is_estimator(method)
            else {}
        )
        if is_estimator(given):
            label = (
                method
                if isinstance(method, str)
                else " ".join(repr(given).split())[:60].removesuffix("()")
            )
            recipes[label if label not in recipes else f"{label} {len(recipes) + 1}"] = Foreign(
                given, tuning["seed"]
            )
            continue
        own = dict(given)
        if isinstance(method, str) and method in variants and "method" not in own:
            entry, settings = variants[method]
            recipes[method] = build(entry.function, {**settings, **own})
        elif method != "baseline":
            function = catalogue.find(own.pop("method", method))
            labelled = isinstance(methods, Mapping) and isinstance(method, str)
            recipes[method if labelled else function.__name__] = build(function, own)
    if not recipes:
        raise SettingError(
            '`methods` is empty. Name some, as in methods=["lm", "knn"], or omit it.'
        )
    return recipes


def from_fits(fits: Any, seed: Seed) -> tuple[list[Contestant], Sample, list[str]]:
    """Contestants on the rows that all fits used, a sample with the shared response, and notes."""
    if not isinstance(fits, Mapping):
        listed = [require_fit(fit, "compare") for fit in fits]
        fits = {f"{fit.method.name}: {fit.design.text}": fit for fit in listed}
        if len(fits) < len(listed):
            fits = {f"{at}. {fit.method.name}": fit for at, fit in enumerate(listed, 1)}
    foreign = {label: Foreign(each, seed) for label, each in fits.items() if is_estimator(each)}
    first = next((fit.sample for fit in fits.values() if isinstance(fit, Fit)), None)
    if first is not None:
        fits = {**fits, **{label: Fit.of(m, suited(m, first)) for label, m in foreign.items()}}
    if not fits:
        raise SettingError('There are no fits to compare. Pass {"name": fit, ...}.')
    samples = [require_fit(fit, "compare").sample for fit in fits.values()]
    if not all(sample.frame.index.equals(samples[0].frame.index) for sample in samples):
        raise DataError("The fits were made on different tables. Fit them all to the same one.")

    notes = []
    shared = reduce(np.intersect1d, [sample.frame.positions for sample in samples])
    if len(shared) == 0:
        raise DataError("The fits have no complete row in common. Fill in the missing values.")
    if any(len(sample) > len(shared) for sample in samples):
        notes.append(
            f"The comparison uses the {count(len(shared), 'row')} that every fit could use."
        )
        samples = [s.relearn(np.searchsorted(s.frame.positions, shared)) for s in samples]
    else:
        notes += dict.fromkeys(note for sample in samples for note in sample.notes)

    reference, inverses = _shared_response(samples)
    if any(inverses):
        notes.append(
            f"Predictions of a transformed response are taken back to the scale of "
            f"`{reference.design.response}`, with no correction for bias."
        )
    contestants = [
        Contestant(str(label), fit.recipe, sample, fit, inverse)
        for (label, fit), sample, inverse in zip(fits.items(), samples, inverses, strict=True)
    ]
    return contestants, reference, notes


def _shared_response(samples: list[Sample]) -> tuple[Sample, list[str]]:
    """A sample whose response all predictions can be scored on, and what each must undo."""
    first = samples[0]

    def same(sample: Sample, values: Floats, other: Floats) -> bool:
        alike = sample.task == first.task and sample.design.classes == first.design.classes
        return alike and values.shape == other.shape and np.allclose(values, other, 1e-9, 1e-12)

    if all(same(sample, sample.y, first.y) for sample in samples):
        return first, [""] * len(samples)
    inverses, columns, raw = [], [], []
    for sample in samples:
        match parse(sample.design.response):
            case Call(function, (Name() as column,), ()) if function in _INVERSES:
                inverses.append(function)
                columns.append(deparse(column))
                raw.append(_INVERSES[function](sample.y))
            case _:
                inverses.append("")
                columns.append(sample.design.response)
                raw.append(sample.y)
    if not all(same(sample, values, raw[0]) for sample, values in zip(samples, raw, strict=True)):
        responses = dict.fromkeys(f"`{s.design.response}` ({s.task})" for s in samples)
        raise DataError(
            f"The fits predict different responses, or different values of one: "
            f"{listing(responses, quote='')}. Fit them all to the same column, or its log or root."
        )
    design = replace(first.design, formula=replace(first.design.formula, response=columns[0]))
    return replace(first, design=design, y=raw[0]), inverses
