"""Whether predicted probabilities come true as often as they say."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.classification.scored import Scored, scored
from fhat.core.settings import whole
from fhat.display.calls import recorded
from fhat.display.chart import GREY, Chart, Intervals, Line, Mark
from fhat.display.numbers import number
from fhat.display.values import Summary, Table, shows_summary
from fhat.numerics.arrays import Array, Floats


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    scored: Scored
    table: pd.DataFrame  # `class`, `n`, `predicted`, `observed`, `conf_low`, `conf_high`
    error: float  # the mean gap between `predicted` and `observed`, over rows
    p_value: float  # of the least likely bin, with Bonferroni's correction

    def summary(self) -> Summary:
        verdict = "more than chance explains" if self.p_value < 0.05 else "which chance can explain"
        finding = (
            f"On {self.scored.rows}, predicted probabilities differ from the observed shares by "
            f"{number(self.error, 2)} on average, {verdict}."
        )
        table = Table(self.table, footnote="Intervals are exact, at 95%, for the observed share.")
        return Summary("Calibration", [table, *self.scored.remarks()], finding)

    def charts(self) -> list[Chart]:
        ends = [self.table["predicted"].min(), self.table["predicted"].max()]
        marks: list[Mark] = [Line(ends, ends, "perfect calibration", GREY, dashed=True, width=1)]
        for colour, (name, bins) in enumerate(self.table.groupby("class", sort=False)):
            at, seen = bins["predicted"], bins["observed"]
            marks.append(Line(at, seen, colour=colour, width=0.8))
            marks.append(Intervals(at, seen, bins["conf_low"], bins["conf_high"], name, colour))
        title = f"Calibration, on {self.scored.rows}"
        return [Chart(title, "Predicted probability", "Observed share", marks)]


def _binned(rows: Scored, k: int, bins: int) -> dict[str, Array]:
    from scipy import special

    chance, weights = rows.scores[:, k], rows.row_weights
    inner_edges = np.linspace(chance.min(), chance.max(), bins + 1)[1:-1]
    place = np.searchsorted(inner_edges, chance)
    used = np.bincount(place) > 0
    total = np.bincount(place, weights)[used]

    def mean(values: Floats) -> Floats:
        return np.bincount(place, weights * values)[used] / total

    predicted, observed = mean(chance).clip(0, 1), mean(rows.truth == k)
    size = total / mean(weights)  # the number of equal rows that would be as precise
    hits, misses = size * observed, size * (1 - observed)
    at_least = np.where(hits > 0, special.betainc(hits, misses + 1, predicted), 1)
    at_most = np.where(misses > 0, special.betainc(misses, hits + 1, 1 - predicted), 1)
    return {
        "class": np.full(len(total), rows.names[k], object),
        "n": np.bincount(place)[used],
        "predicted": predicted,
        "observed": observed,
        "conf_low": np.where(hits > 0, special.betaincinv(hits, misses + 1, 0.025), 0),
        "conf_high": np.where(misses > 0, special.betaincinv(hits + 1, misses, 0.975), 1),
        "weight": total,
        "p_value": 2 * np.minimum(at_least, at_most),
    }


@recorded
def calibration(
    fit: Any, test: Any = None, y: Any = None, *, bins: int = 10, event: Any = None
) -> Calibration:
    """The share of events against their predicted probability, in `bins` of equal width.

    It takes the same arguments as `roc`. With more than two classes, each has its own curve.

    >>> import fhat as fh
    >>> fh.calibration([0, 0, 0, 1, 1, 1], [0.2] * 4 + [0.9] * 2).table["observed"].tolist()
    [0.25, 1.0]
    """
    bins, rows = whole(1, 1000)("bins", bins), scored("calibration", fit, test, y, event)
    rows.require_probabilities("Calibration")
    parts = [_binned(rows, k, bins) for k in rows.focus]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    gaps = np.abs(columns["observed"] - columns["predicted"])
    error = float(np.average(gaps, weights=columns.pop("weight")))
    p_value = min(1.0, float(columns.pop("p_value").min()) * len(gaps))
    return Calibration(rows, pd.DataFrame(columns), error, p_value)
