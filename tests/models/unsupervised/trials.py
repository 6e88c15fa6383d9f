from tests.contract.trials import Trial

_NUMBERED = {"order": "Clusters are numbered in order of first appearance."}
_FILLS = {"predict": "It fills a missing input, where others give a missing prediction."}

TRIALS = [
    Trial("kmeans", "", settings={"k": 3}, exempt=_NUMBERED),
    Trial("hclust", "", settings={"k": 3}, exempt=_NUMBERED),
    Trial(
        "complete_matrix", "", ("a", "b", "c"), {"rank": 1}, _FILLS | {"units": "It returns them."}
    ),
]
