"""Neural networks and double descent (ISL chapter 10)."""

from fhat.models.catalogue import Entry

METHODS: list[Entry] = []
