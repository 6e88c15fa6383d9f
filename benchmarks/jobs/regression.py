"""lm, glm, logistic and the smoothing spline."""

from functools import partial

import numpy as np

from benchmarks.job import Job, as_table, normal_columns


def linear_data(rows, columns):
    x, random = normal_columns(rows, columns)
    return {"x": x, "y": x @ random.normal(size=columns) + 3 * random.normal(size=rows)}


def binary_data():
    x, random = normal_columns(500_000, 40)
    chance = 1 / (1 + np.exp(0.5 - x @ random.normal(scale=0.3, size=40)))
    return {"x": x, "y": (random.random(len(x)) < chance).astype(float)}


def count_data():
    x, random = normal_columns(500_000, 40)
    return {"x": x, "y": random.poisson(np.exp(1 + x @ random.normal(scale=0.1, size=40))) * 1.0}


def class_data():
    x, random = normal_columns(200_000, 20)
    scores = x @ random.normal(scale=0.3, size=(20, 5)) + random.gumbel(size=(len(x), 5))
    return {"x": x, "y": scores.argmax(axis=1)}


def curve_data():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 200_000)
    return {"x": x, "y": np.sin(x) + random.normal(0, 0.5, len(x)), "new": np.linspace(1, 9, 9)}


def both_interfaces(method, answer, **settings):
    def arrays(x, y):
        import fhat as fh

        return lambda: answer(getattr(fh, method)(x, y, **settings))

    def formula(x, y):
        import fhat as fh

        table = as_table(x, y=y)
        return lambda: answer(getattr(fh, method)("y ~ .", table, **settings))

    return {"arrays": arrays, "formula": formula}


def slopes(fit):
    return fit.tidy()["estimate"].to_numpy()[1:]


def slopes_by_class(fit):
    return fit.tidy()["estimate"].to_numpy().reshape(len(fit.classes) - 1, -1)[:, 1:]


def statsmodels_ols(x, y):
    import statsmodels.formula.api as smf

    table = as_table(x, y=y)
    formula = "y ~ " + " + ".join(table.columns[:-1])
    return lambda: smf.ols(formula, table).fit().bse


def sklearn_lm(x, y):
    from sklearn.linear_model import LinearRegression

    return lambda: LinearRegression().fit(x, y).coef_


def sklearn_logistic(x, y, solver):
    from sklearn.linear_model import LogisticRegression

    return lambda: LogisticRegression(C=np.inf, solver=solver, tol=1e-6).fit(x, y).coef_


def sklearn_multinomial(x, y, solver):
    fit = sklearn_logistic(x, y, solver)
    return lambda: (coef := fit())[1:] - coef[0]


def sklearn_poisson(x, y, solver):
    from sklearn.linear_model import PoissonRegressor

    return lambda: PoissonRegressor(alpha=0, solver=solver, tol=1e-6).fit(x, y).coef_


def glum(x, y, family):
    from glum import GeneralizedLinearRegressor

    return lambda: GeneralizedLinearRegressor(family=family, alpha=0).fit(x, y).coef_


def fhat_spline(x, y, new):
    import fhat as fh

    return lambda: fh.smooth_spline(x, y).predict(new)


JOBS = [
    Job(
        "lm with standard errors",
        "400 × 7",
        partial(linear_data, 400, 7),
        both_interfaces("lm", lambda fit: fit.tidy()["std_error"]),
        {
            "R": "d <- data.frame(x, y); summary(lm(y ~ ., d))$coefficients[, 2]",
            "statsmodels": statsmodels_ols,
        },
        target=1,
    ),
    Job(
        "lm, tall",
        "1,000,000 × 50",
        partial(linear_data, 1_000_000, 50),
        both_interfaces("lm", slopes),
        {"scikit-learn": sklearn_lm},
        target=6,
    ),
    Job(
        "logistic with standard errors",
        "500,000 × 40",
        binary_data,
        both_interfaces("logistic", slopes),
        {
            "scikit-learn (lbfgs)": partial(sklearn_logistic, solver="lbfgs"),
            "glum": partial(glum, family="binomial"),
        },
        target=3,
        tolerance=1e-4,
    ),
    Job(
        "glm, Poisson, with standard errors",
        "500,000 × 40",
        count_data,
        both_interfaces("glm", slopes, family="poisson"),
        {
            "scikit-learn (lbfgs)": partial(sklearn_poisson, solver="lbfgs"),
            "glum": partial(glum, family="poisson"),
        },
        target=2,
        tolerance=1e-4,
    ),
    Job(
        "multinomial, 5 classes, with standard errors",
        "200,000 × 20",
        class_data,
        both_interfaces("logistic", slopes_by_class),
        {
            "scikit-learn (lbfgs)": partial(sklearn_multinomial, solver="lbfgs"),
            "scikit-learn (Newton)": partial(sklearn_multinomial, solver="newton-cholesky"),
        },
        target=2,
        tolerance=1e-4,
    ),
    Job(
        "smooth_spline, leave-one-out",
        "200,000 × 1",
        curve_data,
        {"arrays": fhat_spline},
        {"R": "predict(smooth.spline(x, y, cv = TRUE), new)$y"},
        target=2,
        tolerance=5e-3,
    ),
]
