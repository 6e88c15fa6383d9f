"""Ordinary ways to save a table must give the clean table."""

import csv
import gzip

import pandas as pd
import pytest

import fhat as fh
from fhat.files.options import ReadOptions
from fhat.files.reading import read_chunks
from tests.support import table


def sample(name):
    rows = table(name).iloc[::7][:40]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), object))
    if name == "Cars93":
        rows.iloc[3, 0] = "Citroën"
    return rows.rename_axis(None) if name == "College" else rows.reset_index(drop=True)


def text(rows, **options):
    return rows.to_csv(**{"index": rows.index.dtype.kind != "i", "lineterminator": "\n"} | options)


def by_line(rows, change):
    return "\n".join(change(text(rows).splitlines())) + "\n"


def spelled(rows, spell):
    numbers = rows.select_dtypes("number")
    return rows.assign(**numbers.map(spell, na_action="ignore"))


def like_r(rows, **options):
    """write.csv and write.table: text in quotes, and NA without them."""
    quoted = text(rows, index=True, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA", **options)
    return quoted.replace('"NA"', "NA")


def aligned(rows):
    quoted = rows.map(lambda cell: f'"{cell}"' if isinstance(cell, str) else cell)
    labelled = rows.index.dtype.kind != "i"
    quoted = quoted.rename(index=lambda label: f'"{label}"')
    return quoted.to_string(index=labelled, na_rep="NA", max_colwidth=None) + "\n"


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


SAVINGS = {
    "plain": text,
    "windows": lambda t: text(t, lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda t: text(t, lineterminator="\r"),
    "byte-order mark": lambda t: text(t).encode("utf-8-sig"),
    "unicode text": lambda t: text(t, sep="\t").encode("utf-16"),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "tabs": lambda t: text(t, sep="\t"),
    "bars": lambda t: text(t, sep="|"),
    "semicolons": lambda t: text(t, sep=";"),
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "decimal commas, tabs": lambda t: text(t, sep="\t", decimal=","),
    "decimal commas, quoted": lambda t: text(t, decimal=","),
    "thousands commas": lambda t: text(spelled(t, "{:,}".format)),
    "thousands points": lambda t: text(spelled(t, european), sep=";"),
    "exponents": lambda t: text(spelled(t, "{:.10e}".format)),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "padded": lambda t: text(t.map(lambda c: c if pd.isna(c) else f"  {c} ")),
    "padded names": lambda t: text(t.rename(columns=" {} ".format)),
    "question marks": lambda t: text(t, na_rep="?"),
    "N/A": lambda t: text(t, na_rep="N/A"),
    "write.csv": like_r,
    "write.table": lambda t: like_r(t, sep=" ", index_label=False),
    "aligned": aligned,
    "title": lambda t: "Cars and colleges, 1993\n\n" + text(t),
    "title, no gap": lambda t: "Results\n" + text(t, sep=";", decimal=","),
    "title from a sheet": lambda t: "Results" + "," * t.shape[1] + "\n" + text(t),
    "details": lambda t: "Exported:,2024-01-31\nRows:,40\n\n" + text(t),
    "comments": lambda t: by_line(t, lambda s: ["# made, by hand", *s[:9], "# half", *s[9:]]),
    "underlined": lambda t: by_line(t, lambda s: [s[0], "---,---,---", *s[1:]]),
    "NUL padding": lambda t: text(t.map(lambda c: f"{c}\0" if isinstance(c, str) else c)),
    "sep line": lambda t: "sep=;\n" + text(t, sep=";"),
    "fenced": lambda t: f"```csv\n{text(t)}```\n",
    "group names": lambda t: ",,Size,,,Cost\n" + text(t),
    "empty rows": lambda t: by_line(t, lambda s: ["", *s[:5], "", ",,,", "  ", *s[5:], ",,", ""]),
    "double spaced": lambda t: text(t, lineterminator="\r\r\n"),
    "empty columns": lambda t: by_line(t, lambda lines: [f"{line},," for line in lines]),
    "trailing separator": lambda t: by_line(t, lambda s: [s[0], *(f"{line}," for line in s[1:])]),
    "footnote": lambda t: text(t) + "\nSource: the 1993 survey\n",
}


def assert_same_table(found, clean):
    pd.testing.assert_frame_equal(
        found, clean.infer_objects(), check_dtype=False, check_index_type=False, rtol=1e-10
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", ["Auto", "College", "Cars93"])
def test_text(tmp_path, name, saving):
    clean = sample(name)
    saved = SAVINGS[saving](clean)
    (path := tmp_path / "table.csv").write_bytes(
        saved if isinstance(saved, bytes) else saved.encode()
    )
    assert_same_table(fh.read(path), clean)
    in_chunks = pd.concat(read_chunks(path, ReadOptions(text=["Model", "Cylinders"]), 16))
    assert_same_table(in_chunks.set_axis(clean.index).infer_objects(), clean)


@pytest.mark.parametrize("name", ["Auto", "College", "Cars93"])
@pytest.mark.parametrize("place", [{}, {"startrow": 3, "startcol": 2}], ids=["corner", "offset"])
def test_workbook(tmp_path, name, place):
    clean, path = sample(name), tmp_path / "table.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="Notes")
        clean.to_excel(book, sheet_name="Data", index=name == "College", **place)
        if place:
            book.sheets["Data"]["A1"] = "A title"
    assert_same_table(fh.read(path), clean)


@pytest.mark.parametrize("name", ["Auto", "College", "Cars93"])
def test_parquet(tmp_path, name):
    table(name).to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(fh.read(tmp_path / "table.parquet"), table(name))
