from tests.contract.trials import Trial

ORDER = {"order": "Minibatches are drawn by position."}
SINGLE_PRECISION = 1e-4  # Networks compute in float32, and training compounds its rounding.
EPOCHS = {"epochs": [1, 3, 4]}


def network(name, response, exempt=ORDER, **options):
    return Trial(name, response, exempt=exempt, tolerance=SINGLE_PRECISION, **options)


ONE_SCALE = ORDER | {"units": "Pixels, or the steps of a series, share one scale."}
IMAGE = {"predictors": ("a", "b", "c"), "settings": EPOCHS | {"shape": (1, 3), "filters": 4}}

TRIALS = [
    network("neural_net", "y", settings=EPOCHS),
    network("neural_net", "three", settings=EPOCHS | {"layers": [8, 4], "ridge": 0.01}),
    network("cnn", "label", ONE_SCALE, **IMAGE),
    network("rnn", "y", ONE_SCALE, predictors=("a", "b", "c"), settings=EPOCHS | {"steps": 3}),
    network(
        "lstm",
        "label",
        ORDER | dict.fromkeys(("arrays", "leaks"), "It reads one column of text, not numbers."),
        predictors=("tokens(g, 2)",),
        settings=EPOCHS,
    ),
    Trial("min_norm_spline", predictors=("b",), settings={"df": [2, 4, 6, 9]}),
]
