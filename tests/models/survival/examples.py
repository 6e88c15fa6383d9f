import numpy as np

from tests.support import table


def delayed_publication():
    """With tied times, delayed entry, fractional weights `w` and whole weights `k`."""
    data, row = table("Publication"), np.arange(1, 245)
    stop = np.ceil(data["time"])
    start = np.floor(stop * (row % 4) / 5)
    return data.assign(start=start, stop=stop, w=0.5 + row % 7 / 4, k=1 + row % 3)
