"""Predictions in the user's terms: one per row, in order, on the table's index."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.metrics import likeliest
from fhat.core.settings import real
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.frame import Frame, as_frame, is_table
from fhat.errors import DataError, SettingError, listing, suggestion
from fhat.numerics.arrays import Array, Floats, Mask


def frame_for(design: Design, new: Any) -> Frame:
    """A table is read by name, and an array by the order of the model's columns."""
    if isinstance(new, pd.Series) and set(design.sources) <= set(map(str, new.index)):
        new = {name: [value] for name, value in new.items()}  # one row of a table
    elif isinstance(new, list) and new and isinstance(new[0], Mapping):
        new = pd.DataFrame(new)
    elif isinstance(new, str) and any(v.startswith("tokens(") for v in design.formula.variables):
        new = [new]  # one document
    elif isinstance(new, np.ndarray) and new.ndim > 1:
        last_cell = "x" + "_".join(map(str, new.shape))
        new = new[None] if design.sources[-1:] == (last_cell,) else new  # one image or sequence
    frame = as_frame(new, None if is_table(new) or not design.sources else design.sources)
    if not frame.has_all(design.sources):
        lacking = [name for name in design.sources if name not in frame]
        hint = suggestion(lacking[0], [name for name in frame.names if name not in design.sources])
        add = "Add it." if len(lacking) == 1 else "Add them."
        raise DataError(
            f"The new table has no column {listing(lacking)}, which the model uses. "
            + (f"{hint} If so, rename it." if hint.startswith("Did") else add)
        )
    return frame


def on_all_rows(values: Any, usable: Mask, index: pd.Index) -> Any:
    """Spread a Series or table for the usable rows over all rows, with gaps at the others."""
    if not usable.all():
        values = values.set_axis(np.flatnonzero(usable)).reindex(range(len(usable)))
    values.index = index
    return values


def class_labels(design: Design, codes: Array, probabilities: Floats) -> pd.Series:
    """Text classes as a categorical; numbers and booleans as themselves."""
    codes = np.where(np.isnan(probabilities[:, 0]), -1, codes)
    labels = pd.Categorical.from_codes(codes, list(design.classes))
    as_text = isinstance(design.classes[0], str)
    return pd.Series(labels if as_text else np.asarray(labels), name=design.response)


def class_position(design: Design, value: object, role: str) -> int:
    names = [level_name(level) for level in design.classes]
    if level_name(value) not in names:
        raise SettingError(
            f"{role} names {value!r}, which is not a class of `{design.response}`. "
            f"Use {listing(names, last='or')}."
        )
    return names.index(level_name(value))


def decide(
    design: Design, probabilities: Floats, event: int, threshold: float | None, costs: Any
) -> Array:
    """The likeliest class, the event above a threshold, or the class of least expected cost."""
    merit = merits(design, probabilities, event, threshold, costs)
    if threshold is None:
        return likeliest(merit)
    return np.where(merit[:, event] > 0, event, 1 - event)


def merits(
    design: Design, probabilities: Floats, event: int, threshold: float | None, costs: Any
) -> Floats:
    """A smooth score for each class, which is highest for the one to predict."""
    if threshold is not None and costs is not None:
        raise SettingError("`threshold` and `costs` each settle the class. Give only one of them.")
    if threshold is not None:
        if len(design.classes) != 2:
            raise SettingError(
                f"A threshold needs two classes, but `{design.response}` has "
                f"{len(design.classes)}. Use `costs`."
            )
        lead = probabilities[:, event] - real(least=0, most=1)("threshold", threshold)
        return np.outer(lead, [-1, 1] if event else [1, -1])
    if costs is None:
        return probabilities
    matrix = cost_matrix(design, costs)
    return -probabilities @ matrix / max(np.abs(matrix).max(), 1e-300)


def cost_matrix(design: Design, costs: Any) -> Floats:
    """[true class, predicted class]. Mistakes that are not named cost 1."""
    classes = len(design.classes)
    matrix = 1 - np.eye(classes)
    if isinstance(costs, pd.Series):
        costs = costs.to_dict()
    elif isinstance(costs, pd.DataFrame):
        # The matrix of `confusion` has the predicted class in its rows, and says so.
        costs = (costs.T if costs.index.name == "predicted" else costs).stack().to_dict()
    if not isinstance(costs, Mapping):
        if np.asarray(costs, object).shape != matrix.shape:
            raise SettingError(
                f"`costs` must be a {classes} by {classes} matrix, with a row per true class, "
                "or a dict such as {'Yes': 5} with the cost of missing each class."
            )
        return np.array([[real()("costs", cost) for cost in row] for row in costs])
    for key, cost in costs.items():
        if isinstance(key, tuple) and len(key) == 2:
            cell = tuple(class_position(design, value, "`costs`") for value in key)
            matrix[cell] = real()("costs", cost)
        else:
            true = class_position(design, key, "`costs`")
            matrix[true] = real(least=0)("costs", cost) * (np.arange(classes) != true)
    return matrix
