"""Smoothers and additive models (ISL chapter 7)."""

from fhat.models.catalogue import Entry

METHODS = [Entry("smooth_spline", "smooth_spline", chapter=7)]
