"""The pages of simulations and of first looks at a table."""

from fhat.assess.exploration.describe import Description
from fhat.assess.exploration.overview import overview
from fhat.assess.simulation.tradeoff import Tradeoff
from fhat.display.values import Text
from fhat.reports.sections import Section, sections

_NUMBERS = (
    "Each thin line is the method fitted to a different training set. Bias is the gap between "
    "the fits' mean and the truth. Variance is their spread around that mean."
)
_CLASSES = (
    "The Bayes classifier knows the true probabilities, so no method can expect a lower test "
    "error. Training error can be lower, since a flexible fit follows the noise."
)


@sections.register
def _(result: Tradeoff) -> list[Section]:
    reading = Text(_CLASSES if result.scenario.classes else _NUMBERS)
    return [
        Section("", [result.slider(), reading]),
        Section("The figures", result.summary().blocks),
    ]


@sections.register
def _(result: Description) -> list[Section]:
    pictures = [Section(heading, notes, charts) for heading, notes, charts in overview(result)]
    return [Section("", result.summary().blocks), *pictures]
