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


def save_each(folder, trials):
    folder.mkdir(parents=True, exist_ok=True)
    for trial in trials:
        path = folder / f"{trial.name}-{trial.response.partition('(')[0].lower() or 'x'}.fhat"
        if not path.exists():
            fit = trial.fit(make_data(60))
            fh.save(fit, path, intervals=False)
            path.with_suffix(".json").write_text(json.dumps(answers(fit)) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fh.FhatWarning)
    save_each(KEPT / f"v{VERSION}", all_trials())
