"""Survival analysis (ISL chapter 11)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry("kaplan_meier", "kaplan_meier", chapter=11, compared={}),
    Entry("log_rank", "log_rank", chapter=11, compared={}),
    Entry("cox", "cox", chapter=11),
]
