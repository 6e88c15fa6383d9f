"""Ready-made scenarios. `fhat.scenarios` is their public face."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fhat.assess.simulation.scenario import Scenario
from fhat.core.settings import real, seed_value, whole
from fhat.errors import SettingError, suggestion
from fhat.numerics.arrays import Floats
from fhat.numerics.randomness import Seed, generator


def _across_the_range(n: int, rng: np.random.Generator) -> Floats:
    """One point in each of `n` equal parts of 0 to 100, so that no fit has far to extrapolate."""
    return (np.arange(n) + rng.random(n)) * (100 / n)


def _curve(title: str, f: Callable[[Floats], Floats], n: int, noise_sd: float) -> Scenario:
    return Scenario(
        lambda x: f(x[:, 0] / 100), _across_the_range, noise_sd, n=n, names=["x"], title=title
    )


def curved(n: int = 50, noise_sd: float = 1.0) -> Scenario:
    """A moderately curved f of one predictor, `x`: the setting of ISL figure 2.9.

    >>> curved().sample().shape
    (50, 2)
    """
    return _curve("A curved f", lambda u: 5 + 3 * u + 2.4 * np.sin(5.6 * u - 2.3), n, noise_sd)


def nearly_linear(n: int = 50, noise_sd: float = 1.0) -> Scenario:
    """An f that is close to a straight line: the setting of ISL figure 2.10.

    >>> nearly_linear().irreducible
    1.0
    """
    return _curve("A nearly linear f", lambda u: 2.5 + 6.5 * u + 2.2 * u**2, n, noise_sd)


def wiggly(n: int = 50, noise_sd: float = 1.0) -> Scenario:
    """An f whose swings dwarf the noise: the setting of ISL figure 2.11.

    >>> wiggly(noise_sd=0.5).irreducible
    0.25
    """
    return _curve("A wiggly f", lambda u: 14 - 20 * u + 6.5 * np.cos(12 * u**1.2), n, noise_sd)


def mixture(n: int = 200, seed: Seed = 24) -> Scenario:
    """Two classes, each a mixture of ten normal clouds: the setting of ISL figures 2.13 to 2.17.

    `seed` places the clouds' centres, around (1, 0) for one class and (0, 1) for the other.

    >>> mixture().classes
    ('blue', 'orange')
    """
    centres = generator(seed_value("seed", seed)).normal(size=(2, 10, 2)) + np.eye(2)[:, None]
    clouds, variance = centres.reshape(20, 2), 0.2

    def sampler(n: int, rng: np.random.Generator) -> Floats:
        return rng.normal(clouds[rng.integers(20, size=n)], np.sqrt(variance))

    def probabilities(x: Floats) -> Floats:
        closeness = (clouds @ x.T - np.square(clouds).sum(axis=1, keepdims=True) / 2) / variance
        density = np.exp(closeness - closeness.max(axis=0)).reshape(2, 10, -1).sum(axis=1)
        return (density / density.sum(axis=0)).T

    classes, title = ("blue", "orange"), "Two Gaussian mixtures"
    return Scenario(x=sampler, probabilities=probabilities, classes=classes, n=n, title=title)


def circle(n: int = 500, radius: float = 0.2, shift: float = 0.05) -> Scenario:
    """A circle in the unit square, whose radius moves by `shift` either way for each label.

    Between the two radii, each class is equally likely. The Bayes error is half of that ring's
    area, and the circle itself is taken as the Bayes boundary.

    >>> round(circle().irreducible, 2)
    0.06
    """
    radius = real(above=0)("radius", radius)
    shift = real(least=0, most=radius)("shift", shift)

    def outside(x: Floats) -> Floats:
        beyond = np.hypot(x[:, 0] - 0.5, x[:, 1] - 0.5) - radius
        # In the ring, a lean far too small to matter settles the tie in favour of the circle.
        return np.where(np.abs(beyond) > shift, beyond > 0, 0.5 + 1e-7 * beyond)

    return Scenario(
        x=lambda n, rng: rng.random((n, 2)),
        probabilities=outside,
        classes=("inside", "outside"),
        n=n,
        title="A circle with a blurred edge",
    )


def heteroscedastic(n: int = 50) -> Scenario:
    """y = 1 - 5 x2 + 5 x3 + e, where the SD of e is |x3|.

    x2 is normal with mean 10 and SD 1.5; x3 is non-central t with 5 df and centre 2.

    >>> list(heteroscedastic().sample())
    ['x2', 'x3', 'y']
    """

    def sampler(n: int, rng: np.random.Generator) -> Floats:
        x3 = rng.normal(2, 1, n) / np.sqrt(rng.chisquare(5, n) / 5)
        return np.column_stack([rng.normal(10, 1.5, n), x3])

    return Scenario(
        lambda x: 1 - 5 * x[:, 0] + 5 * x[:, 1],
        sampler,
        lambda x: np.abs(x[:, 1]),
        n=n,
        names=["x2", "x3"],
        title="A plane with uneven noise",
    )


def noise_predictors(extra: int = 9, n: int = 100, noise_sd: float = 0.2) -> Scenario:
    """A curve in x1, beside `extra` predictors that say nothing: the curse of dimensionality.

    >>> len(noise_predictors(extra=19).names)
    20
    """
    columns = 1 + whole(0, 10_000)("extra", extra)
    return Scenario(
        lambda x: np.sin(4 * x[:, 0]) + x[:, 0],
        lambda n, rng: rng.uniform(-1, 1, (n, columns)),
        noise_sd,
        n=n,
        title=f"A curve among {extra} noise predictor{'s' * (extra != 1)}",
    )


NAMED: dict[str, Callable[..., Scenario]] = {
    make.__name__: make
    for make in (curved, nearly_linear, wiggly, mixture, circle, heteroscedastic, noise_predictors)
}


def as_scenario(scenario: Any) -> Scenario:
    """From a scenario, or the name or function of a ready-made one."""
    if isinstance(scenario, Scenario):
        return scenario
    if not isinstance(scenario, str) and not any(scenario is make for make in NAMED.values()):
        raise SettingError(
            f"This needs a scenario, not a {type(scenario).__name__}. Make one with fh.Scenario, "
            f'or name one, such as "curved".'
        )
    name = getattr(scenario, "__name__", scenario).strip().casefold().replace("-", "_")
    if name not in NAMED:
        raise SettingError(f"There is no scenario `{scenario}`. {suggestion(name, list(NAMED))}")
    return NAMED[name]()
