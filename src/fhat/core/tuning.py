"""The record of a tuning run: `fit.tuning`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.settings import Knob
from fhat.display.chart import INK, Band, Chart, Line, Mark, Points, Rule
from fhat.display.numbers import number
from fhat.display.values import Block, Doubt, Summary, Table, shows_summary
from fhat.numerics.arrays import Floats


def describe_values(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {number(value)}" for name, value in values.items())


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    candidates: Mapping[str, tuple[Any, ...]]  # per setting, its value in each candidate
    knobs: Mapping[str, Knob]
    error: Floats
    std_error: Floats
    chosen: int
    lowest: int  # the candidate with the best error; `chosen` differs under the rule "1se"
    metric: str
    metric_label: str
    rule: str
    folds: str
    approximation: str
    doubts: tuple[str, ...]

    @property
    def best(self) -> dict[str, Any]:
        """The chosen value of each tuned setting."""
        return {name: values[self.chosen] for name, values in self.candidates.items()}

    @property
    def table(self) -> pd.DataFrame:
        """A row per candidate: its settings, `error`, `std_error` and `chosen`."""
        chosen = np.arange(len(self.error)) == self.chosen
        scores = {"error": self.error, "std_error": self.std_error, "chosen": chosen}
        return pd.DataFrame({**self.candidates, **scores})

    def sentence(self) -> str:
        rule = (
            "the best"
            if self.rule == "min"
            else "the simplest within one standard error of the best"
        )
        return (
            f"Chose {describe_values(self.best)} by {self.folds}: {rule} of "
            f"{len(self.error):,} candidates, with {self.metric_label} "
            f"{number(self.error[self.chosen])} (SE {number(self.std_error[self.chosen], 2)}). "
            f"{self.approximation}"
        ).strip()

    def summary(self) -> Summary:
        table = self.table.assign(chosen=lambda rows: rows["chosen"].map({True: "*", False: ""}))
        blocks: list[Block] = [Table(table, most_rows=120), *map(Doubt, self.doubts)]
        return Summary("Tuning", blocks, self.sentence())

    def charts(self, title: str = "Tuning") -> list[Chart]:
        """Error against the setting with most values, with a line for each value of the others."""
        table = self.table
        across = max(self.candidates, key=lambda name: table[name].nunique())
        others = [name for name in self.candidates if name != across]
        numeric = pd.to_numeric(table[across], errors="coerce")
        ticks = None
        if numeric.isna().any():  # A value such as "all" has no place on a scale.
            places, labels = pd.factorize(table[across])
            numeric, ticks = places, dict(enumerate(map(number, labels)))
        table = table.assign(x=numeric).sort_values("x")
        marks: list[Mark] = []
        groups = table.groupby(others, sort=False) if others else [((), table)]
        for colour, (key, rows) in enumerate(groups):
            x, error, spread = rows["x"], rows["error"], rows["std_error"]
            if rows["chosen"].any():
                marks.append(Band(x, error - spread, error + spread, "± 1 standard error", colour))
            label = describe_values(dict(zip(others, key, strict=True)))
            marks.append(Line(x, error, label, colour, dots=len(rows) <= 60))
        chosen = table[table["chosen"]]
        if self.rule == "1se":
            marks.append(Rule(x=table["x"][self.lowest], label="best error"))
        label = f"chosen: {describe_values(self.best)}"
        marks.append(Points(chosen["x"], chosen["error"], label, INK, size=7))
        knob = self.knobs[across]
        direction = f"{'larger' if knob.flexible == 'higher' else 'smaller'} is more flexible"
        log = knob.log and ticks is None and table["x"].min() > 0
        if not log and ticks is None and table["x"].dtype.kind == "i" and np.ptp(table["x"]) < 40:
            whole = range(table["x"].min(), table["x"].max() + 1, np.ptp(table["x"]) // 10 + 1)
            ticks = {value: str(value) for value in whole}
        y_label = f"Held-out {self.metric_label}"
        return [Chart(title, f"{across} ({direction})", y_label, marks, log_x=log, x_ticks=ticks)]
