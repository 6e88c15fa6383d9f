"""Nearest neighbours (ISL chapters 2 to 4)."""

from fhat.models.catalogue import Entry

METHODS = [Entry("knn", "knn", chapter=4)]
