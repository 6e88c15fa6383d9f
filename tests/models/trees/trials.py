from tests.contract.trials import Trial

DRAWN = {"order": "rows are drawn by their position"}
FEW = {"trees": 20}
CHAIN = {"trees": 10, "draws": 40, "burn_in": 10, "chains": 2}

TRIALS = [
    *(Trial("tree", response) for response in ("y", "label", "three")),
    Trial("tree", settings={"penalty": [0.5, 3, 9]}),
    *(Trial("forest", response, settings=FEW, exempt=DRAWN) for response in ("y", "three")),
    Trial("forest", "label", settings=FEW | {"mtry": [1, 3]}, exempt=DRAWN),
    Trial("bagging", settings=FEW, exempt=DRAWN),
    Trial("boost", settings={"trees": [5, 40], "splits": [1, 3]}, exempt=DRAWN),
    Trial("boost", "label", settings={"trees": [5, 40], "subsample": 1}),
    Trial("boost", "three", settings=FEW, exempt=DRAWN),
    Trial("bart", settings=CHAIN),
    Trial("bart", "label", settings=CHAIN, exempt={"order": "each row draws its own latent value"}),
]
