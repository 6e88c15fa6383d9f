"""Support vector machines (ISL chapter 9)."""

from fhat.models.catalogue import Entry

METHODS = [Entry("svm", "svm", chapter=9)]
