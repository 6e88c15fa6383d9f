"""The BART sampler of Chipman, George and McCulloch (2010): Bayesian backfitting (ISL 8.2.4).

Each tree in turn proposes to grow a leaf, to prune a *twig* (a split with two leaves), or to give a
twig a new rule. Metropolis and Hastings' test, with the leaves' values integrated out, accepts or
refuses, and then the values are drawn. A rule is drawn from its prior: a column, and then a cut
among those that the ancestors leave open, or a subset of a factor's levels. No leaf may be empty.

While sampling, node `i` has the children `2i` and `2i + 1`, and each row knows its leaf in each
tree, so every step is a few vector passes over the rows.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fhat.numerics.arrays import Array, Floats
from fhat.numerics.jit import bare_helper, bare_kernel, bare_vector_kernel
from fhat.numerics.threads import parallel_map, row_blocks, stop_if_cancelled
from fhat.numerics.trees.layout import LEAF, Trees, empty_buffers, frozen, require_sound
from fhat.numerics.trees.primitives import integer, send, send_all, subroutine, uniform
from fhat.numerics.trees.ranking import Coded

_DEEPEST = 7  # so that a node's number fits in a byte; the prior all but forbids deeper trees
_NODES = 2 << _DEEPEST
_GROW = _PRUNE = 0.3  # the chances of those proposals, for a tree with a split
_PADDING = 32  # rows, so that vector passes leave no remainder
_STEPS_AT_A_TIME = 1 << 27  # rows times trees, between looks at Ctrl-C


class Prior(NamedTuple):
    leaf_variance: float
    noise_df: float  # 0 for two classes, whose latent noise has variance 1
    noise_scale: float  # the variance is noise_df * noise_scale over a chi-squared
    base: float = 0.95  # a node at depth d splits with the chance base / (1 + d) ** power
    power: float = 2.0


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of a sum of trees. A tree's shape lasts for many draws, and is kept once."""

    shapes: Trees  # their leaves add up to the posterior mean
    shape_of: Array  # (draws, trees)
    values: Floats  # for each entry of `shape_of` in turn, a value per node

    def __post_init__(self) -> None:
        shape_of = self.shape_of
        require_sound(
            shape_of.ndim == 2
            and 0 <= shape_of.min(initial=0) <= shape_of.max(initial=-1) < len(self.shapes)
            and np.array_equal(shape_of, _latest(np.diff(shape_of, axis=0, prepend=-1) != 0))
            and self.values.shape == (self.shapes.sizes[shape_of].sum(),)
        )

    @classmethod
    def of_runs(cls, runs: list[tuple[Trees, Array, Floats]]) -> "Posterior":
        """From runs that each say which trees took a new shape in each of their draws."""
        parts, renewed, drawn = zip(*runs, strict=True)
        shapes, is_new, values = Trees.join(parts), np.concatenate(renewed), np.concatenate(drawn)
        shape_of = _latest(is_new)
        sizes = shapes.sizes[shape_of.ravel()]
        nodes = np.repeat(shapes.starts[shape_of.ravel(), 0] - (np.cumsum(sizes) - sizes), sizes)
        means = np.bincount(nodes + np.arange(len(nodes)), values) / len(shape_of)
        np.copyto(shapes.number, means, where=shapes.column == LEAF)
        return cls(shapes, shape_of, values)

    def splits_per_draw(self) -> Floats:
        """The mean number of splits on each column."""
        lives = np.repeat(np.bincount(self.shape_of.ravel()), self.shapes.sizes)
        columns = len(self.shapes.levels)
        return np.bincount(self.shapes.column + 1, lives, columns + 1)[1:] / len(self.shape_of)

    def draws(self, x: Floats) -> Floats:
        """(draws, m): the sum of each draw's trees. `x` is (columns, m), for a few hundred rows."""
        count, trees = self.shape_of.shape
        x, sizes, values = frozen(x), frozen(self.shapes.sizes), frozen(self.values)
        sums, current = np.zeros((count, x.shape[1])), np.empty((trees, x.shape[1]), np.uint32)
        first = used = 0
        for run in row_blocks(0, count, max((1 << 20) // max(current.size, 1), 1)):
            stop_if_cancelled()
            shape_of = frozen(self.shape_of[run])
            reached = self.shapes.leaves(x, first, last := int(shape_of[-1].max()) + 1)
            used = _add_draws(shape_of, first, reached, sizes, values, used, current, sums[run])
            first = last
        return sums


def _latest(is_new: Array) -> Array:
    """Each tree's shape in each draw, where shapes are numbered as they first appear."""
    numbers = np.cumsum(is_new, dtype=np.int32).reshape(is_new.shape) - 1
    return np.maximum.accumulate(numbers * is_new, axis=0)


def sample(
    bins: Coded,
    y: Floats,
    offset: float,
    prior: Prior,
    variance: float,
    trees: int,
    burn_in: int,
    draws: list[int],
    generators: list[np.random.Generator],
) -> tuple[Posterior, Floats]:
    """Run a chain for each number of `draws`, starting from stumps and the noise `variance`.

    The model is `y = offset + trees + noise`; for two classes, `y` is whether that is positive.
    Also returns a (chains, sweeps) trace, padded with NaN: the noise's standard deviation, or
    for two classes the mean deviance.
    """
    n = len(y)
    padded = -(-n // _PADDING) * _PADDING
    bins = bins._replace(codes=frozen(np.pad(bins.codes, ((0, 0), (0, padded - n)))))
    usable = frozen(np.flatnonzero(np.diff(bins.bounds) > 1))
    splitting = prior.base / (1.0 + np.arange(_DEEPEST + 1)) ** prior.power
    splitting[-1] = 0
    odds = np.log(splitting[:-1] / (1 - splitting[:-1])) + 2 * np.log1p(-splitting[1:])
    odds = frozen(np.append(0, np.repeat(odds, 1 << np.arange(_DEEPEST))))
    trace = np.full((len(draws), burn_in + max(draws)), np.nan)
    step = max(min(_STEPS_AT_A_TIME // padded, 8192) // trees, 1)

    def run_chain(chain: int) -> list[tuple[Trees, Array, Floats]]:
        random, sweeps = generators[chain], burn_in + draws[chain]
        where, rules = np.zeros((trees, padded), np.uint8), np.zeros((trees, _NODES, 3), np.int64)
        where[:, :n], rules[:, 1] = 1, (LEAF, 0, n)
        latent = np.array(y if prior.noise_df else np.full(n, offset), float)
        residual = np.pad(latent - offset, (0, padded - n))
        state = (rules, np.zeros((trees, _NODES)), where, residual, latent, np.array([variance]))
        work = (
            np.empty((3, _NODES), np.int64),
            np.empty(_NODES),
            np.empty(padded, np.uint8),
            np.empty(int(bins.levels.max()) + 1, np.uint8),
        )
        room = empty_buffers(step * trees, step * trees * _NODES // 2, bins.levels)
        values, runs = np.empty(len(room[0])), []
        for span in [*row_blocks(0, burn_in, step), *row_blocks(burn_in, sweeps, step)]:
            stop_if_cancelled()
            size, kept = span.stop - span.start, span.start >= burn_in
            renewed = np.zeros((size * kept, trees), bool)
            renewed[:1] = span.start == burn_in
            chi_squares = random.chisquare(n + prior.noise_df, size)
            counter = np.array([random.integers(1 << 62)])
            used = _sweep(
                bins,
                usable,
                odds,
                frozen(y, float),
                prior,
                chi_squares,
                counter,
                state,
                work,
                trace[chain, span],
                renewed,
                room,
                values,
            )
            if kept:
                filled = (*room[:-1], room[-1][: renewed.sum() + 1].copy())
                runs.append((Trees.of_buffers(filled, bins.levels), renewed, values[:used].copy()))
        return runs

    chains = parallel_map(run_chain, range(len(draws)))
    return Posterior.of_runs([run for runs in chains for run in runs]), trace


@bare_helper
def _next(counter: Array) -> float:
    counter[0] += 1
    return uniform(counter[0])


@bare_helper
def _normal(counter: Array) -> float:
    return math.sqrt(-2 * math.log(1 - _next(counter))) * math.cos(2 * math.pi * _next(counter))


@bare_helper
def _normal_above(limit: float, counter: Array) -> float:
    """By rejection: from the normal itself, or far out from Robert's (1995) exponential."""
    rate = (limit + math.sqrt(limit * limit + 4)) / 2
    while True:
        if limit < 0:
            draw = _normal(counter)
            if draw > limit:
                return draw
        else:
            draw = limit - math.log(1 - _next(counter)) / rate
            if _next(counter) < math.exp(-((draw - rate) ** 2) / 2):
                return draw


@bare_vector_kernel
def _shift(residual: Floats, where: Array, leaf: int, amount: float) -> float:
    """Add `amount` to a leaf's residuals, and return their sum."""
    total, here = 0.0, np.uint8(leaf)
    for i in range(len(where)):
        value = residual[i] + (amount if where[i] == here else 0.0)
        residual[i] = value
        total += value if where[i] == here else 0.0
    return total


@bare_vector_kernel
def _going_right(
    residual: Floats, where: Array, low: int, span: int, right: Array
) -> tuple[int, float]:
    """The count and the sum of those that go right, in the nodes from `low` to `low + span`."""
    count, total = 0, 0.0
    for i in range(len(where)):
        moves = (np.uint8(where[i] - low) <= np.uint8(span)) & (right[i] != 0)
        count += moves
        total += residual[i] * moves
    return count, total


@bare_helper
def _draw_rule(
    bins: Coded, usable: Array, rules: Array, node: int, counter: Array, right: Array, table: Array
) -> tuple[int, int]:
    """A column, or LEAF if it has no cut left; and its last bin on the left, or the counter that
    gives each level its side. Fills in which rows go `right`."""
    j = usable[int(_next(counter) * len(usable))]
    codes = bins.codes[j]
    if bins.levels[j]:
        key = rights = 0
        while rights == 0 or rights == bins.levels[j]:
            key, rights = counter[0] + 1, 0
            for level in range(bins.levels[j]):
                table[level] = _next(counter) < 0.5
                rights += integer(table[level])
        for i in range(len(right)):
            right[i] = table[codes[i]]
        return j, key
    low, high = 0, bins.bounds[j + 1] - bins.bounds[j] - 1
    while node > 1:
        if rules[node >> 1, 0] == j:
            cut = rules[node >> 1, 1]
            low, high = (max(low, cut + 1), high) if node & 1 else (low, min(high, cut))
        node >>= 1
    last = np.uint16(low + int(_next(counter) * (high - low)))
    for i in range(len(right)):
        right[i] = codes[i] > last
    return j if high > low else LEAF, integer(last)


@bare_helper
def _evidence(count: int, total: float, variance: float, leaf_variance: float) -> float:
    """A leaf's log likelihood with its value integrated out, but for terms that all trees share."""
    spread = variance + count * leaf_variance
    return (math.log(variance / spread) + leaf_variance * total * total / (variance * spread)) / 2


@subroutine
def _list_nodes(rules: Array, lists: Array) -> tuple[int, int, int]:
    """Fill in the tree's nodes, level by level, its leaves and its twigs. Returns their counts."""
    lists[0, 0], nodes, leaves, twigs, at = 1, 1, 0, 0, 0
    while at < nodes:
        node = lists[0, at]
        if rules[node, 0] == LEAF:
            lists[1, leaves] = node
            leaves += 1
        else:
            lists[0, nodes], lists[0, nodes + 1], lists[2, twigs] = 2 * node, 2 * node + 1, node
            nodes += 2
            twigs += (rules[2 * node, 0] == LEAF) & (rules[2 * node + 1, 0] == LEAF)
        at += 1
    return nodes, leaves, twigs


@bare_helper
def _propose(
    bins: Coded,
    usable: Array,
    odds: Floats,
    rules: Array,
    where: Array,
    residual: Floats,
    leaves: int,
    twigs: int,
    variance: float,
    leaf_variance: float,
    counter: Array,
    work: tuple,
) -> bool:
    """One Metropolis step for a tree's shape. `rules` has each node's column, cut and count."""
    lists, sums, right, table = work
    move = _next(counter)
    growing, pruning = leaves == 1 or move < _GROW, leaves > 1 and move > 1 - _PRUNE
    node = lists[2 - growing, int(_next(counter) * (leaves if growing else twigs))]
    if node >= len(odds) or len(usable) == 0:
        return False
    first, second, count = 2 * node, 2 * node + 1, rules[node, 2]
    total = sums[node] if growing else sums[first] + sums[second]
    whole = before = _evidence(count, total, variance, leaf_variance)
    if not growing:
        before = _evidence(rules[first, 2], sums[first], variance, leaf_variance)
        before += _evidence(rules[second, 2], sums[second], variance, leaf_variance)
    low, span = (node, 0) if growing else (first, 1)
    if pruning:
        j, cut, rights, right_sum = LEAF, 0, 0, 0.0
        back = (1.0 if node == 1 else _GROW) / (leaves - 1)
        ratio = whole - before - odds[node] + math.log(back * twigs / _PRUNE)
    else:
        j, cut = _draw_rule(bins, usable, rules, node, counter, right, table)
        rights, right_sum = _going_right(residual, where, low, span, right)
        if j == LEAF or rights == 0 or rights == count:
            return False
        ratio = _evidence(rights, right_sum, variance, leaf_variance) - before
        ratio += _evidence(count - rights, total - right_sum, variance, leaf_variance)
        if growing:
            back = _PRUNE / (twigs + (node == 1 or rules[node ^ 1, 0] != LEAF))
            ratio += odds[node] + math.log(back * leaves / (1.0 if node == 1 else _GROW))
    if math.log(_next(counter)) > ratio:
        return False
    rules[node, 0], rules[node, 1], sums[node] = j, cut, total
    rules[first, 0], rules[first, 2], sums[first] = LEAF, count - rights, total - right_sum
    rules[second, 0], rules[second, 2], sums[second] = LEAF, rights, right_sum
    base, parted = np.uint8(node if pruning else first), np.uint8(not pruning)
    for i in range(len(where)):
        inside = np.uint8(where[i] - low) <= np.uint8(span)
        where[i] = np.uint8(base + (right[i] & parted)) if inside else where[i]
    return True


@bare_helper
def _keep_shape(bins: Coded, rules: Array, nodes: Array, shape: int, room: tuple) -> None:
    column, child, number, sides, _, starts = room
    root, byte, children = starts[shape, 0], starts[shape, 1], 1
    for i in range(len(nodes)):
        j, cut = rules[nodes[i], 0], rules[nodes[i], 1]
        column[root + i], child[root + i] = j, 0 if j == LEAF else children
        if j == LEAF:
            continue
        children += 2
        if bins.levels[j]:
            number[root + i] = byte - starts[shape, 1]
            after = send_all(sides, byte, bins.levels[j], False)
            for level in range(bins.levels[j]):
                send(sides, byte, level, uniform(cut + level) < 0.5)
            byte = after
        else:
            number[root + i] = bins.values[bins.bounds[j] + cut]
    starts[shape + 1, 0], starts[shape + 1, 1] = root + len(nodes), byte


@bare_helper
def _draw_latent(y: Floats, latent: Floats, residual: Floats, counter: Array) -> float:
    """Albert and Chib's step for two classes. Returns the mean deviance."""
    deviance = 0.0
    for i in range(len(y)):
        fitted, sign = latent[i] - residual[i], 2 * y[i] - 1
        residual[i] = sign * _normal_above(-sign * fitted, counter)
        latent[i] = fitted + residual[i]
        deviance -= 2 * math.log(max(math.erfc(-sign * fitted / math.sqrt(2)) / 2, 1e-300))
    return deviance / len(y)


@bare_kernel
def _sweep(
    bins: Coded,
    usable: Array,
    odds: Floats,
    y: Floats,
    prior: Prior,
    chi_squares: Floats,
    counter: Array,
    state: tuple,
    work: tuple,
    trace: Floats,
    renewed: Array,
    room: tuple,
    values: Floats,
) -> int:
    """A sweep over the trees for each of `chi_squares`, kept if `renewed` has rows for them.

    Returns how many `values` it wrote.
    """
    rules, means, where, residual, latent, noise = state
    lists, sums = work[0], work[1]
    used = shapes = 0
    for sweep in range(len(trace)):
        if prior.noise_df == 0:
            trace[sweep] = _draw_latent(y, latent, residual, counter)
        for tree in range(len(rules)):
            nodes, leaves, twigs = _list_nodes(rules[tree], lists)
            for i in range(leaves):
                leaf = lists[1, i]
                sums[leaf] = _shift(residual, where[tree], leaf, means[tree, leaf])
            changed = _propose(
                bins,
                usable,
                odds,
                rules[tree],
                where[tree],
                residual,
                leaves,
                twigs,
                noise[0],
                prior.leaf_variance,
                counter,
                work,
            )
            if changed:
                nodes, leaves, twigs = _list_nodes(rules[tree], lists)
            for i in range(leaves):
                leaf = lists[1, i]
                spread = 1 / (rules[tree, leaf, 2] / noise[0] + 1 / prior.leaf_variance)
                centre = spread * sums[leaf] / noise[0]
                means[tree, leaf] = centre + math.sqrt(spread) * _normal(counter)
                _shift(residual, where[tree], leaf, -means[tree, leaf])
            if len(renewed):
                renewed[sweep, tree] |= changed
                if renewed[sweep, tree]:
                    _keep_shape(bins, rules[tree], lists[0, :nodes], shapes, room)
                    shapes += 1
                for i in range(nodes):
                    node = lists[0, i]
                    values[used + i] = means[tree, node] if rules[tree, node, 0] == LEAF else 0.0
                used += nodes
        if prior.noise_df:
            squares = prior.noise_df * prior.noise_scale
            for i in range(len(y)):
                squares += residual[i] * residual[i]
            noise[0] = squares / chi_squares[sweep]
            trace[sweep] = math.sqrt(noise[0])
    return used


@bare_kernel
def _add_draws(
    shape_of: Array,
    first: int,
    reached: Array,
    sizes: Array,
    values: Floats,
    used: int,
    current: Array,
    sums: Floats,
) -> int:
    """`reached` has the leaves of the shapes from `first` on, and `current` those of older ones."""
    for draw in range(len(shape_of)):
        total = sums[draw]
        for tree in range(len(current)):
            shape = shape_of[draw, tree]
            at, own = reached[shape - first] if shape >= first else current[tree], values[used:]
            for i in range(len(total)):
                total[i] += own[at[i]]
            used += sizes[shape]
            if shape >= first and draw == len(shape_of) - 1:
                for i in range(len(total)):
                    current[tree, i] = at[i]
    return used
