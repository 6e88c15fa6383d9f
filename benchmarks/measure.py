"""Times one contender in a process of its own: `python -m benchmarks.measure JOB WHO FOLDER`."""

import json
import re
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.job import all_jobs

BUDGET_SECONDS = 1.5  # A call is repeated until this is spent; the median counts.


def resident(field):
    status = Path("/proc/self/status")
    return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) * 1024


def timed(call):
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def measure(call):
    """Warm seconds, and peak bytes beyond what the process held already (on Linux)."""
    first, answer = timed(call)
    try:
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmRSS")
    except OSError:
        before = None
    times = [timed(call)[0]]
    peak = None if before is None else resident("VmHWM") - before
    while sum(times) < BUDGET_SECONDS:
        times.append(timed(call)[0])
    seconds = min(first, statistics.median(times))
    return {"seconds": seconds, "peak": peak, "answer": np.asarray(answer, float).ravel().tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, who, folder = sys.argv[1:]
    job = all_jobs()[name]
    arrays = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    print(json.dumps(measure((job.ours | job.peers)[who](**arrays))))
