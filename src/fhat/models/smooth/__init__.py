"""Smoothers and additive models (ISL chapter 7)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry("smooth_spline", "smooth_spline", chapter=7),
    Entry("loess", "loess", chapter=7),
    Entry("gam", "gam", chapter=7, compared={"gam": {"auto": True}}),
]
