"""Tests of whether the draws change in time: in all chains together, or in a single one."""

from typing import NamedTuple

import numpy as np

from .differences import own_noise
from .jit import kernel
from .noise import FEWEST_FOR_TRENDS
from .stretches import N_CUTS, Stretches, deviance, normal_square

_N_PERIODS = 10
#: The ways to pick consecutive tenths of a run, other than all of them.
N_WINDOWS = _N_PERIODS * (_N_PERIODS + 1) // 2 - 1
# This many chains show the variance of a contrast directly, whatever their autocorrelation.
_MANY_CHAINS = 32


class Trends(NamedTuple):
    """Each parameter's strongest evidence of each kind, as χ²₁."""

    #: (parameter, score, 2): a linear and a quadratic trend that the chains share.
    shared: np.ndarray
    #: (parameter,): a window of time in which the chains lie higher or lower than outside it.
    window: np.ndarray
    #: (parameter, 2): that window's first draw, and the first after it.
    span: np.ndarray
    #: (parameter,): a cut below which the first and second halves have unequal counts.
    halves: np.ndarray
    #: (parameter, score, 2): a linear and a quadratic trend in one chain.
    single: np.ndarray
    #: (parameter,): the chain with the strongest of those.
    chain: np.ndarray


def find_trends(table: Stretches, n_draws: int, variance: np.ndarray) -> Trends:
    """Test chains of `n_draws`, whose single draws have a (parameter, chain, score) variance."""
    n_parameters = len(table.df)
    shared, single = np.zeros((2, n_parameters, 2, 2))
    window, halves = np.zeros((2, n_parameters))
    span, chain = np.zeros((n_parameters, 2), np.int64), np.zeros(n_parameters, np.int64)
    noise, df = table.noise, table.df
    _polynomials(table.trends, table.n_stretches, variance, noise, df, shared, single, chain)
    _windows(table.sums, table.n_stretches, n_draws, noise, df, window, span)
    _halves(table.counts, table.early_counts, n_draws, table.dispersion, df, halves)
    return Trends(shared, window, span, halves, single, chain)


def compare_halves(table: Stretches, n_draws: int, chain: np.ndarray) -> np.ndarray:
    """Find the cut at which the halves of each parameter's `chain`, or of all if -1, differ most.

    Return three rows: the pooled draws below it, and each half's share of draws below it.
    """
    found = np.empty((3, len(chain)))
    _widest_gap(table.counts, table.early_counts, n_draws, chain, found)
    return found


@kernel
def _pooled_t_square(total: float, squares: float, n_chains: int, noise: float) -> float:
    """Return t² for the mean of the chains' contrasts, each of which has variance `noise`.

    `total` is their sum, and `squares` that of their squares.
    """
    explained = total**2 / n_chains
    if n_chains >= _MANY_CHAINS:
        noise = max((squares - explained) / (n_chains - 1), 1e-12)
    return explained / noise


@kernel
def _pooled_df(n_chains: int, df: float) -> float:
    return n_chains - 1.0 if n_chains >= _MANY_CHAINS else df


@kernel
def _polynomials(
    trends: np.ndarray,
    n_stretches: np.ndarray,
    variance: np.ndarray,
    noise: np.ndarray,
    df: np.ndarray,
    shared: np.ndarray,
    single: np.ndarray,
    strongest_chain: np.ndarray,
) -> None:
    n_parameters, _, n_chains, _ = trends.shape
    for row in range(n_parameters):
        strongest = 0.0
        for score in range(2):
            mean_variance = 0.0
            for chain in range(n_chains):
                mean_variance += variance[row, chain, score] / n_chains
            for term in range(2 if noise[row, score] else 0):
                largest = total = squares = 0.0
                for chain in range(n_chains):
                    slope = trends[row, score, chain, term]
                    total, squares = total + slope, squares + slope**2
                    own = own_noise(noise[row, score], variance[row, chain, score], mean_variance)
                    t_square = slope**2 / own
                    largest = max(largest, t_square)
                    if t_square > strongest:
                        strongest, strongest_chain[row] = t_square, chain
                if n_stretches[row] >= FEWEST_FOR_TRENDS:
                    single[row, score, term] = normal_square(largest, df[row])
                t_square = _pooled_t_square(total, squares, n_chains, noise[row, score])
                shared[row, score, term] = normal_square(t_square, _pooled_df(n_chains, df[row]))


@kernel
def _windows(
    sums: np.ndarray,
    n_stretches: np.ndarray,
    n_draws: int,
    noise: np.ndarray,
    df: np.ndarray,
    window: np.ndarray,
    span: np.ndarray,
) -> None:
    n_parameters, _, n_chains, _ = sums.shape
    running, starts = np.zeros((_N_PERIODS + 1, n_chains)), np.zeros(_N_PERIODS + 1, np.int64)
    for row in range(n_parameters):
        n_parts = n_stretches[row]
        n_periods = min(n_parts, _N_PERIODS) if noise[row, 0] else 0
        for period in range(n_periods):
            first, last = period * n_parts // n_periods, (period + 1) * n_parts // n_periods
            starts[period + 1] = last * n_draws // n_parts
            for chain in range(n_chains):
                running[period + 1, chain] = running[period, chain]
                for part in range(first, last):
                    running[period + 1, chain] += sums[row, 0, chain, part]
        largest = 0.0
        for first in range(n_periods):
            for last in range(first + 1, n_periods + (first > 0)):
                share = (starts[last] - starts[first]) / n_draws
                total = squares = 0.0
                for chain in range(n_chains):
                    inside = running[last, chain] - running[first, chain]
                    excess = inside - share * running[n_periods, chain]
                    total, squares = total + excess, squares + excess**2
                variance = n_draws * share * (1 - share) * noise[row, 0]
                t_square = _pooled_t_square(total, squares, n_chains, variance)
                # A window at one end ties with the rest of the run: the shorter is named.
                if t_square * (1 - 1e-9 * share) > largest:
                    largest = t_square * (1 - 1e-9 * share)
                    span[row, 0], span[row, 1] = starts[first], starts[last]
        window[row] = normal_square(largest, _pooled_df(n_chains, df[row]))


@kernel
def _halves(
    counts: np.ndarray,
    early_counts: np.ndarray,
    n_draws: int,
    dispersion: np.ndarray,
    df: np.ndarray,
    halves: np.ndarray,
) -> None:
    n_parameters, n_chains, _ = counts.shape
    n_early, size = float(n_draws // 2 * n_chains), float(n_draws * n_chains)
    for row in range(n_parameters if n_early else 0):
        largest = 0.0
        for cut in range(N_CUTS):
            early = total = 0.0
            for chain in range(n_chains):
                early += early_counts[row, chain, cut]
                total += counts[row, chain, cut]
            spread = dispersion[row, cut]
            largest = max(largest, deviance(early, n_early, total, size, largest * spread) / spread)
        halves[row] = normal_square(largest, df[row])


@kernel
def _widest_gap(
    counts: np.ndarray,
    early_counts: np.ndarray,
    n_draws: int,
    chosen: np.ndarray,
    found: np.ndarray,
) -> None:
    n_parameters, n_chains, _ = counts.shape
    n_early, size = n_draws // 2, n_draws * n_chains
    for row in range(n_parameters):
        widest, n_chosen = -1.0, n_chains if chosen[row] < 0 else 1
        for cut in range(N_CUTS):
            n_below = both = early = 0.0
            for chain in range(n_chains):
                n_below += counts[row, chain, cut]
                if chosen[row] < 0 or chosen[row] == chain:
                    both += counts[row, chain, cut]
                    early += early_counts[row, chain, cut]
            first = early / n_chosen / max(n_early, 1)
            second = (both - early) / n_chosen / (n_draws - n_early)
            gap = (first - second) ** 2 / (n_below * (size - n_below) + 1)
            if gap > widest:
                widest = gap
                found[0, row], found[1, row], found[2, row] = n_below, first, second
