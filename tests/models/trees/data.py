import numpy as np


def case_data(case):
    """The training rows and the others. Carseats gets the book's `High` where the case has it."""
    data = case.data
    if "High" in case.r:
        data["High"] = np.where(data.pop("Sales") > 8, "Yes", "No")
    train = data.iloc[case.inputs.get("train", slice(None))]
    return train, data.drop(train.index)


def error_on(fit, test):
    truth, predicted = test[fit.design.response], fit.predict(test)
    return np.mean(predicted != truth if fit.classes else (predicted - truth) ** 2)


def assert_as_good_as_r(case, found, want):
    """Within the case's tolerance, and no more than two of R's standard deviations worse."""
    case.close(np.mean(found), want["mean"])
    assert np.mean(found) <= want["mean"] + 2 * want["sd"]


def friedman(n, seed):
    """Friedman's (1991) test function, of five of ten uniform columns; and unit noise."""
    random = np.random.default_rng(seed)
    x = random.random((n, 10))
    f = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    return x, f, f + random.normal(size=n)
