"""Pictures of one tree: its branches, and the regions that they cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fhat.core.fit import Fit
from fhat.core.metrics import likeliest
from fhat.core.pictures import fit_charts, shown_rows
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.display.chart import GREY, INK, Axes, Chart, Line, Mark, Points, colour_of, literal
from fhat.errors import NotAvailableError
from fhat.models.trees import rules
from fhat.models.trees.predictors import columns_of, predictors_of, shortened

if TYPE_CHECKING:
    from fhat.models.trees.tree import TreeModel

_INCHES_PER_LETTER, _INCHES_PER_LEVEL = 0.068, 0.58
_LONGEST_SPLIT, _LONGEST_LEAF = 22, 14
_MOST_LABELLED_REGIONS = 30


@dataclass(frozen=True, eq=False)
class Boxes:
    """Lines of text, centred on points. A `tint` is a colour and its strength, from 0 to 1."""

    x: Sequence[float]
    y: Sequence[float]
    lines: Sequence[Sequence[str]]
    tints: Sequence[tuple[int, float]] | None = None

    def draw(self, axes: Axes) -> None:
        from matplotlib.colors import to_rgb

        for at, (x, y, lines) in enumerate(zip(self.x, self.y, self.lines, strict=True)):
            box: dict[str, object] = {"boxstyle": "round,pad=0.25", "fc": "white", "ec": "none"}
            if self.tints is not None:
                colour, strength = colour_of(self.tints[at][0]), 0.08 + 0.47 * self.tints[at][1]
                box |= {
                    "fc": 1 - strength * (1 - np.array(to_rgb(colour))),
                    "ec": colour,
                    "lw": 0.6,
                }
            text = "\n".join(map(literal, lines))
            axes.text(x, y, text, ha="center", va="center", fontsize=8, color=INK, bbox=box)


def _tints(model: "TreeModel", places: list[int]) -> list[tuple[int, float]]:
    """A class's colour, as strong as its lead; or one colour, as strong as the mean is high."""
    values = model.values[places]
    if values.ndim == 1:
        return [(0, strength) for strength in (values - values.min()) / (np.ptp(values) or 1)]
    even = 1 / values.shape[1]
    return [*zip(likeliest(values).tolist(), (values.max(axis=1) - even) / (1 - even), strict=True)]


def tree_chart(model: "TreeModel", design: Design, all_leaves: int) -> Chart:
    """Leaves are evenly spaced, so splits at one depth are at least two leaves apart."""
    nodes = rules.node_table(model, design)
    nodes["text"] = rules.value_texts(nodes, design)
    leaves, splits = nodes[nodes["leaf"]], nodes[~nodes["leaf"]]
    x = {int(node): float(at) for at, node in enumerate(leaves.index)}
    y = {int(node): 1.0 - int(node).bit_length() for node in nodes.index}
    across, down, questions = [], [], []
    for node, variable in zip(map(int, splits.index[::-1]), splits["variable"][::-1], strict=True):
        left, right = 2 * node, 2 * node + 1
        x[node] = (x[left] + x[right]) / 2
        across += [x[left], x[left], x[right], x[right], np.nan]
        down += [y[left], y[node], y[node], y[left], np.nan]
        condition = nodes["rule"][left][len(variable) + 1 :]
        questions.append([shortened(text, _LONGEST_SPLIT) for text in (variable, condition)])
    answers = [
        [shortened(text, _LONGEST_LEAF) if design.classes else text, f"n={n}"]
        for text, n in zip(leaves["text"], leaves["n"], strict=True)
    ]
    letters = max(
        max(len(line) for lines in answers for line in lines) + 2,
        max((len(line) for lines in questions for line in lines), default=0) / 2 + 1,
    )
    tints = _tints(model, [place for place, _, is_leaf in rules.walk(model) if is_leaf])
    marks: list[Mark] = [
        Line(across, down, colour=GREY, width=1.1),
        Boxes(
            [x[n] for n in splits.index[::-1]], [y[n] + 0.27 for n in splits.index[::-1]], questions
        ),
        Boxes([x[n] for n in leaves.index], [y[n] for n in leaves.index], answers, tints),
    ]
    part = f", {len(leaves)} of {all_leaves:,} leaves" * (len(leaves) < all_leaves)
    depth = -min(y.values())
    return Chart(
        f"Tree for {shortened(design.response, 30)}{part} (true goes left)",
        "",
        "",
        marks,
        x_limits=(-0.6, len(leaves) - 0.4),
        y_limits=(-depth - 0.45, 0.7),
        size=(
            max(5.2, _INCHES_PER_LETTER * letters * len(leaves)),
            max(2.6, _INCHES_PER_LEVEL * (depth + 2)),
        ),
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
    tints = _tints(model, [place for place, _, is_leaf in rules.walk(model) if is_leaf])
    ends = np.reshape(edges, (-1, 2))
    marks.append(Line(ends[:, 0], ends[:, 1], colour=INK, width=1.2))
    if len(texts) <= _MOST_LABELLED_REGIONS:
        marks.append(Boxes(x, y, texts, tints))
    return [Chart(f"Regions of the tree for {design.response}", names[0], names[1], marks)]
