"""Moments, split R-hat and effective sample size of real series, as ArviZ estimates them.

Each function takes C-contiguous (parameter, chain, draw) float64 values. Chains are split in
halves, without the middle draw of an odd length.
"""

import numpy as np
from scipy import fft

from .geyer import add_pair, effective_size
from .jit import kernel, summing_kernel

# Lags are summed four at a time, so that each draw is loaded once for all of them.
_LAG_GROUP = 4
# Beyond this many lags, one FFT for all of them is cheaper than summing products.
_MOST_SUMMED_LAGS = 512
_NEEDS_MORE_LAGS = -1.0


def centre(series: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scale each parameter. Return its mean, the deviations from it and their sum of squares."""
    deviations = np.empty(series.shape)
    means, squares = np.empty((2, len(series)))
    rows = len(series), -1
    _scan_moments(series.reshape(rows), scales, deviations.reshape(rows), means, squares)
    return means, deviations, squares


def split_rhat(series: np.ndarray) -> np.ndarray:
    """Return sqrt((h − 1)/h + B/W) for half chains of h draws.

    W is their mean variance, and B the variance of their means.
    """
    rhat = np.empty(len(series))
    _scan_rhat(series, *_scratch(series), rhat)
    return rhat


def split_ess(series: np.ndarray) -> np.ndarray:
    """Return the effective sample size. A constant series is credited with all of its draws."""
    halves, means = _scratch(series)
    half = series.shape[2] // 2
    covariances = np.empty(half + _LAG_GROUP)
    ess = np.empty(len(series))
    _scan_ess(series, halves, means, covariances, 0, ess)
    for row in np.flatnonzero(ess == _NEEDS_MORE_LAGS):
        one = slice(row, row + 1)
        _split(series[row], halves, means)
        length = fft.next_fast_len(2 * half, real=True)
        spectrum = fft.rfft(halves[:, :half], length)
        power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
        covariances[:half] = fft.irfft(power, length)[:half] / half
        _scan_ess(series[one], halves, means, covariances, half, ess[one])
    return ess


def _scratch(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return room for one parameter's half chains, each followed by zeros, and for their means."""
    _, n_chains, n_draws = series.shape
    return np.zeros((2 * n_chains, n_draws // 2 + _LAG_GROUP)), np.empty(2 * n_chains)


@summing_kernel
def _centre(values: np.ndarray, scale: float, out: np.ndarray) -> tuple[float, float]:
    """Write the scaled deviations from the mean. Return Σ(value − first value) and Σ deviation².

    Measured from the first value, an offset costs no digits and equal values give exact zeros.
    """
    first, total, squares = values[0] * scale, 0.0, 0.0
    for i in range(values.size):
        out[i] = values[i] * scale - first
        total += out[i]
    shift = total / values.size
    for i in range(values.size):
        out[i] -= shift
        squares += out[i] * out[i]
    return total, squares


@kernel
def _scan_moments(
    rows: np.ndarray,
    scales: np.ndarray,
    deviations: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
) -> None:
    size = rows.shape[1]
    for row in range(len(rows)):
        total, squares[row] = _centre(rows[row], scales[row], deviations[row])
        first = rows[row, 0] * scales[row]
        # One division, so that the mean of whole numbers is correctly rounded.
        means[row] = (first * size + total) / size if total else first


@kernel
def _split(chains: np.ndarray, halves: np.ndarray, means: np.ndarray) -> tuple[float, float]:
    """Write the centred half chains. Return their mean square, and the variance of their means."""
    n_draws = chains.shape[1]
    half, n_halves = n_draws // 2, len(halves)
    squares = 0.0
    for number in range(n_halves):
        start = number % 2 * (n_draws - half)
        values = chains[number // 2][start : start + half]
        total, square = _centre(values, 1.0, halves[number])
        means[number] = (values[0] - chains[0, 0]) + total / half
        squares += square
    return squares / (n_halves * half), _centre(means, 1.0, means)[1] / (n_halves - 1)


@kernel
def _scan_rhat(series: np.ndarray, halves: np.ndarray, means: np.ndarray, rhat: np.ndarray) -> None:
    half = series.shape[2] // 2
    for row in range(len(series)):
        variance, between = _split(series[row], halves, means)
        rhat[row] = np.sqrt((1 + between / variance) * (half - 1) / half)


@summing_kernel
def _add_lags(halves: np.ndarray, lag: int, covariances: np.ndarray) -> None:
    """Write the mean autocovariances of centred half chains, at `lag` and the next three."""
    half = halves.shape[1] - _LAG_GROUP
    first = second = third = fourth = 0.0
    for number in range(len(halves)):
        early, late = halves[number], halves[number][lag:]
        for i in range(half - lag):
            first += early[i] * late[i]
            second += early[i] * late[i + 1]
            third += early[i] * late[i + 2]
            fourth += early[i] * late[i + 3]
    size = len(halves) * half
    covariances[lag], covariances[lag + 1] = first / size, second / size
    covariances[lag + 2], covariances[lag + 3] = third / size, fourth / size


@kernel
def _scan_ess(
    series: np.ndarray,
    halves: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    n_given: int,
    ess: np.ndarray,
) -> None:
    """Apply Geyer's rule, summing only the lags that it asks for beyond the first `n_given`."""
    half = series.shape[2] // 2
    size = float(len(halves) * half)
    for row in range(len(series)):
        variance, between = _split(series[row], halves, means)
        within, pooled = variance * half / (half - 1), variance + between
        if not pooled > 0:
            ess[row] = size if pooled == 0 else np.nan
            continue
        ess[row], total, smallest = _NEEDS_MORE_LAGS, 0.0, np.inf
        for lag in range(0, max(n_given, _MOST_SUMMED_LAGS), 2):
            if lag >= n_given and lag % _LAG_GROUP == 0:
                _add_lags(halves, lag, covariances)
            even = 1 - (within - covariances[lag]) / pooled if lag else 1.0
            odd = 1 - (within - covariances[lag + 1]) / pooled
            total, smallest, ends = add_pair(total, smallest, even, odd, lag + 1 >= half - 3)
            if ends:
                ess[row] = effective_size(total, size)
                break
