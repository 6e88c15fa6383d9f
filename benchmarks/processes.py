"""Whole processes, from start to exit: `python -m benchmarks.processes`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.job import duration, markdown_head, markdown_row

SMALL_LM = "import fhat; print(fhat.lm('mpg ~ weight', fhat.datasets.load('Auto')))"
# Arguments of Python, how many warm runs to take the median of, and the warm and cold targets.
RUNS = {
    "`import fhat` and a small `lm`": (["-c", SMALL_LM], 5, "1 s"),
    '`fhat fit Auto "mpg ~ weight"`': (["-m", "fhat", "fit", "Auto", "mpg ~ weight"], 5, ""),
    "`fhat describe Auto`": (["-m", "fhat", "describe", "Auto"], 5, ""),
    '`fhat compare Hitters "Salary ~ ."`': (
        ["-m", "fhat", "compare", "Hitters", "Salary ~ ."],
        3,
        "20 s; 60 s at first",
    ),
}


def run(arguments, cache):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    process = subprocess.Popen(
        [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    print(markdown_head(["Process", "First run", "Later runs", "Target", "Peak MB"]))
    for name, (arguments, repeats, target) in RUNS.items():
        with tempfile.TemporaryDirectory() as cache:
            first, _ = run(arguments, cache)
            seconds, peaks = zip(*(run(arguments, cache) for _ in range(repeats)), strict=True)
        later = duration(statistics.median(seconds))
        print(markdown_row([name, duration(first), later, target, f"{max(peaks):.0f}"]), flush=True)


if __name__ == "__main__":
    main()
