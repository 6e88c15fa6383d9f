"""Every one of R's answers is checked by some test, or is listed here with the reason."""

import importlib

from tests.support import CLAIMED, TESTS, cases

UNMATCHED = {
    ("ch12_unsupervised", "hclust_centroid_unsquared"): (
        "R applies the centroid update to plain distances, which gives no distance between "
        "centroids. fhat gives the true one, which R reaches from squared distances."
    ),
}


def test_the_unmatched_cases_are_listed_and_under_5_per_cent():
    for path in TESTS.rglob("test_*.py"):  # Importing a module makes its claims.
        if "@reference(" in path.read_text(encoding="utf-8"):
            importlib.import_module(".".join(path.relative_to(TESTS.parent).with_suffix("").parts))
    files = [path.stem for path in (TESTS / "reference").glob("*.json")]
    everything = {(file, name) for file in files for name in cases(file)}
    assert everything - CLAIMED == set(UNMATCHED)
    assert len(UNMATCHED) < 0.05 * len(everything)
