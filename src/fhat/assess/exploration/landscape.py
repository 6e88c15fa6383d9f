"""A function, a matrix or a fit as heights over a grid."""

from typing import Any, NamedTuple

import numpy as np

from fhat.core.fit import Fit
from fhat.core.inputs import Inputs
from fhat.core.pictures import plane_of, shown_rows
from fhat.data.columns import Factor, level_name
from fhat.display.chart import Chart, Mark, Points
from fhat.errors import DataError, SettingError
from fhat.numerics.arrays import Floats

MOST_CELLS = 4_000_000
_STEPS = 100


class Landscape(NamedTuple):
    x: Floats
    y: Floats
    z: Floats  # (len(y), len(x))
    x_label: str = "x"
    y_label: str = "y"
    label: str = ""
    title: str = ""
    rows: tuple[Mark, ...] = ()  # where a fit's training rows lie

    def chart(self, *marks: Mark, **options: Any) -> Chart:
        return Chart(self.title, self.x_label, self.y_label, marks, **options)


def landscape(source: Any, x: Any, y: Any) -> Landscape:
    if isinstance(source, Fit):
        return _of_fit(source, x, y)
    if callable(source):
        if x is None:
            raise SettingError(
                "A function needs its range: pass x=(low, high), and y if it differs."
            )
        x, y = _axis("x", x, _STEPS), _axis("y", x if y is None else y, _STEPS)
        if len(x) * len(y) > MOST_CELLS:
            raise SettingError(f"The grid is past the limit of {MOST_CELLS:,} points. Use fewer.")
        source = source(*np.meshgrid(x, y, indexing="ij"))
        source = np.full((len(x), len(y)), source) if np.ndim(source) == 0 else source
    z = np.asarray(source)
    if z.ndim != 2 or min(z.shape) < 2 or z.dtype.kind not in "fiub":
        raise DataError(
            "This needs a fit, a function f(x, y) of arrays, or a matrix of numbers with a row for "
            "each x and a column for each y."
        )
    x, y = (
        _axis(name, (1, size) if given is None else given, size)
        for name, given, size in zip("xy", (x, y), z.shape, strict=True)
    )
    if z.shape != (len(x), len(y)):
        raise DataError(
            f"The heights have shape {z.shape}, but there are {len(x)} values of x and {len(y)} "
            "of y. Give a row for each x and a column for each y."
        )
    if not np.isfinite(z).any():
        raise DataError("No height is finite, so there is nothing to draw. Use another range.")
    return Landscape(x, y, np.where(np.isfinite(z), z, np.nan).T)


def _axis(name: str, values: Any, steps: int) -> Floats:
    given = np.asarray(values)
    numeric = given.ndim == 1 and given.dtype.kind in "fiu" and np.isfinite(given).all()
    if not (numeric and len(given) > 1 and np.all(given[1:] > given[:-1])):
        raise SettingError(f"`{name}` must be (low, high), or an array of rising numbers.")
    return np.linspace(given[0], given[1], steps) if len(given) == 2 else given.astype(float)


def _of_fit(fit: Fit, x: Any, y: Any) -> Landscape:
    if fit.design.task not in ("regression", "classification"):
        raise SettingError(f"A {fit.method.name} fit has no surface of predictions to draw.")
    inputs = Inputs.of(fit, fit.sample)
    others = (name for name in fit.design.sources if name not in (x, y))
    numeric = (name for name in others if not isinstance(inputs.column(name), Factor))
    x, y = (next(numeric, None) if name is None else name for name in (x, y))
    plane = None if x is None or y is None or x is y else plane_of(fit, x, y)
    if plane is None:
        raise SettingError(
            "This needs two numeric predictors that vary, and a formula that is defined between "
            "their values. Name them as `x` and `y`, or use fh.effects for one."
        )
    z, label = fit.model.predict(plane.grid), fit.design.response
    if len(fit.classes) == 2:
        event = fit.event_position
        z, label = z[:, event], f"probability of {level_name(fit.classes[event])}"
    elif fit.classes:
        z, label = z.max(axis=1), "largest probability"
    shown = shown_rows(len(plane.x))
    title = f"{fit.method.title}: {label}"
    rows = (Points(plane.x[shown], plane.y[shown]),)
    return Landscape(plane.across, plane.up, plane.surface(z), x, y, label, title, rows)
