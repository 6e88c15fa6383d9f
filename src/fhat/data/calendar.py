"""Parts of dates, for formulas. A date is a number of days since 1970."""

import re

import numpy as np
import pandas as pd

from fhat.data.columns import Factor
from fhat.numerics.arrays import Floats

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ])")


def _months_since_1970(days: Floats) -> Floats:
    known = np.isfinite(days)
    whole = np.floor(np.where(known, days, 0)).astype("datetime64[D]")
    return np.where(known, whole.astype("datetime64[M]").astype(float), np.nan)


def _cycle(steps: Floats, names: tuple[str, ...]) -> Factor:
    return Factor(np.nan_to_num(steps % len(names), nan=-1).astype(np.intp), names, True)


def year(days: Floats) -> Floats:
    return 1970 + _months_since_1970(days) // 12


def month(days: Floats) -> Factor:
    return _cycle(_months_since_1970(days), _MONTHS)


def weekday(days: Floats) -> Factor:
    return _cycle(np.floor(days) + 3, _WEEKDAYS)  # 1970 began on a Thursday.


PARTS = {"year": year, "month": month, "weekday": weekday}


def spelled_day(text: str) -> float | None:
    """The day that text such as "2024-01-31" names, if it names one."""
    moment = pd.to_datetime(text, errors="coerce", utc=True) if _ISO_DATE.match(text) else pd.NaT
    return None if moment is pd.NaT else moment.timestamp() / 86400
