"""The groups that the right side of a formula makes, for methods that only compare groups."""

import numpy as np
import pandas as pd

from fhat.data.columns import Factor, as_factor
from fhat.data.factors import strata
from fhat.data.sample import Sample
from fhat.errors import DataError, UnsuitableError, listing
from fhat.numerics.arrays import Array, Floats, rows_by_group

MOST_GROUPS = 1000
_MOST_NUMBERS = 20  # A numeric column with more distinct values is a measurement, not a label.


def require_groups(name: str, sample: Sample) -> None:
    for variable in sample.design.formula.variables:
        values = sample.values(variable)
        if isinstance(values, Factor):
            continue
        if values.ndim > 1 or len(pd.unique(values)) > _MOST_NUMBERS:
            raise UnsuitableError(
                f"{name} compares groups, but `{variable}` is a measurement. Use cox, make groups "
                f"with cut({variable}, 3), or write factor({variable}) if its values are labels."
            )
    if (groups := len(groups_of(sample).levels)) > MOST_GROUPS:
        raise UnsuitableError(
            f"The formula makes {groups:,} groups, past the limit of {MOST_GROUPS:,}. "
            "Pool the rare ones with lump()."
        )


def groups_of(sample: Sample) -> Factor:
    """Each combination of values that occurs, named as in `sex=Male, loc=Infratentorial`."""
    return sample.cached(_groups)


def _groups(sample: Sample) -> Factor:
    named = []
    for variable in sample.design.formula.variables:
        found = as_factor(sample.values(variable))
        names = tuple(f"{variable.strip('`')}={name}" for name in found.names)
        named.append(Factor(found.codes, names))
    if not named:
        return Factor(np.zeros(len(sample), np.intp), ("all",))
    return strata(*named).without_unused()


def by_group(values: Floats, names: tuple[str, ...], rows: Sample) -> Floats:
    """Each row's entry of `values`; NaN if its group is not among `names`."""
    return np.append(values, np.nan)[np.maximum(groups_of(rows).codes_among(names), -1)]


def known_codes(names: tuple[str, ...], rows: Sample) -> Array:
    found = groups_of(rows)
    codes = found.codes_among(names)
    if np.any(unseen := codes < 0):
        raise DataError(
            f"No training row was in the group {listing(found[unseen].without_unused().names)}, "
            f"of {rows.frame.describe_rows(unseen)}. Known groups: {listing(names, 12)}. "
            "Correct or filter those rows."
        )
    return codes


def members(groups: Factor) -> list[Array] | list[slice]:
    """Each group's rows."""
    if len(groups.levels) == 1:
        return [slice(None)]
    return rows_by_group(groups.codes, len(groups.levels))
