"""Neural networks and double descent (ISL chapter 10)."""

from fhat.models.catalogue import Entry

METHODS = [
    Entry(name, name, chapter=10, compared={})
    for name in ("neural_net", "cnn", "rnn", "lstm", "min_norm_spline")
]
