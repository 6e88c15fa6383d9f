"""The log-rank test (ISL section 11.4)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.protocols import fit_property
from fhat.core.public import PublicMethod
from fhat.core.settings import real, setting
from fhat.data.sample import Sample
from fhat.display.chart import Chart
from fhat.display.numbers import number, p_value
from fhat.display.values import Block, Facts, Table
from fhat.errors import UnsuitableError
from fhat.models.survival.groups import by_group, groups_of, require_groups
from fhat.models.survival.hazards import require_events, risk_sets_of
from fhat.models.survival.kaplan_meier import KaplanMeierModel
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.distributions import chi_squared_p
from fhat.numerics.risk_sets import RiskSets
from fhat.numerics.semidefinite import score_test
from fhat.numerics.threads import block_rows, row_blocks


@dataclass(frozen=True)
class LogRank:
    """Tests whether the groups of `Surv(time, event) ~ group` share one survival curve.

    A `strata(column)` term compares only within its levels. Each event counts by the pooled
    survival to the power `rho`: 0 is the log-rank test, and 1 is Peto and Peto's, which stresses
    early differences.

    >>> import fhat as fh
    >>> test = fh.log_rank("Surv(time, status) ~ sex", fh.datasets.load("BrainCancer"))
    >>> round(test.p_value, 4)
    0.2301
    """

    rho: float = setting(0.0, real(least=-10, most=10))

    name = "log_rank"
    title = "Log-rank test"
    tasks = ("survival",)
    accepts = ("strata",)

    def adapt(self, sample: Sample) -> Sample:
        require_groups(self.name, sample)
        return sample

    def fit(self, sample: Sample) -> "LogRankModel":
        require_events(sample)
        groups, sets = groups_of(sample), risk_sets_of(sample)
        if (size := len(groups.levels)) < 2:
            raise UnsuitableError(
                "log_rank needs at least two groups. Put a column that has them after the ~."
            )
        weights = _survival_before(sets) ** self.rho if self.rho else np.ones(len(sets))
        observed = np.bincount(groups.codes[sets.event_rows], weights[sets.event_slots], size)
        expected, covariance = _under_no_difference(sets, groups.codes, size, weights)
        statistic, df = score_test(observed - expected, covariance, 1e-12 * expected.sum())
        if df == 0:
            raise UnsuitableError(
                "No two groups are at risk together when an event occurs, so they cannot be "
                "compared. Check that strata() does not repeat the groups."
            )
        return LogRankModel(tuple(groups.names), groups.counts(), observed, expected, statistic, df)


def _survival_before(sets: RiskSets) -> Floats:
    """Each stratum's pooled Kaplan-Meier curve, just before each slot."""
    strata = np.repeat(np.arange(len(sets.bounds) - 1), np.diff(sets.bounds))
    after = pd.Series(1 - sets.event_weights / sets.at_risk).groupby(strata).cumprod()
    return after.groupby(strata).shift(fill_value=1.0).to_numpy().clip(1e-15)


def _under_no_difference(
    sets: RiskSets, codes: Array, size: int, weights: Floats
) -> tuple[Floats, Floats]:
    """The hypergeometric mean and covariance of the groups' weighted events."""
    from scipy.sparse import csr_array

    total, events = sets.at_risk, sets.event_weights
    means = weights * events
    spreads = weights * means * (total - events) / np.maximum(total - 1, 1)
    places = np.append(sets.enter, sets.leave), np.tile(codes, 2)
    changes = csr_array((np.repeat([1.0, -1.0], len(codes)), places), (len(sets) + 1, size))
    expected, covariance, carried = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    for slots in row_blocks(0, len(sets), block_rows(size)):
        at_risk = carried + np.cumsum(changes[slots].toarray(), axis=0)
        carried, shares = at_risk[-1], at_risk / total[slots, None]
        expected += means[slots] @ shares
        covariance += np.diag(spreads[slots] @ shares) - (shares.T * spreads[slots]) @ shares
    return expected, covariance


@dataclass(frozen=True, eq=False)
class LogRankModel:
    names: tuple[str, ...]
    sizes: Array
    observed: Array
    expected: Floats
    chi_squared: float
    rank: int

    def predict(self, rows: Sample) -> Floats:
        """A risk score: the events of the row's group, as a multiple of those expected."""
        return by_group(self._ratios(), self.names, rows)

    def _ratios(self) -> Floats:
        unknown = np.full(len(self.names), np.nan)
        return np.divide(self.observed, self.expected, out=unknown, where=self.expected > 0)

    @fit_property
    def statistic(self, fit: Fit) -> float:
        return self.chi_squared

    @fit_property
    def df(self, fit: Fit) -> int:
        return self.rank

    @fit_property
    def p_value(self, fit: Fit) -> float:
        return float(chi_squared_p(self.chi_squared, self.rank))

    def tidy(self, fit: Fit, level: float = 0.95) -> pd.DataFrame:
        """A row per group."""
        counts = {"n": self.sizes, "observed": self.observed, "expected": self.expected}
        return pd.DataFrame({"group": self.names, **counts, "ratio": self._ratios()})

    def glance(self, fit: Fit) -> dict[str, float]:
        return {"statistic": self.chi_squared, "df": self.rank, "p_value": self.p_value(fit)}

    def finding(self, fit: Fit) -> str:
        chance = self.p_value(fit)
        if chance >= 0.05:
            return f"There is no clear evidence that the groups differ (p-value {p_value(chance)})."
        worst = int(np.nanargmax(self._ratios()))
        return (
            f"Survival differs between the groups (p-value {p_value(chance)}). The group "
            f"`{self.names[worst]}` has {number(self._ratios()[worst], 3)} times the events that "
            "equal survival would give it."
        )

    def describe(self, fit: Fit) -> list[Block]:
        table, rho = self.tidy(fit), fit.settings["rho"]
        headings = dict(zip(table, ("", "Rows", "Observed", "Expected", "Ratio"), strict=True))
        title = f"Events, weighted by survival to the power {rho:g}" if rho else "Events"
        test = f"{number(self.chi_squared)} on {self.rank} DF, p-value {p_value(self.p_value(fit))}"
        return [Table(table, title, headings=headings), Facts({"Chi-squared": test})]

    def charts(self, fit: Fit) -> list[Chart]:
        return KaplanMeierModel.of(fit.sample, "log").charts(fit)


log_rank = PublicMethod(LogRank)
