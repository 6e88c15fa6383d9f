"""`fhat describe`."""

from typing import Any, Literal

from fhat.assess.exploration.correlations import correlate
from fhat.assess.exploration.describe import Description
from fhat.assess.exploration.describe import describe as describe_table
from fhat.cli.inputs import Reading, load_table
from fhat.cli.outputs import Output

_MOST_CORRELATED = 200


def describe(
    data: str,
    /,
    *,
    columns: str | None = None,
    by: str | None = None,
    format: Literal["text", "markdown", "latex"] = "text",
    reading: Reading | None = None,
    output: Output | None = None,
) -> None:
    """Summarise each column of a table, and their correlations. The report adds pictures.

    Parameters
    ----------
    data
        A file, or the name of a bundled data set.
    columns
        Names with commas between. By default, all.
    by
        One or more columns to group the rows by.
    format
        How to print the tables.
    """
    output = output or Output()
    output.check(data)
    table = load_table(data, reading)

    def names(text: str | None) -> list[str] | str | None:
        whole = text is None or text in table.columns
        return text if whole else [name.strip() for name in str(text).split(",") if name.strip()]

    result = describe_table(table, names(columns), by=names(by))
    if format != "text":
        text = result.to_markdown() if format == "markdown" else result.to_latex()
    elif by is None and not output.json and 2 <= len(result.numeric) <= _MOST_CORRELATED:
        text = f"{result}\n\n{correlate(result.frame, list(result.numeric))}"
    else:
        text = None
    output.deliver(result, description_record, text)


def description_record(result: Description) -> dict[str, Any]:
    return {
        "rows": len(result.frame),
        "finding": result.finding(),
        "table": result.table,
        "counts": result.counts,
        "missing": result.missing,
        "warnings": result.doubts,
    }
