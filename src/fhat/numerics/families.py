"""The distributions and links of generalised linear models (ISL section 4.6).

Every formula is per row of unit weight. A binomial response is a share of events, from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fhat.numerics.arrays import Floats

# The links that each family takes; the first is its default.
LINKS = {
    "gaussian": ("identity", "log", "inverse"),
    "binomial": ("logit", "probit", "cloglog", "log"),
    "poisson": ("log", "identity", "sqrt"),
    "gamma": ("inverse", "log", "identity"),
}
LINKS |= {"quasibinomial": LINKS["binomial"], "quasipoisson": LINKS["poisson"]}

_TINY = 1e-300


def _special() -> Any:
    from scipy import special

    return special


def _exp(eta: Floats) -> Floats:
    """Held where its square neither overflows nor vanishes."""
    return np.exp(np.clip(eta, -300, 300))


def _log(values: Floats) -> Floats:
    """Finite at 0, so that 0 log 0 is 0; NaN below it."""
    return np.log(values + _TINY)


class _Link(NamedTuple):
    of_mean: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats, Floats], Any]  # of the mean, given eta and the mean
    # 1 - mean, where subtracting would lose a small chance of no event.
    complement: Callable[[Floats], Floats] | None = None


_LINKS = {
    "identity": _Link(lambda mean: mean, lambda eta: eta, lambda eta, mean: np.ones_like(eta)),
    "log": _Link(np.log, _exp, lambda eta, mean: mean),
    "inverse": _Link(np.reciprocal, np.reciprocal, lambda eta, mean: -(mean**2)),
    "sqrt": _Link(np.sqrt, lambda eta: eta * np.abs(eta), lambda eta, mean: 2 * eta),
    "logit": _Link(
        lambda mean: np.log(mean / (1 - mean)),
        lambda eta: 1 / (1 + _exp(-eta)),
        lambda eta, mean: mean / (1 + _exp(eta)),
        lambda eta: 1 / (1 + _exp(eta)),
    ),
    "probit": _Link(
        lambda mean: _special().ndtri(mean),
        lambda eta: _special().ndtr(np.maximum(eta, -25)),
        lambda eta, mean: np.exp(-0.5 * np.minimum(eta**2, 25**2)) / np.sqrt(2 * np.pi),
        lambda eta: _special().ndtr(np.maximum(-eta, -25)),
    ),
    "cloglog": _Link(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta, mean: (rate := np.minimum(_exp(eta), 300)) * np.exp(-rate),
        lambda eta: _exp(-_exp(eta)),
    ),
}


@dataclass(frozen=True)
class Family:
    """A distribution with its link. Its fields are text, so a model may hold it and be saved."""

    name: str
    link: str

    @classmethod
    def of(cls, name: str, link: str | None = None) -> "Family":
        return cls(name, link or LINKS[name][0])

    @property
    def distribution(self) -> str:
        """The name without "quasi": the two share estimates, and differ in their dispersion."""
        return self.name.removeprefix("quasi")

    @property
    def has_dispersion(self) -> bool:
        """Whether the dispersion is estimated, rather than fixed at 1."""
        return self.name not in ("binomial", "poisson")

    @property
    def can_separate(self) -> bool:
        """Whether a response at the edge of its range can send coefficients off to infinity."""
        return self.distribution in ("binomial", "poisson") and self.link not in (
            "identity",
            "sqrt",
        )

    @property
    def label(self) -> str:
        """With the link, if that is not the default."""
        return self.name if self.link == LINKS[self.name][0] else f"{self.name}({self.link})"

    def mean(self, eta: Floats) -> Floats:
        return _LINKS[self.link].mean(eta)

    def complement(self, eta: Floats) -> Floats:
        """1 - mean, to full relative precision."""
        link = _LINKS[self.link]
        return link.complement(eta) if link.complement else 1 - link.mean(eta)

    def eta(self, mean: Floats) -> Floats:
        return _LINKS[self.link].of_mean(mean)

    def slope(self, eta: Floats) -> Floats:
        """Of the mean, in `eta`."""
        return _LINKS[self.link].slope(eta, self.mean(eta))

    def variance(self, mean: Floats) -> Floats:
        if self.distribution == "binomial":
            return mean * (1 - mean)
        return mean ** {"gaussian": 0, "poisson": 1, "gamma": 2}[self.distribution]

    def start(self, y: Floats) -> Floats:
        """A linear predictor for each row to start from."""
        if self.distribution == "binomial":
            return self.eta((y + 0.5) / 2)
        if self.link != "identity" or self.distribution == "poisson":
            y = np.maximum(y, 0.1 * (np.abs(y).mean() or 1.0)) if y.min() <= 0 else y
        return self.eta(y)

    def working(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The working weight (> 0) and the working residual."""
        if self.link == "logit":
            odds = _exp(eta)
            total = 1 + odds
            return odds / total**2, (y / odds - (1 - y)) * total
        mean = self.mean(eta)
        if self.link == "log" and self.distribution == "poisson":
            return mean, y / mean - 1
        slope = _LINKS[self.link].slope(eta, mean)
        if self.distribution == "binomial":
            rest = self.complement(eta)
            return (slope / mean) * (slope / rest), (y * rest - (1 - y) * mean) / slope
        return slope**2 / self.variance(mean), (y - mean) / slope

    def score(self, y: Floats, eta: Floats) -> Floats:
        """The log likelihood's slope in `eta`: the working weight times the working residual."""
        if self.link == "logit" or (self.link == "log" and self.distribution == "poisson"):
            return y - self.mean(eta)
        return np.multiply(*self.working(y, eta))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """It is not finite where `eta` is outside the family's range."""
        if self.link == "logit" and not np.any(y * (1 - y)):
            return 2 * np.log1p(_exp((1 - 2 * y) * eta))
        if self.distribution == "binomial":
            return _binomial_deviance(y, self.mean(eta), self.complement(eta))
        return self.row_deviance(y, self.mean(eta))

    def row_deviance(self, y: Floats, mean: Floats) -> Floats:
        """The same, from predicted means: the loss behind `metric="deviance"`."""
        match self.distribution:
            case "binomial":
                return _binomial_deviance(y, mean, 1 - mean)
            case "poisson":
                return np.where(mean < 0, np.nan, 2 * (y * _log(y / (mean + _TINY)) - (y - mean)))
            case "gamma":
                return 2 * ((y - mean) / mean - np.log(y / mean))
        return np.square(y - mean)

    def saturated(self, y: Floats, weights: Floats, dispersion: float, trials: Floats) -> float:
        """The log likelihood of an exact fit. Any other's is this less deviance / (2 dispersion).

        A binomial row counts `weights / trials` times. A quasi family has no likelihood.
        """
        log_gamma = _special().gammaln
        match self.name:
            case "gaussian":
                return float(np.log(weights / (2 * np.pi * dispersion)).sum() / 2)
            case "poisson":
                return float(weights @ (y * _log(y) - y - log_gamma(y + 1)))
            case "gamma":
                shape = 1 / dispersion
                return float(weights @ (shape * (np.log(shape) - 1) - log_gamma(shape) - np.log(y)))
            case "binomial":
                events, others = trials * y, trials * (1 - y)
                ways = log_gamma(trials + 1) - log_gamma(events + 1) - log_gamma(others + 1)
                return float((weights / trials) @ (ways + events * _log(y) + others * _log(1 - y)))
        return np.nan


def _binomial_deviance(y: Floats, mean: Floats, rest: Floats) -> Floats:
    return 2 * (y * (_log(y) - _log(mean)) + (1 - y) * (_log(1 - y) - _log(rest)))
