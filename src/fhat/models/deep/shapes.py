"""The structure that a flat design matrix keeps in its columns' names."""

import re

from fhat.data.design import Design


def row_shape(design: Design) -> tuple[int, ...]:
    """The shape of each row of an array of three or more dimensions; () for anything else."""
    last = design.columns[-1] if design.columns else ""
    return tuple(map(int, last[1:].split("_"))) if re.fullmatch(r"x\d+(_\d+)+", last) else ()


def lag_name(column: str, steps: int) -> str:
    return f"{column}_lag{steps}"


def lagged_columns(design: Design) -> dict[str, dict[int, int]]:
    """For each series with columns like `x_lag2` or `Lag2`, the place of each of its lags."""
    series: dict[str, dict[int, int]] = {}
    for place, column in enumerate(design.columns):
        # What follows the number is a factor's level, or the end of a call such as log().
        if match := re.fullmatch(r"(?:(.*)[_.])?[Ll]ag_?(\d+)(.*)", column):
            series.setdefault((match[1] or "") + match[3], {})[int(match[2])] = place
    return series
