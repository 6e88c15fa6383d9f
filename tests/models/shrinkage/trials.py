from tests.contract.trials import Trial

# Newton's method stops within 2e-7 of the linear predictor, in root mean square, in folds.
ITERATIVE = 1e-6

TRIALS = [
    *(Trial(name) for name in ("ridge", "lasso", "elastic_net")),
    Trial("ridge", "label", tolerance=ITERATIVE),
    Trial("lasso", "label", tolerance=ITERATIVE),
    Trial("lasso", "three", settings={"penalty": [0.1, 0.03, 0.01]}, tolerance=ITERATIVE),
    Trial(
        "lasso",
        "Surv(time, event)",
        settings={"family": "cox", "penalty": [0.1, 0.01]},
        tolerance=ITERATIVE,
    ),
    Trial(
        "elastic_net",
        "count",
        settings={"family": "poisson", "penalty": [0.5, 0.05]},
        tolerance=ITERATIVE,
    ),
]
