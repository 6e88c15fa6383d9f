"""Least squares (ISL chapter 3)."""

from fhat.models.catalogue import Entry

METHODS = [Entry("lm", "lm", chapter=3)]
