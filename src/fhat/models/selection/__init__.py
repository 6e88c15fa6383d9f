"""Subset selection and dimension reduction (ISL sections 6.1 and 6.3)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry("subset", "subset", chapter=6, compared={"subset": {"search": "auto"}}),
    Entry("pcr", "components", chapter=6),
    Entry("pls", "components", chapter=6),
]
