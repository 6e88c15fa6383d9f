"""A world in which the truth is known: y = f(x) + noise, or known class probabilities."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fhat.assess.simulation.predictors import FixedDesign, Sampler, as_matrix
from fhat.core.settings import level_value, real, seed_value, whole
from fhat.data.columns import Level, level_name
from fhat.data.frame import as_frame, is_table
from fhat.display.chart import Chart
from fhat.display.numbers import number
from fhat.display.values import Facts, Summary, shows_summary
from fhat.errors import DataError, SettingError, count, listing
from fhat.numerics.arrays import Array, Floats
from fhat.numerics.randomness import Seed, generator

RESPONSE = "y"
MOST_VALUES = 200_000_000
_USUAL_ROWS = 100
_POPULATION_ROWS, _POPULATION_VALUES = 200_000, 4_000_000


class Truth(NamedTuple):
    """What a scenario knows at some points."""

    mean: Floats  # f; or, in a last axis, each class's probability
    sd: Floats | None  # of the noise; None for classes

    @property
    def irreducible(self) -> Floats:
        """The error at each point of the best possible prediction."""
        return 1 - self.mean.max(axis=-1) if self.sd is None else np.square(self.sd)

    def responses(self, random: np.random.Generator, *copies: int) -> Array:
        """Noisy values, or class codes, with leading axes of the sizes in `copies`."""
        if self.sd is not None:
            return self.mean + self.sd * random.standard_normal((*copies, *self.sd.shape))
        chance = random.random((*copies, *self.mean.shape[:-1], 1))
        return (chance >= self.mean.cumsum(axis=-1)[..., :-1]).sum(axis=-1)


@shows_summary
class Scenario:
    """A known relation between predictors and a response, from which to draw data.

    `f` takes an (n, p) array and returns n means. The noise is normal, and `noise_sd` is a number
    (1 by default) or a function like `f`. For classes, give `probabilities` in place of `f`: it
    returns a column per class, or just the second class's of two; `classes` names them.

    `x` is a fixed design (an array or a table), or a sampler: `lambda n, rng: ...` or a SciPy
    distribution. A training set has `n` rows: the design's, or 100. The response is called `y`,
    and the predictors `names`: a table's own, or x1, x2, ...

    >>> import fhat as fh
    >>> line = fh.Scenario(f=lambda x: 1 + 2 * x[:, 0], x=[0, 1, 2], noise_sd=0)
    >>> line.sample()["y"].tolist()
    [1.0, 3.0, 5.0]
    """

    def __init__(
        self,
        f: Callable[[Floats], Any] | None = None,
        x: Any = None,
        noise_sd: float | Callable[[Floats], Any] | None = None,
        *,
        probabilities: Callable[[Floats], Any] | None = None,
        classes: Sequence[Level] | None = None,
        n: int | None = None,
        names: Sequence[str] | None = None,
        title: str = "Scenario",
    ) -> None:
        if (f is None) == (probabilities is None) or not callable(f or probabilities):
            raise SettingError(
                "A scenario needs one function of an (n, p) array: `f` for a numeric response, "
                "or `probabilities` for classes."
            )
        if x is None:
            raise SettingError("A scenario needs `x`: a fixed design, or lambda n, rng: ...")
        if f is None and noise_sd is not None:
            raise SettingError("Classes have no `noise_sd`: `probabilities` holds it. Omit it.")
        if f is not None and classes is not None:
            raise SettingError("`classes` goes with `probabilities`, not with `f`.")
        if not callable(noise_sd):
            noise_sd = 1.0 if noise_sd is None else real(least=0)("noise_sd", noise_sd)
        self.f, self.probabilities, self.noise_sd = f, probabilities, noise_sd
        self.title = str(title)

        rows = _USUAL_ROWS if n is None else whole(1, MOST_VALUES)("n", n)
        self.predictors: FixedDesign | Sampler
        if callable(x) or hasattr(x, "rvs"):
            self.predictors = Sampler.of(x)
            x = self.predictors.call(min(rows, _USUAL_ROWS), generator(0))
            self.n = rows if n is not None or self.predictors.takes_size else len(x)
            first = self.predictors.draw(min(self.n, _USUAL_ROWS), generator(0))
        else:
            first = as_matrix(x, "`x`")
            self.predictors, self.n = FixedDesign(first), len(first)
        self.names = _names(as_frame(x).names if names is None and is_table(x) else names, first)
        self.training_rows(n)
        self.classes: tuple[Level, ...] = ()
        if probabilities is not None:
            self.classes = _classes(classes, _chances(probabilities, first).shape[1])
        self.truth(first)

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.predictors, FixedDesign)

    def sample(self, n: int | None = None, seed: Seed = 0) -> pd.DataFrame:
        """A table of the predictors and `y`. Another `n` or `seed` gives independent rows."""
        n = self.n if n is None else self._checked_rows(n)
        random = generator(seed_value("seed", seed), n)
        x = self.draw(n, random)
        y: Any = self.truth(x).responses(random)
        if self.classes:
            y = pd.Categorical.from_codes(y, pd.Index(self.classes))
        return pd.DataFrame(x, columns=pd.Index(self.names), copy=True).assign(**{RESPONSE: y})

    @property
    def irreducible(self) -> float:
        """The least possible test error: the mean noise variance, or the Bayes error."""
        return self.least_error[0]

    @cached_property
    def least_error(self) -> tuple[float, float]:
        """`irreducible`, with its Monte Carlo standard error."""
        if not (self.classes or callable(self.noise_sd)):
            return self.noise_sd**2, 0.0
        local = self.truth(self.population()).irreducible
        return float(local.mean()), 0.0 if self.is_fixed else float(local.std() / len(local) ** 0.5)

    def population(self) -> Floats:
        """Points that stand for all: the fixed design, or many drawn ones."""
        rows = min(_POPULATION_ROWS, _POPULATION_VALUES // len(self.names) + 1)
        return self.test_points(rows, generator(0, 0))

    def test_points(self, least: int, random: np.random.Generator) -> Floats:
        """Whole training sets, since a sampler's rows need not be independent of their number."""
        sets = 1 if self.is_fixed else -(-least // self.n)
        return np.concatenate([self.draw(self.n, random) for _ in range(sets)])

    def draw(self, n: int, random: np.random.Generator) -> Floats:
        x = self.predictors.draw(n, random)
        if x.shape[1] != len(self.names):
            raise DataError(
                f"The sampler `x` returned {count(len(self.names), 'column')}, and then "
                f"{x.shape[1]}. It must always return the same ones."
            )
        return x

    def truth(self, x: Floats) -> Truth:
        """At points in the last axis of `x`; any leading axes are kept."""
        shape, points = x.shape[:-1], x.reshape(-1, x.shape[-1])
        points.flags.writeable = False
        if self.probabilities is not None:
            return Truth(_chances(self.probabilities, points).reshape(*shape, -1), None)
        assert self.f is not None
        noise = self.noise_sd(points) if callable(self.noise_sd) else self.noise_sd
        sd = _per_row("noise_sd", noise, points)
        if sd.min() < 0:
            raise DataError(
                f"`noise_sd` is negative at {_point(points, sd < 0)}. Return its absolute value."
            )
        return Truth(_per_row("f", self.f(points), points).reshape(shape), sd.reshape(shape))

    def points(self, new: Any, role: str) -> Floats:
        """The user's points: a table is read by name, and an array by position."""
        if is_table(new):
            frame = as_frame(new)
            new = pd.DataFrame({name: _numbers(frame.column(name)) for name in self.names})
        elif np.ndim(np.asarray(new, object)) < 2:
            new = np.reshape(new, (-1, 1) if len(self.names) == 1 else (1, -1))
        points = as_matrix(new, role)
        if points.shape[1] != len(self.names):
            raise DataError(
                f"{role} has {count(points.shape[1], 'column')}, but the scenario has "
                f"{len(self.names)}: {listing(self.names)}. Give a row per point."
            )
        return points

    def training_rows(self, n: int | None) -> int:
        """The size of a training set, if the user asks for `n`."""
        if n is not None and self.is_fixed and n != self.n:
            raise SettingError(
                f"n={n!r} does not apply: the fixed design has {count(self.n, 'row')}. "
                "Omit `n`, or make `x` a sampler."
            )
        return self._checked_rows(self.n if n is None else n)

    def _checked_rows(self, n: Any) -> int:
        return whole(1, MOST_VALUES // len(self.names))("n", n)

    def summary(self) -> Summary:
        facts: dict[str, object] = {
            "Predictors": listing(self.names, quote=""),
            "Design": "fixed" if self.is_fixed else "drawn afresh for each training set",
            "Training rows": self.n,
        }
        if self.classes:
            facts["Classes"] = listing(map(level_name, self.classes), 12, quote="")
        else:
            facts["Noise SD"] = "depends on x" if callable(self.noise_sd) else self.noise_sd
        error = "error rate" if self.classes else "mean squared error"
        finding = f"No method can expect a test {error} below {number(self.irreducible, 3)}."
        return Summary(self.title, [Facts(facts)], finding)

    def charts(self, seed: Seed = 0) -> list[Chart]:
        """One training set, over the truth."""
        from fhat.assess.simulation.views import view_of

        view, random = view_of(self), generator(seed_value("seed", seed), self.n)
        x = self.draw(self.n, random)
        return [view.chart(self.title, view.backdrop(x, self.truth(x).responses(random)))]


def _numbers(column: Any) -> Any:
    return column if isinstance(column, np.ndarray) else column.to_pandas()


def _names(given: Any, x: Floats) -> tuple[str, ...]:
    if given is None:
        return tuple(f"x{place + 1}" for place in range(x.shape[1]))
    names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if len(names) != x.shape[1] or len({*names, RESPONSE}) != len(names) + 1:
        raise SettingError(
            f"The predictors need {count(x.shape[1], 'distinct name')} other than `{RESPONSE}`, "
            f"not {listing(names)}. Give them in `names`."
        )
    return names


def _classes(given: Any, columns: int) -> tuple[Level, ...]:
    if given is None:
        return tuple(range(columns))
    classes = tuple(level_value("classes", level) for level in np.atleast_1d(given))
    if not len(classes) == len({*map(level_name, classes)}) == columns:
        raise SettingError(
            f"`probabilities` describes {columns} classes, but `classes` is {listing(classes)}. "
            "Give one distinct name for each."
        )
    return classes


def _point(x: Floats, faulty: Array) -> str:
    return f"x = ({listing(map(number, x[faulty.argmax()]), 5, quote='', last='and')})"


def _per_row(name: str, returned: Any, x: Floats) -> Floats:
    values = np.asarray(returned, float)
    if values.shape not in ((), (len(x),), (len(x), 1)):
        raise DataError(
            f"`{name}` was given an array of shape {x.shape}, and returned shape {values.shape}. "
            "Return one number per row: column j is x[:, j]."
        )
    values = np.broadcast_to(values.ravel(), len(x))
    if not (finite := np.isfinite(values)).all():
        raise DataError(f"`{name}` is not finite at {_point(x, ~finite)}. Define it for every x.")
    return values


def _chances(function: Callable[[Floats], Any], x: Floats) -> Floats:
    values = np.asarray(function(x), float)
    if values.ndim != 2 or len(values) != len(x) or values.shape[1] < 2:
        second = _per_row("probabilities", values, x)
        values = np.column_stack([1 - second, second])
    sound = (values.min(axis=1) >= -1e-9) & (np.abs(values.sum(axis=1) - 1) < 1e-6)
    if not sound.all():
        raise DataError(
            f"`probabilities` gives {values[sound.argmin()].round(4).tolist()} at "
            f"{_point(x, ~sound)}. They must lie between 0 and 1, and add up to 1."
        )
    return values
