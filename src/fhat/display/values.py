"""What a result has to say, before any choice of medium."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import pandas as pd

Cls = TypeVar("Cls", bound=type)


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Doubt:
    """A reason not to trust the result; the printed twin of an `FhatWarning`."""

    text: str


@dataclass(frozen=True)
class Verbatim:
    """Lines whose spacing matters, such as code or a tree's rules."""

    text: str
    title: str = ""


@dataclass(frozen=True)
class Facts:
    """Labelled values. Numbers are formatted by the renderer."""

    items: Mapping[str, object]
    title: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of a frame; the index is not shown. Columns named `p_value` print as p-values."""

    frame: pd.DataFrame
    title: str = ""
    footnote: str = ""
    headings: Mapping[str, str] = field(default_factory=dict)
    most_rows: int = 60
    missing: str = "NA"  # what a missing number prints as
    right: Collection[str] = ()  # columns of text to align like numbers
    decimals: Mapping[str, int] = field(default_factory=dict)


Block: TypeAlias = Text | Doubt | Verbatim | Facts | Table


def shows_summary(cls: Cls) -> Cls:
    """Make a class with a `summary()` print as text, and show as HTML in a notebook.

    If it has `charts()`, it gets a `plot()` too.
    """

    def as_text(self: Any) -> str:
        from fhat.display.text import render

        return render(self.summary())

    def as_html(self: Any) -> str:
        from fhat.display.html import render

        return render(self.summary())

    def plot(self: Any, *arguments: Any, **options: Any) -> Any:
        """The result's picture, as a matplotlib Figure."""
        from fhat.display.figure import to_figure

        return to_figure(self.charts(*arguments, **options))

    methods: dict[str, Callable[..., Any]] = {"__repr__": as_text, "_repr_html_": as_html}
    if hasattr(cls, "charts") and not hasattr(cls, "plot"):
        methods["plot"] = plot
    for name, method in methods.items():
        setattr(cls, name, method)
    return cls


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    title: str
    blocks: Sequence[Block]
    finding: str = ""  # the result in plain words, shown first

    def summary(self) -> "Summary":
        return self
