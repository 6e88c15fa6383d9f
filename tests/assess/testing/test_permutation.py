import tracemalloc
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fhat as fh
from tests.support import reference, said


@reference("ch13_testing", "permutation_t")
def test_matches_r(case):
    test = fh.permutation_test("g11 ~ y", case.data, groups=(2, 4), seed=fh.RRandom(1))
    case.check(observed=test.statistic, first=test.null, p=test.p_value)
    own = fh.permutation_test("g11 ~ y", case.data, groups=(2, 4))
    assert own.p_value == pytest.approx(case.expect["p"], abs=0.01)
    assert said(own) and own.plot().to_bytes("svg")


def every_relabelling(x, first):
    rows = np.arange(len(x))
    groups = (np.isin(rows, chosen) for chosen in combinations(rows, first))
    return np.array([stats.ttest_ind(x[g], x[~g], nan_policy="omit").statistic for g in groups])


@pytest.mark.parametrize("gaps", [False, True])
def test_small_samples_are_enumerated(gaps):
    x = np.random.default_rng(0).normal(size=(8, 4))
    x[:4, 0] += 3
    x[:, 3] = np.round(x[:, 3] * 2)  # ties
    if gaps:
        x[[1, 6], [1, 2]] = np.nan
    null = every_relabelling(x, 4)
    sizes = np.abs(null).round(9)
    test = fh.permutation_test(x[:4], x[4:])
    assert test.exact and test.permutations == 70
    assert_allclose(test.p_value, (sizes >= sizes[0]).mean(axis=0))

    found = fh.resample_fdr(x[:4], x[4:]).tidy()
    assert_allclose(found["statistic"], null[0], atol=1e-12)
    fdr = [np.sum(sizes >= c) / 70 / np.sum(sizes[0] >= c) for c in sizes[0]]
    assert_allclose(found["fdr"], np.minimum(fdr, 1))
    assert_allclose(found["q_value"], [found["fdr"][sizes[0] <= c].min() for c in sizes[0]])


def test_paired_samples_have_their_signs_flipped():
    before, after = np.array([[3, 5, 4, 9, 7, 2], [1, 6, 1, 4, 3, 1.0]])
    sums = np.array(list(product([1, -1], repeat=6))) @ (before - after)
    test = fh.permutation_test(before, after, paired=True, alternative="greater")
    assert test.p_value == np.mean(sums >= sums[0])
    assert test.statistic == pytest.approx(stats.ttest_rel(before, after).statistic)


def test_a_statistic_of_ones_own():
    # The difference in means orders permutations as t does.
    a, b = np.random.default_rng(0).normal(size=(2, 15))
    own = fh.permutation_test(a, b, permutations=500, statistic=lambda x, y: x.mean() - y.mean())
    assert own.p_value == fh.permutation_test(a, b, permutations=500).p_value


def test_a_p_value_is_never_zero():
    test = fh.permutation_test(np.arange(30) + 100, np.arange(30), permutations=200)
    assert test.p_value == 1 / 200 and "at most" in said(test)


def test_resampling_holds_the_false_discovery_rate():
    random, shares = np.random.default_rng(0), []
    for _ in range(100):
        a, b = random.exponential(size=(2, 12, 200))
        found = fh.resample_fdr(a + 2 * (np.arange(200) < 40), b, permutations=100).tidy()
        rejected = (found["q_value"] <= 0.1).to_numpy()
        shares.append(rejected[40:].sum() / rejected.sum())
    assert 0.04 < np.mean(shares) < 0.1


def test_memory_is_bounded_and_threads_change_nothing():
    a, b = np.random.default_rng(0).normal(size=(2, 10, 2000))
    found = []
    for threads in (1, 2):
        try:
            fh.set_threads(threads)
            tracemalloc.start()
            result = fh.resample_fdr(a, b, permutations=3000)
            assert tracemalloc.get_traced_memory()[1] < 24e6  # all the statistics would take 48 MB
        finally:
            tracemalloc.stop()
            fh.set_threads(None)
        found.append(result.tidy()["fdr"])
    assert_array_equal(*found)
    assert said(result) and result.plot().to_bytes("svg")
