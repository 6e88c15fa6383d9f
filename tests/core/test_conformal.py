import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh

NOISES = {
    "normal": lambda random, x: random.normal(size=len(x)),
    "heavy-tailed": lambda random, x: random.standard_t(2, len(x)),
    "skewed and uneven": lambda random, x: x * random.exponential(size=len(x)),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("k", [1, 10, [3, 15]], ids=str)
def test_prediction_intervals_cover(noise, k):
    random, shares = np.random.default_rng(0), []
    for _ in range(40):
        x = random.uniform(0, 3, 1200)
        y = np.sin(2 * x) + NOISES[noise](random, x)
        bounds = fh.knn(x[:200], y[:200], k=k, cv=3).predict(x[200:], interval="prediction")
        shares.append(np.mean((bounds["lower"] <= y[200:]) & (y[200:] <= bounds["upper"])))
    assert np.mean(shares) == pytest.approx(0.95, abs=0.012)  # The simulation's error is 0.003.


def test_the_width_is_a_rank_among_the_held_out_errors():
    x = 2.0 ** np.arange(9)  # With nine rows each is a fold, and its neighbour is the one before.
    bounds = fh.knn(x, x, k=1).predict([1.0], interval="prediction", level=0.8)
    assert_allclose(bounds, [[1, 1 - 64, 1 + 64]])  # the 8th of 1, 1, 2, 4, ..., 128


def test_too_few_rows_for_the_level_are_refused():
    with pytest.raises(fh.DataError, match="needs at least 19 held-out errors"):
        fh.knn(np.arange(9.0), np.arange(9.0), k=1).predict([1.0], interval="prediction")
