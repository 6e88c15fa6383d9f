"""The pages of a fit and of a comparison."""

import warnings
from contextlib import suppress
from dataclasses import replace

from fhat.assess.classification.confusion import confusion
from fhat.assess.classification.roc import roc
from fhat.assess.compare import compare
from fhat.assess.comparison import Comparison
from fhat.assess.cross_validation import CrossValidation, refits_quickly
from fhat.assess.inference.check import check
from fhat.core.fit import Fit
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Block, Doubt, Text
from fhat.errors import FhatError, FhatWarning, NotAvailableError, count, listing
from fhat.models.baseline import Baseline
from fhat.reports.sections import Section, sections


@sections.register
def _(fit: Fit) -> list[Section]:
    judged = _judged(fit)
    doubts = dict.fromkeys((*fit.doubts, *(judged.doubts if judged else ())))
    return [
        Section("", list(map(Doubt, doubts)), finding=_finding(fit, judged)),
        Section("The fit", _body(fit), _pictures(fit)),
        Section("Tuning", charts=fit.tuning.charts() if fit.tuning else []),
        *(_held_out_classes(judged.validations["fit"]) if judged else ()),
        *_checks(fit),
        _rows_used(fit.n, fit.notes, fit.doubts),
    ]


@sections.register
def _(result: Comparison) -> list[Section]:
    ranking, *others = result.summary().blocks
    doubts = [block for block in others if isinstance(block, Doubt)]
    elsewhere = [*doubts, *map(Text, result.notes)]
    details = [block for block in others if block not in elsewhere]
    ranked = {label: result.fits[label].tuning for label in result.table["method"]}
    tuned = {label: tuning for label, tuning in ranked.items() if tuning and len(tuning.error) > 1}
    curves = [chart for label, tuning in tuned.items() for chart in tuning.charts(label)]
    best, name = result.best, result.best_method
    pictures = [] if name == "baseline" else _pictures(best)
    sharpest = name if result.areas is None else list(result.fits)[result.areas.best()]
    return [
        Section("", doubts),
        Section("Ranking", [ranking], result.charts()),
        Section("How it was judged", details),
        Section(f"The best method: {name}", _body(best), pictures),
        *_checks(best),
        *_held_out_classes(result.validations[sharpest]),
        Section("Tuning on all rows", charts=[replace(c, size=(3.8, 3.1)) for c in curves]),
        _rows_used(result.n, result.notes, result.doubts),
    ]


def _body(fit: Fit) -> list[Block]:
    return list(replace(fit, notes=(), doubts=()).summary().blocks)


def _pictures(fit: Fit) -> list[Chart]:
    """Without a tuning curve, which has a section of its own."""
    curves = {(c.x_label, c.y_label) for c in fit.tuning.charts()} if fit.tuning else set()
    with suppress(NotAvailableError):  # Most need the training rows.
        return [chart for chart in fit.charts() if (chart.x_label, chart.y_label) not in curves]
    return []


def _held_out_classes(validation: CrossValidation) -> list[Section]:
    if not validation.fit.classes or isinstance(validation.fit.method, Baseline):
        return []
    with suppress(FhatError), warnings.catch_warnings(action="ignore", category=FhatWarning):
        mistakes, curve = confusion(validation).summary(), roc(validation)
        blocks = [Text(mistakes.finding), mistakes.blocks[0], Text(curve.summary().finding)]
        return [
            Section(
                f"Classes of held-out rows, by {validation.fit.method.name}", blocks, curve.charts()
            )
        ]
    return []


def _checks(fit: Fit) -> list[Section]:
    with suppress(FhatError):
        checked = check(replace(fit, doubts=())).summary()
        return [Section("Checks", [Text(checked.finding), *checked.blocks])]
    return []


def _rows_used(n: int, notes: tuple[str, ...], doubts: tuple[str, ...]) -> Section:
    """A heavy loss of rows is among the doubts, and not the notes."""
    losses = [doubt for doubt in doubts if " dropped for missing values" in doubt]
    said = [*losses, *notes] or [f"All {count(n, 'row')} were used."]
    return Section("What was left out or changed", list(map(Text, said)))


def _finding(fit: Fit, judged: Comparison | None) -> str:
    """The method's own words; or else what it relates, and how well it predicts unseen rows."""
    if own := fit.summary().finding:
        return own
    design = fit.design
    what = f"predicts `{design.response}` from" if design.response else "describes"
    inputs = listing(design.sources, 5) or "no predictors"
    sentences = [f"This fit {what} {inputs}, and was made on {count(fit.n, 'row')}."]
    sentences += _accuracy(judged) if judged else []
    if hasattr(fit.model, "inference") and not fit.doubts:
        sentences += _clear_terms(fit)
    return " ".join(sentences)


def _clear_terms(fit: Fit) -> list[str]:
    tests = fit.tidy().dropna(subset="p_value").sort_values("p_value")
    tests = tests[tests["term"] != "(Intercept)"]
    clear = tests["term"][tests["p_value"] < 0.05].unique()
    lead = "With the others in the model, " if len(tests) > 1 else "In this model, "
    verb = "show" if len(clear) > 1 else "shows"
    said = f"{lead}{listing(clear, 5) or 'no term'} {verb} a clear association (p < 0.05)."
    return [said] if len(tests) else []


def _judged(fit: Fit) -> Comparison | None:
    """The fit against the baseline, where that is quick."""
    if fit.design.response and refits_quickly(fit):
        with suppress(FhatError), warnings.catch_warnings(action="ignore", category=FhatWarning):
            return compare({"fit": fit}, progress=False)
    return None


def _accuracy(result: Comparison) -> list[str]:
    table = result.table.set_index("method")
    ours, plain = (number(table.loc[label, "error"], 3) for label in ("fit", "baseline"))
    verdict = ", so it is not clearly better" * bool(table.loc["baseline", "tied_with_best"])
    if result.areas is not None:
        area = number(table.loc["fit", "auc"], 3)
        verdict = f". One class is rare, so see its AUC too: {area}, where guessing gives 0.5"
    return [
        f"On rows that it has not seen ({result.folds}), its {result.scores.metric.label} is "
        f"{ours}, against {plain} with no predictors{verdict}."
    ]
