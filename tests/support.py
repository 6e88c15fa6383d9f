"""Loads R's answers and the awkward tables, and compares with them."""

import fnmatch
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fhat as fh
from fhat.data.pandas_versions import EXACT_FLOATS

TESTS = Path(__file__).parent
SHARED = TESTS.parent.parent / "shared"

CLAIMED = set()  # (file, case) for each reference case that some test checks


def read_csv(path, missing=("NA",)):
    return pd.read_csv(path, keep_default_na=False, na_values=list(missing), **EXACT_FLOATS)


def shared_file(relative):
    if not (SHARED / relative).exists():
        pytest.skip(f"{relative} is not distributed with fhat")
    return SHARED / relative


@cache
def _table(name):
    if name in ("Advertising", "Heart"):
        return read_csv(shared_file(f"data/{name}.csv"))
    if name == "formula_cases":
        return read_csv(TESTS / "reference" / "formula_cases.csv")
    return fh.datasets.load(name)


def table(name):
    """A data set by its name or file name."""
    return _table(name.split(".")[0]).copy()


def hard(name):
    """One of the awkward tables. Only an empty field is missing."""
    return read_csv(TESTS / "hard" / f"{name}.csv", missing=[""])


@dataclass(frozen=True)
class Case:
    name: str
    raw: dict

    @property
    def r(self):
        return self.raw["r"]

    @property
    def inputs(self):
        return self.raw.get("inputs") or {}

    @property
    def expect(self):
        return self.raw["expect"]

    @property
    def data(self):
        return table(self.raw["data"])

    @property
    def formula(self):
        """The first argument with a ~ in the R code."""
        tilde = self.r.index("~")
        start, depth = tilde, 0
        while depth or self.r[start - 1] not in "(,":
            start -= 1
            depth += (self.r[start] == ")") - (self.r[start] == "(")
        stop = tilde
        while depth or self.r[stop] not in ",)":
            depth += (self.r[stop] == "(") - (self.r[stop] == ")")
            stop += 1
        return self.r[start:stop].strip()

    def close(self, got, want, label=""):
        """Within the case's own tolerance."""
        np.testing.assert_allclose(
            np.asarray(got, float),
            np.array(want, float),
            rtol=self.raw["rtol"],
            atol=self.raw.get("atol", 1e-10),
            err_msg=f"{self.name} {label}",
        )

    def check(self, **found):
        """Compare each value that has an answer. Per-row answers cover the first rows."""
        compared = [key for key in found if key in self.expect]
        assert compared, f"{self.name} expects none of {list(found)}"
        for key in compared:
            got, want = np.asarray(found[key], float), np.array(self.expect[key], float)
            self.close(got[: len(want)] if want.ndim else got, want, key)

    def check_coefficients(self, tidy):
        want, got = self.expect["coef"], tidy.dropna(subset="estimate")
        assert got["term"].tolist() == np.atleast_1d(want["term"]).tolist()
        names = {
            "estimate": "estimate",
            "se": "std_error",
            "statistic": "statistic",
            "p": "p_value",
        }
        for theirs, ours in names.items():
            self.close(got[ours], np.atleast_1d(want[theirs]), theirs)


@cache
def cases(file):
    raw = json.loads((TESTS / "reference" / f"{file}.json").read_text(encoding="utf-8"))
    return {name: Case(name, case) for name, case in raw.items()}


def reference(file, *patterns, but=()):
    """Run a test on each `case` of a file whose name matches a pattern, and claim those cases."""
    chosen = []
    for pattern in patterns:
        names = fnmatch.filter(cases(file), pattern)
        assert names, f"{file} has no case {pattern}"
        chosen += [name for name in names if not any(fnmatch.fnmatch(name, no) for no in but)]
    CLAIMED.update((file, name) for name in chosen)
    return pytest.mark.parametrize("case", [cases(file)[name] for name in chosen], ids=chosen)


def said(result):
    """What a result prints, on one line."""
    return " ".join(str(result).split())
