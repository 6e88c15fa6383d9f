"""Saves a fit of each method with its answers: `python -m tests.storage.make_saved`.

It adds only what the current format version lacks. Files of a release are never written again.
"""

import json
import warnings

import pandas as pd

import fhat as fh
from fhat.storage.archive import VERSION
from tests.contract.trials import all_trials, make_data
from tests.support import TESTS

KEPT = TESTS / "storage" / "saved"

NEW = pd.DataFrame(
    {"a": [-1.2, 0.1, 0.9], "b": [0.4, -0.8, 1.1], "c": [0.3, 1.5, -0.6], "g": ["p", "q", "r"]}
)


def answers(fit):
    """What a fit predicts and reports, as values that JSON holds exactly."""
    found = {"glance": fit.glance().dropna().to_dict()}
    found["predict"] = pd.DataFrame(fit.predict(NEW)).astype(object).to_numpy().ravel().tolist()
    if fit.classes:
        found["predict_proba"] = fit.predict_proba(NEW).to_numpy().ravel().tolist()
    return found


def makers_of(trials):
    """By the file's name, a function from a table to a fit."""
    return {f"{t.name}-{t.response.partition('(')[0].lower() or 'x'}": t.fit for t in trials}


# What a file can hold beyond each method's usual fit.
OTHERS = {
    "lm-terms": lambda data: fh.lm(
        "log(time) ~ poly(a, 2) + ns(b, 2) * lump(g) + cut(c, 2) + bs(I(a * c), 4) + offset(c)",
        data,
        weights="count",
        missing="impute",
        vcov="HC1",
    ),
    "lm-step": lambda data: fh.step(fh.lm("y ~ a + b + c + g", data)),
    "lasso-rstream": lambda data: fh.lasso("y ~ a + b + relevel(g, 'q')", data, seed=fh.RRandom(1)),
    "forest-rstream": lambda data: fh.forest("y ~ a + b + g", data, trees=3, seed=fh.RRandom(1)),
    "baseline-y": lambda data: fh.compare("y ~ c", data, ["lm"]).fits["baseline"],
}


def save_each(folder, makers):
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in makers.items():
        path = folder / f"{name}.fhat"
        if not path.exists():
            fit = make(make_data(60))
            fh.save(fit, path, intervals=name in OTHERS)
            path.with_suffix(".json").write_text(json.dumps(answers(fit)) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fh.FhatWarning)
    save_each(KEPT / f"v{VERSION}", makers_of(all_trials()) | OTHERS)
