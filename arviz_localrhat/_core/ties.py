"""Tell values that differ by rounding alone from values that differ."""

from collections.abc import Callable

import numpy as np

_SINGLE = float(np.finfo(np.float32).eps)
_DOUBLE = float(np.finfo(np.float64).eps)
# Half a unit of the sixth digit, the coarsest that samplers write, with room for a cast.
_SIX_DIGITS = 5.2e-6
# How far sums of rounded draws may stray from a constant: relative to it, or else from zero.
_CONSTANT_NOISE, _ZERO_NOISE = 2e-5, 1e-4


def as_precise_as(truth: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Round the truth to half precision if the draws have it: that is beyond `rounding_reach`."""
    if dtype != np.float16:
        return truth
    with np.errstate(over="ignore"):
        return truth.astype(np.float16)


def rounding_reach(truth: np.ndarray) -> np.ndarray:
    """Return how far each value can move when it is cut to 6 digits, or to 6 decimals."""
    size = np.where(np.isinf(truth), 0.0, np.abs(truth, dtype=float))
    return np.maximum(_SIX_DIGITS * size, np.minimum(_SIX_DIGITS / 10, 1e3 * _SIX_DIGITS * size))


def mark_sides(truth: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the (row, draw) values that lie below the (row,) truth, and those that tie with it."""
    truth = truth.astype(float)[:, None]
    reach = rounding_reach(truth)
    below = draws < truth - reach
    tied = (draws <= truth + reach) ^ below
    if tied.any() and (rows := np.flatnonzero((tied & (draws != truth)).any(axis=1))).size:
        values = draws[rows].astype(float)
        low, high = _tie_limits(truth[rows], values, reach[rows])
        below[rows] = values < low
        tied[rows] = (low <= values) & (values <= high)
    return below, tied


def find_constants(truth: np.ndarray, extremes: Callable[[], np.ndarray]) -> np.ndarray:
    """Mark the columns of a (sim, parameter) truth that are constant, with all their draws.

    `extremes` returns the (sim, parameter, 2) smallest and largest draws. It is rarely needed.
    """
    noise = _constant_noise(truth)
    if (noise < 0).all():
        return noise >= 0
    with np.errstate(invalid="ignore"):
        gaps = np.abs(extremes() - truth.astype(float)[..., None])
    return gaps.max(axis=(0, 2)) <= noise


def _constant_noise(truth: np.ndarray) -> np.ndarray:
    """Return how far draws may lie from a truth that is a constant, or else −1.

    A constant is the same in every simulation but for its last bits. Zero has no last bits: there
    the mark of rounding is that a sum which cancels leaves few significant ones.
    """
    noise = np.full(truth.shape[1], -1.0)
    low, high = truth.min(axis=0).astype(float), truth.max(axis=0).astype(float)
    size = np.maximum(-low, high)
    with np.errstate(invalid="ignore"):
        columns = np.flatnonzero(high - low <= 2 * _ZERO_NOISE * np.clip(size, 1, 1e3))
    if not columns.size:
        return noise
    values, size = truth[:, columns].astype(float), size[columns]
    last_bits = np.where(_is_single(values).all(axis=0), 8 * _SINGLE, 256 * _DOUBLE)
    steady = np.ptp(values, axis=0) <= last_bits * size
    n_long = np.count_nonzero(np.frexp(values)[0] * 2**10 % 1, axis=0)
    cancelled = (size <= _ZERO_NOISE) & (2 * n_long <= np.count_nonzero(values, axis=0))
    relative = np.minimum(_CONSTANT_NOISE * size, 0.5)
    noise[columns] = np.select([cancelled, steady], [_ZERO_NOISE, relative], -1)
    return noise


def _tie_limits(
    truth: np.ndarray, draws: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the smallest and the largest value that ties with each (row, 1) truth.

    A fixed tolerance would blur a small but real spread. So only the nearest value ties, if it is
    the truth rounded, or else a cluster a few bits wide that stands apart from all other draws.
    """
    gaps = np.abs(draws - truth)
    nearest = np.take_along_axis(draws, gaps.argmin(axis=1)[:, None], axis=1)
    rounded = _rounds_to(truth, nearest) | _rounds_to(nearest, truth)
    centre = np.where(rounded, nearest, truth)
    single, size = _is_single(draws).all(axis=1, keepdims=True), np.abs(truth)
    # Large whole numbers are no rounding of their neighbours.
    noise = np.where(single, np.minimum(2 * _SINGLE * size, 0.5), 32 * _DOUBLE * size)
    crowded = ((noise < gaps) & (gaps <= reach)).any(axis=1, keepdims=True)
    noise[crowded] = 0
    return np.minimum(centre, truth - noise), np.maximum(centre, truth + noise)


def _rounds_to(long: np.ndarray, short: np.ndarray) -> np.ndarray:
    """Whether `short` is `long` cut to single precision, to some decimal place, or to both."""
    with np.errstate(all="ignore"):
        unit = 10 ** np.ceil(np.log10(2 * np.abs(long - short)))
        decimal = np.rint(long / unit) * unit
        as_single = (long.astype(np.float32) == short) | (decimal.astype(np.float32) == short)
    return as_single | (np.abs(decimal - short) <= 4 * _DOUBLE * np.abs(short))


def _is_single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32) == values
