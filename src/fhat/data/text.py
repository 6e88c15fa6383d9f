"""Documents as words, and words as numbers (ISL sections 10.4 and 10.5.1)."""

import re
from functools import cache
from hashlib import blake2b

import numpy as np

from fhat.numerics.arrays import Floats

MOST_TOKENS = 10_000

_WORD = re.compile(r"\w+(?:'\w+)*")
_OUTER_APOSTROPHE = re.compile(r"'(?:(?!\w)|(?<!\w'))")
_AS_SPACES = {code: " " for code in range(128) if not re.match(r"[\w']", chr(code))}


def split_words(document: str) -> list[str]:
    """Runs of letters and digits, in lower case. An apostrophe within a word is kept."""
    text = document.casefold().replace("\u2019", "'")
    if text.isascii():  # The same words, in a third of the time.
        return _OUTER_APOSTROPHE.sub(" ", text).translate(_AS_SPACES).split()
    return _WORD.findall(text)


def token_matrix(documents: list[str], length: int) -> Floats:
    """A number for each of a document's last `length` words, with zeros before a short one.

    The number is a 52-bit hash, which a float holds exactly. It depends on the word alone, so new
    documents need no dictionary, and a model learns its vocabulary from its own training rows.
    """

    @cache
    def number(word: str) -> int:
        return (int.from_bytes(blake2b(word.encode(), digest_size=8).digest()) >> 12) + 1

    matrix = np.zeros((len(documents), length))
    for row, document in zip(matrix, documents, strict=True):
        words = split_words(document)[-length:]
        row[length - len(words) :] = list(map(number, words))
    return matrix
