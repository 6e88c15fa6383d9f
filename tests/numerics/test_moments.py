import numpy as np
import pytest
from numpy.testing import assert_allclose

from fhat.numerics.moments import merge, moments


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
