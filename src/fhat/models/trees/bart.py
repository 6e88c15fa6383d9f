"""Bayesian additive regression trees (ISL section 8.2.4)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtr, ndtri

from fhat.core.fit import Fit
from fhat.core.protocols import fit_method, fit_property
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import seed_value, setting, whole
from fhat.data.sample import Sample
from fhat.display.chart import Chart, Line, Mark, Rule
from fhat.display.numbers import number
from fhat.display.values import Block, Facts
from fhat.errors import SettingError, UnsuitableError, count
from fhat.models.trees.importance import by_predictor, predictors_chart, ranking_table
from fhat.models.trees.predictors import columns_of, predictors_of
from fhat.numerics.arrays import Floats, centre_and_spread, reciprocal_or_zero
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import parallel_map, row_blocks
from fhat.numerics.trees import bayesian
from fhat.numerics.trees.ranking import binned

MOST_KEPT_TREES = 50_000_000  # trees times draws: about 3 GB
_CUTS = 100
_LEAF_SDS = 2.0  # The prior puts the response's range this many standard deviations either side.
_NOISE_DF, _NOISE_QUANTILE = 3.0, 0.9
_MOST_LINEAR_ROWS, _MOST_LINEAR_COLUMNS = 10_000, 500
_VALUES_AT_A_TIME = 1 << 19
_CHAINS = 10  # keeps the chains' random streams apart from those of the folds
_MOST_DRIFT = 0.1  # of the trace's mean


@dataclass(frozen=True)
class Bart:
    """Bayesian additive regression trees, for a numeric response or, by a probit link, two classes.

    The fit is a sum of small `trees`, with Chipman, George and McCulloch's priors. Each of the
    `chains` discards `burn_in` sweeps, and together they keep so many `draws`. Predictions are
    posterior means; `interval="credible"` bounds the function, and `"prediction"` a new response.
    See `fit.variable_use`, `fit.trace` and `fit.posterior(new)`.

    >>> import fhat as fh
    >>> fit = fh.bart("mpg ~ horsepower", fh.datasets.load("Auto"), trees=50, draws=200)
    >>> low, high = fit.predict({"horsepower": [100]}, interval="prediction").loc[0, "lower":]
    >>> bool(10 < low < 20 < high < 32)
    True
    """

    trees: int = setting(200, whole(1, 5000))
    draws: int = setting(1000, whole(1, 1_000_000))
    burn_in: int = setting(500, whole(0, 1_000_000))
    chains: int = setting(4, whole(1, 64))
    seed: Seed = setting(0, seed_value)

    name = "bart"
    title = "Bayesian additive regression trees"
    tasks = ("regression", "classification")
    accepts = ()

    def adapt(self, sample: Sample) -> Sample:
        response = sample.design.response
        if sample.n_classes > 2:
            raise UnsuitableError(
                f"bart models two classes, but `{response}` has {sample.n_classes}. "
                "Use boost or forest, or model one class against the rest."
            )
        if np.ptp(sample.y) == 0:
            raise UnsuitableError(
                f"`{response}` is constant, so bart has no scale for its priors. Check the data."
            )
        return sample

    def fit(self, sample: Sample) -> "BartModel":
        require_predictors(self.name, sample)
        if self.trees * self.draws > MOST_KEPT_TREES:
            raise SettingError(
                f"{self.draws:,} draws of {self.trees:,} trees are past the limit of "
                f"{MOST_KEPT_TREES:,} kept trees. Use fewer `draws`."
            )
        y, reach = sample.y.astype(float), _LEAF_SDS**2 * self.trees
        if sample.n_classes:
            centre, scale, variance = float(ndtri((y.sum() + 0.5) / (len(y) + 1))), 1.0, 1.0
            offset, prior = centre, bayesian.Prior(3.0**2 / reach, 0.0, 0.0)
        else:
            centre, scale = float(y.min() / 2 + y.max() / 2), float(np.ptp(y))
            y = (y - centre) / (scale or 1)
            variance = _rough_variance(sample.x, y)
            noise_scale = float(variance * chdtri(_NOISE_DF, _NOISE_QUANTILE) / _NOISE_DF)
            offset, prior = 0.0, bayesian.Prior(0.5**2 / reach, _NOISE_DF, noise_scale)
        bins = binned(columns_of(sample), predictors_of(sample.design).levels, _CUTS, _CUTS)
        chains = min(self.chains, self.draws)
        draws = [len(range(chain, self.draws, chains)) for chain in range(chains)]
        generators = [generator(self.seed, _CHAINS, chain) for chain in range(chains)]
        posterior, trace = bayesian.sample(
            bins, y, offset, prior, variance, self.trees, self.burn_in, draws, generators
        )
        return BartModel(posterior, centre, scale, trace * scale, self.burn_in)


def _rough_variance(x: Floats, y: Floats) -> float:
    """What least squares leaves unexplained, which the prior expects the trees to better."""
    every = -(-len(y) // _MOST_LINEAR_ROWS)
    x, y = x[::every], y[::every] - y[::every].mean()
    variance = y @ y / max(len(y) - 1, 1)
    if x.shape[1] <= min(len(y) - 2, _MOST_LINEAR_COLUMNS):
        centre, spread = centre_and_spread(x)
        x = (x - centre) * reciprocal_or_zero(spread)
        slopes, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-7)
        variance = np.sum(np.square(y - x @ slopes)) / (len(y) - rank - 1)
    return max(float(variance), 1e-6)


def _mixture_quantiles(means: Floats, sds: Floats, chance: float) -> Floats:
    """Per column, the quantile of a mixture of normals, by Newton's method within a bracket."""
    each = means + ndtri(chance) * sds
    low, high = each.min(axis=0), each.max(axis=0)
    spread = np.sqrt(means.var(axis=0) + np.mean(sds**2))
    at = np.clip(means.mean(axis=0) + ndtri(chance) * spread, low, high)
    for _ in range(60):
        z = (at - means) / sds
        excess = ndtr(z).mean(axis=0) - chance
        low, high = np.where(excess < 0, at, low), np.where(excess < 0, high, at)
        density = np.mean(np.exp(-z * z / 2) / sds, axis=0) / np.sqrt(2 * np.pi)
        newton = at - excess / np.maximum(density, 1e-100)
        at, last = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2), at
        if np.all(np.abs(at - last) <= 1e-5 * spread):
            break
    return at


@dataclass(frozen=True, eq=False)
class BartModel:
    sampled: bayesian.Posterior
    centre: float
    scale: float
    sweeps: Floats  # (chains, sweeps): the noise's standard deviation, or the mean deviance
    burn_in: int

    @property
    def kept(self) -> Floats:
        """The trace at each draw."""
        after = self.sweeps[:, self.burn_in :]
        return after[~np.isnan(after)]

    @property
    def doubts(self) -> tuple[str, ...]:
        after = self.sweeps[:, self.burn_in : -1]
        if after.shape[1] < 20:
            return ()
        early, late = (half.mean() for half in np.array_split(after, 2, axis=1))
        if early - late <= max(_MOST_DRIFT * late, after[:, after.shape[1] // 2 :].std()):
            return ()
        return (
            f"The chains had not settled after burn_in={self.burn_in}: their training error "
            f"fell by {1 - late / early:.0%} during the draws. Raise `burn_in`; see fit.plot().",
        )

    def predict(self, rows: Sample) -> Floats:
        if not rows.n_classes:
            return self.centre + self.scale * self.sampled.shapes.sums(columns_of(rows))[0, :, 0]
        chance = self._over_draws(rows, lambda draws: ndtr(self.centre + draws).mean(axis=0))
        return np.column_stack([1 - chance, chance])

    def interval(self, rows: Sample, kind: str, level: float) -> tuple[Floats, Floats]:
        tails = (1 - level) / 2, (1 + level) / 2
        if kind != "prediction":
            bounds = self._over_draws(rows, lambda draws: np.quantile(draws, tails, axis=0))
        elif rows.n_classes:
            raise SettingError(
                'A class has no prediction interval. Use interval="credible" for its probability.'
            )
        else:
            sds = self.kept[:, None] / self.scale
            bounds = self._over_draws(
                rows,
                lambda draws: np.array([_mixture_quantiles(draws, sds, tail) for tail in tails]),
            )
        low, high = self._on_response_scale(bounds, rows)
        return low, high

    @fit_method
    def posterior(self, fit: Fit, new: object = None) -> pd.DataFrame:
        """For each row of `new`, a column per draw of its mean or of the event's probability."""
        rows, usable, index = fit.encode(new)
        draws = np.full((len(index), len(self.kept)), np.nan)
        draws[usable] = self._on_response_scale(self._over_draws(rows, lambda each: each), rows).T
        return pd.DataFrame(draws, index).rename_axis(columns="draw")

    @fit_property
    def variable_use(self, fit: Fit) -> pd.Series:
        """How many splits use each predictor, on average over the draws."""
        return by_predictor(fit.design, self.sampled.splits_per_draw(), "splits")

    @fit_property
    def trace(self, fit: Fit) -> pd.DataFrame:
        """Per sweep and chain, burn-in included: sigma, or for two classes the mean deviance."""
        chains, sweeps = self.sweeps.shape
        return pd.DataFrame(
            self.sweeps.T,
            pd.RangeIndex(1, sweeps + 1, name="sweep"),
            pd.RangeIndex(1, chains + 1, name="chain"),
            copy=True,
        )

    def glance(self, fit: Fit) -> dict[str, float]:
        draws, trees = self.sampled.shape_of.shape
        own = {"deviance": self.kept.mean() * fit.n} if fit.classes else {"sigma": self.kept.mean()}
        return {"trees": trees, "draws": draws, **own}

    def describe(self, fit: Fit) -> list[Block]:
        (draws, trees), use = self.sampled.shape_of.shape, self.variable_use(fit)
        mean, low, high = map(number, (self.kept.mean(), *np.quantile(self.kept, [0.025, 0.975])))
        facts = {
            "Trees": f"{trees:,}, with {1 + use.sum() / trees:.1f} leaves on average",
            "Draws": f"{draws:,}, from {count(len(self.sweeps), 'chain')}",
            "Burn-in": self.burn_in,
            _trace_label(fit): f"{mean} (95% from {low} to {high})",
        }
        return [Facts(facts), ranking_table(use, "Splits on each predictor, per draw")]

    def charts(self, fit: Fit) -> list[Chart]:
        trace = self.trace(fit)
        marks: list[Mark] = [
            Line(trace.index, trace[chain], colour=chain - 1, width=0.7, opacity=0.8)
            for chain in trace
        ]
        marks.append(Rule(x=self.burn_in, label="end of burn-in"))
        return [
            Chart("Convergence, a line per chain", "Sweep", _trace_label(fit), marks),
            predictors_chart(fit, self.variable_use(fit), "Variable use", "Splits per draw"),
        ]

    def _on_response_scale(self, sums: Floats, rows: Sample) -> Floats:
        return ndtr(self.centre + sums) if rows.n_classes else self.centre + self.scale * sums

    def _over_draws(self, rows: Sample, summarise: Callable[[Floats], Floats]) -> Floats:
        """`summarise` takes the (draws, rows) sums of trees, for a block of rows at a time."""
        x, draws = columns_of(rows), len(self.sampled.shape_of)
        size = int(np.clip(min(_VALUES_AT_A_TIME // draws, (len(rows) + 1) // 2), 32, 512))
        blocks = row_blocks(0, len(rows), size) or [slice(0)]
        return np.concatenate(
            parallel_map(lambda block: summarise(self.sampled.draws(x[:, block])), blocks), axis=-1
        )


def _trace_label(fit: Fit) -> str:
    return "Training mean deviance" if fit.classes else "Noise standard deviation"


bart = PublicMethod(Bart)
