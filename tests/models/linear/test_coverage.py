"""95% intervals cover about 95% of the time, on data simulated from the model."""

import numpy as np
import pytest

import fhat as fh

REPEATS = 600
SLACK = 3 * np.sqrt(0.95 * 0.05 / REPEATS)
X = np.linspace(-2, 2, 60)
NEW = {"x": [1.5]}


def coverage(covers):
    shares = np.mean([covers(np.random.default_rng(seed)) for seed in range(REPEATS)], axis=0)
    print(shares.round(3))  # for the manual: pytest -rP
    return shares


def slope_covered(fit, truth, **options):
    row = fit.tidy(**options).iloc[-1]
    return row["conf_low"] < truth < row["conf_high"]


def covered(fit, kind, truth):
    row = fit.predict(NEW, interval=kind).iloc[0]
    return row["lower"] < truth < row["upper"]


def test_least_squares_on_ten_rows():
    def covers(random):
        fit = fh.lm("y ~ x", {"x": X[::6], "y": 1 + 2 * X[::6] + random.normal(size=10)})
        mean, row = covered(fit, "confidence", 4), covered(fit, "prediction", random.normal(4))
        return slope_covered(fit, 2), mean, row

    assert coverage(covers) == pytest.approx(0.95, abs=SLACK)


def test_hc3_covers_where_the_classical_interval_does_not():
    def covers(random):
        data = {"x": X, "y": 2 * X + X**2 * random.normal(size=60)}
        return [slope_covered(fh.lm("y ~ x", data, vcov=kind), 2) for kind in ("HC3", "classical")]

    robust, classical = coverage(covers)
    assert robust == pytest.approx(0.95, abs=SLACK)
    assert classical < 0.85


@pytest.mark.parametrize("family", ["binomial", "poisson", "quasipoisson", "gamma"])
def test_generalised_models(family):
    link = "logit" if family == "binomial" else "log"
    mean, at_new = np.exp(1 + X / 2), np.exp(1.75)
    draw = {
        "binomial": lambda random: random.binomial(1, mean / (1 + mean)),
        "poisson": lambda random: random.poisson(mean),
        "quasipoisson": lambda random: random.negative_binomial(mean / 2, 1 / 3),
        "gamma": lambda random: random.gamma(4, mean / 4),
    }[family]
    at_new = at_new / (1 + at_new) if family == "binomial" else at_new

    def covers(random):
        fit = fh.glm("y ~ x", {"x": X, "y": draw(random)}, family=family, link=link)
        found = [slope_covered(fit, 0.5), covered(fit, "confidence", at_new)]
        if family != "binomial":
            bounds, again = fit.predict(interval="prediction"), draw(random)
            found.append(np.mean((bounds["lower"] <= again) & (again <= bounds["upper"])))
        return found

    slope, mean_covered, *rows = coverage(covers)
    assert [slope, mean_covered] == pytest.approx([0.95] * 2, abs=SLACK)
    # Bounds on a count are whole numbers, so they hold somewhat more than they must.
    assert all(0.935 < share < (0.96 if family == "gamma" else 0.99) for share in rows)


def test_multinomial_slopes():
    x = np.tile(X, 3)

    def covers(random):
        y = (np.outer(x, [0, -0.5, 1]) + random.gumbel(size=(len(x), 3))).argmax(axis=1)
        return slope_covered(fh.logistic("y ~ x", {"x": x, "y": y}), 1)

    assert coverage(covers) == pytest.approx(0.95, abs=SLACK)
