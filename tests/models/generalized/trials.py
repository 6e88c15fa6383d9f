from tests.contract.trials import Trial

MEAN = {"likeliest": "glm predicts the event's probability, not the class"}

TRIALS = [
    Trial("logistic", "label"),
    Trial("logistic", "three"),
    Trial("glm", "y"),
    Trial("glm", "count", settings={"family": "poisson"}),
    Trial("glm", "label", settings={"link": "probit"}, exempt=MEAN),
    Trial("glm", "time", settings={"family": "gamma", "link": "log"}),
]
