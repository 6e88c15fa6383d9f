"""Which terms of a formula are smooth, and the basis that each gets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fhat.core.settings import real, whole
from fhat.data.design import Term
from fhat.data.formula import columns_named
from fhat.data.sample import Sample
from fhat.data.syntax import Call, Constant, deparse, names_in, parse
from fhat.errors import DataError, FormulaError, SettingError
from fhat.models.smooth.loess import require_neighbours
from fhat.numerics.arrays import Floats
from fhat.numerics.local_regression import graded_points
from fhat.numerics.spline_rows import SplineBasis
from fhat.numerics.wiggles import Smoother

LEAST_DISTINCT = 10  # for a predictor to get a smooth without being asked
MOST_KNOTS = 1000
_MOST_DEFAULT_KNOTS = 160
_SATURATED = 0.75  # the share of its basis beyond which a smooth is cramped
_CHECKS = {
    "df": real(least=1, most=MOST_KNOTS / 5),
    "k": whole(3, MOST_KNOTS),
    "span": real(above=0, most=1e6),
    "degree": whole(1, 2),
}


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    label: str
    term: Term
    distinct: tuple[Floats, ...]  # each column's values
    knots: int  # along each column
    df: float | None = None
    span: float | None = None
    degree: int = 1
    may_grow: bool = False

    @property
    def is_straight(self) -> bool:
        sizes = [len(values) for values in self.distinct]
        return self.df == 1 or min(sizes) < 2 or sizes == [2]

    def smoother(self) -> Smoother:
        columns = tuple(range(self.term.columns.start, self.term.columns.stop))
        basis = SplineBasis(columns, tuple(map(self._knots, self.distinct)))
        return Smoother(basis, self.df, self.span, self.degree)

    def _knots(self, distinct: Floats) -> Floats:
        if self.span is not None:
            return graded_points(distinct, self.knots)
        places = np.linspace(0, len(distinct) - 1, min(self.knots, len(distinct)))
        return np.unique(np.interp(places, np.arange(len(distinct)), distinct))

    def is_cramped(self, df: float) -> bool:
        """Whether REML would have used more knots than it had."""
        chosen = self.df is None and self.span is None
        return chosen and self.knots < len(self.distinct[0]) and df > _SATURATED * (self.knots - 1)

    def grown(self, rows: int) -> int:
        """The number of knots to try if it is cramped."""
        most = min(_MOST_DEFAULT_KNOTS, rows // 3) if self.may_grow else 0
        return max(self.knots, min(2 * self.knots, most))


def is_smooth(variable: str) -> bool:
    return variable.startswith(("s(", "lo("))


def smooth_terms(sample: Sample, auto: bool | None) -> list[SmoothTerm]:
    """Those that the formula marks; if it marks none, under `auto`, each suitable predictor."""
    design = sample.design
    marked = [term for term in design.terms if any(map(is_smooth, term.variables))]
    if marked:
        return [_marked(term, sample) for term in marked]
    if not (columns_named(design.text)[1] if auto is None else auto):
        return []
    found = []
    for term in design.terms:
        alone = len(term.variables) == 1 and term.columns.stop == term.columns.start + 1
        if alone and term.label not in design.levels:
            distinct = np.unique(sample.x[:, term.columns.start])
            if len(distinct) >= LEAST_DISTINCT:
                label, knots = f"s({term.label})", _default_knots(len(sample))
                found.append(SmoothTerm(label, term, (distinct,), knots, may_grow=True))
    return found


def _default_knots(rows: int) -> int:
    return min(max(round(1.5 * rows ** (1 / 3)), 10), 40)


def _marked(term: Term, sample: Sample) -> SmoothTerm:
    if len(term.variables) > 1:
        raise FormulaError(
            f"`{term.label}` crosses a smooth with another term, which an additive model cannot "
            "fit. Use lo(x, z) for a surface, or a basis that can be crossed, as in ns(x, 4) * g."
        )
    call = parse(term.label)
    assert isinstance(call, Call)
    given, x = _arguments(call), sample.x[:, term.columns]
    distinct = tuple(np.unique(column) for column in x.T)
    if call.function == "lo":
        if len(distinct) > 2:
            raise FormulaError(f"`{term.label}` has over two columns. Use fewer, or use loess.")
        span, degree = given.get("span", 0.5), given.get("degree", 1)
        require_neighbours(f"`{term.label}`", span, degree, *x.shape)
        knots = min(max(round(12 / span), 40), 400) if len(distinct) == 1 else 14
        return SmoothTerm(term.label, term, distinct, knots, span=span, degree=degree)
    if "df" not in given:
        knots = given.get("k", _default_knots(len(x)))
        return SmoothTerm(term.label, term, distinct, knots, may_grow="k" not in given)
    df, values = given["df"], len(distinct[0])
    knots = given.get("k", max(64, round(5 * df)))
    if df > max(min(values, knots) - 1, 1):
        lacking = f"the training rows have {values}" if values <= knots else f"k is {knots}"
        raise DataError(
            f"`{term.label}` needs {np.ceil(df) + 1:g} distinct values as knots, but {lacking}. "
            f"Use at most {max(min(values, knots) - 1, 1)} degrees of freedom."
        )
    return SmoothTerm(term.label, term, distinct, knots, df)


def _arguments(call: Call) -> dict[str, Any]:
    """The settings in s(x, df, k) or lo(x, z, span, degree), checked."""
    unnamed = [node for node in call.arguments if not names_in(node)]
    names = ("df", "k") if call.function == "s" else ("span", "degree")
    given = {}
    for name, node in (*zip(names, unnamed, strict=False), *call.keywords):
        if name not in _CHECKS:
            continue
        value = node.value if isinstance(node, Constant) else deparse(node)
        try:
            given[name] = _CHECKS[name](name, value)
        except SettingError as error:
            raise FormulaError(f"In `{deparse(call)}`, {error}") from None
    return given
