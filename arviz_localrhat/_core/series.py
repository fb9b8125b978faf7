"""Moments, split R-hat and effective sample size of real series, as ArviZ estimates them.

Chains are split in halves, without the middle draw of an odd length. Kernels hold one
parameter's series at a time, so that it stays in the cache for all of its passes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from .geyer import add_pair, effective_size
from .jit import kernel, summing_kernel

# Lags are summed eight at a time: two early draws, four apart, times four late ones.
_LAG_GROUP = 8
# The zeros on each side of a half chain, which spare those sums any special case at the ends.
_PAD = 4
# Beyond this many lags, one FFT for all of them is cheaper than summing products.
_MOST_SUMMED_LAGS = 512
NEEDS_MORE_LAGS = -1.0


class Room(NamedTuple):
    """Scratch for one parameter's series."""

    #: (half chain, draw): centred, between zeros.
    halves: np.ndarray
    means: np.ndarray
    #: The mean autocovariance of the half chains at each lag.
    covariances: np.ndarray

    @classmethod
    def of(cls, n_chains: int, n_draws: int) -> "Room":
        """Make room for (chain, draw) values."""
        half = n_draws // 2
        halves = np.zeros((2 * n_chains, half + 2 * _PAD))
        return cls(halves, np.empty(2 * n_chains), np.empty(half + _LAG_GROUP))


def effective_sizes(scan: Callable[..., int], shape: tuple[int, ...], *data: object) -> np.ndarray:
    """Return the ESS of the series that a kernel makes of `data`; `shape` is (series, chain, draw).

    ``scan(*data, first, *room, ess)`` splits each series from the `first` into the room and calls
    `split_ess`. It returns the number of one that needs more lags, or else that of all.
    """
    room, ess = Room.of(*shape[1:]), np.empty(shape[0])
    half, number = shape[2] // 2, -1
    while (number := scan(*data, number + 1, *room, ess)) < len(ess):
        length = fft.next_fast_len(2 * half, real=True)
        spectrum = fft.rfft(room.halves[:, _PAD:-_PAD], length)
        power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
        room.covariances[:half] = fft.irfft(power, length)[:half] / half
        variance, between = room.covariances[0], room.means.var(ddof=1)
        ess[number] = split_ess(room.halves, variance, between, room.covariances, True)
    return ess


@kernel
def deviation(value: float, origin: float, shift: float) -> float:
    """Subtract `origin` and then `shift`, even where sums may be reordered."""
    return (value - origin) - shift


@summing_kernel
def centre(values: np.ndarray, scale: float, out: np.ndarray) -> tuple[float, float]:
    """Write the scaled deviations from the mean. Return Σ(value − first value) and Σ deviation².

    Measured from the first value, an offset costs no digits and equal values give exact zeros.
    """
    first, total, squares = values[0] * scale, 0.0, 0.0
    for i in range(values.size):
        total += deviation(values[i] * scale, first, 0.0)
    shift = total / values.size
    for i in range(values.size):
        out[i] = centred = deviation(values[i] * scale, first, shift)
        squares += centred * centred
    return total, squares


@kernel
def split(
    series: np.ndarray, scale: float, halves: np.ndarray, means: np.ndarray
) -> tuple[float, float]:
    """Write the centred half chains of a flat series, times `scale`.

    Return their mean square, and the variance of their means.
    """
    n_halves = len(halves)
    n_draws = 2 * series.size // n_halves
    half, squares = n_draws // 2, 0.0
    for number in range(n_halves):
        start = number // 2 * n_draws + number % 2 * (n_draws - half)
        total, square = centre(series[start : start + half], scale, halves[number, _PAD:])
        means[number] = (series[start] * scale - series[0] * scale) + total / half
        squares += square
    return squares / (n_halves * half), centre(means, 1.0, means)[1] / (n_halves - 1)


@kernel
def split_rhat(variance: float, between: float, half: int) -> float:
    """Return sqrt((h − 1)/h + B/W) for half chains of h draws, from the results of `split`.

    W is their mean variance, and B the variance of their means.
    """
    return np.sqrt((1 + between / variance) * (half - 1) / half)


@kernel
def split_ess(
    halves: np.ndarray, variance: float, between: float, covariances: np.ndarray, are_given: bool
) -> float:
    """Apply Geyer's rule, and sum only the lags that it asks for, unless all `are_given`.

    A constant series is credited with all of its draws.
    """
    half = halves.shape[1] - 2 * _PAD
    size = float(len(halves) * half)
    within, pooled = variance * half / (half - 1), variance + between
    if not pooled > 0:
        return size if pooled == 0 else np.nan
    total, smallest = 0.0, np.inf
    for lag in range(0, half if are_given else _MOST_SUMMED_LAGS, 2):
        if not are_given and lag % _LAG_GROUP == 0:
            _add_lags(halves, lag, covariances)
        even = 1 - (within - covariances[lag]) / pooled if lag else 1.0
        odd = 1 - (within - covariances[lag + 1]) / pooled
        total, smallest, ends = add_pair(total, smallest, even, odd, lag + 1 >= half - 3)
        if ends:
            return effective_size(total, size)
    return NEEDS_MORE_LAGS


@summing_kernel
def _add_lags(halves: np.ndarray, lag: int, covariances: np.ndarray) -> None:
    """Write the mean autocovariances of centred half chains, at `lag` and the next seven."""
    half = halves.shape[1] - 2 * _PAD
    near0 = near1 = near2 = near3 = far0 = far1 = far2 = far3 = 0.0
    for number in range(len(halves)):
        early, late = halves[number], halves[number][_PAD + lag :]
        for i in range(half - lag):
            near, far = early[i + _PAD], early[i]
            near0, far0 = near0 + near * late[i], far0 + far * late[i]
            near1, far1 = near1 + near * late[i + 1], far1 + far * late[i + 1]
            near2, far2 = near2 + near * late[i + 2], far2 + far * late[i + 2]
            near3, far3 = near3 + near * late[i + 3], far3 + far * late[i + 3]
    for step, total in enumerate((near0, near1, near2, near3, far0, far1, far2, far3)):
        covariances[lag + step] = total / (len(halves) * half)
