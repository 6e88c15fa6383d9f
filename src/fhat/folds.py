"""Ways to hold rows out, for `cv=`."""

from typing import Any

from fhat.core import splits
from fhat.core.settings import flag, share, whole
from fhat.display.calls import recorded

__all__ = ["forward", "grouped", "holdout", "kfold", "repeated"]


@recorded
def kfold(folds: int = 10, stratify: bool = True) -> splits.Splitter:
    """Random folds of equal size. Stratified folds share out each class, or the events, evenly."""
    return splits.KFold(whole(2)("folds", folds), flag("stratify", stratify))


@recorded
def holdout(test_share: float = 0.5, stratify: bool = True) -> splits.Splitter:
    """One random validation set, of this share of the rows (ISL section 5.1.1)."""
    return splits.Holdout(share("test_share", test_share), flag("stratify", stratify))


@recorded
def grouped(column: str, folds: int = 10) -> splits.Splitter:
    """Keep the rows of each group, such as a patient, in one fold. `.` leaves the column out."""
    return splits.Grouped(str(column), whole(2)("folds", folds))


@recorded
def forward(column: str | None = None, folds: int = 5, gap: int = 0) -> splits.Splitter:
    """Train on the past and predict the next stretch, by `column` or else by row order.

    Time is cut into `folds + 1` stretches. Rows of one moment stay together, and the last `gap`
    moments before each held-out stretch are not trained on.
    """
    return splits.Forward(column, whole(1)("folds", folds), whole(0)("gap", gap))


@recorded
def repeated(cv: Any = 10, repeats: int = 5) -> splits.Splitter:
    """Draw random folds several times, so that the estimate owes less to one draw."""
    return splits.as_splitter(cv, repeats)
