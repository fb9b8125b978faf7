"""ArviZ's default diagnostics: bulk and tail ESS, rank R-hat and two Monte Carlo errors."""

from typing import NamedTuple

import numpy as np

from .batch import Batch, Columns
from .ess import MIN_DRAWS, ess_of_lowest
from .jit import kernel, summing_kernel
from .pooled import moments, quantile, sorted_at
from .rank_rhat import rank_diagnostics
from .series import NEEDS_MORE_LAGS, deviation, effective_sizes, split, split_ess

_COLUMNS = ("mcse_mean", "mcse_sd", "ess_tail", "ess_bulk", "r_hat")


class Conventions(NamedTuple):
    """The details in which the two generations of ArviZ differ."""

    #: The two quantiles of the tail ESS.
    tails: tuple[float, float]
    #: ArviZ 0.23 interpolates those quantiles with other rounding, and its summary folds the
    #: draws about a median that includes the middle draws of an odd length.
    legacy: bool


@np.errstate(all="ignore")
def precision(batch: Batch, conventions: Conventions) -> Columns:
    """Return the five columns. A NaN draw makes them NaN."""
    if batch.n_draws < MIN_DRAWS:
        return {name: np.full(batch.n_parameters, np.nan) for name in _COLUMNS}
    found = [
        *_monte_carlo_errors(batch),
        _tail_ess(batch, conventions),
        *rank_diagnostics(batch, median_of_all=conventions.legacy),
    ]
    return dict(zip(_COLUMNS, np.where(batch.ordering.has_nan, np.nan, found), strict=True))


def _monte_carlo_errors(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return sd/√ESS, and by the delta method sqrt(Var(d²)/ESS(d²)/(4 E d²)) for deviations d."""
    unit, _, shift, squares = moments(batch)
    variance, scatter = squares / batch.size, np.empty(batch.n_parameters)
    # The draws and their squared deviations take turns, while the draws are in the cache.
    shape = (2 * batch.n_parameters, batch.n_chains, batch.n_draws)
    ess = effective_sizes(_scan_powers, shape, batch.floats, unit, shift, variance, scatter)
    of_mean = squares / (batch.size - 1) / ess[::2]
    of_sd = scatter / batch.size / ess[1::2] / variance / 4
    return np.sqrt(of_mean) * unit, np.sqrt(of_sd) * unit


def _tail_ess(batch: Batch, conventions: Conventions) -> np.ndarray:
    """Return the smaller ESS of the two indicators I(θ ≤ quantile)."""
    cut_at = _legacy_quantile if conventions.legacy else quantile
    cuts = np.column_stack([cut_at(batch, prob) for prob in conventions.tails])
    n_lowest = np.full(cuts.shape, [int(prob * batch.size) for prob in conventions.tails])
    _correct_counts(batch.floats, batch.ordering.index, cuts, n_lowest)
    ess = ess_of_lowest(batch.ordering, batch.n_chains, n_lowest)
    # ArviZ credits an indicator that never varies with all the draws of the half chains.
    ess[np.isnan(ess)] = batch.n_chains * (batch.n_draws // 2 * 2)
    return np.minimum(*ess.T)


def _legacy_quantile(batch: Batch, prob: float) -> np.ndarray:
    """Interpolate as SciPy's ``mquantiles`` does. Its last bit decides the side of tied draws."""
    rank, weight = divmod(batch.size * prob + (1 - prob), 1)
    low, high = sorted_at(batch, [int(rank) - 1, int(rank)]).T
    return (1 - weight) * low + weight * high if weight else low


@kernel
def _correct_counts(
    values: np.ndarray, index: np.ndarray, cuts: np.ndarray, counts: np.ndarray
) -> None:
    """Correct a guess at the `counts` of draws that are at most the `cuts`."""
    n_parameters, size = values.shape
    for row in range(n_parameters):
        for column in range(cuts.shape[1]):
            cut, count = cuts[row, column], counts[row, column]
            while count < size and values[row, index[row, count]] <= cut:
                count += 1
            while count and not values[row, index[row, count - 1]] <= cut:
                count -= 1
            counts[row, column] = count


@kernel
def _scan_powers(
    values: np.ndarray,
    unit: np.ndarray,
    shift: np.ndarray,
    variance: np.ndarray,
    scatter: np.ndarray,
    first: int,
    halves: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    ess: np.ndarray,
) -> int:
    """Fill the ESS of each parameter's draws and squared deviations, and the latter's `scatter`."""
    squares = np.empty(values.shape[1])
    for number in range(first, ess.size):
        row = number // 2
        series, scale = values[row], 1 / unit[row]
        if number % 2:
            scatter[row] = _square(series, scale, shift[row], variance[row], squares)
            series, scale = squares, 1.0
        within, between = split(series, scale, halves, means)
        ess[number] = split_ess(halves, within, between, covariances, np.bool_(False))
        if ess[number] == NEEDS_MORE_LAGS:
            return number
    return ess.size


@summing_kernel
def _square(
    values: np.ndarray, scale: float, shift: float, variance: float, squares: np.ndarray
) -> float:
    """Write the squared deviations d², and return Σ(d² − variance)²."""
    first, scatter = values[0] * scale, 0.0
    for i in range(values.size):
        squares[i] = square = deviation(values[i] * scale, first, shift) ** 2
        scatter += deviation(square, variance, 0.0) ** 2
    return scatter
