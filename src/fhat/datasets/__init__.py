"""The book's data sets, and four classics, available offline."""

from importlib import resources

import pandas as pd

from fhat.data.pandas_versions import EXACT_FLOATS
from fhat.datasets.register import DATASETS, Dataset
from fhat.errors import DataError, suggestion

__all__ = ["info", "load", "names"]


def names() -> list[str]:
    """Every bundled data set."""
    return list(DATASETS)


def info(name: str) -> Dataset:
    """A data set's description and credit. Letter case does not matter."""
    for known, dataset in DATASETS.items():
        if known.casefold() == str(name).casefold():
            return dataset
    raise DataError(f"There is no bundled data set `{name}`. {suggestion(str(name), names())}")


def load(name: str) -> pd.DataFrame:
    """A new copy of a data set, with factors as categoricals and row labels as the index.

    `attrs` holds its `description` and `credit`.

    >>> load("Hitters").shape
    (322, 20)
    """
    dataset = info(name)
    with (resources.files(__name__) / "files" / f"{dataset.name}.csv.gz").open("rb") as file:
        table = pd.read_csv(
            file,
            compression="gzip",
            index_col=dataset.labels,
            keep_default_na=False,
            na_values=["NA"],
            **EXACT_FLOATS,
        )
    for column in {*table.select_dtypes(exclude=["number", "bool"]), *dataset.levels}:
        table[column] = pd.Categorical(table[column], dataset.levels.get(column))
    table.attrs = {"description": dataset.description, "credit": dataset.credit}
    return table
