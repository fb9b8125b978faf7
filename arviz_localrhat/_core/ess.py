"""Effective sample size of the indicators I(θ ≤ x), as ArviZ estimates it.

An indicator is a bitset, so a lagged product is one shift, one AND and one popcount per 64
draws, and only the lags that Geyer's rule asks for are computed.
"""

import functools

import numpy as np
from scipy import fft

from .batch import Batch, Columns
from .geyer import add_pair, effective_size
from .jit import brief_kernel, kernel, popcount
from .ordering import Ordering

MIN_DRAWS = 4
#: 5%, 10%, ..., 95%.
ESS_QUANTILES = tuple(step / 20 for step in range(1, 20))

# Beyond this many lags, one FFT for all of them is cheaper than counting bits.
_MOST_COUNTED_LAGS = 4096
_NEEDS_MORE_LAGS = -1.0


def local_ess(batch: Batch, *, quantiles: np.ndarray) -> Columns:
    """Measure ``ess`` at the pooled `quantiles`."""
    return {"ess": indicator_ess(batch.ordering, batch.n_chains, quantiles)}


def indicator_ess(
    ordering: Ordering, n_chains: int, quantiles: np.ndarray, *, below_top: bool = False
) -> np.ndarray:
    """Return (parameter, quantile) ESS; NaN where the indicator never varies.

    With `below_top`, a quantile that falls on the largest value is cut just under it, so that
    a rare 0 among 1s is measured as a rare 1 among 0s is.
    """
    n_parameters, size = ordering.index.shape
    ess = np.full((n_parameters, len(quantiles)), np.nan)
    if size // n_chains < MIN_DRAWS:
        return ess
    ascending = np.argsort(quantiles)
    # ArviZ interpolates, which lands on the next draw when rounding leaves the index just short.
    positions = np.floor((size - 1) * quantiles[ascending] * (1 + 1e-15)).astype(np.int64)
    n_lowest = np.repeat(positions[None] + 1, n_parameters, axis=0)
    ess[:, ascending] = ess_of_lowest(ordering, n_chains, n_lowest, below_top=below_top)
    return ess


def ess_of_lowest(
    ordering: Ordering, n_chains: int, n_lowest: np.ndarray, *, below_top: bool = False
) -> np.ndarray:
    """Return the ESS of being among the (parameter, cut) `n_lowest` draws, or tied with them."""
    n_draws = ordering.index.shape[1] // n_chains
    bit_of, every = _layout(n_chains, n_draws)
    words, half, ess = np.empty_like(every), n_draws // 2, np.empty(n_lowest.shape)

    def scan(rows: slice, columns: slice, products: np.ndarray) -> None:
        draws = ordering.index[rows], ordering.ends_tie[rows], bit_of, every, 2 * n_chains, half
        _scan_ess(*draws, n_lowest[rows, columns], below_top, words, products, ess[rows, columns])

    scan(slice(None), slice(None), np.empty(0))
    for row, column in zip(*(ess == _NEEDS_MORE_LAGS).nonzero(), strict=True):
        # The first scan leaves this indicator in `words`; the second reads the FFT's products.
        one = slice(row, row + 1), slice(column, column + 1)
        scan(*one, np.zeros(half))
        scan(*one, _all_lagged_products(words[:-1].reshape(-1, 2 * n_chains), half))
    return ess


def smallest_ess(ordering: Ordering, n_chains: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each parameter's smallest local ESS from 5% to 95%, and its quantile."""
    quantiles = np.array(ESS_QUANTILES)
    ess = indicator_ess(ordering, n_chains, quantiles, below_top=True)
    # Chains too short to estimate from are credited with their number of draws.
    ess = np.where(np.isnan(ess), ordering.index.shape[1], ess)
    undefined = np.where(ordering.varies(), 0, np.nan)
    return ess.min(axis=1) + undefined, quantiles[ess.argmin(axis=1)] + undefined


def autocorrelation_time(ordering: Ordering, n_chains: int) -> np.ndarray:
    """Return (parameter, 3) draws per effective draw, in both tails and the middle."""
    ess = indicator_ess(ordering, n_chains, np.array([0.1, 0.5, 0.9]), below_top=True)
    return np.where(np.isnan(ess), 1.0, ordering.index.shape[1] / ess)


@functools.lru_cache(maxsize=2)
def _layout(n_chains: int, n_draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each draw's bit, and the words with all of those set.

    The words are a flat (word, half chain) table, so that one loop serves any lag. A row of zeros
    follows, and a last, ignored word takes the middle draws of an odd length.
    """
    half, n_halves = n_draws // 2, 2 * n_chains
    n_words = (-(-half // 64) + 1) * n_halves
    is_late, place = np.divmod(np.arange(n_draws), n_draws - half)
    word = place // 64 * n_halves + is_late + 2 * np.arange(n_chains)[:, None]
    bit_of = np.where(place < half, 64 * word + place % 64, 64 * n_words).ravel()
    is_draw = np.zeros(64 * (n_words + 1), bool)
    is_draw[bit_of] = True
    return bit_of.astype(np.uint64), np.packbits(is_draw, bitorder="little").view(np.uint64)


def _all_lagged_products(bits: np.ndarray, half: int) -> np.ndarray:
    length = fft.next_fast_len(2 * half, real=True)
    power = np.zeros(length // 2 + 1)
    for words in bits.T:
        series = np.unpackbits(words.copy().view(np.uint8), count=half, bitorder="little")
        power += np.abs(fft.rfft(series.astype(float), length)) ** 2
    return np.rint(fft.irfft(power, length)[:half])


@kernel
def _scan_ess(
    index: np.ndarray,
    ends_tie: np.ndarray,
    bit_of: np.ndarray,
    every: np.ndarray,
    n_halves: int,
    half: int,
    n_lowest: np.ndarray,
    below_top: bool,
    words: np.ndarray,
    products: np.ndarray,
    ess: np.ndarray,
) -> None:
    """Move the cut to each of `n_lowest`, flipping the bit of each draw that it passes."""
    size = index.shape[1]
    counts = np.empty(n_halves, np.uint64)
    for row in range(index.shape[0]):
        for word in range(words.size):
            words[word] = 0
        most = size - 1 if below_top else size
        while most > 0 and not ends_tie[row, most - 1]:
            most -= 1
        n_set, value = 0, np.nan
        for column in range(n_lowest.shape[1]):
            wanted = min(n_lowest[row, column], most)
            if column and n_lowest[row, column - 1] <= wanted <= n_set:
                wanted = n_set
            while wanted and not ends_tie[row, wanted - 1]:
                wanted += 1
            if wanted != n_set:
                if size - wanted < wanted - n_set:
                    for word in range(words.size):
                        words[word] = every[word]
                    n_set = size
                for i in range(np.uint64(min(n_set, wanted)), np.uint64(max(n_set, wanted))):
                    bit = bit_of[index[row, i]]
                    words[bit >> np.uint64(6)] ^= np.uint64(1) << (bit & np.uint64(63))
                n_set, value = wanted, _geyer_ess(words, half, products, counts)
            ess[row, column] = value


@kernel
def _geyer_ess(words: np.ndarray, half: int, products: np.ndarray, counts: np.ndarray) -> float:
    """Return the ESS of the indicator in `words`, from as few lags as Geyer's rule needs.

    A half chain of h draws with mean μ has h·γ(t) = P(t) − (h + t)μ² + μ·E(t), where P(t) is
    the lagged product and E(t) counts the ones among its first t and its last t draws.
    """
    n_halves = np.uint64(counts.size)
    ones, squares = 0.0, 0.0
    for number in range(n_halves):
        count = np.uint64(0)
        for word in range(np.uint64((half + 63) // 64)):
            count += popcount(words[word * n_halves + number])
        counts[number] = count
        ones += float(count)
        squares += float(count) ** 2
    squared_means = squares / half**2
    size = counts.size * half
    if ones == 0 or ones == size:
        return np.nan
    # All variances are `size` times as large, which their ratios do not see.
    variance = ones - squares / half
    within = variance * half / (half - 1)
    pooled = variance + (counts.size * squares - ones**2) / (half * (counts.size - 1))

    edges, total, smallest_pair = 0.0, 0.0, np.inf
    for lag in range(0, half - 1, 2):
        if products.size:
            even, odd = products[lag], products[lag + 1]
        elif lag < _MOST_COUNTED_LAGS:
            even, odd = _lagged_products(words, n_halves, lag)
        else:
            return _NEEDS_MORE_LAGS
        even += edges / half - (half + lag) * squared_means
        edges += _edge_counts(words, counts, lag, half - 1 - lag)
        odd += edges / half - (half + lag + 1) * squared_means
        edges += _edge_counts(words, counts, lag + 1, half - 2 - lag)
        even = 1 - (within - even) / pooled if lag else 1.0
        odd = 1 - (within - odd) / pooled
        total, smallest_pair, ends = add_pair(total, smallest_pair, even, odd, lag + 1 >= half - 3)
        if ends:
            break
    return effective_size(total, np.float64(size))


@brief_kernel
def _edge_counts(words: np.ndarray, counts: np.ndarray, early: int, late: int) -> float:
    """Sum the half chains' `counts`, once for each of two draws at which their bit is set."""
    n_halves, one, total = np.uint64(counts.size), np.uint64(1), np.uint64(0)
    early_word, late_word = np.uint64(early >> 6) * n_halves, np.uint64(late >> 6) * n_halves
    for number in range(n_halves):
        at_early = words[early_word + number] >> np.uint64(early & 63) & one
        at_late = words[late_word + number] >> np.uint64(late & 63) & one
        total += counts[number] * (at_early + at_late)
    return np.float64(np.int64(total))


@brief_kernel
def _lagged_products(words: np.ndarray, n_halves: np.uint64, lag: int) -> tuple[float, float]:
    """Count the pairs of ones that lie an even `lag` apart, and those one draw further apart."""
    skip, shift = np.uint64(lag >> 6) * n_halves, np.uint64(lag & 63)
    one, even, odd = np.uint64(1), np.uint64(0), np.uint64(0)
    for word in range(np.uint64(words.size - 1) - n_halves - skip):
        later = words[word + skip] >> shift
        carried = words[word + skip + n_halves] << (np.uint64(63) - shift)
        even += popcount(words[word] & (later | carried << one))
        odd += popcount(words[word] & (later >> one | carried))
    return np.float64(np.int64(even)), np.float64(np.int64(odd))
