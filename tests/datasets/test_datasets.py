import pytest

import fhat as fh

SHAPES = {
    "Auto": (392, 9), "Bikeshare": (8645, 15), "Boston": (506, 13), "BrainCancer": (88, 8),
    "Caravan": (5822, 86), "Cars93": (93, 27), "Carseats": (400, 11), "ChickWeight": (578, 4),
    "College": (777, 18), "Credit": (400, 11), "Default": (10000, 4), "Fund": (50, 2000),
    "Hitters": (322, 20), "iris": (150, 5), "Khan": (83, 2310), "NCI60": (64, 6831),
    "NYSE": (6051, 6), "OJ": (1070, 18), "Portfolio": (100, 2), "Publication": (244, 9),
    "Smarket": (1250, 9), "USArrests": (50, 4), "Wage": (3000, 11), "Weekly": (1089, 9),
}  # fmt: skip


@pytest.mark.parametrize("name", fh.datasets.names())
def test_each_loads_with_its_credit(name):
    data = fh.datasets.load(name)
    assert data.shape == SHAPES[name]
    assert data.attrs["description"] and data.attrs["credit"]


def test_factors_and_labels():
    bikes = fh.datasets.load("bikeshare")
    assert list(bikes["mnth"].cat.categories[:3]) == ["Jan", "Feb", "March"]
    assert list(bikes["hr"].cat.categories) == list(range(24))
    assert not bikes.isna().any().any()
    assert fh.datasets.load("USArrests").loc["Alabama", "Murder"] == 13.2
    assert "None" in fh.datasets.load("Cars93")["AirBags"].cat.categories


def test_a_misspelt_name():
    with pytest.raises(fh.DataError, match="Did you mean `Hitters`"):
        fh.datasets.load("Hiters")
