"""R's expression syntax: text to a tree, and a tree back to the text that R would print.

One grammar serves the formula's algebra and the arithmetic inside it. Python's parser cannot: it
ranks `^`, `&` and `!` differently, and refuses names such as `Sepal.Length` and `class`.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from fhat.errors import FormulaError

MOST_CHARACTERS = 1_000_000
MOST_NESTING = 60

# Binding strengths, as in R. Operators of one strength are gathered in one flat `Chain`.
_BINARY = {
    "~": 1, "|": 2, "&": 3, "==": 5, "!=": 5, "<": 5, "<=": 5, ">": 5, ">=": 5,
    "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, "%%": 8, "%/%": 8, ":": 9, "^": 11,
}  # fmt: skip
_UNARY = {"~": 2, "!": 4, "-": 10, "+": 10}
_UNSPACED = {"/", ":", "^", "%%", "%/%"}
_CONSTANTS = {"TRUE": True, "FALSE": False, "True": True, "False": False, "Inf": float("inf")}
_RESERVED = {*_CONSTANTS, "if", "else", "for", "in", "while", "function", "NULL", "NA", "."}

_NAME = r"(?:[^\W\d]|\.(?!\d))(?:[\w.]|[^\x00-\xa0\u2000-\u206f\u3000])*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?(?![\w.])
    |(?P<name>{_NAME})
    |`(?P<quoted>(?:[^`\\]|\\.)+)`
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|[=!<>]=|%in%|%/?%|[-+*/:^~&|!<>(),=])
    |(?P<other>\S))""",
    re.VERBOSE | re.DOTALL,
)
_IS_NAME = re.compile(_NAME).fullmatch


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Dot:
    """Every column that is not in the response."""


@dataclass(frozen=True)
class Constant:
    value: float | str | bool


@dataclass(frozen=True)
class Call:
    """A function call. Parentheses are a call of the function ""."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()


@dataclass(frozen=True)
class Prefix:
    operator: str
    operand: "Node"


@dataclass(frozen=True)
class Chain:
    """Operations of one strength, left to right. Flat, so that a sum of any length is shallow."""

    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]


Node: TypeAlias = Name | Dot | Constant | Call | Prefix | Chain


def quoted(name: str) -> str:
    """A column's name as it is written in a formula."""
    if _IS_NAME(name) and name not in _RESERVED:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def deparse(node: Node) -> str:
    match node:
        case Name(name):
            return quoted(name)
        case Dot():
            return "."
        case Constant(bool(value)):
            return "TRUE" if value else "FALSE"
        case Constant(str(value)):
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        case Constant(value):
            short = f"{value:.15g}"
            return short.replace("inf", "Inf") if float(short) == value else repr(value)
        case Prefix(operator, operand):
            return operator + deparse(operand)
        case Chain(first, rest):
            steps = ((op if op in _UNSPACED else f" {op} ") + deparse(right) for op, right in rest)
            return deparse(first) + "".join(steps)
    named = (f"{quoted(key)} = {deparse(value)}" for key, value in node.keywords)
    return f"{node.function}({', '.join([*map(deparse, node.arguments), *named])})"


def walk(node: Node) -> Iterator[Node]:
    """A node and all those below it, in reading order."""
    yield node
    match node:
        case Prefix(_, operand):
            yield from walk(operand)
        case Chain(first, rest):
            for child in (first, *(right for _, right in rest)):
                yield from walk(child)
        case Call(_, arguments, keywords):
            for child in (*arguments, *(value for _, value in keywords)):
                yield from walk(child)


def names_in(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(
            f"The formula is longer than the limit of {MOST_CHARACTERS:,} characters. "
            "Use `.` for all the other columns."
        )
    parser = _Parser(text)
    node = parser.expression(0, 0)
    parser.expect("end")
    return node


class _Parser:
    """Precedence climbing over (kind, text, position) tokens."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.tokens = [self._token(match) for match in _TOKEN.finditer(text.rstrip())]
        self.tokens += [("end", "", len(text))] * 2

    @staticmethod
    def _token(match: re.Match[str]) -> tuple[str, str, int]:
        kind = str(match.lastgroup)
        value = match[kind]
        return (value.replace("**", "^") if kind == "symbol" else kind), value, match.start(kind)

    @property
    def kind(self) -> str:
        return self.tokens[self.at][0]

    def accept(self, kind: str) -> bool:
        found = self.kind == kind
        self.at += found
        return found

    def expect(self, kind: str) -> None:
        if not self.accept(kind):
            raise self.unexpected()

    def unexpected(self) -> FormulaError:
        kind, value, position = self.tokens[self.at]
        before = self.text[max(position - 30, 0) : position].strip()
        if kind == "end":
            return FormulaError(
                f"The formula stops too soon, after '{before}'. "
                "Close each bracket, and end with a term, as in 'y ~ x'."
            )
        shown = value if value.isascii() else f"{value} ({unicodedata.name(value[0], '?').lower()})"
        remedy = "Join terms with +, and put backticks around a name with spaces or symbols"
        if kind == "=":
            remedy = "Write ~ between the response and the predictors, and == to compare"
        place = f"after '{before}'" if before else "at its start"
        return FormulaError(f"The formula has an unexpected '{shown}' {place}. {remedy}.")

    def expression(self, weakest: int, depth: int) -> Node:
        if depth > MOST_NESTING:
            raise FormulaError(
                f"The formula is nested more than {MOST_NESTING} deep. Compute a column first."
            )
        node = self.operand(depth + 1)
        while (strength := _BINARY.get(self.kind, -1)) >= weakest:
            rest = []
            while _BINARY.get(operator := self.kind) == strength:
                self.at += 1
                # Only ^ groups from the right.
                rest.append((operator, self.expression(strength + (operator != "^"), depth + 1)))
            node = Chain(node, tuple(rest))
        return node

    def operand(self, depth: int) -> Node:
        kind, value, _ = self.tokens[self.at]
        if kind not in ("number", "string", "quoted", "name", "(", *_UNARY):
            raise self.unexpected()
        self.at += 1
        if kind in _UNARY:
            return Prefix(kind, self.expression(_UNARY[kind], depth))
        if kind == "(":
            inner = self.expression(2, depth)
            self.expect(")")
            return Call("", (inner,))
        if kind == "number":
            if float(value) == float("inf"):
                raise FormulaError(f"The number {value[:30]} is too large. Rescale the column.")
            return Constant(float(value))
        if kind == "string":
            return Constant(_unescaped(value[1:-1]))
        if kind == "quoted":
            return Name(_unescaped(value))
        if self.accept("("):
            return self.call(value, depth)
        if value in _CONSTANTS:
            return Constant(_CONSTANTS[value])
        return Dot() if value == "." else Name(value)

    def call(self, function: str, depth: int) -> Call:
        arguments: list[Node] = []
        keywords: list[tuple[str, Node]] = []
        while not self.accept(")"):
            if arguments or keywords:
                self.expect(",")
            if self.kind == "name" and self.tokens[self.at + 1][0] == "=":
                key = self.tokens[self.at][1]
                self.at += 2
                keywords.append((key, self.expression(2, depth)))
            else:
                arguments.append(self.expression(2, depth))
        return Call(function, tuple(arguments), tuple(keywords))


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\`'\"])", r"\1", text)
