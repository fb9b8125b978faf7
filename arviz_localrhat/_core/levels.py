"""Each draw's pooled rank as one of 256 levels, two scores of it, and their autocorrelation."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .batch import Batch, once
from .jit import kernel, summing_kernel

N_LEVELS = 256
_NORMAL = special.ndtri((np.arange(N_LEVELS) + 0.5) / N_LEVELS)
#: (score, level): the normal score z shows a shift, and |z|^1.5 a change of scale.
SCORES = np.stack([_NORMAL, np.abs(_NORMAL) ** 1.5])

# Shorter chains cannot tell their own mean from their autocorrelation.
_FEWEST_TO_CENTRE = 8
_LARGEST_CORRELATION = 0.9999
_SPARSE_SHARE, _FEW = 0.2, 50


class Memory(NamedTuple):
    """How each parameter varies within chains."""

    #: (parameter, chain, score): the variance around the chain's own mean.
    variance: np.ndarray
    #: (parameter,): the larger lag-1 autocorrelation of the two scores, at least 0.
    correlation: np.ndarray
    #: (parameter,): whether nearly all draws tie, so that mean scores are far from normal.
    is_sparse: np.ndarray

    @property
    def time(self) -> np.ndarray:
        """(parameter,): the autocorrelation time of an AR(1) process with that correlation."""
        return (1 + self.correlation) / (1 - self.correlation)


@once
def levels(batch: Batch) -> np.ndarray:
    """Return (parameter, chain, draw) levels. Tied draws share the level of their midrank."""
    result = np.empty(batch.values.shape, np.uint8)
    _quantise(batch.ranks.reshape(-1), N_LEVELS / (2 * batch.size), result.reshape(-1))
    return result


@once
def memory(batch: Batch) -> Memory:
    """Measure the variance and autocorrelation that no difference between chains inflates."""
    n_parameters = batch.n_parameters
    result = Memory(
        np.empty((n_parameters, batch.n_chains, 2)),
        np.empty(n_parameters),
        np.empty(n_parameters, np.bool_),
    )
    _scan_memory(levels(batch), batch.ordering.index, SCORES, *result)
    return result


@kernel
def variance_of_sum(correlation: float, length: float) -> float:
    """Return Var(x₁ + … + x_L) / L of an AR(1) process with unit variance."""
    rest = 1 - correlation
    return (1 + correlation) / rest - 2 * correlation * (1 - correlation**length) / length / rest**2


@kernel
def _quantise(ranks: np.ndarray, scale: float, result: np.ndarray) -> None:
    for i in range(ranks.size):
        result[i] = np.int32(ranks[i] * scale)


@summing_kernel
def _sums(
    draws: np.ndarray, scores: np.ndarray, origin: float, scratch: np.ndarray
) -> tuple[float, float, float]:
    """Return the sums of a chain's scores from `origin`, of their squares and of squared steps."""
    for draw in range(draws.size):
        scratch[draw] = scores[draws[draw]] - origin
    total, squares, steps = scratch[0], scratch[0] ** 2, 0.0
    earlier, later = scratch[:-1], scratch[1:]
    for draw in range(later.size):
        total += later[draw]
        squares += later[draw] ** 2
        steps += (later[draw] - earlier[draw]) ** 2
    return total, squares, steps


@kernel
def _scan_memory(
    levels: np.ndarray,
    index: np.ndarray,
    scores: np.ndarray,
    variance: np.ndarray,
    correlation: np.ndarray,
    is_sparse: np.ndarray,
) -> None:
    """Estimate ρ by von Neumann's ratio: the mean squared step is 2(1 − ρ) times the variance."""
    n_parameters, n_chains, n_draws = levels.shape
    size, scratch = n_chains * n_draws, np.empty(n_draws)
    for row in range(n_parameters):
        pooled = levels[row].reshape(-1)
        usual, n_unusual = pooled[index[row, size // 2]], 0
        for i in range(size):
            n_unusual += pooled[i] != usual
        largest = 0.0
        for score in range(2):
            # Measured from the median's score, a constant gives exact zeros.
            origin = scores[score, usual]
            mean = mean_square = half_step = within = 0.0
            for chain in range(n_chains):
                total, squares, steps = _sums(levels[row, chain], scores[score], origin, scratch)
                own = (squares - total**2 / n_draws) / (n_draws - 1) if steps else 0.0
                variance[row, chain, score] = own
                mean, mean_square = mean + total / size, mean_square + squares / size
                half_step += steps / (2 * n_chains * max(n_draws - 1, 1))
                within += own / n_chains
            overall = (mean_square - mean**2) * size / (size - 1)
            if n_draws < _FEWEST_TO_CENTRE and overall > 1e-12:
                largest = max(largest, 1 - half_step / overall)
            elif within > 1e-12:
                largest = max(largest, _uncentred(half_step / within, n_draws))
        # Of a few rare values, two can be neighbours by chance.
        largest -= 2 / max(n_unusual, 1) if n_unusual < _FEW else 0
        correlation[row] = min(max(largest, 0.0), _LARGEST_CORRELATION)
        is_sparse[row] = n_unusual < _SPARSE_SHARE * size


@kernel
def _uncentred(ratio: float, n_draws: int) -> float:
    """Solve for ρ, given that the variance around a chain's own mean misses that of the mean."""
    correlation = 0.0
    for _ in range(12):
        missed = (variance_of_sum(correlation, float(n_draws)) - 1) / (n_draws - 1)
        before = correlation
        correlation = min(max(1 - ratio * (1 - missed), 0.0), _LARGEST_CORRELATION)
        if abs(correlation - before) < 1e-12:
            break
    return correlation
