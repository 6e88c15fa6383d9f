"""Whether a fit's assumptions hold (ISL section 3.3.3)."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fhat.assess.cross_validation import require_fit
from fhat.core.fit import Fit
from fhat.core.inference import ALARM, Finding
from fhat.display.calls import recorded
from fhat.display.chart import Chart
from fhat.display.values import Block, Doubt, Facts, Summary, Table, Text, shows_summary
from fhat.errors import NotAvailableError, listing

_HEADINGS = {
    "problem": "",
    "test": "Test",
    "statistic": "Statistic",
    "p_value": "p",
    "alarm": "Alarm",
}


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Check:
    formula: str
    findings: tuple[Finding, ...]
    doubts: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row per problem: `problem`, `test`, `statistic`, `p_value`, `alarm` and `verdict`."""
        return pd.DataFrame(self.findings, columns=Finding._fields).drop(columns="chart")

    @property
    def alarms(self) -> list[str]:
        """The problems that were found."""
        return [finding.problem for finding in self.findings if finding.alarm]

    def tidy(self) -> pd.DataFrame:
        return self.table

    def summary(self) -> Summary:
        found = listing((name[0].lower() + name[1:] for name in self.alarms), quote="")
        finding = f"The checks found signs of {found}." if found else "No check raises an alarm."
        footnote = f"A test raises an alarm at p < {ALARM:g}."
        alarms_first = sorted(self.findings, key=lambda each: not each.alarm)
        # What is said alike of several terms adds nothing to the table.
        times_said = Counter(each.verdict for each in self.findings)
        telling = [e for e in alarms_first if times_said[e.verdict] == 1 or np.isnan(e.p_value)]
        table = self.table.drop(columns="verdict")
        blocks: list[Block] = [
            Facts({"Formula": self.formula}),
            Table(table, "", footnote, _HEADINGS, missing="", decimals={"statistic": 3}),
            *(Text(f"{each.problem}: {each.verdict}") for each in telling),
            *map(Doubt, self.doubts),
        ]
        return Summary("Checks of the fit", blocks, finding)

    def charts(self) -> list[Chart]:
        return [
            replace(
                each.chart, title=f"{each.chart.title}: {'alarm' if each.alarm else 'no alarm'}"
            )
            for each in self.findings
            if each.chart is not None
        ]


@recorded
def check(fit: Fit) -> Check:
    """Test a fit's assumptions, with a plain verdict and a panel for each.

    For `lm`, `glm` and two-class `logistic` these are non-linearity, correlated errors,
    non-constant variance, outliers, high leverage and collinearity. For `cox` they include
    proportional hazards.

    >>> import fhat as fh
    >>> fh.check(fh.lm("mpg ~ horsepower", fh.datasets.load("Auto"))).alarms[0]
    'Non-linearity'
    """
    if not hasattr(require_fit(fit, "check").model, "checks"):
        many = f" of {len(fit.classes)} classes" * (len(fit.classes) > 2)
        raise NotAvailableError(
            f"There are no checks for a {fit.method.name} fit{many}; they are for lm, glm, "
            "two-class logistic and cox. Judge this fit with fh.cross_validate."
        )
    return Check(fit.design.text, tuple(fit.model.checks(fit)), fit.doubts)
