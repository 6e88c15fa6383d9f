"""The algebra of R's formulas: from `y ~ (a + b)^2 - b` to a list of terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from fhat.data.syntax import (
    Call,
    Chain,
    Constant,
    Dot,
    Name,
    Node,
    Prefix,
    deparse,
    names_in,
    parse,
    quoted,
    walk,
)
from fhat.errors import FormulaError

MOST_TERMS = 100_000

_Terms: TypeAlias = list[frozenset[str]]


@dataclass(frozen=True)
class Formula:
    """Syntax only. A variable is the text of an expression, such as `x` or `log(x)`."""

    response: str | None
    terms: tuple[tuple[str, ...], ...]  # lowest degree first; several variables are an interaction
    intercept: bool = True
    offsets: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def bare_columns(self) -> tuple[str, ...] | None:
        """The columns' names, if each term is just a column."""
        if any(len(term) > 1 for term in self.terms):
            return None
        nodes = [Name(text) if text.isidentifier() else parse(text) for text in self.variables]
        names = tuple(node.name for node in nodes if isinstance(node, Name))
        return names if len(names) == len(nodes) else None

    def __str__(self) -> str:
        parts = [*(":".join(term) for term in self.terms), *self.offsets, *self.strata]
        right = " + ".join(parts or "1") + ("" if self.intercept else " - 1")
        return f"{self.response or ''} ~ {right}".strip()


def sides(text: str) -> tuple[Node | None, Node]:
    match parse(text):
        case Prefix("~", right):
            return None, right
        case Chain(left, (("~", right),)):
            return left, right
    raise FormulaError(
        f"The formula '{text[:80]}' needs one ~ between the response and the predictors, "
        "as in 'y ~ x + z'."
    )


@lru_cache(maxsize=256)
def columns_named(text: str) -> tuple[tuple[str, ...], bool]:
    """The columns that a formula spells out, and whether it has a `.` for the others."""
    tree = parse(text)
    return tuple(names_in(tree)), any(isinstance(node, Dot) for node in walk(tree))


@lru_cache(maxsize=64)
def expand(text: str, dot: tuple[str, ...]) -> Formula:
    """`dot` names the columns that `.` may stand for."""
    left, right = sides(text)
    response = None if left is None else deparse(left)
    # As in R, `.` also passes over a column named like a function in the response.
    parts = [] if left is None else list(walk(left))
    taken = {getattr(node, "name", None) or getattr(node, "function", None) for node in parts}
    algebra = _Algebra([name for name in dot if name not in taken])
    terms = [
        tuple(sorted(term, key=algebra.order.__getitem__))
        for term in algebra.terms(right)
        if term != {response}
    ]
    terms.sort(key=len)
    special = {}
    for function in ("offset", "strata"):
        found = [term for term in terms if any(v.startswith(f"{function}(") for v in term)]
        if any(len(term) > 1 for term in found):
            raise FormulaError(f"{function}() cannot be part of an interaction. Add it with +.")
        special[function] = tuple(term[0] for term in found)
        terms = [term for term in terms if term not in found]
    return Formula(response, tuple(terms), algebra.intercept, special["offset"], special["strata"])


class _Algebra:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.order: dict[str, int] = {}  # variables by first appearance
        self.intercept = True
        self.work = 0

    def terms(self, node: Node, removing: bool = False) -> _Terms:
        match node:
            case Dot():
                return [self._variable(quoted(name)) for name in self.dot]
            case Call("", (inner,)) | Prefix("+", inner):
                return self.terms(inner, removing)
            case Prefix("-", inner):
                self.terms(inner, not removing)
                return []
            case Constant(float(value)) if value in (0, 1):
                self.intercept = (value == 1) != removing
                return []
            case Name() | Call():
                return [self._variable(deparse(node))]
            case Chain(first, rest) if rest[0][0] in "+-":
                total = dict.fromkeys(self.terms(first, removing))
                for operator, right in rest:
                    for term in self.terms(right, removing != (operator == "-")):
                        if operator == "-":
                            total.pop(term, None)
                        else:
                            total[term] = None
                return self._distinct(total)
            case Chain(first, rest) if rest[0][0] in ("*", "/", ":", "^", "%in%"):
                terms = self.terms(first, removing)
                for operator, right in rest:
                    terms = self._combine(terms, operator, right, removing)
                return terms
            case Constant(str(name)):
                raise FormulaError(f"Quote a column's name with backticks: {quoted(name)}.")
        text = deparse(node)[:80]
        raise FormulaError(f"'{text}' is not a model term. For arithmetic, write I({text}).")

    def _combine(self, left: _Terms, operator: str, node: Node, removing: bool) -> _Terms:
        if operator == "^":
            power = node.value if isinstance(node, Constant) else None
            if not (isinstance(power, float) and power >= 1 and power.is_integer()):
                raise FormulaError(
                    f"^ crosses terms, so '{deparse(node)[:80]}' must be a whole number from 1 up. "
                    "For a power, write I(x^0.5)."
                )
            crossed = left
            for _ in range(min(int(power), len(left)) - 1):
                crossed = self._products(left, crossed)
            return crossed
        if isinstance(node, Constant) and not isinstance(node.value, str):
            raise FormulaError(
                f"{operator} joins terms, not numbers. For arithmetic, write "
                f"I(x {operator} {deparse(node)})."
            )
        right = self.terms(node, removing)
        if operator == ":":
            return self._products(left, right)
        if operator == "*":
            return self._distinct([*left, *right, *self._products(left, right)])
        if operator == "/":
            return self._distinct([*left, *self._products([frozenset().union(*left)], right)])
        return self._products(left, [frozenset().union(*right)])

    def _variable(self, text: str) -> frozenset[str]:
        self.order.setdefault(text, len(self.order))
        return frozenset([text])

    def _products(self, left: _Terms, right: _Terms) -> _Terms:
        self._charge(len(left) * len(right))
        return self._distinct(a | b for a in left for b in right)

    def _distinct(self, terms: Iterable[frozenset[str]]) -> _Terms:
        distinct = list(dict.fromkeys(terms))
        self._charge(len(distinct) if len(distinct) <= MOST_TERMS else 100 * MOST_TERMS)
        return distinct

    def _charge(self, work: int) -> None:
        self.work += work
        if self.work > 10 * MOST_TERMS:
            raise FormulaError(
                f"The formula expands past the limit of {MOST_TERMS:,} terms. "
                "Use a lower power, or cross fewer columns."
            )
