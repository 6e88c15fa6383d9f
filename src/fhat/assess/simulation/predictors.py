"""Where a scenario's predictors come from: a fixed design, or the user's sampler."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.data.columns import Factor
from fhat.data.frame import as_frame, is_table
from fhat.errors import DataError, SettingError, count
from fhat.numerics.arrays import Floats

_GENERATOR_NAMES = {"rng", "random", "generator", "gen", "random_state", "rs", "g", "r"}
_EXAMPLE = "x=lambda n, rng: rng.uniform(size=(n, 2))"


def as_matrix(values: Any, role: str) -> Floats:
    """A read-only copy, of finite numbers in rows. A vector is one column."""
    if is_table(values):
        frame = as_frame(values)
        columns: dict[str, Any] = {name: frame.column(name) for name in frame.names}
        for name, column in columns.items():
            if isinstance(column, Factor):
                raise DataError(f"`{name}` in {role} is not numeric. Code it as numbers.")
        values = np.transpose(list(columns.values()))
    try:
        matrix = np.array(values, float, order="C")
    except (TypeError, ValueError):
        raise DataError(f"{role} is not an array of numbers. Give rows by columns.") from None
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.size == 0:
        raise DataError(f"{role} has shape {matrix.shape}. Give one or more rows by columns.")
    if not np.isfinite(matrix).all():
        row = np.isfinite(matrix).all(axis=1).argmin() + 1
        raise DataError(f"{role} has a missing or infinite value in row {row}. Give finite ones.")
    matrix.flags.writeable = False
    return matrix


@dataclass(frozen=True, eq=False)
class FixedDesign:
    rows: Floats

    def draw(self, n: int, random: np.random.Generator) -> Floats:
        """The design itself; or, for another `n`, some of its rows."""
        if n == len(self.rows):
            return self.rows
        return self.rows[random.choice(len(self.rows), n, replace=n > len(self.rows))]


@dataclass(frozen=True, eq=False)
class Sampler:
    call: Callable[[int, np.random.Generator], Any]
    takes_size: bool = True

    @classmethod
    def of(cls, sampler: Any) -> "Sampler":
        """From a SciPy distribution, or a function of the row count, a generator, or both."""
        if hasattr(sampler, "rvs"):
            return cls(lambda n, random: sampler.rvs(size=n, random_state=random))
        roles = _roles(sampler)
        by_place = [role for role, each in roles.items() if each.kind is each.POSITIONAL_ONLY]
        by_name = {each.name: role for role, each in roles.items() if role not in by_place}

        def call(n: int, random: np.random.Generator) -> Any:
            seed = int(random.integers(2**32)) if "seed" in roles else None
            values = {"size": n, "generator": random, "seed": seed}
            return sampler(*map(values.get, by_place), **{k: values[v] for k, v in by_name.items()})

        return cls(call, "size" in roles)

    def draw(self, n: int, random: np.random.Generator) -> Floats:
        rows = as_matrix(self.call(n, random), "What the sampler `x` returned")
        if len(rows) == n:
            return rows
        if self.takes_size:
            raise DataError(
                f"The sampler `x` was asked for {count(n, 'row')}, but returned {len(rows):,}. "
                f"Write it as in {_EXAMPLE}."
            )
        more = [self.draw(len(rows), random) for _ in range((n - 1) // len(rows))]
        return np.concatenate([rows, *more])[:n]


def _roles(sampler: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Which parameters take the row count, the generator or a seed: by name, else by order."""
    refusal = SettingError(f"The sampler `x` must take a row count and a generator: {_EXAMPLE}.")
    try:
        parameters = inspect.signature(sampler).parameters.values()
    except ValueError:
        raise refusal from None
    roles: dict[str, inspect.Parameter] = {}
    for each in parameters:
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        if each.name in _GENERATOR_NAMES or each.name == "seed":
            role = "seed" if each.name == "seed" else "generator"
        elif each.default is each.empty or each.name in ("n", "size"):
            role = "generator" if "size" in roles else "size"
        else:
            continue
        if roles.setdefault(role, each) is not each:
            raise refusal
    return roles
