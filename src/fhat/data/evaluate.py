"""Computes a formula's variables from a frame, by walking their syntax trees."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fhat.data.arguments import Learned, Misuse, Value, numbers
from fhat.data.calendar import spelled_day
from fhat.data.columns import Column, Factor, any_in_row, as_factor, is_missing, level_name
from fhat.data.frame import Frame
from fhat.data.functions import FUNCTIONS
from fhat.data.syntax import Call, Chain, Constant, Name, Node, Prefix, deparse, names_in, parse
from fhat.errors import DataError, FormulaError, listing, suggestion

# Names with R's meaning, unless the table has a column of that name.
BUILT_IN: dict[str, Value] = {"pi": float(np.pi), "T": True, "F": False}

_OTHER_NAMES = {"C": "factor", "standardize": "scale", "cr": "ns"}  # as patsy has them
_ARITHMETIC: dict[str, Any] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%%": np.mod,
    "%/%": np.floor_divide,
    "^": np.float_power,  # np.power's vector loops round less carefully, which costs NIST digits.
}  # fmt: skip
_COMPARISONS: dict[str, Any] = {
    "==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater,
    ">=": np.greater_equal,
}  # fmt: skip


class Evaluator:
    """`learned` maps a call's text to what the training rows taught it; gaps in it are filled."""

    def __init__(self, frame: Frame, learned: dict[str, Learned], fills: dict[str, Any]) -> None:
        self.frame, self.learned, self.fills = frame, learned, fills

    def variable(self, text: str) -> Column:
        """NaN only where an input is missing: anything else that is not finite is an error."""
        if text in self.frame and text.isidentifier():
            return self.column(text)
        node = parse(text)
        if isinstance(node, Name):
            return self.column(node.name)
        try:
            with np.errstate(all="ignore"):
                value = self._value(node)
        except Misuse as misuse:
            raise FormulaError(f"`{text}` {misuse}") from None
        if not isinstance(value, Factor | np.ndarray):
            raise FormulaError(f"`{text}` does not use a column. Remove it, or name one.")
        self._refuse_undefined(node, value)
        return value

    def column(self, name: str) -> Column:
        column, fill = self.frame.column(name), self.fills.get(name)
        if fill is None or not (missing := is_missing(column)).any():
            return column
        if not isinstance(fill, str) and not isinstance(column, Factor):
            return np.where(missing, fill, column)
        found = as_factor(column)
        levels = found.levels if level_name(fill) in found.names else (*found.levels, fill)
        place = [level_name(level) for level in levels].index(level_name(fill))
        return Factor(np.where(missing, place, found.codes), levels, found.declared)

    def _refuse_undefined(self, node: Node, value: Column) -> None:
        bad = is_missing(value) if isinstance(value, Factor) else any_in_row(~np.isfinite(value))
        if not bad.any():
            return
        inputs = {name: self.column(name) for name in names_in(node) if name in self.frame}
        for column in inputs.values():
            bad &= ~is_missing(column)
        if bad.any():
            first = int(bad.argmax())
            where = [
                f"`{k}` is {v[first]:g}" for k, v in inputs.items() if isinstance(v, np.ndarray)
            ]
            infinite = not isinstance(value, Factor) and np.isinf(value[first]).any()
            raise DataError(
                f"`{deparse(node)}` is {'infinite' if infinite else 'undefined'} at "
                f"{self.frame.describe_rows(bad)}{', where ' * bool(where)}"
                f"{listing(where, quote='')}{' in the first' * bool(where and bad.sum() > 1)}. "
                "Correct or filter such rows, or use another transformation."
            )

    def _value(self, node: Node) -> Value:
        match node:
            case Constant(value):
                return value
            case Name(name):
                built_in = name in BUILT_IN and name not in self.frame
                return BUILT_IN[name] if built_in else self.column(name)
            case Prefix("!", operand):
                return _operate("==", self._value(operand), 0.0)
            case Prefix("+" | "-" as sign, operand):
                return _operate(sign, 0.0, self._value(operand))
            case Chain(first, rest):
                result = self._value(first)
                for operator, right in rest:
                    result = _operate(operator, result, self._value(right))
                return result
            case Call():
                return self._call(node)
        raise Misuse(f"cannot hold '{deparse(node)}'. Name the columns.")

    def _call(self, call: Call) -> Value:
        if call.function not in FUNCTIONS:
            known = sorted(filter(None, FUNCTIONS))
            meant = _OTHER_NAMES.get(call.function, call.function.removeprefix("np."))
            raise FormulaError(
                f"Formulas have no function `{call.function}`. {suggestion(meant, known)}"
            )
        function = FUNCTIONS[call.function]
        arguments: list[Any] = [self._value(argument) for argument in call.arguments]
        keywords = {key.replace(".", "_"): self._value(value) for key, value in call.keywords}
        signature = _signature(function)
        parameters = [name.replace("_", ".") for name in signature.parameters]
        if parameters[0] == "learned":
            arguments.insert(0, self.learned.setdefault(deparse(call), {}))
            del parameters[0]
        try:
            signature.bind(*arguments, **keywords)
        except TypeError:
            raise Misuse(f"does not fit {call.function}({', '.join(parameters)}).") from None
        return function(*arguments, **keywords)


@cache
def _signature(function: Callable[..., Value]) -> inspect.Signature:
    return inspect.signature(function)


def _as_day(value: Value, beside: Value) -> Value:
    """Beside a column of numbers, text such as "2024-01-31" can only be a date."""
    day = spelled_day(value) if isinstance(value, str) and isinstance(beside, np.ndarray) else None
    return value if day is None else day


def _operate(operator: str, left: Value, right: Value) -> Value:
    left, right = _as_day(left, right), _as_day(right, left)
    if isinstance(right, list):
        right = [_as_day(item, left) for item in right]
    if operator == "%in%" or (operator in ("==", "!=") and (_is_text(left) or _is_text(right))):
        return _match_levels(operator, left, right)
    a, b = numbers(left), numbers(right)
    if np.ndim(a) == 2 or np.ndim(b) == 2:
        raise Misuse("does arithmetic on a basis of several columns. Cross terms with : instead.")
    if operator in _ARITHMETIC:
        return _ARITHMETIC[operator](a, b)
    missing = np.isnan(a) | np.isnan(b)
    if operator in _COMPARISONS:
        flags = _COMPARISONS[operator](a, b)
    elif operator == "&":  # As in R, FALSE & NA is FALSE, and TRUE | NA is TRUE.
        flags = (a != 0) & (b != 0)
        missing &= flags
    elif operator == "|":
        flags = (np.abs(a) > 0) | (np.abs(b) > 0)
        missing &= ~flags
    else:
        raise Misuse(f"cannot use '{operator}' inside a function. List values with c(1, 2, 3).")
    return Factor.of_flags(flags, missing) if np.ndim(flags) else bool(flags)


def _is_text(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and not value.is_logical)


def _match_levels(operator: str, left: Value, right: Value) -> Factor:
    if not isinstance(left, Factor | np.ndarray):
        left, right = right, left
    if not isinstance(left, Factor | np.ndarray) or getattr(left, "ndim", 1) != 1:
        raise Misuse(f"needs a column on one side of {operator}.")
    found = as_factor(left)
    missing = is_missing(found)
    if isinstance(right, Factor | np.ndarray):
        if operator == "%in%" or getattr(right, "ndim", 1) != 1:
            raise Misuse(f'needs constants after {operator}, as in c("a", "b").')
        equal = found.codes == as_factor(right).codes_among(found.levels)
        missing |= is_missing(right)
    else:
        wanted = {level_name(value) for value in (right if isinstance(right, list) else [right])}
        equal = np.array([*(name in wanted for name in found.names), False])[found.codes]
    return Factor.of_flags(equal != (operator == "!="), missing)
