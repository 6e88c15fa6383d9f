"""Declaring a method's settings, and checking the values that users give them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from fhat.errors import SettingError, listing
from fhat.numerics.randomness import RRandom, Seed

# Given a setting's name and value, returns the value in its standard type or raises.
Check: TypeAlias = Callable[[str, Any], Any]


@dataclass(frozen=True)
class Knob:
    """How a tunable setting relates to flexibility, and how to plot it."""

    flexible: Literal["higher", "lower"]
    log: bool


def setting(default: Any, check: Check) -> Any:
    return field(default=default, metadata={"check": check})


def knob(
    check: Check, flexible: Literal["higher", "lower"], log: bool = False, default: Any = None
) -> Any:
    """A setting that cross-validation chooses when it is given several values, or is None."""
    return field(default=default, metadata={"check": check, "knob": Knob(flexible, log)})


def knobs_of(method: Any) -> dict[str, Knob]:
    return {f.name: f.metadata["knob"] for f in fields(method) if "knob" in f.metadata}


def refuse(name: str, value: object, wanted: str) -> SettingError:
    shown = value.item() if isinstance(value, np.generic) else value
    return SettingError(f"{name}={repr(shown)[:60]} is not allowed. Use {wanted}.")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def whole(least: int = 1, most: int = 10**9) -> Check:
    def check(name: str, value: Any) -> int:
        if not (_is_number(value) and value == int(value) and least <= value <= most):
            end = f"to {most:,}" if most < 10**9 or (_is_number(value) and value > most) else "up"
            raise refuse(name, value, f"a whole number from {least} {end}")
        return int(value)

    return check


def real(
    least: float = -math.inf,
    most: float = math.inf,
    above: float = -math.inf,
    below: float = math.inf,
) -> Check:
    def check(name: str, value: Any) -> float:
        if not (_is_number(value) and least <= value <= most and above < value < below):
            limits = {"at least": least, "above": above, "at most": most, "below": below}
            words = [f"{word} {limit:g}" for word, limit in limits.items() if math.isfinite(limit)]
            raise refuse(name, value, f"a number {' and '.join(words)}".strip())
        return float(value)

    return check


def one_of(*options: str) -> Check:
    """Letter case does not matter."""

    def check(name: str, value: Any) -> str:
        for option in options:
            if isinstance(value, str) and value.casefold() == option.casefold():
                return option
        raise refuse(name, value, listing(options, len(options), quote='"', last="or"))

    return check


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
    return bool(value)


def level_value(name: str, value: Any) -> Any:
    """One of a factor's levels."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float):
        raise refuse(name, value, "one of the response's classes")
    return value


def seed_value(name: str, value: Any) -> Seed:
    return value.copy() if isinstance(value, RRandom) else whole(0, 2**64)(name, value)


share = real(above=0, below=1)
