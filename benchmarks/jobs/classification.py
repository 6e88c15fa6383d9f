"""lda, qda and naive Bayes."""

from functools import partial

from benchmarks.job import Job, as_table, normal_columns

PREDICTED = 1000


def class_data(rows, columns, classes):
    x, random = normal_columns(rows, columns)
    y = random.integers(classes, size=rows)
    x *= random.uniform(0.9, 1.1, (classes, columns))[y]
    return {"x": x + random.normal(scale=0.2, size=(classes, columns))[y], "y": y}


def both_interfaces(method):
    def arrays(x, y):
        import fhat as fh

        return lambda: getattr(fh, method)(x, y).predict_proba(x[:PREDICTED])

    def formula(x, y):
        import fhat as fh

        table = as_table(x, y=y)
        return lambda: getattr(fh, method)("y ~ .", table).predict_proba(table[:PREDICTED])

    return {"arrays": arrays, "formula": formula}


def sklearn_classifier(x, y, name, **settings):
    from sklearn import discriminant_analysis, naive_bayes

    kind = getattr(discriminant_analysis, name, None) or getattr(naive_bayes, name)
    return lambda: kind(**settings).fit(x, y).predict_proba(x[:PREDICTED])


# scikit-learn divides by the number of rows, and R by the degrees of freedom.
JOBS = [
    Job(
        f"{method}, 4 classes",
        "1,000,000 × 50",
        partial(class_data, 1_000_000, 50, 4),
        both_interfaces(method),
        {peer: partial(sklearn_classifier, name=name, **settings)},
        target=2,
        tolerance=1e-4,
    )
    for method, peer, name, settings in (
        ("lda", "scikit-learn (lsqr)", "LinearDiscriminantAnalysis", {"solver": "lsqr"}),
        ("qda", "scikit-learn (eigen)", "QuadraticDiscriminantAnalysis", {"solver": "eigen"}),
        ("naive_bayes", "scikit-learn", "GaussianNB", {}),
    )
]
