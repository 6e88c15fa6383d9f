"""Documents as a sparse matrix of the words in them (ISL section 10.4).

The terms are counted here because scikit-learn's `CountVectorizer` is slower.
"""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.settings import flag, refuse, whole
from fhat.data.formula import MOST_TERMS
from fhat.data.frame import as_frame
from fhat.data.text import split_words
from fhat.display.calls import recorded
from fhat.display.chart import Bars, Chart
from fhat.display.values import Facts, Summary, Table, shows_summary
from fhat.errors import DataError, SettingError, count
from fhat.numerics.arrays import Array

MOST_NGRAM = 5
_COUNTED = "#"  # starts the name of a column of counts, so that a fit remembers which it was given


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class BagOfWords:
    """A sparse matrix with a name for each column. Any method takes it as `X`."""

    matrix: Any  # SciPy's CSR
    columns: tuple[str, ...]
    index: pd.Index

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> "BagOfWords":
        """Some documents, by position, slice or mask."""
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        return BagOfWords(self.matrix[chosen], self.columns, self.index[chosen])

    def tocsr(self) -> Any:
        return self.matrix

    def tocsc(self) -> Any:
        return self.matrix.tocsc()

    @property
    def table(self) -> pd.DataFrame:
        """A row per term, commonest first, with the number of documents that have it."""
        table = pd.DataFrame({"term": self.columns, "documents": _documents_with(self.matrix)})
        return table.sort_values("documents", ascending=False, kind="stable", ignore_index=True)

    def summary(self) -> Summary:
        documents, terms = self.shape
        filled = self.matrix.nnz / max(documents * terms, 1)
        empty = int(np.sum(np.diff(self.matrix.indptr) == 0))
        finding = (
            f"{count(documents, 'document')} by {count(terms, 'term')}; "
            f"{filled:.1%} of the cells are not 0."
        )
        blocks = (Facts({"Documents with no term": empty}), Table(self.table[:10], "Commonest"))
        return Summary("Bag of words", blocks, finding)

    def charts(self) -> list[Chart]:
        top = self.table[:15]
        bars = Bars(-top.index, top["documents"], horizontal=True)
        ticks = dict(zip(-top.index, top["term"], strict=True))
        return [Chart("The commonest terms", "Documents", "", [bars], y_ticks=ticks)]


@recorded
def bag_of_words(
    documents: Any,
    *,
    ngrams: int = 1,
    words: int = 10_000,
    counts: bool = False,
    vocabulary: BagOfWords | Fit | Iterable[str] | None = None,
) -> BagOfWords:
    """Which of the commonest `words` each document has, as a sparse `X` for any method.

    `ngrams=2` makes each pair of adjacent words a term too. With `counts`, a cell says how often
    the term occurs. For new documents, give as `vocabulary` the bag of the training documents, or
    the fit that was made from it; the other settings then come from there.

    >>> bag = bag_of_words(["Not good.", "Good, very good!"], ngrams=2)
    >>> bag.columns
    ('good', 'good very', 'not', 'not good', 'very', 'very good')
    >>> bag_of_words(["not very good"], vocabulary=bag).matrix.toarray().tolist()
    [[1.0, 0.0, 1.0, 0.0, 1.0, 1.0]]
    """
    ngrams, counts = whole(1, MOST_NGRAM)("ngrams", ngrams), flag("counts", counts)
    words, texts, terms = whole(1, MOST_TERMS)("words", words), _texts(documents), None
    if vocabulary is not None:
        names = _names(vocabulary)
        counts = counts or names[0].startswith(_COUNTED)
        terms = [" ".join(split_words(name)) for name in names]
        if not all(terms) or len(set(terms)) < len(terms):
            raise SettingError("`vocabulary` has an empty or repeated term. Give each term once.")
        ngrams = max(term.count(" ") for term in terms) + 1
    elif not any(map(split_words, texts)):
        raise DataError("The documents have no words. Check the column, or the file.")

    matrix, found = _count_terms(texts, ngrams, terms)
    if terms is None:
        kept = sorted(range(len(found)), key=found.__getitem__)
        # A tie goes to the earlier term, so the order of the documents does not matter.
        commonest = np.argsort(-_documents_with(matrix)[kept], kind="stable")[:words]
        places = np.array(kept)[np.sort(commonest)]
        matrix, found = matrix[:, places], [found[place] for place in places]
        matrix.sort_indices()
    if not counts:
        matrix.data[:] = 1
    return BagOfWords(matrix, tuple(_COUNTED * counts + term for term in found), texts.index)


def _count_terms(texts: pd.Series, ngrams: int, known: list[str] | None) -> tuple[Any, list[str]]:
    """A matrix of counts, and its terms: the known ones, or else all as they are first met."""
    from scipy.sparse import csr_array

    places: dict[str, int] = defaultdict(itertools.count(len(known or ())).__next__)
    places.update(zip(known or (), itertools.count()))
    columns, starts = array("i"), [0]
    for text in texts:
        terms = _terms(text, ngrams)
        columns.extend(
            map(places.__getitem__, filter(places.__contains__, terms) if known else terms)
        )
        starts.append(len(columns))
    matrix = csr_array((np.ones(len(columns)), columns, starts), (len(texts), len(places)))
    matrix = matrix.tocsc()  # There and back sorts each row, faster than a sort.
    matrix.sum_duplicates()
    return matrix.tocsr(), list(places)


def _terms(document: str, ngrams: int) -> list[str]:
    words = split_words(document)
    runs = (zip(*(words[at:] for at in range(size)), strict=False) for size in range(2, ngrams + 1))
    return words + [" ".join(run) for of_size in runs for run in of_size]


def _documents_with(matrix: Any) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def _texts(documents: Any) -> pd.Series:
    frame = as_frame([documents] if isinstance(documents, str) else documents)
    if len(frame.names) != 1:
        raise DataError(f"The documents have {len(frame.names)} columns. Pass the one with text.")
    texts = frame.to_pandas().iloc[:, 0].astype(object)
    if (wrong := np.array([not isinstance(text, str) for text in texts], bool)).any():
        raise DataError(
            f"The document at {frame.describe_rows(wrong)} is missing, or is not text. "
            'Filter such rows, or make them empty with fillna("").'
        )
    return texts


def _names(vocabulary: Any) -> list[str]:
    if isinstance(vocabulary, Fit):
        vocabulary = vocabulary.design.sources
    elif isinstance(vocabulary, BagOfWords):
        vocabulary = vocabulary.columns
    several = isinstance(vocabulary, Iterable) and not isinstance(vocabulary, str)
    if not (several and (names := list(map(str, vocabulary)))):
        raise refuse("vocabulary", vocabulary, "a bag of words, a fit, or a list of terms")
    return names
