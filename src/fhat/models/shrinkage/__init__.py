"""Ridge, the lasso and the elastic net (ISL section 6.2)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry("ridge", "penalised", chapter=6),
    Entry("lasso", "penalised", chapter=6),
    Entry("elastic_net", "penalised", chapter=6, compared={}),
]
