import numpy as np
import pytest
from numpy.testing import assert_allclose

import fhat as fh
from fhat import RRandom
from tests.support import reference


@reference("r_random", "runif_*", "rnorm_*")
def test_uniform_and_normal_streams(case):
    draw = getattr(RRandom(case.inputs["seed"]), case.name[:5])
    values = draw(case.inputs["n"])
    case.check(first=values, last=values[-5:], min=values.min(), max=values.max())


@reference("r_random", "permutation_*", "sample_*", "book_auto_split")
def test_sample(case):
    options = dict(case.inputs)
    assert RRandom(options.pop("seed")).sample(**options).tolist() == case.expect["values"]


@reference("r_random", "book_fold_labels")
def test_sample_from_given_values(case):
    labels = np.arange(case.inputs["n"]) % case.inputs["k"] + 1
    assert RRandom(case.inputs["seed"]).sample(labels).tolist() == case.expect["values"]


@reference("r_random", "one_stream")
def test_calls_share_one_stream(case):
    r = RRandom(case.inputs["seed"])
    case.check(
        runif=r.runif(3),
        rnorm=r.rnorm(3, 10, 2),
        sample=r.sample(10),
        runif_again=r.runif(2, -1, 1),
    )


@reference("ch02_basics", "rnorm_seed_1303", "moments_seed_3")
def test_the_labs_normal_draws(case):
    values = RRandom(case.inputs["seed"]).rnorm(case.inputs["n"])
    mean, sd = fh.describe(values).table.loc[0, ["mean", "sd"]]
    case.check(values=values, mean=mean, sd=sd, var=sd**2)


# Each expected value is from R 4.5.3, after set.seed(1).
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((6, 12, True, [1, 2, 2, 1, 2, 1]), [5, 5, 2, 1, 3, 1, 1, 2, 2, 3, 3, 3]),
        ((8, 6, False, [1, 2, 2, 1, 2, 1, 0, 5]), [8, 2, 6, 4, 3, 1]),
        ((300, 8, True, np.arange(1, 301) % 7 + 1), [167, 299, 187, 222, 263, 79, 37, 217]),
        ((2e7, 5), [10938497, 17633234, 12201267, 18120554, 13901861]),
        ((1e10, 3, True), [1598263975, 866248189, 5179583795]),
    ],
    ids=["tied weights", "weights without replacement", "alias method", "hashed", "34 bits"],
)
def test_each_of_rs_ways_to_sample(arguments, expected):
    assert RRandom(1).sample(*arguments).tolist() == expected


def test_a_long_permutation_leaves_the_stream_where_r_does():
    r = RRandom(1)  # The draws shrink from two words to one on the way.
    assert r.sample(70_000)[-3:].tolist() == [66849, 61146, 42056]
    assert_allclose(r.runif(1), 0.286182943964377, rtol=1e-14)


def test_arguments_are_recycled_and_a_certain_value_draws_nothing():
    in_r = [-0.626453810742332, 10, 0.367286648444164, 7.49311416276986]
    assert_allclose(RRandom(1).rnorm(4, [0, 10], [1, 0, 2, 3]), in_r, rtol=1e-13)


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.runif(-1),
        lambda r: r.runif(2, 1, 0),
        lambda r: r.rnorm(2.5),
        lambda r: r.rnorm(2, sd=-1),
        lambda r: r.rnorm(2, mean="a"),
        lambda r: r.sample(3, 4),
        lambda r: r.sample(0, 1, replace=True),
        lambda r: r.sample(3, prob=[1, 1]),
        lambda r: r.sample(3, prob=[1, 1, 0]),
        lambda r: RRandom(1.5),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(fh.SettingError):
        call(RRandom(1))
