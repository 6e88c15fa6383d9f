"""The confusion matrix, and the rates that follow from it (ISL tables 4.4 to 4.7)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.classification.scored import Scored, scored
from fhat.core.predictions import cost_matrix, decide
from fhat.display.calls import recorded
from fhat.display.chart import INK, Axes, Chart
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Summary, Table, Text, shows_summary
from fhat.errors import NotAvailableError
from fhat.numerics.arrays import Array, Floats

_RATES = ["sensitivity", "specificity", "precision", "f1"]
_MOST_WRITTEN = 15  # classes whose counts fit in a picture, or across a page


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Confusion:
    scored: Scored
    counts: Array  # [predicted, true]; sums of weights, if the rows have them
    rule: str
    cost: float | None  # the mean per row, if there were `costs`

    @property
    def table(self) -> pd.DataFrame:
        """A row per predicted class, and a column per true class, as in the book."""
        classes = pd.Index(self.scored.design.classes)
        return pd.DataFrame(
            self.counts, classes.rename("predicted"), classes.rename("true"), copy=True
        )

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    @property
    def error(self) -> float:
        return float((self.counts.sum() - self.counts.trace()) / self.counts.sum())

    @property
    def sensitivity(self) -> float:
        """The share of events that are predicted."""
        return self._of_event("sensitivity")

    @property
    def specificity(self) -> float:
        """The share of other rows that are not predicted to be events."""
        return self._of_event("specificity")

    @property
    def precision(self) -> float:
        """The share of predicted events that are events."""
        return self._of_event("precision")

    def tidy(self) -> pd.DataFrame:
        """A row per class, taken against all the others."""
        hits, true, predicted = self.counts.diagonal(), self.counts.sum(0), self.counts.sum(1)
        others = true.sum() - true
        with np.errstate(invalid="ignore"):
            specificity = (others - predicted + hits) / others
            rates = hits / true, specificity, hits / predicted, 2 * hits / (true + predicted)
        columns = dict(zip(_RATES, rates, strict=True))
        return pd.DataFrame({"class": self.scored.design.classes, "n": true, **columns})

    def glance(self) -> pd.Series:
        figures = {"n": len(self.scored.truth), "error_rate": self.error, "accuracy": self.accuracy}
        if self.scored.event is not None:
            figures |= dict(self.tidy().loc[self.scored.event, _RATES])
        return pd.Series(figures | ({} if self.cost is None else {"cost": self.cost}), dtype=float)

    def summary(self) -> Summary:
        names, event = self.scored.names, self.scored.event
        matrix = pd.DataFrame(self.counts)
        matrix.insert(0, "predicted", [f"Predicted {name}" for name in names])
        headings: dict[Any, str] = {k: f"True {name}" for k, name in enumerate(names)}
        blocks: list[Block] = [Table(matrix, headings=headings | {"predicted": ""})]
        if len(names) > _MOST_WRITTEN:
            blocks = [Text("The matrix is too wide to print. See `.table` or `.plot()`.")]
        finding = f"On {self.scored.rows}, the error rate is {_percent(self.error)}."
        if event is None:
            blocks.append(
                Table(self.tidy().assign(**{"class": names}), "Each class against the rest")
            )
        else:
            rates = {rate.capitalize(): self._of_event(rate) for rate in _RATES}
            blocks.append(Facts({"Event": names[event], **rates}))
            if not np.isnan(self.sensitivity + self.specificity):
                finding += (
                    f" It finds {_percent(self.sensitivity)} of the `{names[event]}` rows, and "
                    f"wrongly flags {_percent(1 - self.specificity)} of the others."
                )
        if self.cost is not None:
            finding += f" The mean cost is {number(self.cost)}."
        remarks = [*[Text(self.rule)] * bool(self.rule), *self.scored.remarks()]
        return Summary("Confusion matrix", [*blocks, *remarks], finding)

    def charts(self) -> list[Chart]:
        ticks = dict(enumerate(self.scored.names)) if len(self.counts) <= 30 else None
        title, marks = f"Confusion matrix of {self.scored.rows}", [_Cells(self.counts)]
        return [Chart(title, "True class", "Predicted class", marks, x_ticks=ticks, y_ticks=ticks)]

    def _of_event(self, rate: str) -> float:
        if self.scored.event is None:
            raise NotAvailableError(
                f"With {len(self.counts)} classes there is a {rate} for each. "
                "See .tidy(), or name one class with `event`."
            )
        return float(self.tidy()[rate].iloc[self.scored.event])


@dataclass(frozen=True, eq=False)
class _Cells:
    """Shaded by their share of the true class, so that a rare class shows as clearly."""

    counts: Array

    def draw(self, axes: Axes) -> None:
        shares: Floats = self.counts / np.maximum(self.counts.sum(axis=0), 1e-300)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.grid(False)
        for (row, column), value in (
            np.ndenumerate(self.counts) if len(shares) <= _MOST_WRITTEN else ()
        ):
            colour = "white" if shares[row, column] > 0.55 else INK
            size = min(11, 80 / len(shares))
            axes.text(column, row, number(value), ha="center", va="center", color=colour, size=size)


def _percent(share: float) -> str:
    return f"{number(100 * share, 3)}%"


@recorded
def confusion(
    fit: Any,
    test: Any = None,
    y: Any = None,
    *,
    threshold: float | None = None,
    costs: Any = None,
    event: Any = None,
) -> Confusion:
    """Predicted classes against true ones, with the sensitivity, specificity and precision.

    Call it as `confusion(fit, test)`, `confusion(fit, X, y)`, `confusion(fh.cross_validate(fit))`
    or `confusion(observed, predicted)`. A fit alone is judged on its training rows.
    `threshold` and `costs` settle the class as they do in `fit.predict`.

    >>> import fhat as fh
    >>> fit = fh.lda("default ~ balance + student", fh.datasets.load("Default"))
    >>> fh.confusion(fit, threshold=0.2).table.to_numpy().tolist()
    [[9432, 138], [235, 195]]
    """
    rows = scored("confusion", fit, test, y, event, labels=True)
    rows.require_probabilities("A confusion matrix")
    classes, focus = len(rows.names), rows.event or 0
    predicted = decide(rows.design, rows.scores, focus, threshold, costs)
    cells = np.bincount(predicted * classes + rows.truth, rows.weights, minlength=classes**2)
    counts, rule, cost = cells.reshape(classes, classes), "", None
    if threshold is not None:
        rule = f"`{rows.names[focus]}` is predicted where its probability is above {threshold:g}."
    elif costs is not None:
        rule = "Each row is given the class of least expected cost."
        cost = float(np.sum(counts.T * cost_matrix(rows.design, costs)) / counts.sum())
    return Confusion(rows, counts, rule, cost)
