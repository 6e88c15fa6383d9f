"""A model's values as JSON and arrays, and back.

Models nest one another in fields that no annotation fixes, so each value carries its own type.
Decoding builds only plain containers and fhat's own records; the file can name no function.
"""

import importlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from fhat.numerics.arrays import Array
from fhat.numerics.randomness import RRandom

_RECORD_MODULE = re.compile(r"(assess|core|data|models|numerics)(\.[a-z][a-z0-9_]*)+")
_NUMBER_KINDS = "biuf"


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._places: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        """Tuples are JSON lists. Every other container is an object whose first key is its kind."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in _NUMBER_KINDS:
            if self._places.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return {"array": self._places[id(value)]}
        if (names := _field_names(type(value))) is not None:
            kind = f"{type(value).__module__.removeprefix('fhat.')}.{type(value).__qualname__}"
            _record_type(kind)
            return {"record": kind, "fields": {n: self.encode(getattr(value, n)) for n in names}}
        match value:
            case tuple():
                return [self.encode(item) for item in value]
            case list():
                return {"list": self.encode(tuple(value))}
            case Mapping():
                return {"dict": self.encode(tuple(value.items()))}
            case slice():
                return {"slice": self.encode((value.start, value.stop, value.step))}
            case RRandom():
                state = value.twister.state["state"]
                return {"r_random": self.encode((value.seed, state["key"], state["pos"]))}
        raise TypeError(f"a {type(value).__name__} cannot be saved")


def decode(value: Any, arrays: Sequence[Array]) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    match value:
        case {"array": int(place)} if arrays[place].dtype.kind in _NUMBER_KINDS:
            return arrays[place]
        case {"record": str(kind), "fields": dict(members)}:
            return _record_type(kind)(**{name: decode(v, arrays) for name, v in members.items()})
    ((kind, content),) = value.items()
    return _BUILDERS[kind](decode(content, arrays))


def _field_names(kind: Any) -> Sequence[str] | None:
    if isinstance(kind, type) and is_dataclass(kind):
        return [field.name for field in fields(kind) if field.init]
    return getattr(kind, "_fields", None) if isinstance(kind, type) else None


def _record_type(name: str) -> Any:
    module, _, short = name.rpartition(".")
    if _RECORD_MODULE.fullmatch(module):
        kind = vars(importlib.import_module(f"fhat.{module}")).get(short)
        if _field_names(kind) is not None and kind.__module__ == f"fhat.{module}":
            return kind
    raise TypeError(f"`{name}` is not one of fhat's records")


def _r_random(parts: tuple[Any, ...]) -> RRandom:
    seed, key, position = parts
    if not 0 <= position <= len(key):
        raise ValueError("the random stream's position is out of range")
    stream = RRandom(seed)
    stream.twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
    return stream


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "list": list,
    "dict": dict,
    "slice": lambda parts: slice(*parts),
    "r_random": _r_random,
}
