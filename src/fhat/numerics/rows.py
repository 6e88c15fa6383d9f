"""The rows of a problem, in memory or in parts. A solver asks each part for a summary."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from fhat.numerics.arrays import Array, Floats

Result = TypeVar("Result")


class Part(NamedTuple):
    x: Floats  # no column of ones
    y: Array
    weights: Floats | None = None  # all positive
    offset: Floats | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """A function given to `each` may be sent to another machine, so it must not hold the rows."""

    preview: Part  # every row if they are in memory, and otherwise some from each part
    count: int
    visit: Callable[[Callable[[Part], Any]], Iterable[Any]] | None = None

    @classmethod
    def of(
        cls, x: Floats, y: Array, weights: Floats | None = None, offset: Floats | None = None
    ) -> "Rows":
        return cls(Part(x, y, weights, offset), len(x))

    @property
    def in_memory(self) -> bool:
        return self.visit is None

    @property
    def typical_weight(self) -> float:
        return 1.0 if self.preview.weights is None else float(self.preview.weights.mean())

    def each(self, function: Callable[[Part], Result]) -> Iterable[Result]:
        """One pass over the parts, in order."""
        return [function(self.preview)] if self.visit is None else self.visit(function)

    def changed(self, change: Callable[[Part], Part]) -> "Rows":
        def visit(function: Callable[[Part], Any]) -> Iterable[Any]:
            return self.each(lambda part: function(change(part)))

        return Rows(change(self.preview), self.count, None if self.in_memory else visit)


def add_up(summaries: Iterable[Any]) -> Any:
    """Numbers or arrays; or tuples of them, place by place."""

    def add(a: Any, b: Any) -> Any:
        return tuple(map(add, a, b)) if isinstance(a, tuple) else a + b

    return reduce(add, summaries)
