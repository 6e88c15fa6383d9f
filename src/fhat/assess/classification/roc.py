"""The ROC curve, and the error rates at every threshold (ISL figures 4.7 and 4.8)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.classification.scored import Scored, scored
from fhat.core.settings import share
from fhat.display.calls import recorded
from fhat.display.chart import GREY, INK, Chart, Line, Mark
from fhat.display.numbers import number
from fhat.display.values import Block, Summary, Table, shows_summary
from fhat.errors import DataError, NotAvailableError, SettingError
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.distributions import critical_value, logistic_cdf

_MOST_DRAWN = 2000
_UNIT = (-0.02, 1.02)


@dataclass(frozen=True, eq=False)
class Curve:
    """At each threshold, from the highest, the rows that score at least that much are flagged."""

    threshold: Floats
    tpr: Floats
    fpr: Floats
    auc: float
    std_error: float
    prevalence: float

    @classmethod
    def of(cls, is_event: Mask, scores: Floats, weights: Floats) -> "Curve":
        """The standard error is DeLong's: from each row's share of the pairs that it wins."""
        lowered, place = np.unique(-scores, return_inverse=True)
        events, others = (np.bincount(place, weights * rows) for rows in (is_event, ~is_event))
        prevalence = events.sum() / weights.sum()
        tpr, fpr = (np.cumsum(each) for each in (events, others))
        events, others, tpr, fpr = events / tpr[-1], others / fpr[-1], tpr / tpr[-1], fpr / fpr[-1]
        auc, variance = float(others @ (tpr - events / 2)), 0.0
        for rows, wins in ((is_event, 1 - fpr + others / 2), (~is_event, tpr - events / 2)):
            moves = (wins[place[rows]] - auc) * weights[rows] / weights[rows].sum()
            variance += (
                moves @ moves * (len(moves) / (len(moves) - 1) if len(moves) > 1 else np.nan)
            )
        return cls(-lowered, tpr, fpr, min(auc, 1.0), float(np.sqrt(variance)), prevalence)

    def interval(self, level: float) -> tuple[float, float]:
        """On the logit scale, which keeps it within 0 and 1."""
        if not 0 < self.auc < 1 or not self.std_error > 0:
            return np.nan, np.nan
        margin = critical_value(level) * self.std_error / (self.auc * (1 - self.auc))
        return tuple(logistic_cdf(np.log(self.auc / (1 - self.auc)) + np.array([-margin, margin])))

    def drawn(self) -> np.ndarray:
        """Points spread evenly along the curve and the thresholds, where there are too many."""
        if len(self.tpr) <= _MOST_DRAWN:
            return np.arange(len(self.tpr))
        finite = np.clip(self.threshold, 0, 1)
        length = self.tpr + self.fpr - finite
        return np.unique(np.searchsorted(length, np.linspace(length[0], length[-1], _MOST_DRAWN)))


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Roc:
    curves: Mapping[str, Curve]  # by class, or by model
    scored: tuple[Scored, ...]
    of_models: bool

    @property
    def auc(self) -> Any:
        """For more than two classes, the mean of each against the rest; for models, a Series."""
        areas = pd.Series({name: curve.auc for name, curve in self.curves.items()}, name="auc")
        return areas if self.of_models else float(areas.mean())

    @property
    def table(self) -> pd.DataFrame:
        """`tpr` and `fpr` when the rows that score at least `threshold` are flagged."""
        frames = {
            name: pd.DataFrame({"threshold": c.threshold, "tpr": c.tpr, "fpr": c.fpr})
            for name, c in self.curves.items()
        }
        table = pd.concat(frames, names=[self._label]).reset_index(level=0).reset_index(drop=True)
        return table if len(frames) > 1 else table.drop(columns=self._label)

    @property
    def best_threshold(self) -> float:
        """For `fit.predict(threshold=)`: where sensitivity plus specificity is greatest."""
        if len(self.curves) > 1:
            raise NotAvailableError("Each curve has its own. Pass one fit, and name its `event`.")
        (curve,) = self.curves.values()
        best = int(np.argmax(curve.tpr - curve.fpr))
        return float(curve.threshold[best : best + 2].mean())

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """A row per curve: its area, with a standard error and an interval."""
        level = share("level", level)
        rows = [(name, c.auc, c.std_error, *c.interval(level)) for name, c in self.curves.items()]
        return pd.DataFrame(
            rows, columns=[self._label, "auc", "std_error", "conf_low", "conf_high"]
        )

    def summary(self) -> Summary:
        first = self.scored[0]
        if self.of_models:
            best = self.auc.idxmax()
            finding = f"`{best}` has the largest area under the curve, {number(self.auc[best], 3)}."
        elif len(self.curves) > 1:
            finding = (
                f"On {first.rows}, the area under the curve is {number(self.auc, 3)}, on average "
                "over each class against the rest."
            )
        else:
            finding = (
                f"On {first.rows}, the area under the curve is {number(self.auc, 3)}: the chance "
                f"that a `{next(iter(self.curves))}` row scores above another. Guessing gives 0.5."
            )
        remarks = dict.fromkeys(remark for each in self.scored for remark in each.remarks())
        blocks: list[Block] = [Table(self.tidy(), footnote="Intervals are at 95%."), *remarks]
        return Summary("ROC curve", blocks, finding)

    def charts(self) -> list[Chart]:
        marks: list[Mark] = [Line([0, 1], [0, 1], colour=GREY, dashed=True, width=1)]
        for colour, (name, curve) in enumerate(self.curves.items()):
            across, up = (np.append(0, rate[curve.drawn()]) for rate in (curve.fpr, curve.tpr))
            marks.append(Line(across, up, label=f"{name} (AUC {curve.auc:.3f})", colour=colour))
        title = f"ROC curve, on {self.scored[0].rows}"
        labels = "False positive rate", "True positive rate"
        charts = [Chart(title, *labels, marks, x_limits=_UNIT, y_limits=_UNIT)]
        if len(self.curves) == 1:
            charts.append(_threshold_chart(*next(iter(self.curves.items()))))
        return charts

    @property
    def _label(self) -> str:
        return "model" if self.of_models else "class"


def _threshold_chart(event: str, curve: Curve) -> Chart:
    shown = curve.drawn()
    at, missed, flagged = curve.threshold[shown], 1 - curve.tpr[shown], curve.fpr[shown]
    overall = curve.prevalence * missed + (1 - curve.prevalence) * flagged
    marks = [
        Line(at, overall, "overall", INK, steps=True),
        Line(at, missed, f"among {event}", 0, dashed=True, steps=True),
        Line(at, flagged, "among the others", 1, dashed=True, steps=True),
    ]
    return Chart("Errors at each threshold", f"Threshold for {event}", "Error rate", marks)


def _curves(rows: Scored) -> dict[str, Curve]:
    present = np.bincount(rows.truth, minlength=len(rows.names)) > 0
    focus = [k for k in rows.focus if present[k]]
    if present.sum() < 2 or not focus:
        raise DataError(
            f"An ROC curve needs rows with the event and rows without it, but these have "
            f"{'only' if focus else 'no'} `{rows.names[(focus or rows.focus)[0]]}`. Use more rows."
        )
    weights = rows.row_weights
    return {rows.names[k]: Curve.of(rows.truth == k, rows.scores[:, k], weights) for k in focus}


@recorded
def roc(fit: Any, test: Any = None, y: Any = None, *, event: Any = None) -> Roc:
    """The ROC curve, with its `.auc`; for more than two classes, each against the rest.

    Call it as `roc(fit, test)`, `roc(fit, X, y)`, `roc(fh.cross_validate(fit))` or
    `roc(observed, scores)`. A fit alone is judged on its training rows.
    `roc({"name": fit, ...}, test)` draws several classifiers together.

    >>> import fhat as fh
    >>> fh.roc([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.8]).auc
    0.75
    """
    if not isinstance(fit, Mapping):
        rows = scored("roc", fit, test, y, event)
        return Roc(_curves(rows), (rows,), of_models=False)
    each = {str(name): scored("roc", model, test, y, event) for name, model in fit.items()}
    if not each or any(rows.event is None for rows in each.values()):
        raise SettingError(
            'To compare curves, pass {"name": fit, ...}; with more than two classes, name the '
            "`event` too."
        )
    curves = {name: next(iter(_curves(rows).values())) for name, rows in each.items()}
    return Roc(curves, tuple(each.values()), of_models=True)
