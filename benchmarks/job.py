"""What a benchmark job is.

Job modules load in the peers' environment too, so they import only NumPy at the top.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import benchmarks.jobs


@dataclass(frozen=True)
class Job:
    """A contender is `prepare(**arrays)`, which returns the function to time.

    That function returns numbers that all contenders must agree on. A peer may instead be R code:
    the arrays are variables, and its last line is the expression to time.
    """

    name: str
    shape: str
    arrays: Callable[[], dict]
    ours: dict[str, Callable]  # by interface, such as "arrays" and "formula"
    peers: dict[str, Callable | str]
    target: float  # times the fastest peer's speed
    tolerance: float = 1e-6  # relative to the answer's largest value


def all_jobs():
    names = [module.name for module in pkgutil.iter_modules(benchmarks.jobs.__path__)]
    modules = [importlib.import_module(f"benchmarks.jobs.{name}") for name in names]
    return {job.name: job for module in modules for job in module.JOBS}


def normal_columns(rows, columns, correlation=0.3, seed=0):
    """Standard normal columns with a common factor, and the generator that made them."""
    random = np.random.default_rng(seed)
    x = random.normal(scale=np.sqrt(1 - correlation), size=(rows, columns))
    x += random.normal(scale=np.sqrt(correlation), size=(rows, 1))
    return x, random


def as_table(x, **others):
    """Columns x1, x2, ... and the others."""
    import pandas as pd

    return pd.DataFrame({f"x{j + 1}": x[:, j] for j in range(x.shape[1])} | others)


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def markdown_row(cells):
    return f"| {' | '.join(cells)} |"


def markdown_head(headings):
    return f"{markdown_row(headings)}\n{markdown_row(['---'] * len(headings))}"
