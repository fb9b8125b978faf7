"""The classic multivariate R-hat, as a baseline."""

import numpy as np

from .._checks import listing
from .._core import mpsrf as brooks_gelman
from .._data.draws import Coords, FitLike, Names, load
from .._docs import documented
from .joint_request import MOST_COORDINATES, count_coordinates


@documented
def mpsrf(
    data: FitLike,
    *,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> float:
    """Compute the multivariate R-hat of Brooks and Gelman (1998), which compares only means.

    Constants and exact linear constraints, as of a simplex, are left out.

    Parameters
    ----------
    {data}
    {selection}

    Returns
    -------
    float
        NaN if any coordinate has a NaN or none varies; ``inf`` if some combination of the
        coordinates is constant within chains but differs between them.

    Examples
    --------
    >>> round(alr.mpsrf(np.random.default_rng(0).normal(size=(4, 1000, 3))), 2)
    1.0
    """
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    d = count_coordinates(draws)
    if not draws.comparable():
        return np.nan
    if d > (most := min(draws.n_chains * (draws.n_draws - 1), MOST_COORDINATES)):
        raise ValueError(
            f"mpsrf cannot estimate a covariance of {d:,} coordinates from these draws; the limit "
            f"is {most:,}. Select fewer with var_names or coords."
        )
    values = draws.flatten({name: np.asarray(draws.core_last(name), float) for name in draws.names})
    if np.isnan(values).any():
        return np.nan
    if len(infinite := np.flatnonzero(np.isinf(values).any(axis=(1, 2)))):
        raise ValueError(
            f"mpsrf needs finite variances, but {listing(draws.labels(infinite))} has infinite "
            "draws. multivariate_rhat_inf accepts them."
        )
    return brooks_gelman.mpsrf(values)
