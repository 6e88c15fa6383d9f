import numpy as np
import pandas as pd
import pytest

import fhat as fh
from tests.support import cases, reference, said


@reference("ch13_testing", "adjust_*")
def test_matches_r(case):
    p = case.inputs.get("awkward") or case.inputs["p"]
    p = cases("ch13_testing")["fund_p_values"].expect["p"] if isinstance(p, str) else p
    adjusted = fh.adjust_p(p, method=case.name.rpartition("_")[2])
    counts = {f"at_most_{rate}": np.sum(adjusted <= rate) for rate in (0.1, 0.3)}
    case.check(adjusted=adjusted, **counts)


def test_the_result_has_the_shape_of_the_input():
    p = pd.DataFrame({"a": [0.01, None], "b": [0.02, 0.5]}, index=["x", "y"], dtype="Float64")
    assert fh.adjust_p(p, "bonferroni").equals((3 * p.astype(float)).clip(upper=1))
    assert fh.adjust_p(p["b"]).to_dict() == {"x": 0.04, "y": 0.5}
    assert len(fh.adjust_p([])) == 0


@pytest.mark.parametrize(("p", "message"), [([0.1, 1.2], "number 2 is 1.2"), (["a"], "numbers")])
def test_refusals(p, message):
    with pytest.raises(fh.DataError, match=message):
        fh.adjust_p(p)


def false_shares(method, real, correlation=0.0):
    """In 2,000 studies of 40 t tests, the share of each one's rejections at 10% that are false."""
    random, studies, tests = np.random.default_rng(0), 2000, 40
    x = np.sqrt(1 - correlation) * random.normal(size=(12, studies, tests))
    x += np.sqrt(correlation) * random.normal(size=(12, studies, 1)) + 2 * (np.arange(tests) < real)
    p = fh.t_test(x.reshape(12, -1)).p_value.to_numpy().reshape(studies, tests)
    rejected = np.array([fh.adjust_p(each, method) <= 0.1 for each in p])
    return rejected[:, real:].sum(axis=1) / np.maximum(rejected.sum(axis=1), 1)


@pytest.mark.parametrize(("real", "correlation"), [(0, 0), (20, 0), (20, 0.5)])
def test_holm_holds_the_family_wise_error_rate(real, correlation):
    # The standard error is 0.007. The lower bound shows that it rejects at all.
    assert 0.04 < np.mean(false_shares("holm", real, correlation) > 0) < 0.1 + 2 * 0.007


@pytest.mark.parametrize("real", [0, 10, 20])
def test_benjamini_hochberg_holds_the_false_discovery_rate(real):
    shares = false_shares("BH", real)
    error = shares.std() / np.sqrt(len(shares))
    # For independent tests, it is exactly the rate times the share of true nulls.
    assert shares.mean() == pytest.approx(0.1 * (40 - real) / 40, abs=3 * error)


def test_discoveries_count_and_plot():
    result = fh.discoveries([0, 0.02, 0.03, None, 0.7])
    assert "Of 4 tests, Holm's method rejects 1" in said(result) and "rejects 3," in said(result)
    assert result.plot().to_bytes("svg")
