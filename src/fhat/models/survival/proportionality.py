"""Tests of proportional hazards: the score test for a coefficient that drifts with time."""

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.inference import ALARM, Finding
from fhat.core.pictures import shown_rows
from fhat.core.settings import one_of
from fhat.display.chart import Chart, Intervals, Mark, Points, Rule
from fhat.errors import SettingError
from fhat.models.survival.product_limit import Curve
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.cox_newton import standard_columns
from fhat.numerics.distributions import chi_squared_p
from fhat.numerics.semidefinite import score_test, steady_inverse

_MOST_CHARTS = 8


class Trend:
    """The score and variance for adding each column's product with a function of time."""

    def __init__(self, fit: Fit, transform: str) -> None:
        self.fit, sample, model = fit, fit.sample, fit.model
        self.tested = np.flatnonzero(model.kept & (model.limits == 0))
        self.columns, self.spread = standard_columns(sample.x[:, self.tested], sample.strata)
        self.evaluation = evaluation = model.evaluation(sample)
        sets = evaluation.likelihood.sets
        transform = one_of("km", "rank", "identity", "log")("transform", transform)
        clock = _clock(sample.y, sets.times, transform)
        clock = (clock - clock.min()) / (np.ptp(clock) or 1.0)
        once, twice = evaluation.weighing_slots(clock), evaluation.weighing_slots(clock**2)
        seen = np.zeros(len(sample))
        seen[sets.event_rows] = sets.weights[sets.event_rows] * clock[sets.event_slots]
        self.score = self.columns @ (seen - once.expected)
        self.covariance = steady_inverse(evaluation.information(self.columns))
        cross = once.information(self.columns)
        self.variance = twice.information(self.columns) - cross @ self.covariance @ cross

    def terms(self) -> dict[str, Ints]:
        """Each term's places among the tested columns."""
        found = {
            term.label: np.arange(*np.searchsorted(self.tested, (span.start, span.stop)))
            for term in self.fit.design.terms
            for span in [term.columns]
        }
        return {label: places for label, places in found.items() if len(places)}

    def table(self) -> pd.DataFrame:
        rows, floor = [], 1e-12 * self.evaluation.likelihood.sets.event_weights.sum()
        for label, places in [*self.terms().items(), ("GLOBAL", np.arange(len(self.tested)))]:
            variance = self.variance[np.ix_(places, places)]
            statistic, df = score_test(self.score[places], variance, floor)
            rows.append((label, statistic, df, chi_squared_p(statistic, df)))
        return pd.DataFrame(rows, columns=["term", "statistic", "df", "p_value"])

    def chart(self, places: Ints) -> Chart:
        """Scaled Schoenfeld residuals, for the column of a term that drifts most."""
        variances = self.variance.diagonal()[places].clip(1e-300)
        place = places[np.argmax(np.abs(self.score[places]) / np.sqrt(variances))]
        sets = self.evaluation.likelihood.sets
        whitened = self.covariance[[place]] @ self.columns / self.spread[place]
        expected = self.evaluation.risk_means(whitened)[0, sets.event_slots]
        slope = self.fit.model.slopes[self.tested[place]]
        effects = slope + sets.event_weights.sum() * (whitened[0, sets.event_rows] - expected)
        times, shown = sets.times[sets.event_slots], shown_rows(len(effects))
        marks: list[Mark] = [Points(times[shown], effects[shown]), Rule(y=slope, label="as fitted")]
        if (periods := min(len(times) // 8, 8)) > 1:
            parts = np.array_split(np.argsort(times), periods)
            middle = np.array([np.median(times[part]) for part in parts])
            mean = np.array([effects[part].mean() for part in parts])
            margin = np.array([2 * effects[part].std(ddof=1) / len(part) ** 0.5 for part in parts])
            marks.append(Intervals(middle, mean, mean - margin, mean + margin, "in each period"))
        name = self.fit.design.columns[self.tested[place]]
        return Chart(f"Effect of {name} over time", "Time", "Log hazard ratio", marks)


def _clock(y: Floats, times: Floats, transform: str) -> Floats:
    if transform == "km":
        return 1 - Curve.of(y).survival_before(times)
    if transform == "rank":
        ordered = np.sort(y[:, -2])
        return (np.searchsorted(ordered, times) + np.searchsorted(ordered, times, "right")) / 2
    if transform == "log" and times.min() <= 0:
        raise SettingError('transform="log" needs event times above 0. Use "km" or "rank".')
    return np.log(times) if transform == "log" else times


def findings(fit: Fit) -> list[Finding]:
    trend = Trend(fit, "km")
    terms, table = trend.terms(), trend.table()
    pictured = set(table["p_value"].iloc[:-1].nsmallest(_MOST_CHARTS).index)
    found = []
    for at, (label, statistic, _, chance) in enumerate(table.itertuples(index=False)):
        overall = at == len(terms)
        subject = "Some effect" if overall else f"The effect of `{label}`"
        remedy = (
            "" if overall else " Use it in strata(), or split time with Surv(start, stop, event)."
        )
        verdict = "No sign that it changes with time."
        if np.isnan(chance):
            verdict = "There is too little variation in event times to tell."
        elif chance < ALARM:
            verdict = (
                f"{subject} changes with time, so its hazard ratio is only an average.{remedy}"
            )
        problem = f"Non-proportional hazards: {'all terms' if overall else label}"
        chart = trend.chart(terms[label]) if at in pictured else None
        found.append(
            Finding(problem, "Grambsch-Therneau", statistic, chance, chance < ALARM, verdict, chart)
        )
    return found
