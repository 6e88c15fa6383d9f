"""`fhat simulate`."""

from typing import Any

from fhat.assess.simulation.bias_variance import bias_variance
from fhat.assess.simulation.named import as_scenario
from fhat.assess.simulation.tradeoff import Tradeoff
from fhat.cli.cluster import connected
from fhat.cli.inputs import setting_value
from fhat.cli.outputs import Output


def simulate(
    scenario: str,
    /,
    *,
    method: str | None = None,
    formula: str | None = None,
    repeats: int = 200,
    n: int | None = None,
    cv: str | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    output: Output | None = None,
    **settings: str,
) -> None:
    """Measure a method's bias and variance on simulated data. The report has a slider.

    Parameters
    ----------
    scenario
        curved, nearly_linear, wiggly, heteroscedastic, noise_predictors; or, for classes, mixture
        or circle.
    method
        The method's name, as in Python. By default, smooth_spline for one predictor, and else knn.
    formula
        "y ~ ." by default. A blank takes its values from a setting: "y ~ poly(x, {degree})".
    repeats
        How many training sets to draw.
    n
        The rows in each training set.
    cv
        Also show what cross-validation estimates and picks: a number of folds, or "loo".
    seed
        For the training sets and for random methods.
    scheduler
        The address of a Dask scheduler whose workers should share the work.
    settings
        The method's own settings. Several values, as in --k 1,5,9 or --k 1:20, make the path.
    """
    output = output or Output()
    output.check(scenario)
    own = {name.replace("-", "_"): setting_value(str(text)) for name, text in settings.items()}
    method = method or ("smooth_spline" if len(as_scenario(scenario).names) == 1 else "knn")
    folds = None if cv is None else setting_value(cv)
    with connected(scheduler) as client:
        given = {"formula": formula, "n": n, "cv": folds, "seed": seed, "executor": client} | own
        options = {name: value for name, value in given.items() if value is not None}
        result = bias_variance(method, scenario, repeats, **options)
    output.deliver(result, tradeoff_record)


def tradeoff_record(result: Tradeoff) -> dict[str, Any]:
    return {
        "scenario": result.scenario.title,
        "method": result.path.method.name,
        "formula": result.path.formula,
        "rows": result.n,
        "repeats": result.repeats,
        "finding": result.finding(),
        "best": result.best,
        "table": result.table,
        "warnings": result.doubts,
    }
