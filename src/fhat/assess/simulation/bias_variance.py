"""The bias-variance trade-off of any method, by simulation (ISL section 2.2)."""

from typing import Any

import numpy as np

from fhat.assess.simulation import groups
from fhat.assess.simulation.named import as_scenario
from fhat.assess.simulation.path import make_path
from fhat.assess.simulation.scenario import MOST_VALUES, Scenario
from fhat.assess.simulation.tradeoff import Tradeoff
from fhat.core.executors import spread
from fhat.core.settings import seed_value, whole
from fhat.core.splits import as_splitter, make_splits
from fhat.display.calls import recorded
from fhat.display.progress import progress_bar
from fhat.errors import SettingError, count, warn
from fhat.numerics.randomness import Seed

MOST_REPEATS = 1_000_000


@recorded
def bias_variance(
    method: Any,
    scenario: Scenario | str,
    repeats: int = 200,
    *,
    formula: str | None = None,
    n: int | None = None,
    at: Any = None,
    cv: Any = None,
    seed: Seed = 0,
    executor: Any = None,
    **settings: Any,
) -> Tradeoff:
    """Fit a method to many training sets from a scenario, and split its test error into parts.

    `method` is a method or its name, and `settings` are its own. Those given several values, and
    tunable ones given none, make the path. `formula` is "y ~ ." unless given, and may have blanks
    to fill: `formula="y ~ poly(x, {degree})", degree=range(1, 9)`. `method` may also be a fit,
    which is made again on each training set, tuning and all.

    A training set has `n` rows. A fixed design is tested at its own points, and a sampled one at
    new points. `at` adds figures at chosen points. `cv` (such as 10 or "loo") adds what
    cross-validation estimates and chooses. `executor` is a Dask client.

    >>> import fhat as fh
    >>> result = fh.bias_variance("smooth_spline", "curved", df=[2, 6, 25])
    >>> result.best
    {'df': 6.0}
    """
    scenario = as_scenario(scenario)
    repeats, seed = whole(2, MOST_REPEATS)("repeats", repeats), seed_value("seed", seed)
    n, splitter = scenario.training_rows(n), None
    chosen = np.empty((0, len(scenario.names))) if at is None else scenario.points(at, "`at`")
    x, y = groups.draw_pilot(scenario, n, seed)
    if cv is not None and cv is not False:
        splitter = as_splitter(None if cv is True else cv)

    def train_rows(sample: Any) -> int:
        return n if splitter is None else int(make_splits(splitter, sample, 0).train_sizes.min())

    path = make_path(method, scenario, (x, y), train_rows, formula, settings)
    if len(path) * (n + len(chosen)) > MOST_VALUES:
        raise SettingError(
            f"{count(len(path), 'candidate')} at {n + len(chosen):,} points are past the limit of "
            f"{MOST_VALUES:,} predictions for a training set. Use fewer values or rows."
        )
    plan = groups.Plan(path, len(chosen), splitter)
    tasks = groups.tasks(scenario, n, repeats, chosen, seed)
    averages: dict[str, groups.Average] = {}
    with progress_bar(sum(1 for _ in groups.group_sizes(repeats, x.size))) as bar:
        for figures in spread(groups.run_group, plan, tasks, executor):
            for name, values in figures.items():
                averages.setdefault(name, groups.Average(values.shape)).add(values)
            bar.advance()
    result = Tradeoff(scenario, path, averages, chosen, n, repeats, seed)
    warn(result.doubts)
    return result
