"""How high local R-hat gets by chance, at each quantile, given the scatter within the chains."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .stretches import N_CUTS, Stretches

# Neighbouring quantiles move together: a whole curve is worth about this many independent ones.
_N_LOOKS = 20
# Stays in a tail are longer than a geometric law says.
_RUN_MARGIN = 1.5


class Dispersion(NamedTuple):
    """The variance of the count below some quantiles, over that for independent draws."""

    quantiles: np.ndarray
    #: At least 1. Disagreement between the groups does not raise it.
    factors: np.ndarray
    #: The degrees of freedom of each factor.
    df: float

    def at(self, quantiles: np.ndarray) -> np.ndarray:
        """Interpolate the factors."""
        return np.interp(quantiles, self.quantiles, self.factors)


def dispersion_of(table: Stretches, size: int) -> Dispersion:
    """Read the table of one parameter with `size` draws. Ties can make its cuts coincide."""
    n_below, cuts = np.unique(table.counts[0, :, :N_CUTS].sum(axis=0), return_index=True)
    divides = (n_below > 0) & (n_below < size)
    if not divides.any():
        return Dispersion(np.array([0.5]), np.ones(1), float(table.df[0]))
    factors = table.dispersion[0, cuts[divides]]
    return Dispersion(n_below[divides] / size, factors, float(table.df[0]))


def local_threshold(
    quantiles: np.ndarray, dispersion: Dispersion, n_groups: int, size: int, level: float
) -> np.ndarray:
    """Return the curve that local R-hat of agreeing groups crosses with a chance of about `level`.

    Of N draws in m groups, Pearson's statistic N(1 − 1/R-hat²) is (m − 1)·D·F, with the
    dispersion D and an F law. That fails in a tail of few draws, k. There r of them in one group
    add m·r²/k, so the limit also allows for the largest such r: by coincidence, and as one stay.
    """
    pointwise = level / _N_LOOKS
    factors = dispersion.at(quantiles)
    ratio = special.fdtri(n_groups - 1, max(dispersion.df, 1), 1 - pointwise)
    coincidence = factors**2 * special.chdtri(1, pointwise)
    # A tail has too few stays to show how long they can be, so the bulk sets a floor.
    usual_stay = (np.maximum(factors, np.median(dispersion.factors)) - 1) / 2
    stay = np.minimum(-_RUN_MARGIN * math.log(pointwise) * usual_stay, size / n_groups)
    n_in_tail = size * np.minimum(quantiles, 1 - quantiles)
    with np.errstate(divide="ignore"):
        pearson = (n_groups - 1) * factors * ratio + n_groups * (coincidence + stay**2) / n_in_tail
        return np.maximum(1 - pearson / size, 0) ** -0.5
