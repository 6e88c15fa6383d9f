"""`save` and `load`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fhat.assess.cross_validation import refits_quickly
from fhat.core.fit import Fit
from fhat.errors import FhatError, FileError, MissingExtraError, SettingError
from fhat.numerics.arrays import Floats
from fhat.storage.archive import read_archive, write_archive
from fhat.storage.encoding import Encoder, decode

_SAVED = ("method", "design", "model", "n", "tuning", "notes", "doubts")
_MOST_MISSES = 1999  # their ranks then meet every level that is a multiple of 0.0005


def save(fit: Fit, path: str | os.PathLike[str], *, intervals: bool | None = None) -> Path:
    """Write a fit to one file, whole or not at all. A comparison saves its best method.

    The file holds no training rows, unless the method needs them to predict. `intervals=True`
    keeps conformal prediction intervals, at the cost of ten more fits; by default they are kept
    if the table is small, or if the fit has given one already.

    >>> import tempfile, fhat as fh
    >>> fit = fh.lm("mpg ~ weight", fh.datasets.load("Auto"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     again = fh.load(fh.save(fit, f"{folder}/mpg.fhat"))
    >>> again.predict({"weight": [3000]}).round(2).item()
    23.27
    """
    best = fit if isinstance(fit, Fit) else getattr(fit, "best", None)
    if not isinstance(best, Fit):
        raise SettingError(
            f"save needs a fit, not a {type(fit).__name__}. Pass the fit first, then the path; "
            "keep other results with fh.report."
        )
    values = {name: getattr(best, name) for name in _SAVED}
    if best.training is not None and hasattr(best.model, "for_saving"):
        values["model"] = best.model.for_saving(best)
    values["misses"] = _conformal_misses(best, intervals)
    encoder = Encoder()
    try:
        document = {name: encoder.encode(value) for name, value in values.items()}
    except TypeError as error:
        raise SettingError(f"This fit cannot be saved: {error}. Only fhat's methods can.") from None
    write_archive(path, document, encoder.arrays)
    return Path(path)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `save` wrote. Loading runs no code from the file.

    It predicts and prints as before. What needs the training rows, such as `augment`, says so.
    """
    try:
        document, arrays = read_archive(path)
        values = {name: decode(document[name], arrays) for name in _SAVED}
        fit = Fit(recipe=values["method"], **values)
        if document["misses"] is not None:
            vars(fit)["held_out_misses"] = decode(document["misses"], arrays)
        fit.summary()  # It reads nearly every part, so parts that do not belong together fail here.
    except (FileError, MissingExtraError):
        raise
    except Exception as error:  # Damage can surface as almost any error.
        cause = str(error)[:200] or type(error).__name__
        raise FileError(
            f"{path} is damaged ({cause}). Copy it again, or save the fit again."
        ) from None
    return fit


def _conformal_misses(fit: Fit, wanted: bool | None) -> Floats | None:
    if wanted is False or fit.design.task != "regression":
        return None
    if "held_out_misses" not in vars(fit) and fit.training is not None:
        if wanted:
            _ask_for_interval(fit)
        elif refits_quickly(fit):
            with suppress(FhatError):  # A fit that cannot be cross-validated is still worth saving.
                _ask_for_interval(fit)
    misses: Any = vars(fit).get("held_out_misses")
    if misses is None or len(misses) <= _MOST_MISSES:
        return misses
    ranks = -(-np.arange(1, _MOST_MISSES + 1) * (len(misses) + 1) // (_MOST_MISSES + 1))
    return misses[ranks - 1]


def _ask_for_interval(fit: Fit) -> None:
    """The fit then holds its held-out errors, unless it has a formula and needs none."""
    fit.predict(fit.sample.frame.take(np.arange(1)), interval="prediction", level=0.5)
