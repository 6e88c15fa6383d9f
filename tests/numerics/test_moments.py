import numpy as np
import pytest
from numpy.testing import assert_allclose

from fhat.numerics.moments import complements, group_moments, merge, moments


@pytest.mark.parametrize("order", "CF")
def test_moments_match_the_definition_over_many_blocks(order):
    random = np.random.default_rng(0)
    x = np.array(random.normal(size=(70_000, 3)) + np.array([0, 1e6, -5]), order=order)
    y, weights = random.normal(size=len(x)), random.uniform(0.5, 2, len(x))
    found, both = moments(x, y, weights), np.column_stack([x, y])
    assert_allclose(found.mean, np.average(both, 0, weights), atol=1e-8)
    assert_allclose(
        found.products / found.weight, np.cov(both.T, aweights=weights, ddof=0), atol=1e-9
    )


def test_parts_merge_to_the_whole_and_a_constant_stays_constant():
    x = np.array([[1, 0.1], [2, 0.1], [6, 0.1]])
    whole = merge(moments(x, rows=np.array(rows, int)) for rows in ([2], [], [0, 1]))
    assert (whole.rows, whole.weight) == (3, 3)
    assert whole.mean.tolist() == [3, 0.1]
    assert_allclose(whole.products, [[4 + 1 + 9, 0], [0, 0]], rtol=1e-15)


@pytest.mark.parametrize("order", "CF")
def test_groups_and_their_complements_match_their_rows(order):
    random = np.random.default_rng(1)
    x, y = np.array(random.normal(size=(120_000, 2)), order=order), random.normal(size=120_000)
    labels, weights = random.integers(5, size=len(x)), random.uniform(0.5, 2, len(x))
    x[labels == 0, 0] += 1e9  # Subtracting this group from the total would ruin the others.
    groups = group_moments(x, y, weights, labels, 5)
    for found, rows in ((groups[3], labels == 3), (next(complements(groups)), labels != 0)):
        expected = np.cov(np.column_stack([x, y])[rows].T, aweights=weights[rows], ddof=0)
        assert_allclose(found.products / found.weight, expected, atol=1e-12)
    assert [rest.rows for rest in complements(groups)] == (len(x) - np.bincount(labels)).tolist()


@pytest.mark.parametrize("order", "CF")
def test_groups_of_a_large_table_match_their_rows(order):
    random = np.random.default_rng(2)
    x, y = np.array(random.normal(size=(70_000, 30)), order=order), random.normal(1e6, 1, 70_000)
    labels = random.integers(4, size=len(x)).astype(np.uint8)
    x[labels == 0, 0], x[:, 1] = x[labels == 0, 0] + 1e6, 0.1
    *groups, empty = group_moments(x, y, None, labels, 5)
    assert empty.rows == 0
    for label, found in enumerate(groups):
        rows = np.column_stack([x, y])[labels == label]
        assert_allclose(found.mean, rows.mean(axis=0), atol=1e-7)
        assert_allclose(found.products / found.rows, np.cov(rows.T, ddof=0), atol=1e-10)
        assert not found.products[1].any()
