"""What each bundled data set is, and whose it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dataset:
    name: str
    description: str
    credit: str
    labels: str | None = field(default=None, repr=False)  # the column that names the rows
    # Factors that look numeric, or whose order is not alphabetical.
    levels: Mapping[str, Sequence[object]] = field(default_factory=dict, repr=False)


_BOOK = "From ISLP 0.6.0 (BSD licence), by James, Witten, Hastie, Tibshirani and Taylor."
_R = "From R's datasets package (GPL-2 or GPL-3)."
_MONTHS = "Jan", "Feb", "March", "April", "May", "June", "July", "Aug", "Sept", "Oct", "Nov", "Dec"
_WEATHER = "clear", "cloudy/misty", "light rain/snow", "heavy rain/snow"

_ALL = (
    Dataset(
        "Auto",
        "Fuel use (mpg), engine size, weight and origin of 392 cars from 1970 to 1982.",
        f"StatLib, Carnegie Mellon University. {_BOOK}",
    ),
    Dataset(
        "Bikeshare",
        "Hourly bicycle hires in Washington, DC, with the weather and the calendar.",
        f"Capital Bikeshare, through the UCI Machine Learning Repository. {_BOOK}",
        levels={"mnth": _MONTHS, "hr": range(24), "weathersit": _WEATHER},
    ),
    Dataset(
        "Boston",
        "Median house value (medv) and 12 other measures for 506 census tracts around Boston.",
        f"Harrison and Rubinfeld (1978). {_BOOK}",
    ),
    Dataset(
        "BrainCancer",
        "Months of survival (time, status) of 88 patients treated for a brain tumour.",
        f"Selingerová and others (2016). {_BOOK}",
        levels={"diagnosis": ("Meningioma", "LG glioma", "HG glioma", "Other")},
    ),
    Dataset(
        "Caravan",
        "Whether each of 5,822 insurance customers bought a caravan policy, with 85 predictors.",
        f"Sentient Machine Research; van der Putten and van Someren (2000). {_BOOK}",
    ),
    Dataset("Carseats", "Simulated sales of child car seats in 400 shops.", _BOOK),
    Dataset(
        "Cars93",
        "Price, fuel use and dimensions of 93 cars sold in the United States in 1993.",
        "Lock (1993). From the R package MASS (GPL-2 or GPL-3), by Venables and Ripley.",
    ),
    Dataset(
        "ChickWeight",
        "Weights of 50 chicks on four diets, from hatching to day 21.",
        f"Crowder and Hand (1990). {_R}",
        levels={"Diet": (1, 2, 3, 4)},
    ),
    Dataset(
        "College",
        "Applications, costs and graduation rates of 777 colleges in the United States.",
        f"US News and World Report (1995), through StatLib. {_BOOK} Row labels from ISLR2.",
        labels="College",
    ),
    Dataset("Credit", "Simulated card balances and finances of 400 customers.", _BOOK),
    Dataset("Default", "Simulated defaults on card debt by 10,000 customers.", _BOOK),
    Dataset("Fund", "Simulated excess returns of 2,000 fund managers over 50 months.", _BOOK),
    Dataset(
        "Hitters",
        "Salaries in 1987, in thousands of dollars, and records of 322 baseball players.",
        f"StatLib, Carnegie Mellon University. {_BOOK} Row labels from ISLR2.",
        labels="Player",
    ),
    Dataset(
        "iris",
        "Petal and sepal sizes of 50 flowers from each of three species.",
        f"Anderson (1935) and Fisher (1936). {_R}",
    ),
    Dataset(
        "Khan",
        "Expression of 2,308 genes in 83 tumours of four types (y); `set` is train or test.",
        f"Khan and others (2001). {_BOOK}",
        levels={"y": (1, 2, 3, 4)},
    ),
    Dataset(
        "NCI60",
        "Expression of 6,830 genes in 64 cancer cell lines, with the cancer's type (label).",
        f"Ross and others (2000). {_BOOK}",
    ),
    Dataset(
        "NYSE",
        "Daily return, trading volume and volatility on the New York Stock Exchange, 1962 to 1986.",
        f"LeBaron and Weigend (1998). {_BOOK}",
    ),
    Dataset(
        "OJ",
        "Which of two orange juices was bought in 1,070 purchases, with prices and loyalty.",
        f"Stine, Foster and Waterman (1998). {_BOOK}",
    ),
    Dataset("Portfolio", "Simulated returns of two assets.", _BOOK),
    Dataset(
        "Publication",
        "Months until publication (time, status) of 244 clinical trials.",
        f"Gordon and others (2013). {_BOOK}",
    ),
    Dataset("Smarket", "Daily returns of the S&P 500 from 2001 to 2005, with five lags.", _BOOK),
    Dataset(
        "USArrests",
        "Arrests per 100,000 residents in each state of the United States in 1973.",
        f"McNeil (1977). {_R}",
        labels="State",
    ),
    Dataset(
        "Wage",
        "Wage, in thousands of dollars, age and education of 3,000 men in the Mid-Atlantic region.",
        f"Current Population Survey, assembled by Steve Miller. {_BOOK}",
    ),
    Dataset("Weekly", "Weekly returns of the S&P 500 from 1990 to 2010, with five lags.", _BOOK),
)

DATASETS = {dataset.name: dataset for dataset in _ALL}
