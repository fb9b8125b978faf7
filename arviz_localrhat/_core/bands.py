"""Simultaneous bands for ECDFs of uniform ranks (Säilynoja, Bürkner and Vehtari).

A count's *level* is twice its smaller tail probability, and a band keeps the counts whose
level reaches gamma. Only finitely many bands exist, so levels are numbered and the band, the
p-value and the search for gamma all work on those numbers. They cannot disagree.
"""

import bisect
import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .jit import kernel
from .threads import run_jobs, slices

SMALLEST_GAMMA = 1e-12
MOST_CELLS = 2e7
_SEED = 2022


class Band(NamedTuple):
    """The lowest and highest count allowed at each point, and what they stand for."""

    lower: np.ndarray
    upper: np.ndarray
    gamma: float


def cut_points(n_values: int, n_points: int) -> np.ndarray:
    """Spread `n_points` + 1 whole numbers from 0 to `n_values` as evenly as possible."""
    return np.rint(np.arange(n_points + 1) * n_values / n_points).astype(np.int64)


def window_size(n: int) -> int:
    """How many counts around the mean hold all but 1e-20 of the probability."""
    return min(n + 1, 10 * math.isqrt(n) + 80)


class CountLaw:
    """The law of the number of `n` ranks below each cut, out of `n_values` possible ranks.

    It is binomial for one sample. For several chains ranked together, `n_values` is the
    pooled size and the law is hypergeometric.
    """

    def __init__(self, n: int, n_chains: int, n_values: int, n_points: int) -> None:
        self.n, self.n_chains = n, n_chains
        self.cuts = cut_points(n_values, n_points)
        if n_chains > 1:
            self.cuts = np.arange(n_points + 1) * n_values // n_points
        self.z = self.cuts / n_values
        width = window_size(n)
        self._first = np.clip(np.rint(n * self.z).astype(np.int64) - width // 2, 0, n + 1 - width)
        mass = self._mass(self._first[:, None] + np.arange(width))
        tails = np.minimum(mass.cumsum(axis=1), mass[:, ::-1].cumsum(axis=1)[:, ::-1])
        level = np.minimum(2 * tails, 1)
        # Mirror images are equal in theory but not in their last digits.
        ascending = np.sort(level[level >= SMALLEST_GAMMA])
        distinct = np.append(True, ascending[1:] > ascending[:-1] * (1 + 1e-8))
        #: The distinct levels. Number 0 stands for all that are too small to tell apart.
        self.levels = np.append(0.0, ascending[distinct])
        self._number = np.searchsorted(self.levels, level, side="right") - 1
        self.tail = functools.cache(self._tail)

    def number_of(self, counts: np.ndarray) -> np.ndarray:
        """Return the number of the smallest level along (..., point) counts."""
        column = counts - self._first
        inside = (column >= 0) & (column < self._number.shape[1])
        numbers = self._number[np.arange(len(self.z)), np.where(inside, column, 0)]
        return np.where(inside, numbers, 0).min(axis=-1)

    def band_at(self, gamma: float) -> Band:
        """Return the band of the pointwise level `gamma`."""
        return Band(*self._limits(int(np.searchsorted(self.levels, gamma * (1 - 1e-10)))), gamma)

    def tightest_band(self, prob: float) -> Band:
        """Return the tightest band that holds with probability at least `prob`."""
        top = len(self.levels) - 1
        # The union bound leaves little to search.
        safe = int(np.searchsorted(self.levels, (1 - prob) / len(self.z) / self.n_chains)) - 1
        kept = bisect.bisect_left(range(top), 1 - prob, lo=max(safe, 1), key=self.tail)
        kept = min(kept, top)
        # Any gamma between these two levels gives that band. One within 1 − prob reads best.
        low, high = self.levels[kept - 1 : kept + 1]
        gamma = (low + high) / 2
        if 1 - prob > low * (1 + 1e-6):
            gamma = min(gamma, 1 - prob)
        return Band(*self._limits(kept), float(gamma))

    def coverage(self, band: Band) -> float:
        """Return the exact probability that one sample's ECDF stays within `band`."""
        return 1 - _leaving_probability(self.n, self.z, band.lower, band.upper)

    def observed(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the smallest level of (sample, point) counts of one chain, and its p-value."""
        numbers = self.number_of(counts)
        distinct, inverse = np.unique(numbers, return_inverse=True)
        run_jobs(self.tail, distinct.tolist(), most=None if self.n * len(distinct) > 1e4 else 1)
        gamma = self.levels[numbers]
        pvalue = np.array([self.tail(number) for number in distinct.tolist()])[inverse]
        far = counts[numbers == 0]
        tails = special.bdtr(far, self.n, self.z), special.bdtr(self.n - far, self.n, 1 - self.z)
        gamma[numbers == 0] = 2 * np.minimum(*tails).min(axis=1)
        # The recursion is accurate to about 1e-14; below that the union bound takes over.
        bound = gamma * max(len(self.z) - 2, 1)
        return gamma, np.where(numbers == 0, bound, np.clip(pvalue, gamma / 2, None))

    def _limits(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        kept = self._number >= number
        lower = self._first + kept.argmax(axis=1)
        return lower, lower + kept.sum(axis=1) - 1

    def _tail(self, number: int) -> float:
        """Return the probability that the smallest level is that of `number` or lower."""
        if number == len(self.levels) - 1:
            return 1.0
        if self.n_chains == 1:
            return _leaving_probability(self.n, self.z, *self._limits(number + 1))
        n_reaching = np.searchsorted(self._simulated_numbers, number, side="right")
        # One standard error on the safe side of the simulation.
        return (n_reaching + math.sqrt(n_reaching) + 0.5) / (len(self._simulated_numbers) + 1)

    def _mass(self, counts: np.ndarray) -> np.ndarray:
        n, z = self.n, self.z[:, None]
        log_factorial = special.gammaln(np.arange(1, n + 2))
        log_mass = -log_factorial[counts] - log_factorial[n - counts]
        if self.n_chains == 1:
            log_mass += special.xlogy(counts, z) + special.xlog1py(n - counts, -z)
        else:
            others = self.cuts[:, None] - counts
            # gammaln is infinite at the impossible counts, which then get no mass.
            log_mass -= special.gammaln(others + 1)
            log_mass -= special.gammaln(n * (self.n_chains - 1) - others + 1)
        mass = np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
        return mass / mass.sum(axis=1, keepdims=True)

    @functools.cached_property
    def _simulated_numbers(self) -> np.ndarray:
        """Deal the pooled ranks to the chains, one interval between cuts after another."""
        numbers = np.empty(int(np.clip(30_000 // (self.n_chains - 1), 4000, 20_000)), np.int64)

        def simulate(part: slice) -> None:
            rng = np.random.default_rng([_SEED, part.start])
            free = np.tile(np.diff(self.cuts), (part.stop - part.start, 1))
            counts = np.zeros((len(free), len(self.z)), np.int64)
            numbers[part] = len(self.levels)
            for still_to_deal in range(self.n_chains, 0, -1):
                later = np.full(len(free), still_to_deal * self.n)
                for point in range(free.shape[1]):
                    here = free[:, point]
                    later -= here
                    if still_to_deal > 1:
                        here = rng.hypergeometric(here, later, self.n - counts[:, point])
                    counts[:, point + 1] = counts[:, point] + here
                    free[:, point] -= here
                numbers[part] = np.minimum(numbers[part], self.number_of(counts))

        run_jobs(simulate, slices(len(numbers), 1000))
        return np.sort(numbers)


@functools.lru_cache(maxsize=16)
def count_law(n: int, n_chains: int, n_values: int, n_points: int) -> CountLaw:
    """Return the law, with whatever has been computed for it so far."""
    return CountLaw(n, n_chains, n_values, n_points)


def _leaving_probability(n: int, z: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> float:
    # Erring low by a rounding error lets a band whose coverage is exactly `prob` qualify.
    return max(1 - _staying_probability(n, z, lower, upper), 0.0) * (1 - 1e-12)


@kernel
def _staying_probability(n: int, z: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> float:
    """Follow a Poisson process of rate n within the limits; given n points, it is the ECDF."""
    weights = np.ones(1)
    for point in range(1, z.size):
        first, steps = _poisson(n * (z[point] - z[point - 1]))
        following = np.zeros(upper[point] - lower[point] + 1)
        for step in range(steps.size):
            shift = lower[point - 1] + first + step - lower[point]
            start, stop = max(-shift, 0), min(weights.size, following.size - shift)
            if start < stop:
                source, target = weights[start:stop], following[start + shift : stop + shift]
                for i in range(stop - start):
                    target[i] += steps[step] * source[i]
        weights = following
    first, steps = _poisson(np.float64(n))
    return weights[0] / steps[n - first]


@kernel
def _poisson(mean: float) -> tuple[int, np.ndarray]:
    """Return the first count with any weight, and the probabilities from there on."""
    mode, reach = int(mean), int(9 * math.sqrt(mean)) + 16
    first = max(mode - reach, 0)
    mass = np.ones(mode + reach + 1 - first)
    total = 1.0
    for count in range(mode + 1, mode + reach + 1):
        mass[count - first] = mass[count - first - 1] * mean / count
        total += mass[count - first]
    for count in range(mode - 1, first - 1, -1):
        mass[count - first] = mass[count - first + 1] * (count + 1) / mean
        total += mass[count - first]
    for i in range(mass.size):
        mass[i] /= total
    return first, mass
