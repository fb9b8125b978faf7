"""Local R-hat, R-hat-infinity and local ESS of each parameter."""

import functools
from typing import Unpack, overload

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .._checks import check_fractions, check_numbers, warn
from .._core import ess, rhat
from .._core.batch import BatchFunction
from .._core.ordering import quantile_positions
from .._data.bridge import all_nan, apply
from .._data.draws import BareDraws, Coords, Draws, FitLike, Names, Selection, load
from .._data.labelled import Field, Result
from .._docs import documented


@overload
def rhat_inf(
    data: xr.DataArray, *, split: bool = ..., **selection: Unpack[Selection]
) -> xr.DataArray: ...
@overload
def rhat_inf(
    data: BareDraws, *, split: bool = ..., **selection: Unpack[Selection]
) -> np.ndarray | float: ...
@overload
def rhat_inf(data: FitLike, *, split: bool = ..., **selection: Unpack[Selection]) -> xr.Dataset: ...
@documented
def rhat_inf(
    data: FitLike,
    *,
    split: bool = False,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> Result:
    """Compute R-hat-infinity: the largest local R-hat over every distinct draw.

    Parameters
    ----------
    {data}
    split : bool, default False
        Halve each chain first, as ArviZ does. This exposes trends and allows a single chain.
    {selection}

    Returns
    -------
    Dataset, DataArray, ndarray or float
        One value per parameter: ``inf`` where some value separates the chains completely, and
        NaN for a constant or a parameter with a NaN.

    References
    ----------
    Moins, Arbel, Dutfoy and Girard, "On the use of a local R-hat to improve MCMC convergence
    diagnostic".

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> bool(alr.rhat_inf(fit)["tau"] > alr.rhat_inf_threshold(4))
    True
    >>> alr.rhat_inf([[1, 2, 3], [4, 5, 6]])
    inf
    """
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    return draws.wrap(rhat_inf_field(draws, split))


def rhat_inf_field(draws: Draws, split: bool) -> Field:
    """Compute R-hat-infinity of draws that are loaded already."""
    if not draws.comparable(split):
        return all_nan(draws)
    return apply(draws, functools.partial(rhat.rhat_inf, split=bool(split)))["rhat"]


@overload
def local_rhat(
    data: xr.DataArray,
    x: ArrayLike | None = ...,
    *,
    quantiles: ArrayLike | None = ...,
    split: bool = ...,
    **selection: Unpack[Selection],
) -> xr.DataArray: ...
@overload
def local_rhat(
    data: BareDraws,
    x: ArrayLike | None = ...,
    *,
    quantiles: ArrayLike | None = ...,
    split: bool = ...,
    **selection: Unpack[Selection],
) -> np.ndarray | float: ...
@overload
def local_rhat(
    data: FitLike,
    x: ArrayLike | None = ...,
    *,
    quantiles: ArrayLike | None = ...,
    split: bool = ...,
    **selection: Unpack[Selection],
) -> xr.Dataset: ...
@documented
def local_rhat(
    data: FitLike,
    x: ArrayLike | None = None,
    *,
    quantiles: ArrayLike | None = None,
    split: bool = False,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> Result:
    """Compute R-hat(x), the R-hat of the indicator that a draw is at most x.

    With neither `x` nor `quantiles`, return the whole curve: for N pooled draws, its values at
    the quantiles 1/N, 2/N, ..., 1. Their maximum is `rhat_inf`.

    Parameters
    ----------
    {data}
    x : float or sequence of float, optional
        Values to evaluate at. A sequence adds the dim ``x``.
    quantiles : float or sequence of float, optional
        Pooled quantiles to evaluate at, by NumPy's ``method="lower"``. A sequence adds the dim
        ``quantile``.
    split : bool, default False
        Halve each chain first, as ArviZ does.
    {selection}

    Returns
    -------
    Dataset, DataArray, ndarray or float
        The new dim comes last. If its name is taken, as by a variable ``x``, it becomes ``x_``.

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> alr.local_rhat(fit, quantiles=[0.05, 0.5, 0.95])["theta"].dims
    ('school', 'quantile')
    >>> round(alr.local_rhat([[1, 2, 3, 4], [3, 4, 5, 6]], 2), 4)
    1.2247
    """
    if x is not None and quantiles is not None:
        raise ValueError("Pass x or quantiles, not both.")
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    split = bool(split)
    if x is not None:
        values = check_numbers("x", x)
        at_values = functools.partial(rhat.rhat_at_values, x=values.ravel(), split=split)
        return _along(draws, at_values if draws.comparable(split) else None, "x", values)
    size = draws.n_chains * (draws.n_draws - (draws.n_draws % 2 if split else 0))
    if quantiles is None:
        positions = np.arange(size)
        levels = (positions + 1) / size
    else:
        levels = check_fractions("quantiles", quantiles)
        positions = quantile_positions(size, levels.ravel())
    at_positions = functools.partial(rhat.rhat_at_positions, positions=positions, split=split)
    return _along(draws, at_positions if draws.comparable(split) else None, "quantile", levels)


@overload
def local_ess(
    data: xr.DataArray, *, quantiles: ArrayLike = ..., **selection: Unpack[Selection]
) -> xr.DataArray: ...
@overload
def local_ess(
    data: BareDraws, *, quantiles: ArrayLike = ..., **selection: Unpack[Selection]
) -> np.ndarray | float: ...
@overload
def local_ess(
    data: FitLike, *, quantiles: ArrayLike = ..., **selection: Unpack[Selection]
) -> xr.Dataset: ...
@documented
def local_ess(
    data: FitLike,
    *,
    quantiles: ArrayLike = ess.ESS_QUANTILES,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> Result:
    """Compute the effective sample size of the indicator that a draw is at most each quantile.

    It equals ``az.ess(method="quantile", prob=q)``, except that it is NaN where the indicator
    never varies. Like ArviZ it splits the chains, so a single chain is enough.

    Parameters
    ----------
    {data}
    quantiles : float or sequence of float, default 0.05, 0.10, ..., 0.95
        Pooled quantiles. A sequence adds the dim ``quantile``.
    {selection}

    Returns
    -------
    Dataset, DataArray, ndarray or float

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> alr.local_ess(fit, quantiles=[0.05, 0.95])["tau"].values > 400
    array([False,  True])
    """
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    levels = check_fractions("quantiles", quantiles)
    if draws.n_draws < ess.MIN_DRAWS or not draws.n_chains:
        warn(f"ESS needs a chain of at least {ess.MIN_DRAWS} draws. The result is NaN.")
        return _along(draws, None, "quantile", levels)
    at_levels = functools.partial(ess.local_ess, quantiles=levels.ravel())
    return _along(draws, at_levels, "quantile", levels)


def _along(draws: Draws, function: BatchFunction | None, dim: str, labels: np.ndarray) -> Result:
    (field,) = apply(draws, function).values() if function else [all_nan(draws, (labels.size,))]
    if not labels.ndim:
        return draws.wrap({name: values[..., 0] for name, values in field.items()})
    return draws.wrap(field, **{dim: labels})
