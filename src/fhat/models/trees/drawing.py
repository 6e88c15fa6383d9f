"""Pictures of one tree: its branches, and the regions that they cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.metrics import likeliest
from fhat.core.pictures import fit_charts, shown_rows
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.display.chart import GREY, INK, Axes, Chart, Line, Mark, Points, colour_of, literal
from fhat.display.numbers import shortened
from fhat.errors import NotAvailableError
from fhat.models.trees import rules
from fhat.models.trees.predictors import columns_of, predictors_of

if TYPE_CHECKING:
    from fhat.models.trees.tree import TreeModel

_INCHES_PER_LETTER, _INCHES_PER_LINE, _INCHES_PER_BRANCH = 0.068, 0.14, 0.3
_MOST_DRAWN_LEVELS = 3
_LONGEST_SPLIT, _LONGEST_LEAF = 24, 14
_MOST_LABELLED_REGIONS = 30


@dataclass(frozen=True, eq=False)
class Boxes:
    """Lines of text: centred on points in tinted boxes, or else standing on them.

    A tint is a colour and its strength, from 0 to 1.
    """

    x: Sequence[float]
    y: Sequence[float]
    lines: Sequence[Sequence[str]]
    tints: Sequence[tuple[int, float]] | None = None

    def draw(self, axes: Axes) -> None:
        from matplotlib.colors import to_rgb

        for at, (x, y, lines) in enumerate(zip(self.x, self.y, self.lines, strict=True)):
            style: dict[str, Any] = {"va": "bottom", "bbox": {"pad": 0.5, "fc": "white", "lw": 0}}
            if self.tints is not None:
                colour, strength = colour_of(self.tints[at][0]), 0.08 + 0.47 * self.tints[at][1]
                fill = 1 - strength * (1 - np.array(to_rgb(colour)))
                box = {"boxstyle": "round,pad=0.25", "fc": fill, "ec": colour, "lw": 0.6}
                style = {"va": "center", "bbox": box}
            text = "\n".join(map(literal, lines))
            axes.text(x, y, text, ha="center", fontsize=8, color=INK, **style)


def _leaf_tints(model: "TreeModel") -> list[tuple[int, float]]:
    """A class's colour, as strong as its lead; or one colour, as strong as the mean is high."""
    values = model.values[[place for place, _, is_leaf in rules.walk(model) if is_leaf]]
    if values.ndim == 1:
        return [(0, strength) for strength in (values - values.min()) / (np.ptp(values) or 1)]
    even = 1 / values.shape[1]
    return [*zip(likeliest(values).tolist(), (values.max(axis=1) - even) / (1 - even), strict=True)]


def _level_lines(left: list[str], right: list[str]) -> list[str]:
    """For levels too long to share a line: those of the side with fewer, one to a line."""
    verb, link, names = ("is", "or", left) if len(left) <= len(right) else ("is not", "nor", right)
    if len(names) > _MOST_DRAWN_LEVELS:
        names = [*names[: _MOST_DRAWN_LEVELS - 1], f"{len(names) - _MOST_DRAWN_LEVELS + 1:,} more"]
    return [f"{verb} {names[0]}", *(f"{link} {name}" for name in names[1:])]


def _questions(model: "TreeModel", design: Design, nodes: pd.DataFrame) -> dict[int, list[str]]:
    """The lines of text at each split, by its number."""
    questions = {}
    for (place, node, is_leaf), variable in zip(rules.walk(model), nodes["variable"], strict=True):
        if is_leaf:
            continue
        lines = [nodes["rule"][2 * node][len(variable) + 1 :]]
        if variable in design.levels and len(lines[0]) > _LONGEST_SPLIT:
            lines = _level_lines(*rules.sides(model, place, design.levels[variable]))
        questions[node] = [shortened(text, _LONGEST_SPLIT) for text in (variable, *lines)]
    return questions


def tree_chart(model: "TreeModel", design: Design, all_leaves: int) -> Chart:
    """Leaves are evenly spaced, so splits at one depth are at least two leaves apart."""
    nodes = rules.node_table(model, design)
    nodes["text"] = rules.value_texts(nodes, design)
    leaves, questions = nodes[nodes["leaf"]], _questions(model, design, nodes)
    lines_at = np.full(max(map(int, nodes.index)).bit_length(), 2)  # by depth
    for node, lines in questions.items():
        lines_at[node.bit_length() - 1] = max(lines_at[node.bit_length() - 1], len(lines))
    heights = -np.cumsum(_INCHES_PER_BRANCH + _INCHES_PER_LINE * lines_at)
    x = {int(node): float(at) for at, node in enumerate(leaves.index)}
    y = {int(node): heights[int(node).bit_length() - 1] for node in nodes.index}
    across, down = [], []
    for node in reversed(questions):
        left, right = 2 * node, 2 * node + 1
        x[node] = (x[left] + x[right]) / 2
        across += [x[left], x[left], x[right], x[right], np.nan]
        down += [y[left], y[node], y[node], y[left], np.nan]
    answers = [
        [shortened(text, _LONGEST_LEAF) if design.classes else text, f"n={n}"]
        for text, n in zip(leaves["text"], leaves["n"], strict=True)
    ]
    letters = max(
        max(len(line) for lines in answers for line in lines) + 2,
        max((len(line) for lines in questions.values() for line in lines), default=0) / 2 + 1,
    )
    marks: list[Mark] = [
        Line(across, down, colour=GREY, width=1.1),
        Boxes([x[n] for n in questions], [y[n] + 0.03 for n in questions], [*questions.values()]),
        Boxes(
            [x[n] for n in leaves.index], [y[n] for n in leaves.index], answers, _leaf_tints(model)
        ),
    ]
    part = f", {len(leaves)} of {all_leaves:,} leaves" * (len(leaves) < all_leaves)
    width = max(5.2, _INCHES_PER_LETTER * letters * len(leaves))
    return Chart(
        f"Tree for {shortened(design.response, 30)}{part} (true goes left)",
        "",
        "",
        marks,
        x_limits=(-0.6, len(leaves) - 0.4),
        y_limits=(heights[-1] - 0.25, -0.2),
        size=(width, max(2.6, 0.5 - heights[-1])),
        frame="none",
    )


def region_charts(model: "TreeModel", fit: Fit) -> list[Chart]:
    design = fit.design
    names, _, levels = predictors_of(design)
    if len(names) > 2 or levels.any():
        raise NotAvailableError(
            'kind="regions" needs one or two numeric predictors. '
            "Fit those alone, or use fh.effects."
        )
    if len(names) == 1:
        return fit_charts(fit)
    rows = fit.sample.take(shown_rows(fit.n))
    (across, up), nodes = columns_of(rows), rules.node_table(model, design)
    marks: list[Mark] = [
        Points(across[rows.y == k], up[rows.y == k], level_name(level), k)
        for k, level in enumerate(design.classes)
    ] or [Points(across, up)]
    everything = columns_of(fit.sample)
    corners, edges = {1: np.array([everything.min(axis=1), everything.max(axis=1)])}, []
    for node, variable, cut in nodes.loc[~nodes["leaf"], ["variable", "cut"]].itertuples():
        axis, (left, right, edge) = names.index(variable), np.tile(corners[node], (3, 1, 1))
        left[1, axis] = right[0, axis] = edge[:, axis] = cut
        corners[2 * node], corners[2 * node + 1] = left, right
        edges += [*edge, [np.nan, np.nan]]
    texts = [
        [text]
        for text, leaf in zip(rules.value_texts(nodes, design), nodes["leaf"], strict=True)
        if leaf
    ]
    x, y = np.transpose([corners[node].mean(axis=0) for node in nodes.index[nodes["leaf"]]])
    ends = np.reshape(edges, (-1, 2))
    marks.append(Line(ends[:, 0], ends[:, 1], colour=INK, width=1.2))
    if len(texts) <= _MOST_LABELLED_REGIONS:
        marks.append(Boxes(x, y, texts, _leaf_tints(model)))
    return [Chart(f"Regions of the tree for {design.response}", names[0], names[1], marks)]
