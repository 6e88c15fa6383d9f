"""Generalised linear models (ISL chapter 4)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry("logistic", "logistic", chapter=4),
    Entry("glm", "glm", chapter=4, compared={}),
]
