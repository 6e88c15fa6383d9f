"""Refuses to test fits against each other when the test would mean nothing."""

from collections.abc import Sequence

import numpy as np

from fhat.core.fit import Fit
from fhat.data.sample import Sample
from fhat.errors import DataError, listing
from fhat.numerics.arrays import Floats, centre_and_spread, reciprocal_or_zero
from fhat.numerics.least_squares import least_squares
from fhat.numerics.rows import Rows

_INSTEAD = "Compare them by cross-validation, with fh.compare."


def require_same_rows(fits: Sequence[Fit]) -> None:
    first = fits[0].sample
    families = dict.fromkeys(fit.model.likelihood().family for fit in fits)
    if len(families) > 1:
        raise DataError(f"The fits are of different families: {listing(families)}. {_INSTEAD}")
    for other in (fit.sample for fit in fits[1:]):
        if len(other) != len(first):
            raise DataError(
                f"The fits use different rows ({len(first):,} and {len(other):,}), perhaps because "
                "of missing values. Fit them all to the rows that are complete for the largest."
            )
        if not np.array_equal(first.y, other.y):
            names = dict.fromkeys([first.design.response, other.design.response])
            raise DataError(
                f"The fits model different values of {listing(names)}. Fit them all to the same "
                "response, on the same rows in the same order."
            )
        for name in ("weights", "strata"):
            if not np.array_equal(getattr(first, name), getattr(other, name)):
                raise DataError(f"The fits have different {name}. Give them all the same.")


def require_nested(smaller: Fit, larger: Fit) -> None:
    if not _is_nested(smaller, larger):
        raise DataError(
            f"'{smaller.design.text}' is not a special case of '{larger.design.text}', so no F or "
            f"likelihood ratio test compares them. {_INSTEAD}"
        )


def _is_nested(smaller: Fit, larger: Fit) -> bool:
    small, large = smaller.sample, larger.sample
    if "smooths" in larger.method.accepts or "smooths" in smaller.method.accepts:
        # A smoother contains stiffer curves only roughly, so the variables are all there is to see.
        return set(small.design.sources) <= set(large.design.sources)
    # One random blend of the smaller model's columns lies among the larger's only if all do.
    target = _blend(small) + small.design.intercept
    shift = (0.0 if small.offset is None else small.offset) - (
        0.0 if large.offset is None else large.offset
    )
    target = target + shift / (np.abs(shift).max() or 1.0)
    left = least_squares(Rows.of(large.x, target), large.design.intercept).rss
    return bool(left <= 1e-10 * target @ target)


def _blend(sample: Sample) -> Floats:
    centre, spread = centre_and_spread(sample.x)
    if not sample.design.intercept:
        centre, spread = 0 * centre, np.hypot(centre, spread)
    shares = np.random.default_rng(0).uniform(1, 2, len(centre))
    return (sample.x - centre) @ (shares * reciprocal_or_zero(spread))
