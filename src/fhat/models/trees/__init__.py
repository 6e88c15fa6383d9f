"""Trees and their ensembles (ISL chapter 8)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry("tree", "tree", chapter=8),
    Entry("bagging", "forest", chapter=8),
    Entry("forest", "forest", chapter=8),
    Entry("boost", "boost", chapter=8),
    Entry("bart", "bart", chapter=8, compared={}),
]
