"""Correlations between a table's numeric columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.assess.exploration.columns import numbers_in, numeric_names, table_of
from fhat.core.settings import one_of
from fhat.data.frame import Frame
from fhat.display.calls import recorded
from fhat.display.chart import Chart
from fhat.display.surfaces import CorrelationCells
from fhat.display.values import Block, Doubt, Summary, Table, Text, shows_summary
from fhat.errors import DataError, listing, warn
from fhat.numerics.arrays import Floats
from fhat.numerics.moments import moments

MOST_COLUMNS = 10_000
_MOST_ACROSS, _MOST_PAIRS, _MOST_TICKS = 12, 15, 40


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Correlations:
    names: tuple[str, ...]
    values: Floats
    method: str
    has_gaps: bool
    doubts: tuple[str, ...]

    @property
    def matrix(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, list(self.names), list(self.names), copy=True)

    @property
    def table(self) -> pd.DataFrame:
        """A row per pair, strongest first: `first`, `second` and `correlation`."""
        return self._strongest(len(self.names) ** 2)

    def _strongest(self, most: int) -> pd.DataFrame:
        sizes = np.abs(self.values)
        sizes[np.tri(len(sizes), dtype=bool) | np.isnan(sizes)] = -1
        # The strongest pairs are all as strong as this, which saves sorting millions of others.
        least = np.sort(sizes.max(axis=1))[-most] if most < len(sizes) else 0
        first, second = np.nonzero(sizes >= max(least, 0))
        order = np.argsort(-sizes[first, second], kind="stable")[:most]
        first, second, names = first[order], second[order], np.array(self.names, object)
        values = self.values[first, second]
        return pd.DataFrame({"first": names[first], "second": names[second], "correlation": values})

    def summary(self) -> Summary:
        pairs, finding = self._strongest(_MOST_PAIRS), "No pair of columns has a correlation."
        if len(pairs):
            first, second, value = pairs.iloc[0]
            finding = f"`{first}` and `{second}` are the most correlated, at {value:.3f}."
        blocks: list[Block]
        if len(self.names) <= _MOST_ACROSS:
            numbers = [str(place) for place in range(1, len(self.names) + 1)]
            frame = pd.DataFrame(self.values, columns=numbers)
            frame.insert(0, "", [f"{at} {n}" for at, n in zip(numbers, self.names, strict=True)])
            blocks = [Table(frame, decimals=dict.fromkeys(numbers, 2))]
        else:
            note = f"`.matrix` has all {len(self.names):,} columns."
            blocks = [Table(pairs, "The strongest pairs", note, decimals={"correlation": 3})]
        if self.has_gaps:
            blocks.append(Text("Each pair uses the rows where both of its values are known."))
        title = f"{self.method.capitalize()} correlations"
        return Summary(title, [*blocks, *map(Doubt, self.doubts)], finding)

    def charts(self) -> list[Chart]:
        columns = len(self.names)
        ticks = dict(enumerate(self.names)) if columns <= _MOST_TICKS else None
        side = float(np.clip(2 + 0.3 * columns, 4, 8))
        title, marks = f"{self.method.capitalize()} correlations", [CorrelationCells(self.values)]
        return [Chart(title, "", "", marks, x_ticks=ticks, y_ticks=ticks, size=(side + 1.4, side))]


@recorded
def correlations(data: Any, columns: Any = None, *, method: str = "pearson") -> Correlations:
    """The correlation of each pair of numeric columns: "pearson", or "spearman" for ranks.

    Each pair uses the rows where both values are known. See `.matrix`, `.table` and `.plot()`.

    >>> import fhat as fh
    >>> round(float(fh.correlations(fh.datasets.load("Auto")).matrix.loc["mpg", "weight"]), 3)
    -0.832
    """
    frame = table_of(data)
    result = correlate(frame, numeric_names(frame, columns), method)
    warn(result.doubts)
    return result


def correlate(frame: Frame, names: list[str], method: str = "pearson") -> Correlations:
    method = one_of("pearson", "spearman")("method", method)
    if not 2 <= len(names) <= MOST_COLUMNS:
        raise DataError(
            f"Correlations need from 2 to {MOST_COLUMNS:,} numeric columns, but there "
            f"{'is' if len(names) == 1 else 'are'} {len(names):,}. Name others in `columns`."
        )
    x = np.array([numbers_in(frame, name) for name in names]).T
    gappy = np.isnan(x).any(axis=0)
    values = _pairwise(x, method) if gappy.any() else _of_complete(x, method)
    doubts = []
    if (undefined := np.isnan(values.diagonal())).any():
        lacking = listing(np.array(names)[undefined])
        doubts.append(f"There is no variation in {lacking}, so those correlations are undefined.")
    if infinite := [n for n in np.array(names)[gappy] if np.isinf(frame.column(n)).any()]:  # type: ignore[arg-type]
        doubts.append(f"The infinite values in {listing(infinite)} are left out.")
    return Correlations(tuple(names), values, method, bool(gappy.any()), tuple(doubts))


def _of_complete(x: Floats, method: str) -> Floats:
    products = moments(pd.DataFrame(x).rank().to_numpy() if method == "spearman" else x).products
    spread = np.sqrt(products.diagonal())
    spread[spread == 0] = np.nan
    products /= spread
    products /= spread[:, None]
    np.fill_diagonal(products, spread / spread)
    return np.clip(products, -1, 1, out=products)


def _pairwise(x: Floats, method: str) -> Floats:
    table = pd.DataFrame(x)
    return (table - table.median()).corr(method).to_numpy()  # An offset would cost pandas digits.
