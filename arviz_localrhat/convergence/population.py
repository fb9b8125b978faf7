"""The local R that chains with known distributions converge to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.rhat import variances


def population_local_rhat(dists: Sequence[Any], x: ArrayLike) -> np.ndarray | float:
    """Compute R(x) for chains that each follow a known distribution.

    Parameters
    ----------
    dists : sequence
        One frozen SciPy distribution, or one vectorised CDF, per chain.
    x : array_like
        Points, passed to each CDF as an array. In several dimensions the last axis holds the
        coordinates, as for ``scipy.stats.multivariate_normal``.

    Returns
    -------
    float or ndarray
        One value per point: 1 where all CDFs are 0 or all are 1, and ``inf`` where x separates
        the chains.

    Examples
    --------
    >>> from scipy import stats
    >>> round(alr.population_local_rhat([stats.norm(), stats.norm(1)], 0.5), 3)
    1.083
    >>> planes = [stats.multivariate_normal(cov=[[1, r], [r, 1]]) for r in (0, 0.9)]
    >>> round(alr.population_local_rhat(planes, [0, 0]), 3)
    1.018
    """
    cdfs = [getattr(dist, "cdf", dist) for dist in dists] if np.iterable(dists) else []
    if len(cdfs) < 2 or not all(map(callable, cdfs)):
        raise ValueError("dists must hold a distribution or a CDF for each of at least 2 chains.")
    points = np.asarray(x, float)
    values = [np.asarray(cdf(points), float) for cdf in cdfs]
    if len({value.shape for value in values}) > 1:
        raise ValueError("The distributions in dists differ in their number of dimensions.")
    shares = np.array(values)
    # Numerical integration can leave a multivariate CDF just outside its range.
    if ((shares < -1e-4) | (shares > 1 + 1e-4)).any():
        raise ValueError("A CDF in dists returned a value outside 0 to 1.")
    shares = shares.clip(0, 1)
    # The complement has the same R-hat, and keeps its precision in the upper tail.
    shares = np.where(shares.mean(axis=0) > 0.5, 1 - shares, shares)
    total, within = variances.py_func(shares.sum(axis=0), (shares**2).sum(axis=0), len(shares), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.where(total == 0, 1.0, np.sqrt(np.maximum(total / within, 1)))
    return rhat if rhat.ndim else float(rhat)
