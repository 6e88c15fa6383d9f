"""Documents as sequences of words: an embedding and an LSTM (ISL section 10.5.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.settings import one_of, setting, whole
from fhat.data.formula import sides
from fhat.data.prepare import formula_and_frame
from fhat.data.sample import Sample
from fhat.data.syntax import Dot, Name, deparse, names_in, quoted
from fhat.errors import UnsuitableError
from fhat.models.deep.backend import Tensor, to_tensor
from fhat.models.deep.method import (
    NetworkMethod,
    PublicNetwork,
    dropout_setting,
    labels_as_classes,
)
from fhat.models.deep.network import Layer
from fhat.models.deep.recurrence import Recurrence
from fhat.numerics.arrays import Array, Floats

_PADDING, _RARE = 0, 1  # the embedding's first two rows


@dataclass(frozen=True)
class Lstm(NetworkMethod):
    """An embedding of each word, read in order by a long short-term memory network.

    Give it a column or a list of documents, of which it reads the last 200 words each; the formula
    "label ~ tokens(review, 500)" reads more. It also takes an (n, length) array of whole-number
    tokens, padded with 0. The commonest `words` of the training rows each get `embedding` numbers,
    and the others share one set. Whole-number labels are classes unless `task="regression"`. The
    other settings are those of `neural_net`.

    >>> import fhat as fh
    >>> reviews = ["good, not bad", "bad, not good"] * 50
    >>> fit = fh.lstm(reviews, ["liked", "disliked"] * 50, epochs=10)
    >>> fit.predict(["Bad. Not good!"]).item()
    'disliked'
    """

    dropout: float = dropout_setting(0.2)
    words: int = setting(10_000, whole(1, 10_000_000))
    embedding: int = setting(32, whole(1, 4096))
    units: int = setting(32, whole(1, 4096))
    task: str | None = setting(None, one_of("regression"))

    name = "lstm"
    title = "LSTM network for documents"

    def adapt(self, sample: Sample) -> Sample:
        design = sample.design
        is_text = len(design.terms) == 1 and design.terms[0].label.startswith("tokens(")
        if not (is_text or (design.is_plain and _are_tokens(sample.x))):
            raise UnsuitableError(
                "lstm needs one column of documents, as in 'label ~ tokens(review)', or an array "
                "of whole-number tokens. For series of numbers, use rnn(cell='lstm')."
            )
        return labels_as_classes(sample, self.task)

    def body(self, sample: Sample) -> "Words":
        present = sample.x != 0
        starts = present[:, 0] + (present[:, 1:] > present[:, :-1]).sum(axis=1)
        padded = bool(starts.max() <= 1)  # A 0 between other tokens is a token like any other.
        tokens, counts = np.unique(sample.x[present] if padded else sample.x, return_counts=True)
        # Words met once train the embedding that unknown words will get.
        commonest = np.argsort(-counts, kind="stable")[: min(self.words, np.sum(counts > 1))]
        if len(commonest) == 0:
            raise UnsuitableError(
                "No word occurs twice in the training rows, so there is nothing to learn. "
                "Check that the column holds documents, with spaces between their words."
            )
        length = int(present.sum(axis=1).max()) if padded else sample.x.shape[1]
        recurrence = Recurrence("lstm", self.embedding, self.units)
        return Words(np.sort(tokens[commonest]), padded, length, recurrence)


def _are_tokens(x: Floats) -> bool:
    return x.size > 0 and x.min() >= 0 and np.array_equal(x, np.floor(x))


@dataclass(frozen=True, eq=False)
class Words:
    vocabulary: Floats  # sorted tokens
    padded: bool
    length: int  # of the longest training document
    recurrence: Recurrence

    learning_rate = 0.005

    @property
    def layers(self) -> list[Layer]:
        words, width = len(self.vocabulary), self.recurrence.inputs
        return [
            Layer("tokens", (self.length,), 0, 0),
            Layer(f"embedding of {words:,} words", (self.length, width), (words + 2) * width, 0),
            self.recurrence.layer(self.length),
            Layer("last and largest states", (2 * self.recurrence.units,), 0, 0),
        ]

    def encode(self, x: Floats) -> Array:
        """Rows of the embedding, with each document's padding moved to its end."""
        places = pd.Index(self.vocabulary).get_indexer(x.ravel()).reshape(x.shape)
        codes = np.where(places < 0, _RARE, places + 2).astype(np.int32)
        if not self.padded:
            return codes
        present, packed = x != 0, np.full_like(codes, _PADDING)
        packed[np.arange(x.shape[1]) < present.sum(axis=1, keepdims=True)] = codes[present]
        return packed

    def initial(self, random: np.random.Generator) -> list[Array]:
        shape = (len(self.vocabulary) + 2, self.recurrence.inputs)
        return [0.1 * random.standard_normal(shape, np.float32), *self.recurrence.initial(random)]

    def features(
        self, weights: Sequence[Tensor], inputs: Array, device: str, random: object
    ) -> Tensor:
        """The last state, and each unit's largest, which carries an early word to the output."""
        import torch

        lengths = np.maximum(np.count_nonzero(inputs, axis=1), 1)
        codes = to_tensor(inputs[:, : lengths.max()], device)
        embedded = torch.nn.functional.embedding(codes, weights[0])
        states = self.recurrence.states(weights[1:], embedded)
        # A state lies between -1 and 1, so those after a document's end are never the largest.
        beyond = (np.arange(lengths.max()) >= lengths[:, None]).astype(np.float32)[:, :, None]
        largest = states.sub(to_tensor(beyond, device), alpha=3).max(dim=1).values
        ends = to_tensor(lengths - 1, device).view(-1, 1, 1).expand(-1, 1, states.shape[2])
        return torch.cat([states.gather(1, ends)[:, 0], largest], dim=1)


class _ReadsDocuments(PublicNetwork):
    """Puts tokens() around a text column, which would otherwise be taken for a factor."""

    def __call__(self, formula: Any = None, data: Any = None, **settings: Any) -> Fit:
        if formula is None:
            formula, data = settings.pop("X", data), settings.pop("y", None)
        return super().__call__(*_with_tokens(formula, data), **settings)


def _with_tokens(first: Any, second: Any) -> tuple[Any, Any]:
    text, frame = formula_and_frame(first, second, supervised=True, survival=False)
    left, right = sides(text)
    if left is not None and isinstance(right, Name | Dot):
        names = {right.name} if isinstance(right, Name) else {*frame.names} - {*names_in(left)}
        if len(names) == 1 and (name := names.pop()) in frame.text_names:
            return f"{deparse(left)} ~ tokens({quoted(name)})", frame
    return first, second


lstm = _ReadsDocuments(Lstm)
