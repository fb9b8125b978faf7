"""How often posterior intervals contain the truth."""

from collections.abc import Sequence
from typing import Any, Unpack, overload

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from .._checks import SelectionError, check_choice, check_fractions, check_level, listing
from .._core.ranks import count_below
from .._data.labelled import Labelled
from .._data.ranks import NamedRanks, Ranks, RanksLike
from .._docs import documented
from .sources import ScaleOptions, read_ranks


@overload
def coverage(
    ranks: xr.DataArray,
    width: ArrayLike,
    *,
    prob: float = ...,
    interval: str = ...,
    pool: str | Sequence[str] | None = ...,
    interpolate: bool = ...,
    **scale: Unpack[ScaleOptions],
) -> xr.DataArray: ...
@overload
def coverage(
    ranks: np.ndarray | list[Any],
    width: ArrayLike,
    *,
    prob: float = ...,
    interval: str = ...,
    pool: str | Sequence[str] | None = ...,
    interpolate: bool = ...,
    **scale: Unpack[ScaleOptions],
) -> np.ndarray: ...
@overload
def coverage(
    ranks: NamedRanks,
    width: ArrayLike,
    *,
    prob: float = ...,
    interval: str = ...,
    pool: str | Sequence[str] | None = ...,
    interpolate: bool = ...,
    **scale: Unpack[ScaleOptions],
) -> xr.Dataset: ...
@documented
def coverage(
    ranks: RanksLike,
    width: ArrayLike,
    *,
    prob: float = 0.95,
    interval: str = "central",
    pool: str | Sequence[str] | None = None,
    interpolate: bool = False,
    max_rank: int | None = None,
    sim_dim: str | None = None,
) -> xr.Dataset | xr.DataArray | np.ndarray:
    """Return the share of simulations whose posterior interval contains the truth.

    Parameters
    ----------
    {ranks}
    width : float or sequence of float
        Nominal probabilities of the intervals.
    prob : float, default 0.95
        The level of the uncertainty interval of each share. It is pointwise, from a beta
        posterior with a uniform prior.
    interval : {"central", "leftmost"}
    pool : str or sequence of str, optional
        Dims whose elements count as further simulations. The uncertainty interval then treats
        them as independent.
    interpolate : bool, default False
        Give the intervals exactly the widths asked for, counting a rank on an end in part, as
        `summary` and the plots do. By default they hold whole ranks, as in the R package SBC.
    {scale}

    Returns
    -------
    Dataset, DataArray or ndarray
        With the dims ``width`` and ``stat`` (``estimate``, ``ci_low``, ``ci_high``). Compare the
        estimate with the coordinate ``width_represented``, the nearest width that ranks can hold.

    Examples
    --------
    >>> ranks = xr.DataArray(np.arange(100), dims="sim", coords={"max_rank": 99})
    >>> alr.sbc.coverage(ranks, [0.5, 0.9]).sel(stat="estimate").values
    array([0.5, 0.9])
    """
    widths = np.atleast_1d(check_fractions("width", width))
    half = check_level("prob", prob) / 2
    data = read_ranks(ranks, max_rank, sim_dim)
    check_choice("interval", interval, ("central", "leftmost"))
    if interpolate:
        covered, represented = count_covered_in_part(data, widths, interval), widths
    else:
        covered, represented = _count_covered(data, widths, interval)
    pooled = {pool} if isinstance(pool, str) else set(pool or ())
    known = {dim for dims in data.dims.values() for dim in dims}
    if unknown := pooled - known - set(data.core_dims):
        raise SelectionError(f"pool names {listing(unknown)}, but the dims are {listing(known)}.")

    field = {}
    for name, hits in data.unflatten(covered).items():
        axes = tuple(axis for axis, dim in enumerate(data.dims[name]) if dim in pooled)
        trials = data.n_sims * int(np.prod([hits.shape[axis] for axis in axes]))
        hits = hits.sum(axis=axes)
        # The counts repeat, and the beta quantile is dear.
        distinct, inverse = np.unique(hits, return_inverse=True)
        levels = [0.5 - half, 0.5 + half]
        limits = special.betaincinv(distinct[:, None] + 1, trials - distinct[:, None] + 1, levels)
        certain = np.isin(represented, (0, 1))[:, None]
        limits = np.where(certain, represented[:, None], limits[inverse.reshape(hits.shape)])
        field[name] = np.concatenate([hits[..., None] / trials, limits], axis=-1)
    layout = Labelled(data.dataset, tuple({*data.core_dims, *pooled}), data.form)
    result = layout.wrap(field, width=widths, stat=np.array(["estimate", "ci_low", "ci_high"]))
    if isinstance(result, xr.Dataset | xr.DataArray):
        return result.assign_coords(width_represented=(layout.free_name("width"), represented))
    return result


def count_covered_in_part(data: Ranks, widths: np.ndarray, interval: str = "central") -> np.ndarray:
    """Count the (parameter, width) ranks in each interval, with each spread over its own step."""
    start = (1 - widths) / 2 * (interval == "central")
    # Rounded, so that an end such as 0.05 × 100 is the whole number that it stands for.
    ends = np.round(np.stack([start, start + widths]) * (data.max_rank + 1), 9)
    fraction, whole = np.modf(ends)
    below, up_to = _below(data, np.stack([whole, whole + 1]).astype(np.int64)).swapaxes(0, 1)
    counts = below + fraction * (up_to - below)
    return counts[:, 1] - counts[:, 0]


def _count_covered(data: Ranks, widths: np.ndarray, interval: str) -> tuple[np.ndarray, np.ndarray]:
    """Count the (parameter, width) ranks inside each interval, and give its true width."""
    # Halves round to even, as in R.
    length = np.rint((data.max_rank + 1) * widths).astype(np.int64)
    start = np.rint((data.max_rank - length) / 2).astype(np.int64) * (interval == "central")
    below = _below(data, np.stack([start, start + length]))
    return below[:, 1] - below[:, 0], length / (data.max_rank + 1)


def _below(data: Ranks, cuts: np.ndarray) -> np.ndarray:
    """Count each parameter's ranks below `cuts` of any shape and order."""
    distinct, which = np.unique(cuts, return_inverse=True)
    return count_below(data.values, distinct)[:, which.reshape(cuts.shape)]
