"""ArviZ's default diagnostics: bulk and tail ESS, rank R-hat and two Monte Carlo errors."""

from typing import NamedTuple

import numpy as np

from .batch import Batch, Columns
from .ess import MIN_DRAWS
from .jit import kernel
from .pooled import moments, quantile, sorted_at
from .rank_rhat import rank_rhat, split_scores
from .series import centre, split_ess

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
        split_ess(split_scores(batch)),
        rank_rhat(batch, median_of_all=conventions.legacy)["r_hat"],
    ]
    return dict(zip(_COLUMNS, np.where(batch.ordering.has_nan, np.nan, found), strict=True))


def _monte_carlo_errors(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return sd/√ESS, and by the delta method sqrt(Var(d²)/ESS(d²)/(4 E d²)) for deviations d."""
    unit, _, deviations, squares = moments(batch)
    of_mean = squares / (batch.size - 1) / split_ess(deviations)
    variance, squared, squares_of_squared = centre(np.square(deviations), np.ones_like(unit))
    of_sd = squares_of_squared / batch.size / split_ess(squared) / variance / 4
    return np.sqrt(of_mean) * unit, np.sqrt(of_sd) * unit


def _tail_ess(batch: Batch, conventions: Conventions) -> np.ndarray:
    """Return the smaller ESS of the two indicators I(θ ≤ quantile)."""
    cut_at = _legacy_quantile if conventions.legacy else quantile
    indicator, found = np.empty(batch.floats.shape), []
    for prob in conventions.tails:
        _indicate(batch.floats, np.ascontiguousarray(cut_at(batch, prob)), indicator)
        found.append(split_ess(indicator.reshape(batch.values.shape)))
    return np.minimum(*found)


def _legacy_quantile(batch: Batch, prob: float) -> np.ndarray:
    """Interpolate as SciPy's ``mquantiles`` does. Its last bit decides the side of tied draws."""
    rank, weight = divmod(batch.size * prob + (1 - prob), 1)
    low, high = sorted_at(batch, [int(rank) - 1, int(rank)]).T
    return (1 - weight) * low + weight * high if weight else low


@kernel
def _indicate(values: np.ndarray, cuts: np.ndarray, indicator: np.ndarray) -> None:
    for row in range(values.shape[0]):
        cut = cuts[row]
        for i in range(values.shape[1]):
            indicator[row, i] = values[row, i] <= cut
