"""Where pandas 2 and 3 differ."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

_IS_PANDAS_2 = pd.__version__.startswith("2.")

COPIES_ON_WRITE = not _IS_PANDAS_2
# For `read_csv`. pandas 2 rounds doubles wrongly without it, and later versions deprecate it.
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _IS_PANDAS_2 else {}


@lru_cache(maxsize=16)
def _text_array(labels: tuple[str, ...]) -> Any:
    return pd.array(list(labels), dtype="str")


def labelled_figures(labels: Sequence[str], figures: np.ndarray, columns: pd.Index) -> pd.DataFrame:
    """A column of text, then one for each row of `figures`.

    On pandas 3 the usual constructor takes as long as fitting a small regression.
    """
    if _IS_PANDAS_2:
        return pd.DataFrame(dict(zip(columns, [list(labels), *figures], strict=True)))
    from pandas.api.internals import create_dataframe_from_blocks

    places = np.arange(len(columns))
    blocks = [(_text_array(tuple(labels)).copy(), places[:1]), (figures, places[1:])]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(labels)), columns.view())
