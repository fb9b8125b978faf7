"""Effective sample size of the indicators I(θ ≤ x), as ArviZ estimates it.

An indicator is a bitset, so a lagged product is one shift, one AND and one popcount per 64
draws, and only the lags that Geyer's rule asks for are computed.
"""

import numpy as np
from scipy import fft

from .batch import Batch, Columns
from .geyer import add_pair, effective_size
from .jit import inlined, kernel, popcount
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
    n_draws = size // n_chains
    ess = np.full((n_parameters, len(quantiles)), np.nan)
    if n_draws < MIN_DRAWS:
        return ess
    ascending = np.argsort(quantiles)
    # ArviZ interpolates, which lands on the next draw when rounding leaves the index just short.
    positions = np.floor((size - 1) * quantiles[ascending] * (1 + 1e-15)).astype(np.int64)
    half = n_draws // 2
    n_words = half // 64 + 2
    draw = np.arange(n_draws)
    place = np.where(draw < half, draw, 64 * n_words + draw - (n_draws - half))
    bit_of = 128 * n_words * np.arange(n_chains)[:, None] + place
    if n_draws % 2:
        # A last, ignored row of bits takes the middle draws of an odd length.
        bit_of[:, half] = 128 * n_words * n_chains
    bit_of = bit_of.ravel().astype(np.uint64)
    bits = np.empty((2 * n_chains + 1, n_words), np.uint64)

    def scan(rows: slice, columns: slice, products: np.ndarray) -> None:
        values = np.empty(ess[rows, columns].shape)
        index, ends_tie = ordering.index[rows], ordering.ends_tie[rows]
        cuts = positions[columns]
        _scan_ess(index, ends_tie, bit_of, cuts, below_top, half, bits, products, values)
        ess[rows, ascending[columns]] = values

    scan(slice(None), slice(None), np.empty(0))
    for row, column in np.argwhere(ess[:, ascending] == _NEEDS_MORE_LAGS):
        # The first scan leaves this indicator in `bits`; the second reads the FFT's products.
        one = slice(row, row + 1), slice(column, column + 1)
        scan(*one, np.zeros(half))
        scan(*one, _all_lagged_products(bits, half))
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


def _all_lagged_products(bits: np.ndarray, half: int) -> np.ndarray:
    length = fft.next_fast_len(2 * half, real=True)
    power = np.zeros(length // 2 + 1)
    for words in bits[:-1]:
        series = np.unpackbits(words.view(np.uint8), count=half, bitorder="little")
        power += np.abs(fft.rfft(series.astype(float), length)) ** 2
    return np.rint(fft.irfft(power, length)[:half])


@kernel
def _scan_ess(
    index: np.ndarray,
    ends_tie: np.ndarray,
    bit_of: np.ndarray,
    positions: np.ndarray,
    below_top: bool,
    half: int,
    bits: np.ndarray,
    products: np.ndarray,
    ess: np.ndarray,
) -> None:
    """Raise the cut through the ascending `positions`, setting the bit of each draw it passes."""
    size = index.shape[1]
    words = bits.reshape(-1)
    means = np.empty(len(bits) - 1)
    for row in range(index.shape[0]):
        words[:] = 0
        most = size - 1 if below_top else size
        while most > 0 and not ends_tie[row, most - 1]:
            most -= 1
        n_set, value = 0, np.nan
        for column in range(positions.size):
            before = n_set
            while n_set < most and (n_set <= positions[column] or not ends_tie[row, n_set - 1]):
                bit = bit_of[index[row, n_set]]
                words[bit >> np.uint64(6)] |= np.uint64(1) << (bit & np.uint64(63))
                n_set += 1
            if n_set > before:
                value = _geyer_ess(bits, half, products, means)
            ess[row, column] = value


@kernel
def _geyer_ess(bits: np.ndarray, half: int, products: np.ndarray, means: np.ndarray) -> float:
    """Return the ESS of the indicator in `bits`, from as few lags as Geyer's rule needs.

    A half chain of h draws with mean μ has h·γ(t) = P(t) − (h + t)μ² + μ·E(t), where P(t) is
    the lagged product and E(t) counts the ones among its first t and its last t draws.
    """
    n_halves, n_words = len(means), bits.shape[1]
    ones, squared_means = 0.0, 0.0
    for number in range(n_halves):
        count = np.uint64(0)
        for word in range(n_words):
            count += popcount(bits[number, word])
        means[number] = count / half
        ones += float(count)
        squared_means += means[number] ** 2
    size = n_halves * half
    if ones == 0 or ones == size:
        return np.nan
    variance = (ones - half * squared_means) / size
    within = variance * half / (half - 1)
    pooled = variance + (squared_means - (ones / half) ** 2 / n_halves) / (n_halves - 1)

    edges, total, smallest_pair, even = 0.0, 0.0, np.inf, 1.0
    for lag in range(1, half):
        if lag > _MOST_COUNTED_LAGS and products.size == 0:
            return _NEEDS_MORE_LAGS
        product = products[lag] if products.size else _lagged_product(bits, lag)
        early, late = np.uint64(lag - 1), np.uint64(half - lag)
        for number in range(n_halves):
            edges += means[number] * (_bit(bits[number], early) + _bit(bits[number], late))
        covariance = (product - (half + lag) * squared_means + edges) / size
        correlation = 1 - (within - covariance) / pooled
        if lag % 2 == 0:
            even = correlation
            continue
        total, smallest_pair, ends = add_pair(
            total, smallest_pair, even, correlation, lag >= half - 3
        )
        if ends:
            break
    return effective_size(total, np.float64(size))


@inlined
def _bit(words: np.ndarray, draw: np.uint64) -> np.int64:
    return np.int64(words[draw >> np.uint64(6)] >> (draw & np.uint64(63)) & np.uint64(1))


@kernel
def _lagged_product(bits: np.ndarray, lag: int) -> float:
    skip, shift = np.uint64(lag >> 6), np.uint64(lag & 63)
    n_halves, n_words = len(bits) - 1, bits.shape[1]
    # Each half ends in a word of zeros, so a short lag can run through all of them at once.
    n_runs, length = (n_halves, n_words) if skip else (1, n_halves * n_words)
    words, one, product = bits.reshape(-1), np.uint64(1), np.uint64(0)
    for run in range(n_runs):
        start = np.uint64(run * length)
        for word in range(start, start + np.uint64(length) - skip - one):
            carried = words[word + skip + one] << one << (np.uint64(63) - shift)
            product += popcount(words[word] & (words[word + skip] >> shift | carried))
    return np.float64(product)
