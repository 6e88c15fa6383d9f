from tests.contract.trials import Trial

# libsvm stops when the margins are met to 1e-7, in single precision; in tuning a regression, 1e-3.
SOLVER, TUNING = 1e-5, 3e-3
FEW = {"cost": [0.5, 5], "gamma": [0.1, 0.5], "cv": 4}

TRIALS = [
    Trial("svm", settings=FEW, tolerance=TUNING),
    Trial("svm", "label", settings=FEW, tolerance=SOLVER),
    Trial(
        "svm", "three", settings={"kernel": "linear", "cost": [0.3, 3], "cv": 4}, tolerance=SOLVER
    ),
]
