import pandas as pd
import pytest

import fhat as fh
from tests.support import TESTS, table


def test_the_books_raw_auto_file():
    raw = fh.read(TESTS / "data" / "Auto.data")
    assert raw.shape == (397, 9)
    complete = raw.dropna().reset_index(drop=True)
    pd.testing.assert_frame_equal(complete, table("Auto").astype({"name": str}), check_dtype=False)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_separators(tmp_path, separator):
    cars = table("Cars93")
    cars.to_csv(tmp_path / "cars.txt", sep=separator, index=False)
    found = fh.read(tmp_path / "cars.txt")
    assert found.astype(object).equals(cars.astype(object))


def test_a_missing_file():
    with pytest.raises(fh.FileError, match=r"nowhere\.csv"):
        fh.read("nowhere.csv")
