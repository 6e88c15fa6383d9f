from tests.contract.trials import Trial

_GROUPS_ONLY = dict.fromkeys(["arrays", "leaks"], "It compares groups; these pass measurements.")

TRIALS = [
    Trial(name, "Surv(time, event)", ("g",), exempt=_GROUPS_ONLY)
    for name in ("kaplan_meier", "log_rank")
]
