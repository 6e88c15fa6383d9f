import numpy as np
import pytest

from fhat.core.metrics import METRICS


@pytest.mark.parametrize(
    ("name", "expected"),
    [("mse", 5 / 3), ("rmse", np.sqrt(5 / 3)), ("mae", 1), ("r2", 1 - 5 / 14), ("deviance", 5 / 3)],
)
def test_regression_by_hand(name, expected):
    y, predicted = np.array([1.0, 2, 6]), np.array([2.0, 2, 4])
    assert METRICS["regression"][name](y, predicted) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("error_rate", 1 / 4),
        ("brier", (0.04 + 0.36 + 0.16 + 0.01) / 4),
        ("log_loss", -np.log(0.8 * 0.4 * 0.6 * 0.9) / 4),
        ("deviance", -np.log(0.8 * 0.4 * 0.6 * 0.9) / 2),
        ("auc", 3.5 / 4),
    ],
)
def test_classes_by_hand(name, expected):
    y, chance = np.array([0, 0, 1, 1]), np.array([0.2, 0.6, 0.6, 0.9])
    probabilities = np.column_stack([1 - chance, chance])
    assert METRICS["classification"][name](y, probabilities) == pytest.approx(expected)


def test_a_weight_counts_as_repeated_rows():
    y, chance = np.array([0, 1, 0, 1]), np.array([0.2, 0.3, 0.6, 0.9])
    probabilities, times = np.column_stack([1 - chance, chance]), np.array([1, 3, 2, 1])
    for metric in METRICS["classification"].values():
        repeated = metric(y.repeat(times), probabilities.repeat(times, axis=0))
        assert metric(y, probabilities, times.astype(float)) == pytest.approx(repeated)
