"""`fhat predict`."""

import codecs
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from fhat.cli.inputs import Reading, printing_warnings, setting_value
from fhat.cli.outputs import check_destination
from fhat.core.fit import Fit
from fhat.data.columns import level_name
from fhat.data.frame import as_frame
from fhat.display.text import printable
from fhat.errors import DataError, count, listing, suggestion
from fhat.files.reading import is_row_count
from fhat.files.spreadsheet import as_csv
from fhat.files.writing import replacing
from fhat.storage.saving import load

_CHUNK_CELLS = 1_000_000


def predict(
    model: Path,
    data: str,
    /,
    *,
    output: Path | None = None,
    keep: str = "",
    interval: str | None = None,
    level: float = 0.95,
    threshold: float | None = None,
    reading: Reading | None = None,
    **options: str,
) -> None:
    """Write a saved model's predictions as CSV, one row for each row of DATA, in order.

    Parameters
    ----------
    model
        A file written by --save or fh.save.
    data
        A file of any size, or the name of a bundled data set.
    output
        Write here, in place of standard output.
    keep
        Columns of DATA to copy beside the predictions, with commas between.
    interval
        "prediction" or "confidence".
    level
        The interval's coverage.
    threshold
        Of two classes, predict the event where its probability is above this.
    options
        Options of the method's own predict(), such as --times 12,24 for survival.
    """
    check_destination(output, data, str(model))
    fit, kept = load(model), [name.strip() for name in keep.split(",") if name.strip()]
    asked = {name: setting_value(str(text)) for name, text in options.items()}
    asked |= {"interval": interval, "level": level, "threshold": threshold}
    chunks = _chunks(fit, data, kept, reading or Reading())
    rows, gaps, lacking = 0, 0, dict[str, None]()
    with (
        printing_warnings(),
        replacing(output) if output else nullcontext(sys.stdout.buffer) as file,
    ):
        first = next(chunks)
        labelled = len(first) > 0 and not is_row_count(first.index)
        for number, chunk in enumerate(chain([first], chunks)):
            predicted = _predictions(fit, chunk, rows, asked)
            beside = chunk[kept].reset_index(names="row", drop=not labelled, allow_duplicates=True)
            clashing = {name: f"{name}_predicted" for name in predicted if name in beside}
            table = pd.concat([beside, predicted.rename(columns=clashing)], axis=1)
            if number == 0 and output and not _is_ascii(fit, table):
                file.write(codecs.BOM_UTF8)  # Without it, Excel garbles accents.
            text = as_csv(table, header=number == 0)
            if output is None and sys.stdout.isatty():
                text = "\n".join(map(printable, text.decode().split("\n"))).encode()
            file.write(text)
            rows, gaps = rows + len(chunk), gaps + int(predicted.iloc[:, 0].isna().sum())
            lacking |= dict.fromkeys(n for n in fit.design.sources if chunk[n].hasnans)
    if gaps:
        cause = f" for {listing(lacking, last='or')}" if lacking else ""
        said = f"{gaps:,} of {count(rows, 'row')} lack a value{cause}, so have no prediction."
        print(printable(said), file=sys.stderr)
    if output:
        print(f"Wrote {count(rows, 'row')} to {printable(str(output))}", file=sys.stderr)


def _chunks(fit: Fit, data: str, kept: list[str], reading: Reading) -> Iterator[pd.DataFrame]:
    design = fit.design
    # A chunk that happens to hold only 007 must not make it 7.
    text = {
        name
        for variable, levels in design.levels.items()
        for name in design.sources_of(variable)
        if name == variable.strip("`") and any(isinstance(level, str) for level in levels)
    }
    options = reading.options([*design.sources, *kept])
    options = replace(options, text={*options.text, *text, *set(kept).difference(design.sources)})
    for chunk in reading.chunks(data, options, max(_CHUNK_CELLS // max(design.width, 20), 100)):
        for name in set(kept).difference(chunk.columns):
            raise DataError(f"There is no column `{name}` to keep. {suggestion(name, list(chunk))}")
        yield chunk


def _predictions(fit: Fit, chunk: pd.DataFrame, before: int, asked: dict[str, Any]) -> pd.DataFrame:
    frame = replace(as_frame(chunk), rows_before=before)
    table = pd.DataFrame(fit.predict(frame, **asked))
    if "times" in asked:
        table = table.rename(columns=lambda time: f"survival_{level_name(time)}")
    if fit.classes and asked["interval"] is None:
        chances = fit.predict_proba(frame).rename(columns=lambda c: f"probability_{level_name(c)}")
        table[list(chances)] = chances.to_numpy()
    return table.reset_index(drop=True)


def _is_ascii(fit: Fit, table: pd.DataFrame) -> bool:
    return as_csv(table, header=True).isascii() and str(fit.classes).isascii()
