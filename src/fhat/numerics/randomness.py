"""Seeds, and R's random stream."""

import copy
from typing import TypeAlias

import numpy as np

from fhat.errors import SettingError
from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.distributions import normal_quantile

_WORD = 1 << 32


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

    def runif(self, n: int, min: float = 0.0, max: float = 1.0) -> Floats:
        uniform = np.maximum(self.twister.random_raw(n) / _WORD, 0.5 / (_WORD - 1))
        return min + (max - min) * uniform

    def rnorm(self, n: int, mean: float = 0.0, sd: float = 1.0) -> Floats:
        coarse, fine = self.runif(2 * n).reshape(n, 2).T
        return mean + sd * normal_quantile((np.floor(coarse * 2**27) + fine) / 2**27)

    def sample(self, n: int, size: int | None = None, replace: bool = False) -> Ints:
        """Draws from 1 to `n`, as in R. Subtract 1 to use them as positions."""
        size = n if size is None else size
        if n < 1 or size < 0 or (size > n and not replace):
            raise SettingError(
                f"Cannot draw {size} of {n} values. Draw fewer, or pass replace=True."
            )
        if replace:
            return self._below(n, size) + 1
        remaining, drawn = list(range(1, n + 1)), np.empty(size, np.intp)
        for at in range(size):
            pick = self._below(len(remaining), 1)[0]
            drawn[at], remaining[pick] = remaining[pick], remaining[-1]
            remaining.pop()
        return drawn

    def _below(self, limit: int, size: int) -> Ints:
        """Uniform integers by rejection, built from the top 16 bits of each word."""
        bits = (int(limit) - 1).bit_length()
        pieces = bits // 16 + 1
        accepted, missing = [np.empty(0, np.intp)], size
        while missing:
            words = self.twister.random_raw((missing, pieces)).astype(np.intp) >> 16
            values = (words << 16 * np.arange(pieces)[::-1]).sum(axis=1) & ((1 << bits) - 1)
            accepted.append(values[values < limit])
            missing -= len(accepted[-1])
        return np.concatenate(accepted)


Seed: TypeAlias = int | RRandom


def generator(seed: Seed, *stream: int) -> np.random.Generator:
    """NumPy's generator for a seed. Each `stream` (a tree's number, say) is independent."""
    entropy = seed.copy().twister.random_raw(4) if isinstance(seed, RRandom) else seed
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=stream))
