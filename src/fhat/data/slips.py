"""Formulas that can be fitted, but surely do not say what their writer meant."""

from fhat.data.calendar import PARTS
from fhat.data.formula import sides
from fhat.data.frame import Frame
from fhat.data.syntax import Call, Chain, Constant, Name, Node, deparse, names_in, parse, walk
from fhat.errors import FormulaError


def refuse_misused_dates(text: str, frame: Frame) -> None:
    for node in walk(parse(text)) if "(" in text else ():
        if not isinstance(node, Call):
            continue
        if node.function in PARTS and not any(map(frame.is_dated, names_in(node))):
            raise FormulaError(
                f"`{deparse(node)}` needs a column of dates. Convert it with pd.to_datetime."
            )
        match node:
            case Call("Surv", (Name(name) as time, event), ()) if frame.is_dated(name):
                raise FormulaError(
                    f"`{name}` holds dates, but Surv needs how long each row was followed. "
                    f"Subtract the date of entry: Surv({deparse(time)} - entry, {deparse(event)})."
                )


def power_doubts(text: str) -> list[str]:
    return _powers(sides(text)[1]) if "^" in text or "**" in text else []


def _powers(node: Node) -> list[str]:
    """As in R, `x^2` among the terms crosses x with itself, which leaves x."""
    match node:
        case Chain(Name() as column, (("^", Constant(float(power))),)) if power > 1:
            written = deparse(node)
            return [f"`{written}` is only `{deparse(column)}`. For the power, write I({written})."]
        case Chain(first, rest):
            return [doubt for part in (first, *(n for _, n in rest)) for doubt in _powers(part)]
        case Call("", (inner,)):
            return _powers(inner)
    return []
