"""Unsupervised learning (ISL chapter 12)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry(name, name, chapter=12, compared={})
    for name in ("pca", "complete_matrix", "kmeans", "hclust")
]
