"""`fhat compare`."""

from typing import Any

from fhat.assess.compare import compare as compare_methods
from fhat.assess.comparison import Comparison
from fhat.cli.cluster import connected
from fhat.cli.fit import fit_record
from fhat.cli.inputs import Fitting, Reading, load_table
from fhat.cli.outputs import ModelOutput


def compare(
    data: str,
    formula: str,
    /,
    *,
    methods: str | None = None,
    repeats: int = 1,
    fitting: Fitting | None = None,
    scheduler: str | None = None,
    output: ModelOutput | None = None,
    reading: Reading | None = None,
) -> None:
    """Rank methods by their error on held-out rows, tuning each inside every fold.

    Parameters
    ----------
    data
        A file, or the name of a bundled data set.
    formula
        Such as "Salary ~ .".
    methods
        Names with commas between, such as lm,knn. By default, all that suit the data.
    repeats
        How many times to draw the folds.
    scheduler
        The address of a Dask scheduler whose workers should share the work.
    """
    output = output or ModelOutput()
    output.check(data)
    options = (fitting or Fitting()).options()
    table = load_table(data, reading, formula)
    with connected(scheduler) as client:
        options |= {"executor": client} if client else {}
        result = compare_methods(formula, table, methods, repeats=repeats, **options)
    output.deliver(result, comparison_record)


def comparison_record(result: Comparison) -> dict[str, Any]:
    return {
        "formula": result.design.text,
        "rows": result.n,
        "folds": result.folds,
        "metric": result.scores.metric.name,
        "finding": result.finding(),
        "best": result.best_method,
        "table": result.table,
        "best_fit": fit_record(result.best),
        "skipped": result.skipped,
        "notes": result.notes,
        "warnings": result.doubts,
    }
