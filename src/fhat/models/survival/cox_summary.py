"""What a Cox fit prints."""

from fhat.core.fit import Fit
from fhat.data.sample import STRATA
from fhat.display.numbers import number, p_value
from fhat.display.values import Block, Facts, Table

_TESTS = {
    "Likelihood-ratio test": ("statistic", "p_value"),
    "Wald test": ("wald", "p_value_wald"),
    "Score (log-rank) test": ("score", "p_value_score"),
}
_HEADINGS = {
    "term": "",
    "estimate": "Hazard ratio",
    "conf_low": "Lower 95%",
    "conf_high": "Upper 95%",
}


def blocks(fit: Fit) -> list[Block]:
    model, design = fit.model, fit.design
    opening: dict[str, object] = {"Events": model.events, "Ties": model.ties.capitalize()}
    if STRATA in design.levels:
        opening["Strata"] = len(design.levels[STRATA])
    if not len(model.slopes):
        return [Facts(opening | {"Log partial likelihood": model.loglik})]
    figures, (value, error) = model.glance(fit), model.concordance(fit)
    closing = {"Concordance": f"{number(value, 3)} (standard error {number(error, 2)})"}
    for test, (statistic, chance) in _TESTS.items():
        closing[test] = (
            f"{number(figures[statistic])} on {model.df} DF, p-value {p_value(figures[chance])}"
        )
    ratios = fit.tidy(exponentiate=True)[list(_HEADINGS)]
    title = "Coefficients" + ", with robust standard errors" * model.robust
    return [
        Facts(opening),
        model.inference(design).table(title),
        Table(ratios, "Hazard ratios, per unit", headings=_HEADINGS, most_rows=200),
        Facts(closing),
    ]
