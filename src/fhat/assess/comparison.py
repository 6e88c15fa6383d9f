"""The result of `compare`, in words, as a table and as a picture."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fhat.assess.cross_validation import CrossValidation
from fhat.core.fit import Fit
from fhat.core.scores import Scores
from fhat.core.tuning import describe_values
from fhat.data.design import Design
from fhat.display.chart import GREY, Chart, Intervals, Mark, Rule
from fhat.display.numbers import number, p_value
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import listing
from fhat.numerics.randomness import Seed

SIGNIFICANCE = 0.05


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    design: Design
    n: int
    folds: str
    fits: Mapping[str, Fit]  # each method, tuned and fitted on all rows
    validations: Mapping[str, CrossValidation]  # on the shared folds; each on its own scale
    scores: Scores  # in the order of `fits`
    areas: Scores | None  # the AUCs, if a class is rare and the metric is the error rate
    seconds: Mapping[str, float]
    skipped: Mapping[str, str]  # the reason for each method that did not run
    notes: tuple[str, ...]
    doubts: tuple[str, ...]
    seed: Seed = 0

    @property
    def table(self) -> pd.DataFrame:
        """A row per method, best first. `p_value` tests its difference from the best."""
        scores, labels = self.scores, list(self.fits)
        loss = scores.metric.as_loss(scores.error)
        # Of methods with the same error, the baseline comes first.
        order = np.lexsort(([label != "baseline" for label in labels], loss))
        p_values = scores.p_values_against(order[0])
        tied = ~(p_values < SIGNIFICANCE) & np.isfinite(loss)
        p_values[order[0]] = np.nan
        tunings = (fit.tuning for fit in self.fits.values())
        table = pd.DataFrame(
            {
                "method": labels,
                "error": scores.error,
                "std_error": scores.std_error,
                "tied_with_best": tied,
                "p_value": p_values,
                "settings": [describe_values(tuning.best) if tuning else "" for tuning in tunings],
            }
        )
        if self.areas is not None:
            table.insert(5, "auc", self.areas.error)
        return table.iloc[order].reset_index(drop=True)

    @property
    def best_method(self) -> str:
        return self.table["method"].iloc[0]

    @property
    def best(self) -> Fit:
        """The method with the best error, tuned and fitted on all rows."""
        return self.fits[self.best_method]

    def finding(self) -> str:
        return " ".join(filter(None, (self._ranking(), self._rare_class())))

    def _rare_class(self) -> str:
        if self.areas is None or not self.table.set_index("method")["tied_with_best"]["baseline"]:
            return ""
        best = self.areas.best()
        area, lead = self.areas.error[best], "With a class this rare, the error rate says little."
        if not area - 3 * self.areas.std_error[best] > 0.5:
            return f"{lead} No method's AUC is clearly above the 0.5 of guessing."
        return (
            f"{lead} {list(self.fits)[best]} has the largest AUC, {number(area, 3)}, where "
            "guessing gives 0.5. To choose by that, set the metric to auc."
        )

    def _ranking(self) -> str:
        table, metric = self.table, self.scores.metric
        best, error = table["method"].iloc[0], number(table["error"].iloc[0])
        baseline = table[table["method"] == "baseline"].iloc[0]
        if baseline["tied_with_best"]:
            closest = (
                f"Its {metric.label} is {error}, and no method does better."
                if best == "baseline"
                else f"Its {metric.label} is {number(baseline['error'])}; the best method, {best}, "
                f"has {error}, a difference that chance could explain."
            )
            return f"Nothing clearly beats the baseline, which uses no predictors. {closest}"
        tied = list(table["method"][1:][table["tied_with_best"][1:]])
        rivals = "It is clearly better than every other method."
        if tied:
            verb = "is" if len(tied) == 1 else "are"
            rivals = (
                f"{listing(tied, quote='')} {verb} tied with it: the data cannot tell them apart."
            )
        return (
            f"{best} predicts `{self.design.response}` best, with {metric.label} {error} against "
            f"{number(baseline['error'])} with no predictors. {rivals}"
        )

    def summary(self) -> Summary:
        table = self.table
        verdicts = np.where(table["tied_with_best"], "tied", "worse")
        table["tied_with_best"] = ["best", *verdicts[1:]]
        table["p_value"] = ["", *map(p_value, table["p_value"][1:])]
        if not table["settings"].any():
            del table["settings"]
        headings = {
            "method": "Method",
            "error": self.scores.metric.name,
            "std_error": "SE",
            "tied_with_best": "Verdict",
            "p_value": "p",
            "auc": "AUC",
            "settings": "Tuned on all rows",
        }
        method = (
            "p is from a paired t test against the best, corrected for overlapping training sets; "
            f"a method is tied unless p < {SIGNIFICANCE}."
        )
        if np.any((verdicts[:-1] == "worse") & (verdicts[1:] == "tied")):
            method += " A close method is worse if it is steadily behind, fold after fold."
        formulas = {fit.design.text for fit in self.fits.values()}
        facts = {
            **({"Formula": self.design.text} if len(formulas) == 1 else {}),
            "Rows": self.n,
            "Judged by": f"{self.folds.replace('`', '')}, tuning inside each fold",
        }
        own = [f"{self.best_method}: {d}" for d in self.best.doubts if d not in self.doubts]
        blocks: list[Block] = [
            Table(
                table, footnote=method, headings=headings, right=["p_value"], decimals={"auc": 3}
            ),
            Facts(facts),
            *map(Text, (*self._not_run(), *self.notes)),
            *map(Doubt, (*self.doubts, *own)),
        ]
        return Summary("Comparison of methods", blocks, self.finding())

    def _not_run(self) -> list[str]:
        """Methods with the same reason share a sentence."""
        by_reason: dict[str, list[str]] = {}
        for label, reason in self.skipped.items():
            _, other_task, kind = reason.partition(" does not model ")
            said = (
                f"Not for {kind}" if other_task else re.sub(f"^{re.escape(label)} ", "It ", reason)
            )
            by_reason.setdefault(said, []).append(label)
        return [f"Not run: {', '.join(labels)}. {reason}" for reason, labels in by_reason.items()]

    def charts(self) -> list[Chart]:
        table, metric = self.table, self.scores.metric
        marks: list[Mark] = [Rule(x=table["error"].iloc[0], colour=0)]
        for tied, label, colour in ((True, "best, or tied with it", 0), (False, "worse", GREY)):
            rows = table[table["tied_with_best"] == tied]
            error, spread = rows["error"], rows["std_error"]
            if len(rows):
                marks.append(
                    Intervals(
                        rows.index, error, error - spread, error + spread, label, colour, True
                    )
                )
        better = "higher" if metric.higher_is_better else "lower"
        chart = Chart(
            f"Predicting {self.design.response}",
            f"Held-out {metric.label} ± 1 SE ({better} is better)",
            "",
            marks,
            y_ticks=dict(enumerate(table["method"])),
            y_limits=(len(table) - 0.4, -0.6),
            size=(6.4, 1.5 + 0.3 * len(table)),
        )
        return [chart]
