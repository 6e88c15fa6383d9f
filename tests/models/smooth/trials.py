from tests.contract.trials import Trial

TRIALS = [
    Trial("smooth_spline", predictors=("b",)),
    Trial(
        "smooth_spline",
        predictors=("b",),
        settings={"penalty": [0.01, 0.3, 9]},
        exempt={"units": "the penalty is in the units of x"},
    ),
]
