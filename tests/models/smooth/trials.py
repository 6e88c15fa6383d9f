from tests.contract.trials import Trial

TRIALS = [
    Trial("smooth_spline", predictors=("b",)),
    Trial(
        "smooth_spline",
        predictors=("b",),
        settings={"penalty": [0.01, 0.3, 9]},
        exempt={"units": "the penalty is in the units of x"},
    ),
    Trial("loess", predictors=("b",)),
    Trial("loess", predictors=("a", "b"), settings={"degree": 1}),
    # REML's likelihood is flat at its maximum, so smoothness is settled to about 7 digits.
    Trial("gam", settings={"auto": True}, tolerance=1e-6),
    Trial("gam", "label", settings={"auto": True}, tolerance=1e-6),
    Trial(
        "gam",
        "count",
        ("c", "s(a, 3)", "lo(b, 0.6)", "g"),
        {"family": "poisson", "auto": True},
        tolerance=1e-6,  # where the iterations stop
    ),
]
