"""The tree that hierarchical clustering builds: its cuts, its leaves' order, and its picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fhat.display.chart import GREY, Axes, Chart, Colour, Line, Mark, Rule, colour_of, literal
from fhat.display.numbers import shortened
from fhat.models.unsupervised.columns import by_first_appearance
from fhat.numerics.arrays import Floats, Ints

MOST_LEAVES = 160
_LEAVES_OF_A_LARGE_TREE = 50


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes below n are rows, and node n + i is what merge i makes."""

    pairs: Ints  # each merge's two parts, named by their first rows, the earlier first
    heights: Floats

    @cached_property
    def children(self) -> Ints:
        """Each merge's two nodes, the lower number first."""
        n = len(self.pairs) + 1
        nodes, children = list(range(n)), []
        for node, (first, second) in enumerate(self.pairs.tolist(), n):
            children.append((nodes[first], nodes[second]))
            nodes[first] = node
        return np.sort(children, axis=1)

    @cached_property
    def sizes(self) -> Ints:
        sizes = [1] * (len(self.pairs) + 1)
        for left, right in self.children.tolist():
            sizes.append(sizes[left] + sizes[right])
        return np.array(sizes)

    def cut(self, k: int) -> Ints:
        """Each row's cluster, from 1, once all but the last k - 1 merges are made."""
        n = len(self.pairs) + 1
        roots, made = np.arange(n), self.pairs[: n - k]
        roots[made[:, 1]] = made[:, 0]
        while np.any((above := roots[roots]) != roots):
            roots = above
        return by_first_appearance(roots)[0] + 1

    def clusters_at(self, height: float) -> int:
        """Centroid heights can fall, so a merge counts as at least as high as those before it."""
        return 1 + int(np.sum(np.maximum.accumulate(self.heights) > height))

    def leaves(self, count: int) -> list[int]:
        """From left to right, the nodes that are left when the tree is cut into `count`."""
        n, children = len(self.pairs) + 1, self.children.tolist()
        pending, found = [2 * n - 2], []
        while pending:
            if (node := pending.pop()) < 2 * n - count:
                found.append(node)
            else:
                pending += children[node - n][::-1]
        return found


def dendrogram(tree: Tree, title: str, names: Sequence[str] | None, k: int) -> Chart:
    """With its k clusters coloured. A large tree shows only its top, with each branch's size."""
    n = len(tree.pairs) + 1
    shown = n if n <= MOST_LEAVES else _LEAVES_OF_A_LARGE_TREE
    leaves, clusters = tree.leaves(shown), tree.cut(k)
    first_rows = np.append(np.arange(n), tree.pairs[:, 0])

    def colour(node: int) -> Colour:
        return GREY if node >= 2 * n - k else int(clusters[first_rows[node]]) - 1

    tops = {node: (float(place), 0.0) for place, node in enumerate(leaves)}
    strokes: dict[Colour, list[tuple[float, float]]] = {}
    for node in range(2 * n - shown, 2 * n - 1):
        height, (left, right) = tree.heights[node - n], tree.children[node - n]
        tops[node] = (tops[left][0] + tops[right][0]) / 2, height
        bracket = [tops[left], (tops[left][0], height), (tops[right][0], height), tops[right]]
        strokes.setdefault(colour(node), []).extend([*bracket, (np.nan, np.nan)])
    marks: list[Mark] = []
    for shade, points in strokes.items():
        x, y = np.transpose(points)
        marks.append(Line(x, y, colour=shade, width=1.1))
    if 1 < k < n:
        marks.append(Rule(y=tree.heights[[-k, 1 - k]].mean(), label=f"{k} clusters"))
    texts = [names[node] if names and node < n else f"({tree.sizes[node]:,})" for node in leaves]
    marks.append(LeafLabels(texts, [colour(node) for node in leaves]))
    return Chart(
        title,
        "" if shown == n else f"The top {shown} branches, with their numbers of rows",
        "Height",
        marks,
        x_limits=(-1, shown),
        y_limits=(0, 1.05 * tree.heights.max() or 1.0),
        size=(float(np.clip(0.125 * shown + 1, 5.2, 16)), 4.6),
    )


@dataclass(frozen=True, eq=False)
class LeafLabels:
    texts: Sequence[str]
    colours: Sequence[Colour]

    def draw(self, axes: Axes) -> None:
        texts = [literal(shortened(text)) for text in self.texts]
        size = 7.5 if len(texts) <= 120 else 6
        axes.set_xticks(range(len(texts)), texts, rotation=90, fontsize=size)
        axes.tick_params(axis="x", length=0)
        axes.grid(False, axis="x")
        for label, colour in zip(axes.get_xticklabels(), self.colours, strict=True):
            label.set_color(colour_of(colour))
