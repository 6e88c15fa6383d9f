"""The cubic smoothing spline (ISL section 7.5) in linear time.

It is computed as the posterior mean of integrated Brownian motion plus a line (Wahba, 1978), by a
Kalman filter and smoother. The banded equations behind SciPy's spline divide by the gaps between
knots and fail on near-ties; this form only multiplies by them, and yields the leverages too.
"""

from dataclasses import dataclass

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import kernel

MOST_KNOTS = 5000
_LOG_PENALTY_LIMIT = 200.0
_POINTS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Knots:
    """The rows pooled at each knot."""

    x: Floats
    y: Floats
    weight: Floats
    of_row: Ints
    thinned: bool  # whether distinct values of x share a knot

    @property
    def span(self) -> float:
        return float(self.x[-1] - self.x[0])

    def unit(self) -> Floats:
        return (self.x - self.x[0]) / self.span


def pool_at_knots(x: Floats, y: Floats, weights: Floats | None) -> Knots:
    """A knot at each distinct x or, beyond `MOST_KNOTS`, at the mean of each run of close x."""
    distinct, of_row = np.unique(x, return_inverse=True)
    thinned = len(distinct) > MOST_KNOTS
    if thinned:
        # Cells are narrow both in rank and in x, so dense and sparse regions keep their detail.
        by_rank = np.linspace(0, 1, len(distinct))
        by_value = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
        cell = ((by_rank + by_value) * (MOST_KNOTS - 1) / 2).astype(np.intp)
        of_row = np.cumsum(np.diff(cell, prepend=0) > 0)[of_row]
    weights = np.ones(len(x)) if weights is None else weights
    weight = np.bincount(of_row, weights).astype(float)
    if thinned:
        distinct = distinct[0] + np.bincount(of_row, weights * (x - distinct[0])) / weight
    return Knots(distinct, np.bincount(of_row, weights * y) / weight, weight, of_row, thinned)


@dataclass(frozen=True, eq=False)
class Splines:
    """Natural cubic splines on shared knots; each array has a row per spline."""

    knots: Floats
    values: Floats
    curvature: Floats  # second derivatives at the knots, with x scaled to [0, 1]
    end_slopes: Floats  # on the same scale

    def __call__(self, x: Floats, near: Ints | None = None) -> Floats:
        """(splines, len(x)). `near`, a knot next to each x, saves a search."""
        span = self.knots[-1] - self.knots[0]
        left = np.searchsorted(self.knots, x) - 1 if near is None else near - (x < self.knots[near])
        knots, x = (self.knots - self.knots[0]) / span, (x - self.knots[0]) / span
        left = np.clip(left, 0, len(knots) - 2)
        return _evaluate(knots, self.values, self.curvature, self.end_slopes, x, left)

    def left_out(
        self, knots: Knots, leverage: Floats, x: Floats, y: Floats, weights: Floats | None
    ) -> Floats:
        """Each training row's prediction by the spline fitted without it."""
        predictions = self(x, knots.of_row)
        share = (1.0 if weights is None else weights) / knots.weight[knots.of_row]
        _leave_out(predictions, y, leverage, knots.of_row, share)
        return predictions


def smooth(knots: Knots, penalties: Floats) -> tuple[Splines, Floats]:
    """Minimise RSS + penalty * integral of f''^2 for each penalty, in the units of x.

    Also returns the smoother's diagonal at each knot, which adds up to the degrees of freedom.
    """
    level = knots.y.mean()
    values, curvature, end_slopes, leverage = _smooth_all(
        knots.unit(), knots.y - level, knots.weight, knots.span**3 / penalties
    )
    return Splines(knots.x, values + level, curvature, end_slopes), leverage


def penalties_for(knots: Knots, dfs: Floats) -> Floats:
    """The penalty at which the smoother has each trace. 2 gives the straight line."""
    return knots.span**3 * np.exp(_log_penalties(knots.unit(), knots.weight, dfs))


def smooth_sets(
    x: Floats, y: Floats, new: Floats, smoothness: Floats, by_df: bool
) -> Floats | None:
    """Smooth each row of `y` against the same row of `x`, at each df or penalty, in one call.

    Returns (sets, smoothness, a set's own x and then `new`); or None unless each set's x are
    distinct, and few enough for a knot each.
    """
    order = np.argsort(x, axis=1)
    knots = np.take_along_axis(x, order, axis=1)
    if not (3 <= x.shape[1] <= MOST_KNOTS and np.all(knots[:, 1:] > knots[:, :-1])):
        return None
    level = y.mean(axis=1, keepdims=True)
    centred = np.take_along_axis(y, order, axis=1) - level
    points = np.concatenate([x, np.broadcast_to(new, (len(x), len(new)))], axis=1)
    spans = knots[:, -1:] - knots[:, :1]
    points, knots = (points - knots[:, :1]) / spans, (knots - knots[:, :1]) / spans
    out = np.empty((len(x), len(smoothness), points.shape[1]))
    _smooth_sets(knots, centred, level[:, 0], spans[:, 0], points, smoothness, by_df, out)
    return out


@kernel
def _smooth(x: Floats, y: Floats, weight: Floats, freedom: float, work: Floats) -> float:
    """One smooth with penalty 1 / `freedom`, in O(m). Returns the slope at the first knot.

    `work` is (7, m). Row 0 receives weight * residual and row 3 the smoother's diagonal.
    With V the covariance of the rough part plus noise, rows 0 to 2 pass through V^-1 y, V^-1 1
    and V^-1 x; the line is then fitted by generalised least squares.
    """
    m = len(x)
    p00 = p01 = p11 = 0.0
    y0 = y1 = c0 = c1 = t0 = t1 = 0.0  # predicted value and slope for y, the constant and x
    cc = ct = tt = cy = ty = 0.0
    for i in range(m):
        precision = weight[i] / (1.0 + weight[i] * p00)
        gain0, gain1 = p00 * precision, p01 * precision
        vy, vc, vt = y[i] - y0, 1.0 - c0, x[i] - t0
        work[0, i], work[1, i], work[2, i] = vy * precision, vc * precision, vt * precision
        work[4, i], work[5, i], work[6, i] = precision, gain0, gain1
        cc, ct, tt = cc + vc * work[1, i], ct + vc * work[2, i], tt + vt * work[2, i]
        cy, ty = cy + vc * work[0, i], ty + vt * work[0, i]
        h = x[i + 1] - x[i] if i + 1 < m else 0.0
        y1, c1, t1 = y1 + gain1 * vy, c1 + gain1 * vc, t1 + gain1 * vt
        y0, c0, t0 = y0 + gain0 * vy + h * y1, c0 + gain0 * vc + h * c1, t0 + gain0 * vt + h * t1
        p00, p01, p11 = gain0 / weight[i], gain1 / weight[i], p11 - gain1 * p01
        p00 += h * (2.0 * p01 + h * (p11 + freedom * h / 3.0))
        p01 += h * (p11 + freedom * h / 2.0)
        p11 += freedom * h

    middle = ct / cc
    spread = tt - middle * ct
    slope = (ty - middle * cy) / spread
    y0 = y1 = c0 = c1 = t0 = t1 = p00 = p01 = p11 = 0.0  # now the backward recursion's state
    for i in range(m - 1, -1, -1):
        h = x[i + 1] - x[i] if i + 1 < m else 0.0
        y1, c1, t1 = y1 + h * y0, c1 + h * c0, t1 + h * t0
        p01, p11 = p01 + h * p00, p11 + h * (2.0 * p01 + h * p00)
        precision, gain0, gain1 = work[4, i], work[5, i], work[6, i]
        uy = work[0, i] - gain0 * y0 - gain1 * y1
        uc = work[1, i] - gain0 * c0 - gain1 * c1
        ut = work[2, i] - gain0 * t0 - gain1 * t1
        y0, c0, t0 = y0 + uy, c0 + uc, t0 + ut
        pull0, pull1 = gain0 * p00 + gain1 * p01, gain0 * p01 + gain1 * p11
        diagonal = precision + gain0 * pull0 + gain1 * pull1
        p00, p01 = p00 - 2.0 * pull0 + diagonal, p01 - pull1
        ut -= middle * uc
        work[0, i] = uy - uc * cy / cc - ut * slope
        work[3, i] = 1.0 - (diagonal - uc * uc / cc - ut * ut / spread) / weight[i]
    return slope


@kernel
def _smooth_all(
    x: Floats, y: Floats, weight: Floats, freedoms: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    shape = (len(freedoms), len(x))
    values, curvature, leverage = np.empty(shape), np.zeros(shape), np.empty(shape)
    end_slopes, work = np.empty((len(freedoms), 2)), np.empty((7, len(x)))
    for k in range(len(freedoms)):
        slope = end_slopes[k, 0] = _smooth(x, y, weight, freedoms[k], work)
        third = 0.0  # The third derivative jumps at each knot by weight * residual / penalty.
        # From the right, since the first knot's residual is a difference that loses digits.
        for i in range(len(x) - 1, -1, -1):
            values[k, i], leverage[k, i] = y[i] - work[0, i] / weight[i], work[3, i]
            if i + 1 < len(x):
                curvature[k, i] = curvature[k, i + 1] + third * (x[i + 1] - x[i])
                slope += (curvature[k, i] + curvature[k, i + 1]) * (x[i + 1] - x[i]) / 2.0
            third += work[0, i] * freedoms[k]
        end_slopes[k, 1] = slope
    return values, curvature, end_slopes, leverage


@kernel
def _log_penalties(x: Floats, weight: Floats, dfs: Floats) -> Floats:
    """By secant steps on the logit of the trace, kept within a bracket."""
    m = len(x)
    found, work = np.empty(len(dfs)), np.empty((7, m))
    at, reached, gradient = np.log(weight.sum() / 400.0), 0.0, -0.35
    for k in range(len(dfs)):
        if dfs[k] <= 2.0 or dfs[k] >= m:
            found[k] = _LOG_PENALTY_LIMIT if dfs[k] <= 2.0 else -_LOG_PENALTY_LIMIT / 4
            continue
        wanted = np.log((dfs[k] - 2.0) / (m - dfs[k]))
        if k == 0:
            reached = np.log(1.0 / m)
        low, high = -_LOG_PENALTY_LIMIT, _LOG_PENALTY_LIMIT
        for step in range(100):
            trial = at + min(max((wanted - reached) / gradient, -20.0), 20.0)
            if not low < trial < high:
                trial = (low + high) / 2.0
            _smooth(x, x, weight, np.exp(-trial), work)
            df = 0.0
            for i in range(m):
                df += work[3, i]
            logit = np.log(max(df - 2.0, 1e-14) / max(m - df, 1e-14))
            if (step > 0 or k > 0) and (logit - reached) * (trial - at) < 0.0:
                gradient = (logit - reached) / (trial - at)
            at, reached = trial, logit
            low, high = (at, high) if df > dfs[k] else (low, at)
            if abs(reached - wanted) < 1e-7 or high - low < 1e-12:
                break
        found[k] = at + min(max((wanted - reached) / gradient, -1e-5), 1e-5)
    return found


@kernel
def _evaluate(
    knots: Floats, values: Floats, curvature: Floats, end_slopes: Floats, x: Floats, left: Ints
) -> Floats:
    """(splines, len(x)). `left` is the knot that starts each x's interval."""
    out = np.empty((len(values), len(x)))
    parts = np.empty((5, _POINTS_AT_ONCE))  # what each point takes from its two knots and the ends
    for start in range(0, len(x), _POINTS_AT_ONCE):
        points, lefts = x[start : start + _POINTS_AT_ONCE], left[start : start + _POINTS_AT_ONCE]
        for i in range(len(points)):
            past, short = points[i] - knots[lefts[i]], knots[lefts[i] + 1] - points[i]
            share = 0.0 if past <= 0.0 else 1.0 if short <= 0.0 else past / (past + short)
            sag = max(past, 0.0) * max(short, 0.0) / 6.0
            parts[0, i], parts[1, i], parts[2, i] = share, sag * (2.0 - share), sag * (1.0 + share)
            parts[3, i], parts[4, i] = min(past, 0.0), max(-short, 0.0)
        for k in range(len(values)):
            value, bend, row = values[k], curvature[k], out[k, start:]
            first, last = end_slopes[k, 0], end_slopes[k, 1]
            for i in range(len(points)):
                j, following = np.uintp(lefts[i]), np.uintp(lefts[i] + 1)
                chord = value[j] + parts[0, i] * (value[following] - value[j])
                sag = parts[1, i] * bend[j] + parts[2, i] * bend[following]
                row[i] = chord - sag + (parts[3, i] * first + parts[4, i] * last)
    return out


@kernel
def _leave_out(fitted: Floats, y: Floats, leverage: Floats, knot: Ints, share: Floats) -> None:
    """Overwrite fitted values. `share` is each row's part of its knot's weight."""
    for k in range(len(fitted)):
        for i in range(len(y)):
            room = 1.0 - leverage[k, knot[i]] * share[i]
            fitted[k, i] = y[i] - (y[i] - fitted[k, i]) / max(room, 1e-12)


@kernel
def _smooth_sets(
    knots: Floats,
    y: Floats,
    level: Floats,
    spans: Floats,
    points: Floats,
    smoothness: Floats,
    by_df: bool,
    out: Floats,
) -> None:
    """Knots and points are scaled to each set's span. Sets on the same knots share penalties."""
    m = knots.shape[1]
    weight, freedoms = np.ones(m), np.empty(len(smoothness))
    left = np.empty(points.shape[1], np.intp)
    for s in range(len(knots)):
        moved = s == 0 or spans[s] != spans[s - 1]
        for i in range(m):
            moved = moved or knots[s, i] != knots[s - 1, i]
        if moved:
            found = _log_penalties(knots[s], weight, smoothness) if by_df else smoothness
            for k in range(len(freedoms)):
                freedoms[k] = np.exp(-found[k]) if by_df else spans[s] ** 3 / found[k]
        for i in range(len(left)):
            low, width = 0, m - 1
            while width > 1:
                half = width // 2
                low += half * (knots[s, low + half] < points[s, i])
                width -= half
            left[i] = low
        values, curvature, end_slopes, _ = _smooth_all(knots[s], y[s], weight, freedoms)
        fitted = _evaluate(knots[s], values, curvature, end_slopes, points[s], left)
        for k in range(len(freedoms)):
            for i in range(len(left)):
                out[s, k, i] = fitted[k, i] + level[s]
