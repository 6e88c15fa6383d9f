"""Support vector machines (ISL chapter 9)."""

from fhat.models.catalogue import Entry

# In a comparison, which tunes 11 times, larger costs would take most of the time and gain little.
METHODS = [Entry("svm", "svm", chapter=9, compared={"svm": {"cost": (1, 10)}})]
