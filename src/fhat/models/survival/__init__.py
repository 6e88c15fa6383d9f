"""Survival analysis (ISL chapter 11)."""

from fhat.models.catalogue import Entry

METHODS: list[Entry] = []
