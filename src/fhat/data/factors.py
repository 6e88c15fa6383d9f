"""The functions of a formula that make factors."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fhat.data.arguments import (
    Learned,
    Misuse,
    Value,
    combine,
    numbers,
    observed_values,
    one_column,
    sorted_numbers,
    whole_number,
)
from fhat.data.columns import Factor, as_factor, is_missing, level_name
from fhat.errors import count, listing


def factor(x: Value, levels: Value | None = None) -> Factor:
    found = replace(as_factor(one_column(x)), declared=True)
    if levels is None:
        return found
    order = tuple(dict.fromkeys(combine(levels)))  # type: ignore[arg-type]
    codes = found.codes_among(order)
    if np.any(codes == -2):
        lacking = found[codes == -2].without_unused().names
        raise Misuse(f"does not list {listing(lacking)}. Add to `levels`, or filter those rows.")
    return Factor(codes, order)


def relevel(learned: Learned, x: Value, ref: Value) -> Factor:
    """Make `ref` the baseline level."""
    found, name = factor(x), level_name(ref)
    if not learned and name not in found.names:
        raise Misuse(f"has no level `{name}`. Choose from {listing(found.names, last='or')}.")
    learned["ref"] = [name]
    order = tuple(sorted(found.levels, key=lambda level: level_name(level) != name))
    return Factor(found.codes_among(order), order)


def lump(learned: Learned, x: Value, min: Value = 5.0, n: Value | None = None) -> Factor:
    """Pool, as "Other", levels with under `min` rows or outside the `n` commonest, and new ones."""
    found = factor(x)
    if not learned:
        counts = found.counts()
        commonest = np.argsort(-counts, kind="stable")[
            : None if n is None else whole_number(n, "n")
        ]
        kept = sorted(at for at in commonest if counts[at] >= whole_number(min, "min"))
        learned["kept"] = [found.names[at] for at in kept if found.names[at] != "Other"]
        # Where nothing is rare, "Other" has no rows to learn from, so the rarest level joins it.
        if sum(counts[at] for at in kept) == counts.sum() and "Other" not in found.names and kept:
            learned["kept"].remove(found.names[kept[int(np.argmin(counts[kept]))]])
    levels = (*learned["kept"], "Other")
    codes = found.codes_among(levels)
    return Factor(np.where(codes == -2, len(levels) - 1, codes), levels)


def cut(learned: Learned, x: Value, breaks: Value, right: Value = True) -> Factor:
    values = numbers(one_column(x))
    if isinstance(breaks, list):
        edges = limits = sorted(set(sorted_numbers(breaks, "breaks")))
    else:
        if not learned:
            observed = observed_values(values)
            even = np.linspace(
                observed.min(), observed.max(), whole_number(breaks, "breaks", 2) + 1
            )
            even[[0, -1]] += np.array([-1, 1]) * np.ptp(observed) / 1000
            learned["edges"] = even.tolist()
        edges = learned["edges"]
        limits = [-np.inf, *edges[1:-1], np.inf]  # A new value past an end joins the end interval.
    codes = np.searchsorted(limits, values, side="left" if right else "right") - 1
    outside = ~np.isnan(values) & ((codes < 0) | (codes >= len(limits) - 1))
    if len(edges) < 2 or outside.any():
        raise Misuse(
            f"has no interval for {count(int(outside.sum()), 'value')}, such as "
            f"{listing(values[outside][:1], quote='')}. Widen the breaks, say to -Inf and Inf."
        )
    for digits in range(3, 18):
        texts = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    shape = "({},{}]" if right else "[{},{})"
    levels = tuple(shape.format(*pair) for pair in pairwise(texts))
    return Factor(np.where(np.isnan(values), -1, codes), levels)


def strata(first: Value, *others: Value) -> Factor:
    """Every combination of the columns' levels."""
    joint = factor(first)
    for other in map(factor, others):
        pairs = np.where(
            is_missing(joint) | is_missing(other),
            np.nan,
            joint.codes * len(other.levels) + other.codes,
        )
        present = Factor.of_numbers(pairs)
        left, right = joint.names, other.names
        places = (divmod(int(pair), len(right)) for pair in present.levels)
        joint = Factor(present.codes, tuple(f"{left[a]}, {right[b]}" for a, b in places))
    return joint
