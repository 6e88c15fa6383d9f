"""`fhat fit`."""

import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any

import fhat
from fhat.cli.inputs import Fitting, Reading, is_large_parquet, load_table, setting_value
from fhat.cli.outputs import ModelOutput
from fhat.core.fit import Fit
from fhat.data.columns import Factor
from fhat.data.evaluate import Evaluator
from fhat.data.formula import sides
from fhat.data.frame import as_frame
from fhat.data.syntax import deparse
from fhat.errors import FhatError, FormulaError, NotAvailableError, SettingError, suggestion
from fhat.models import catalogue

TESTS = ("t_test", "tukey", "scheffe", "permutation_test", "resample_fdr")


def fit(
    data: str,
    formula: str = "",
    /,
    *,
    method: str | None = None,
    fitting: Fitting | None = None,
    reading: Reading | None = None,
    output: ModelOutput | None = None,
    **settings: str,
) -> None:
    """Fit one method, or run one test, and print its summary.

    Parameters
    ----------
    data
        A file, or the name of a bundled data set.
    formula
        Such as "mpg ~ horsepower + weight". Without one, a method such as pca or t_test takes
        every numeric column.
    method
        The method's name, as in Python. By default lm, logistic or cox, as the response needs.
    settings
        The method's own settings: --k 5 is used as given; --k 1,5,9 and --k 1:20 are tuned.
    """
    output = output or ModelOutput()
    output.check(data)
    own = {name.replace("-", "_"): setting_value(str(text)) for name, text in settings.items()}
    options = (fitting or Fitting()).options() | own
    name = (method or "lm").strip().casefold().replace("-", "_")
    function: Any
    if name in TESTS:
        function, record = getattr(fhat, name), record_of_test
        options = _options_of_test(name, options, output)
    else:
        if name not in catalogue.entries():
            known = [*catalogue.entries(), *TESTS]
            raise SettingError(f"There is no method `{method}`. {suggestion(name, known)}")
        function, record = catalogue.find(name), fit_record
        if not formula and function.build().tasks != ("unsupervised",):
            raise FormulaError(f'{name} needs a formula after the data, such as "y ~ x + z".')
    large = name not in TESTS and "parts" in function.build().accepts and is_large_parquet(data)
    table = Path(data) if large else load_table(data, reading, formula)
    if method is None and not large:
        function = catalogue.find(_usual_method(formula, table))
    output.deliver(function(*([formula, table] if formula else [table]), **options), record)


def _usual_method(formula: str, table: Any) -> str:
    with suppress(FhatError):  # The method itself has the better message.
        if (left := sides(formula)[0]) is not None:
            if (response := deparse(left)).startswith("Surv("):
                return "cox"
            if isinstance(Evaluator(as_frame(table), {}, {}).variable(response), Factor):
                return "logistic"
    return "lm"


def _options_of_test(name: str, options: dict[str, Any], output: ModelOutput) -> dict[str, Any]:
    if output.save is not None:
        raise SettingError(f"{name} makes no model to save. Use --report or --json.")
    known = list(inspect.signature(getattr(fhat, name)).parameters)[2:]
    given = {key: value for key, value in options.items() if (key, value) != ("missing", "drop")}
    for key in given.keys() - set(known):
        raise SettingError(f"{name} has no setting `{key}`. {suggestion(key, known)}")
    return given


def record_of_test(result: Any) -> dict[str, Any]:
    summary = result.summary()
    return {
        "test": summary.title,
        "finding": summary.finding,
        "glance": result.glance(),
        "table": result.tidy(),
        "notes": result.notes,
        "warnings": result.doubts,
    }


def fit_record(result: Any) -> dict[str, Any]:
    assert isinstance(result, Fit)
    try:
        table = result.tidy()
    except NotAvailableError:
        table = None
    by_term = table is None or "term" in table
    record = {
        "method": result.method.name,
        "formula": result.design.text,
        "settings": result.settings,
        "classes": result.classes or None,
        "event": result.classes[result.event_position] if len(result.classes) == 2 else None,
        "glance": result.glance(),
        "coefficients": table if by_term else None,
        "tuning": result.tuning and result.tuning.table,
        "notes": result.notes,
        "warnings": result.doubts,
    }
    return record if by_term else record | {"table": table}
