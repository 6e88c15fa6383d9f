"""Generative classifiers (ISL section 4.4)."""

from fhat.models.catalogue import Entry

METHODS = [Entry(name, name, chapter=4) for name in ("lda", "qda", "naive_bayes")]
