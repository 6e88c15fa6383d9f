"""The square matrix of distances between rows. SciPy's `pdist` is several times slower."""

import numpy as np

from fhat.numerics.arrays import Floats
from fhat.numerics.jit import kernel, vector_kernel
from fhat.numerics.threads import map_blocks

_FEW_COLUMNS = 24
_LITTLE_WORK = 1e8
_TILE = 128  # rows, whose columns then stay in the fastest cache


def row_distances(points: Floats, squared: bool = False) -> Floats:
    """(n, n) Euclidean distances, in O(n^2 p), each good to 12 digits whatever the offset."""
    n, p = points.shape
    distances = np.empty((n, n))
    if p <= _FEW_COLUMNS or n * n * p <= _LITTLE_WORK:
        # Padded to whole tiles, and to a multiple of four columns.
        padded = np.zeros((-(-n // _TILE) * _TILE, -(-p // 4) * 4))
        padded[:n, :p] = points
        tiles = padded.reshape(-1, _TILE, padded.shape[1]).transpose(0, 2, 1).copy()

        def fill(rows: slice) -> None:
            _by_differences(padded[rows], tiles, distances[rows], squared)

    else:
        points = np.require(points, float, ["C", "W"])
        centred = points - points.mean(axis=0)
        lengths = np.einsum("ij,ij->i", centred, centred)
        np.matmul(centred, centred.T, out=distances)

        def fill(rows: slice) -> None:
            _from_products(points, lengths, rows.start, distances[rows], squared)

    map_blocks(fill, n, _TILE)
    return distances


@kernel
def _by_differences(rows: Floats, tiles: Floats, out: Floats, squared: bool) -> None:
    """`tiles` is (tiles, p, rows in a tile). Sums run in column order, so ties are exact."""
    sums = np.empty(tiles.shape[2])
    for first in range(0, len(rows), 8):
        for place in range(len(tiles)):
            tile, start = tiles[place], place * len(sums)
            for row in range(first, min(first + 8, len(rows))):
                for at in range(len(sums)):
                    sums[at] = 0.0
                for j in range(0, rows.shape[1], 4):
                    a, b, c, d = rows[row, j], rows[row, j + 1], rows[row, j + 2], rows[row, j + 3]
                    for at in range(len(sums)):
                        total = sums[at] + (tile[j, at] - a) ** 2 + (tile[j + 1, at] - b) ** 2
                        sums[at] = total + (tile[j + 2, at] - c) ** 2 + (tile[j + 3, at] - d) ** 2
                target = out[row, start : start + len(sums)]
                for at in range(len(target)):
                    target[at] = sums[at] if squared else np.sqrt(sums[at])


@vector_kernel
def _from_products(points: Floats, lengths: Floats, first: int, out: Floats, squared: bool) -> None:
    """Turns dot products into distances, measuring afresh where that would cancel digits."""
    for row in range(len(out)):
        for other in range(len(points)):
            both = lengths[first + row] + lengths[other]
            total = both - 2 * out[row, other]
            if total < 1e-3 * both:
                total = 0.0
                for j in range(points.shape[1]):
                    total += (points[first + row, j] - points[other, j]) ** 2
            out[row, other] = total if squared else np.sqrt(total)
