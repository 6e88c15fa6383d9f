"""What the contract suite runs: each method in the catalogue, on each of its tasks.

A method needs no entry here. A family whose methods are slow, or need other data or settings,
lists its own `TRIALS` in `tests/models/<family>/trials.py`; those replace the default ones.
"""

import importlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fhat.models import catalogue
from tests.support import TESTS

RESPONSES = {
    "regression": "y",
    "classification": "label",
    "survival": "Surv(time, event)",
    "unsupervised": "",
}


def make_data(n=90, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(n, 3)), columns=["a", "b", "c"])
    data["g"] = random.choice(["p", "q", "r"], n)
    signal = data["a"] + np.sin(2 * data["b"]) + (data["g"] == "q")
    data["y"] = signal + random.normal(size=n)
    data["label"] = np.where(data["y"] > 0.3, "yes", "no")
    data["three"] = pd.qcut(data["y"], 3, ["low", "mid", "high"]).astype(str)
    data["count"] = random.poisson(np.exp(0.5 * signal))
    data["time"] = random.exponential(np.exp(-0.7 * signal))
    data["event"] = random.binomial(1, 0.75, n)
    return data.set_axis([f"row{i}" for i in range(n)])


@dataclass(frozen=True)
class Trial:
    name: str
    response: str = "y"
    predictors: tuple = ("a", "b", "c", "g")
    settings: dict = field(default_factory=dict)
    # Contracts that theory does not promise for this method, each with the reason.
    exempt: dict = field(default_factory=dict)
    tolerance: float = 1e-8  # for an iterative solver, with the reason beside it

    @property
    def function(self):
        return catalogue.find(self.name)

    @property
    def formula(self):
        return f"{self.response} ~ {' + '.join(self.predictors)}"

    def fit(self, data, **settings):
        return self.function(self.formula, data, **(self.settings | settings))

    def __str__(self):
        return f"{self.name}-{self.response or 'unsupervised'}"


def all_trials():
    files = sorted((TESTS / "models").glob("*/trials.py"))
    modules = (importlib.import_module(f"tests.models.{file.parent.name}.trials") for file in files)
    trials = [trial for module in modules for trial in module.TRIALS]
    for name, entry in catalogue.entries().items():
        if all(trial.name != name for trial in trials):
            trials += [Trial(name, RESPONSES[task]) for task in entry.function.build().tasks]
    return trials
