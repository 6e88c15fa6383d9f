"""`fhat fit`."""

from typing import Any

from fhat.cli.inputs import Fitting, load_table, setting_value
from fhat.cli.outputs import Output
from fhat.core.fit import Fit
from fhat.errors import NotAvailableError
from fhat.models import catalogue


def fit(
    data: str,
    formula: str,
    /,
    *,
    method: str = "lm",
    fitting: Fitting | None = None,
    output: Output | None = None,
    **settings: str,
) -> None:
    """Fit one method and print its summary.

    Parameters
    ----------
    data
        A file, or the name of a bundled data set.
    formula
        Such as "mpg ~ horsepower + weight".
    method
        The method's name, as in Python.
    settings
        The method's own settings: --k 5 is used as given; --k 1,5,9 and --k 1:20 are tuned.
    """
    output = output or Output()
    output.check(data)
    function = catalogue.find(method)
    own = {name.replace("-", "_"): setting_value(str(text)) for name, text in settings.items()}
    result = function(formula, load_table(data), **(fitting or Fitting()).options(), **own)
    output.deliver(result, fit_record)


def fit_record(result: Fit) -> dict[str, Any]:
    try:
        coefficients = result.tidy()
    except NotAvailableError:
        coefficients = None
    return {
        "method": result.method.name,
        "formula": result.design.text,
        "settings": result.settings,
        "classes": result.classes or None,
        "event": result.classes[result.event_position] if len(result.classes) == 2 else None,
        "glance": result.glance(),
        "coefficients": coefficients,
        "tuning": result.tuning and result.tuning.table,
        "notes": result.notes,
        "warnings": result.doubts,
    }
