"""Order statistics and moments of a batch's pooled draws.

Infinite draws are allowed, so callers silence NumPy's floating-point warnings.
"""

from typing import NamedTuple

import numpy as np

from .batch import Batch, once
from .jit import kernel
from .series import centre


class Moments(NamedTuple):
    """Moments in a unit near the largest draw, in which no power overflows or vanishes."""

    #: (parameter,): a power of two, so that dividing by it is exact.
    unit: np.ndarray
    #: (parameter,), in the draws' own unit.
    mean: np.ndarray
    #: (parameter,): the mean less the first draw, which keeps its digits under any offset.
    shift: np.ndarray
    #: (parameter,): the sum of the squared deviations.
    squares: np.ndarray


def sorted_at(batch: Batch, positions: slice | list[int]) -> np.ndarray:
    """Return the (parameter, position) draws at some positions of the order."""
    starts = batch.size * np.arange(batch.n_parameters)[:, None]
    return batch.floats.take(starts + batch.ordering.index[:, positions])


def quantile(batch: Batch, prob: float) -> np.ndarray:
    """Interpolate between two draws with the arithmetic of `numpy.quantile`."""
    whole, weight = divmod((batch.size - 1) * prob, 1)
    position = int(whole)
    if not weight:
        return sorted_at(batch, [position])[:, 0]
    low, high = sorted_at(batch, slice(position, position + 2)).T
    step = high - low
    between = low + step * weight if weight < 0.5 else high - step * (1 - weight)
    return np.where(np.isfinite(step), between, (1 - weight) * low + weight * high)


@once
def moments(batch: Batch) -> Moments:
    """Return each parameter's mean and the scatter around it."""
    low, high = sorted_at(batch, [0, -1]).T
    largest = np.maximum(-low, high)
    finite = np.isfinite(largest)
    exponent = np.frexp(np.where(finite, largest, 1))[1]
    unit = np.ldexp(1.0, exponent.clip(-1000, 1000))
    mean, shift, squares = np.empty((3, batch.n_parameters))
    _scan_moments(batch.floats, unit, mean, shift, squares)
    return Moments(unit, np.where(finite, mean * unit, low + high), shift, squares)


@kernel
def _scan_moments(
    values: np.ndarray, unit: np.ndarray, mean: np.ndarray, shift: np.ndarray, squares: np.ndarray
) -> None:
    n_parameters, size = values.shape
    deviations = np.empty(size)
    for row in range(n_parameters):
        total, squares[row] = centre(values[row], 1 / unit[row], deviations)
        first, shift[row] = values[row, 0] / unit[row], total / size
        # One division, so that the mean of whole numbers is correctly rounded.
        mean[row] = (first * size + total) / size if total else first
