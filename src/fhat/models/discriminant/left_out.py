"""Leave-one-out posteriors without refitting.

Removing a row moves its class's mean, and changes the cross-products by a matrix of rank one, whose
effect on distances the Sherman-Morrison formula gives. Where a row carries nearly all of some
direction's variance that would lose digits, so these decline and the refits are run.
"""

import numpy as np

from fhat.data.sample import Sample
from fhat.models.discriminant.priors import Prior, class_priors
from fhat.numerics import discriminant
from fhat.numerics.arrays import Floats

_LEAST_ROOM = 1e-5


def linear_left_out(sample: Sample, prior: Prior | None) -> Floats | None:
    y, counts = sample.y, np.bincount(sample.y)
    df = len(y) - len(counts)
    if counts.min() < 2 or df <= sample.x.shape[1]:
        return None
    means, _ = discriminant.class_spreads(sample.x, y, len(counts))
    deviations = sample.x - means[y]
    within = discriminant.sphering_of_rows(deviations, df)
    if within.axes.shape[1] < sample.x.shape[1]:
        return None
    own, centres = deviations @ within.axes, (means - means[0]) @ within.axes
    stretch = (counts / (counts - 1))[y]
    room = 1 - stretch * discriminant.squared_lengths(own) / df
    if room.min() < _LEAST_ROOM:
        return None
    scores = _log_priors(sample, prior)
    for k, centre in enumerate(centres):
        gap = np.where((y == k)[:, None], own * stretch[:, None], own + centres[y] - centre)
        along = np.einsum("ij,ij->i", gap, own)
        distance = discriminant.squared_lengths(gap) + stretch * along**2 / (df * room)
        scores[k] -= distance * (df - 1) / df / 2
    return discriminant.normalised(scores)


def quadratic_left_out(
    sample: Sample, prior: Prior | None, distances: Floats, log_determinants: Floats, rank: int
) -> Floats | None:
    """From the whole fit's (classes, rows) squared distances."""
    y, rows = sample.y, np.arange(len(sample))
    size, own = np.bincount(y)[y], distances[y, rows]
    room = 1 - size * own / (size - 1) ** 2
    if room.min() < _LEAST_ROOM:
        return None
    twice_loss = distances + log_determinants[:, None]
    shrink = (size - 2) / (size - 1)
    distance = own * (size / (size - 1)) ** 2 * shrink / room
    twice_loss[y, rows] = distance + log_determinants[y] + np.log(room) - rank * np.log(shrink)
    return discriminant.normalised(_log_priors(sample, prior) - twice_loss / 2)


def _log_priors(sample: Sample, prior: Prior | None) -> Floats:
    """(classes, rows), up to a constant. Shares of the rows leave the row itself out."""
    counts = np.bincount(sample.y)
    if prior is None:
        return np.log(counts[:, None] - sample.indicators().T)
    return np.log(class_priors(prior, sample.design, counts))[:, None].repeat(len(sample), axis=1)
