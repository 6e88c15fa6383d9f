"""Seeds, and R's random stream."""

import copy
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fhat.errors import SettingError
from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.distributions import normal_quantile
from fhat.numerics.weighted_draws import alias_table, weighted_draws

_WORD = 1 << 32
_MOST_VALUES = 2_000_000_000
_ALIASED_ABOVE = 200  # R turns to Walker's alias method when more values than this are likely.
_HASHED_ABOVE = 10_000_000  # From more values than this, R redraws repeats rather than list all.


class RRandom:
    """The numbers that R (3.6 and later) draws after `set.seed(seed)`.

    Given as `seed=`, it is read from where it stands and is not moved on, so the same call gives
    the same answer.

    >>> RRandom(1303).rnorm(2).round(4).tolist()
    [-1.144, 1.3421]
    """

    def __init__(self, seed: int) -> None:
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
            raise SettingError(f"RRandom({seed!r}) needs a whole number, as R's set.seed does.")
        self.seed = int(seed)
        # R fills the twister from a congruential sequence, of which it skips 51 values.
        words = [self.seed % _WORD]
        for _ in range(51 + 624):
            words.append((69069 * words[-1] + 1) % _WORD)
        self.twister = np.random.MT19937()
        key = np.array(words[-624:], np.uint32)
        self.twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}

    def __repr__(self) -> str:
        return f"RRandom({self.seed})"

    def copy(self) -> "RRandom":
        return copy.deepcopy(self)

    def runif(self, n: int, min: ArrayLike = 0.0, max: ArrayLike = 1.0) -> Floats:
        """`n` uniform values.

        >>> RRandom(1).runif(2).round(4).tolist()
        [0.2655, 0.3721]
        """
        low, high = _recycled("min", min, _count("n", n)), _recycled("max", max, n)
        if np.any(low > high):
            raise SettingError("`min` is above `max`. Swap them.")
        drawn = low < high  # R draws nothing for a value that is certain.
        words = self.twister.random_raw(int(drawn.sum()))
        low[drawn] += (high - low)[drawn] * np.maximum(words / _WORD, 0.5 / (_WORD - 1))
        return low

    def rnorm(self, n: int, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0) -> Floats:
        """`n` normal values. As in R, `mean` and `sd` may differ from value to value.

        >>> RRandom(1).rnorm(2, mean=[0, 10]).round(4).tolist()
        [-0.6265, 10.1836]
        """
        values, spread = _recycled("mean", mean, _count("n", n)), _recycled("sd", sd, n)
        if np.any(spread < 0):
            raise SettingError("`sd` is negative. Give its absolute value.")
        drawn = spread > 0
        coarse, fine = self.runif(2 * int(drawn.sum())).reshape(-1, 2).T
        values[drawn] += spread[drawn] * normal_quantile((np.floor(coarse * 2**27) + fine) / 2**27)
        return values

    def sample(
        self, n: Any, size: int | None = None, replace: bool = False, prob: ArrayLike | None = None
    ) -> Array:
        """Draws from 1 to `n`, as in R: subtract 1 for positions. Or from the values in `n`.

        >>> RRandom(1).sample(392, 3).tolist()
        [324, 167, 129]
        """
        if np.ndim(n) == 1:
            return np.asarray(n)[self.sample(len(n), size, replace, prob) - 1]
        n = _count("n", n, most=2**47)
        size = _count("size", n if size is None else size)
        if size > n and (n == 0 or not replace):
            raise SettingError(
                f"Cannot draw {size} of {n} values. Draw fewer, or pass replace=True."
            )
        if prob is not None:
            shares = _shares(prob, n, 1 if replace else size)
            if replace and np.sum(n * shares > 0.1) > _ALIASED_ABOVE:
                return self._by_alias(shares, size) + 1
            return weighted_draws(shares, self.runif(size), replace) + 1
        if replace:
            return self._below(n, size) + 1
        if n > _HASHED_ABOVE and size <= n / 2:
            distinct: dict[int, None] = {}
            while missing := size - len(distinct):
                distinct |= dict.fromkeys(self._below(n, missing).tolist())
            return np.array(list(distinct), np.intp) + 1
        return self._without_replacement(n, size) + 1

    def _without_replacement(self, n: int, size: int) -> Ints:
        """Each pick is replaced by the last value left. Only the moved values are stored."""
        moved: dict[int, int] = {}
        drawn: list[int] = []
        words = self._words(lambda: size - len(drawn))
        for last in range(n - 1, n - 1 - size, -1):
            pick = _up_to(last, words)
            drawn.append(moved.get(pick, pick))
            moved[pick] = moved.pop(last, last)
        return np.array(drawn, np.intp)

    def _by_alias(self, shares: Floats, size: int) -> Ints:
        (kept, alias), drawn = alias_table(shares), list[int]()
        words = self._words(lambda: size - len(drawn))
        for _ in range(size):
            cell = _up_to(len(shares) - 1, words)
            drawn.append(cell if next(words) / _WORD < kept[cell] else alias[cell])
        return np.array(drawn, np.intp)

    def _words(self, sure_to_be_used: Callable[[], int]) -> Iterator[int]:
        """The stream one word at a time, never read further ahead than R would."""
        while True:
            yield from self.twister.random_raw(sure_to_be_used()).tolist()

    def _below(self, limit: int, size: int) -> Ints:
        """Uniform integers from 0, by rejection, built from the top 16 bits of each word."""
        bits = (int(limit) - 1).bit_length()
        pieces = bits // 16 + 1
        accepted, missing = [np.empty(0, np.intp)], size
        while missing:
            words = self.twister.random_raw((missing, pieces)).astype(np.intp) >> 16
            values = (words << 16 * np.arange(pieces)[::-1]).sum(axis=1) & ((1 << bits) - 1)
            accepted.append(values[values < limit])
            missing -= len(accepted[-1])
        return np.concatenate(accepted)


def _up_to(last: int, words: Iterator[int]) -> int:
    """One draw of `RRandom._below(last + 1)`."""
    bits = last.bit_length()
    while True:
        value = 0
        for _ in range(bits // 16 + 1):
            value = value << 16 | next(words) >> 16
        if (value := value & (1 << bits) - 1) <= last:
            return value


def _count(name: str, value: Any, most: int = _MOST_VALUES) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= most and value == int(value)):
        raise SettingError(f"{name}={value!r} is not allowed. Use a whole number up to {most:,}.")
    return int(value)


def _recycled(name: str, values: Any, n: int) -> Floats:
    """A new array of `n` values, repeated as R repeats a short argument."""
    given = np.ravel(values)
    if given.dtype.kind not in "fiu" or not (given.size and np.isfinite(given).all()):
        raise SettingError(f"`{name}` must be one or more finite numbers.")
    return np.tile(given.astype(float), -(-int(n) // given.size))[: int(n)]


def _shares(prob: Any, n: int, least_positive: int) -> Floats:
    if np.size(prob) != n:
        raise SettingError(f"`prob` has {np.size(prob)} values, not {n}. Give one for each.")
    weights = _recycled("prob", prob, n)
    if weights.min() < 0 or np.count_nonzero(weights) < max(least_positive, 1):
        raise SettingError(
            f"`prob` needs at least {max(least_positive, 1)} positive values, and no negative one."
        )
    return weights / weights.cumsum()[-1]


Seed: TypeAlias = int | RRandom


def generator(seed: Seed, *stream: int) -> np.random.Generator:
    """NumPy's generator for a seed. Each `stream` (a tree's number, say) is independent."""
    entropy = seed.copy().twister.random_raw(4) if isinstance(seed, RRandom) else seed
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=stream))
