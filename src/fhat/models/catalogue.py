"""Every method, gathered from the `METHODS` of each family's folder."""

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import fhat.models
from fhat.core.public import PublicMethod
from fhat.errors import SettingError, suggestion


@dataclass(frozen=True)
class Entry:
    name: str
    module: str  # within the family's folder; imported only when the method is used
    chapter: int
    # What a default comparison runs: settings by label. None is the method as it comes, and {}
    # is a method that runs only on request.
    compared: Mapping[str, Mapping[str, Any]] | None = None
    family: str = field(default="", compare=False)

    @property
    def function(self) -> PublicMethod:
        module = importlib.import_module(f"fhat.models.{self.family}.{self.module}")
        return getattr(module, self.name)

    @property
    def variants(self) -> Mapping[str, Mapping[str, Any]]:
        return {self.name: {}} if self.compared is None else self.compared


@cache
def entries() -> dict[str, Entry]:
    """By name, in the book's order."""
    found = [
        Entry(entry.name, entry.module, entry.chapter, entry.compared, family.name)
        for family in pkgutil.iter_modules(fhat.models.__path__)
        if family.ispkg
        for entry in importlib.import_module(f"fhat.models.{family.name}").METHODS
    ]
    return {entry.name: entry for entry in sorted(found, key=lambda entry: entry.chapter)}


def find(method: str | PublicMethod) -> PublicMethod:
    """A method's public function, from its name or the function itself."""
    if isinstance(method, PublicMethod):
        return method
    name = str(method).strip().casefold().replace("-", "_")
    if name not in entries():
        raise SettingError(f"There is no method `{method}`. {suggestion(name, list(entries()))}")
    return entries()[name].function
