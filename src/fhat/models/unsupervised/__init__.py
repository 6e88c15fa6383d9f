"""Unsupervised learning (ISL chapter 12)."""

from fhat.models.catalogue import Entry

METHODS: list[Entry] = []
