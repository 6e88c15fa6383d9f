"""Where pandas 2 and 3 differ."""

from typing import Any

import pandas as pd

_IS_PANDAS_2 = pd.__version__.startswith("2.")

COPIES_ON_WRITE = not _IS_PANDAS_2
# For `read_csv`. pandas 2 rounds doubles wrongly without it, and later versions deprecate it.
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _IS_PANDAS_2 else {}
