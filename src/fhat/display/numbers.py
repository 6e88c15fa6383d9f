"""Numbers and table cells as text, the same in every medium."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fhat.display.values import Table

_SMALLEST_P = 2e-16


def number(value: Any, digits: int = 4) -> str:
    """At least `digits` significant digits; whole digits are never rounded away."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        value = int(value)
        return f"{value:,}" if abs(value) >= 10_000 else str(value)
    if not isinstance(value, float | np.floating):
        return "NA" if value is None or value is pd.NA else str(value)
    if math.isnan(value := float(value)):
        return "NA"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def p_value(value: float) -> str:
    if value < _SMALLEST_P:
        return f"<{_SMALLEST_P:g}"
    return "NA" if math.isnan(value) else f"{value:.1e}" if value < 1e-4 else f"{value:#.3g}"


def date(days: float) -> str:
    """From days since 1970. The time of day is shown unless it is midnight."""
    if np.isnan(days):
        return "NA"
    return str(np.datetime64(round(days * 86400), "s")).removesuffix("T00:00:00").replace("T", " ")


def shortened(text: str, most: int = 24) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _aligned(values: np.ndarray) -> list[str]:
    """One count of decimals for a column, where that keeps three digits of its smallest value."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if np.all(sizes == np.round(sizes)):
        decimals = 0
    else:
        largest, smallest = np.floor(np.log10([sizes.max(), sizes.min()])).astype(int)
        decimals = max(0, 3 - largest, min(3 - smallest, max(6, 2 - smallest)))
    if decimals > 6 or np.any(sizes >= 1e12):
        return [number(value) for value in values]
    comma = "," if np.any(sizes >= 10_000) else ""
    return [f"{v + 0.0:{comma}.{decimals}f}" if np.isfinite(v) else number(v) for v in values]


class Cells(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # which columns to align on the right
    footnote: str


def cells(table: Table) -> Cells:
    shown, columns = table.frame.iloc[: table.most_rows], []
    for name, column in shown.items():
        if column.dtype.kind != "f":
            columns.append([number(value) for value in column])
        elif name in table.decimals:
            places = table.decimals[name]
            columns.append(
                [
                    f"{v:.{places}f}" if abs(v) < 1e12 else number(v)
                    for v in column.to_numpy(float, na_value=np.nan)
                ]
            )
        elif str(name).startswith("p_value"):
            columns.append([p_value(value) for value in column.to_numpy(float, na_value=np.nan)])
        else:
            columns.append(_aligned(column.to_numpy(float, na_value=np.nan)))
        if table.missing != "NA" and column.dtype.kind == "f":
            columns[-1] = [table.missing if cell == "NA" else cell for cell in columns[-1]]
    hidden = len(table.frame) - len(shown)
    return Cells(
        [str(table.headings.get(name, name)) for name in shown.columns],
        [list(row) for row in zip(*columns, strict=True)],
        [dtype.kind in "iuf" or name in table.right for name, dtype in shown.dtypes.items()],
        (f"{hidden:,} more rows are not shown. " * bool(hidden) + table.footnote).strip(),
    )
