"""A tree's nodes in words: as a table, and as printed rules."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.core.metrics import likeliest
from fhat.data.columns import Level, level_name
from fhat.data.design import Design
from fhat.data.syntax import quoted
from fhat.display.numbers import number
from fhat.display.text import cell_len, printable
from fhat.errors import listing
from fhat.models.trees.predictors import predictors_of

if TYPE_CHECKING:
    from fhat.models.trees.tree import TreeModel

_MOST_NAMED_LEVELS = 6
_MOST_SHOWN_SHARES = 6
_MILLISECONDS_A_DAY = 86_400_000


def walk(model: "TreeModel") -> Iterator[tuple[int, int, bool]]:
    """Each node's place in the arrays, its number, and whether it is a leaf; left before right."""
    kept, waiting = set(model.order[: model.splits].tolist()), [(0, 1)]
    while waiting:
        place, label = waiting.pop()
        yield place, label, place not in kept
        if place in kept:
            first = int(model.tree.child[place])
            left, right = (first + 1, first) if _is_mirrored(model, place) else (first, first + 1)
            waiting += [(right, 2 * label + 1), (left, 2 * label)]


def _is_mirrored(model: "TreeModel", place: int) -> bool:
    """A factor's levels with the lower mean, or share of the last class, are shown left."""
    first = model.tree.child[place]
    left, right = (np.atleast_1d(model.values[child])[-1] for child in (first, first + 1))
    return bool(model.tree.levels[model.tree.column[place]] and left > right)


def sides(model: "TreeModel", place: int, levels: Sequence[Level]) -> tuple[list[str], list[str]]:
    """The names of the levels that a split on a factor met, on its left and on its right."""
    start = int(model.tree.number[place])
    right, present = (
        np.unpackbits(bits[start:], count=len(levels), bitorder="little") > 0
        for bits in (model.tree.sides, model.present)
    )
    right ^= _is_mirrored(model, place)
    on_left, on_right = compress(levels, present & ~right), compress(levels, present & right)
    return [*map(level_name, on_left)], [*map(level_name, on_right)]


def _cut_text(cut: float, digits: int, dated: bool) -> str:
    if not dated:
        return repr(float(f"{cut:.{digits}g}")).removesuffix(".0")
    moment = np.datetime64(round(cut * _MILLISECONDS_A_DAY), "ms")
    return str(np.datetime_as_string(moment, "auto")).replace("T", " ")


def node_table(model: "TreeModel", design: Design) -> pd.DataFrame:
    names, tree = predictors_of(design).names, model.tree
    dates = set(map(quoted, design.dates))
    records, places, conditions = [], [], {1: "all rows"}
    for place, label, is_leaf in walk(model):
        record: dict[str, Any] = {"node": label, "rule": conditions.pop(label), "leaf": is_leaf}
        record |= {"variable": None, "cut": np.nan, "left_levels": None}
        if not is_leaf:
            name = record["variable"] = names[tree.column[place]]
            if tree.levels[tree.column[place]]:
                both = sides(model, place, design.levels[name])
                record["left_levels"] = both[0]
                words = [f"is {listing(side, _MOST_NAMED_LEVELS, '', 'or')}" for side in both]
            else:
                record["cut"] = tree.number[place]
                cut = _cut_text(tree.number[place], model.digits[place], name in dates)
                words = [f"< {cut}", f">= {cut}"]
            conditions |= {2 * label + side: f"{name} {text}" for side, text in enumerate(words)}
        records.append(record)
        places.append(place)
    table = pd.DataFrame(records).assign(n=model.rows[places], deviance=model.deviance[places])
    values = model.values[places]
    if not design.classes:
        return table.assign(value=values).set_index("node")
    shares = {f"share_{level_name(level)}": values[:, k] for k, level in enumerate(design.classes)}
    classes = [design.classes[k] for k in likeliest(values)]
    return table.assign(value=classes, **shares).set_index("node")


def value_texts(nodes: pd.DataFrame, design: Design) -> list[str]:
    """Each node's prediction, with the digits that it takes to tell the leaves apart."""
    if design.classes:
        return [level_name(value) for value in nodes["value"]]
    values = nodes["value"].to_numpy()
    crowding = np.abs(values).max() / np.ptp(values) if np.ptp(values) > 0 else 1
    return [number(value, int(np.clip(3 + np.log10(crowding), 4, 15))) for value in values]


def printed(model: "TreeModel", design: Design) -> str:
    nodes = node_table(model, design)
    rules = [
        f"{'  ' * (int(at).bit_length() - 1)}{at}) {rule}" for at, rule in nodes["rule"].items()
    ]
    columns = [
        ["rule", *rules],
        ["rows", *map(number, nodes["n"])],
        ["deviance", *map(number, nodes["deviance"])],
        [design.response, *value_texts(nodes, design)],
    ]
    if 0 < len(design.classes) <= _MOST_SHOWN_SHARES:
        for name in map(level_name, design.classes):
            columns.append([f"P({name})", *(f"{share:.2f}" for share in nodes[f"share_{name}"])])
    columns.append(["", *np.where(nodes["leaf"], "*", "")])
    for place, column in enumerate(columns):
        texts = [" ".join(printable(text).splitlines()) for text in column]
        width = max(map(cell_len, texts))
        gaps = (" " * (width - cell_len(text)) for text in texts)
        column[:] = [
            gap + text if place else text + gap for gap, text in zip(gaps, texts, strict=True)
        ]
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
