"""The ECDF of ranks, its simultaneous band, and the test that goes with the band."""

from typing import Any, Unpack, overload

import numpy as np
import xarray as xr

from .._checks import check_count, check_level
from .._core.bands import (
    MOST_CELLS,
    SMALLEST_GAMMA,
    Band,
    CountLaw,
    count_law,
    cut_points,
    window_size,
)
from .._core.ranks import count_below
from .._data.ranks import NamedRanks, Ranks, RanksLike
from .._docs import documented
from .sources import ScaleOptions, read_ranks

_USUAL_POINTS = 100
_MOST_SAMPLES = 10_000_000
_MOST_SIMULATED_POINTS = 200_000
_HIGHEST_PROB = {"exact": 1 - 1e-8, "simulated": 0.999}


@documented
def adjust_gamma(
    n: int, *, n_chains: int = 1, n_points: int | None = None, prob: float = 0.95
) -> float:
    """Return the pointwise level at which an ECDF band holds simultaneously.

    For one chain it is exact, and gives the tightest band whose coverage is at least `prob`.
    For several it is simulated with a fixed seed. Both are cached.

    Parameters
    ----------
    n : int
        The sample size: simulations, or draws per chain.
    n_chains : int, default 1
    {n_points}
    prob : float, default 0.95

    Returns
    -------
    float

    References
    ----------
    Säilynoja, Bürkner and Vehtari, "Graphical test for discrete uniformity and its applications
    in goodness-of-fit evaluation and multiple sample comparison".

    Examples
    --------
    >>> round(alr.sbc.adjust_gamma(100), 4)
    0.0041
    """
    return _tightest(_law(n, n_chains, n_points, None), prob).gamma


@documented
def ecdf_band(
    n: int,
    *,
    n_chains: int = 1,
    n_points: int | None = None,
    max_rank: int | None = None,
    prob: float = 0.95,
    gamma: float | None = None,
) -> xr.Dataset:
    """Return the band that the ECDF of uniform ranks stays within, at all points at once.

    Parameters
    ----------
    n : int
        The sample size: simulations, or draws per chain.
    n_chains : int, default 1
        With several chains ranked together, the band holds for all of them at once.
    {n_points}
    max_rank : int, optional
        Put the points where `ecdf` puts them for ranks from 0 to `max_rank`. One chain only.
    prob : float, default 0.95
    gamma : float, optional
        Use this pointwise level, and ignore `prob`.

    Returns
    -------
    Dataset
        ``lower`` and ``upper``, as proportions, along ``z``. An ECDF on a limit is inside. The
        attrs hold ``gamma`` and, for one chain, the exact ``coverage``.

    Examples
    --------
    >>> band = alr.sbc.ecdf_band(100, n_points=4)
    >>> band["lower"].values, band["upper"].values
    (array([0.  , 0.15, 0.39, 0.65, 1.  ]), array([0.  , 0.35, 0.61, 0.85, 1.  ]))
    >>> round(band.attrs["coverage"], 3)
    0.955
    """
    law = _law(n, n_chains, n_points, max_rank)
    if gamma is None:
        band = _tightest(law, prob)
    elif check_level("gamma", gamma) < SMALLEST_GAMMA:
        raise ValueError(f"gamma must be at least {SMALLEST_GAMMA}; got {gamma!r}.")
    else:
        band = law.band_at(gamma)
    attrs = {"gamma": band.gamma} | ({"coverage": law.coverage(band)} if n_chains == 1 else {})
    limits = {"lower": ("z", band.lower / n), "upper": ("z", band.upper / n)}
    return xr.Dataset(limits, {"z": law.z.copy()}, attrs)


@overload
def ecdf(
    ranks: xr.DataArray, *, n_points: int | None = ..., **scale: Unpack[ScaleOptions]
) -> xr.DataArray: ...
@overload
def ecdf(
    ranks: np.ndarray | list[Any], *, n_points: int | None = ..., **scale: Unpack[ScaleOptions]
) -> np.ndarray: ...
@overload
def ecdf(
    ranks: NamedRanks, *, n_points: int | None = ..., **scale: Unpack[ScaleOptions]
) -> xr.Dataset: ...
@documented
def ecdf(
    ranks: RanksLike,
    *,
    n_points: int | None = None,
    max_rank: int | None = None,
    sim_dim: str | None = None,
) -> xr.Dataset | xr.DataArray | np.ndarray:
    """Return the ECDF of ranks, on the points of `ecdf_band`.

    Each point is the share of ranks below a whole number, and its ``z`` is the exact probability
    of that for uniform ranks.

    Parameters
    ----------
    {ranks}
    {n_points}
    {scale}

    Returns
    -------
    Dataset, DataArray or ndarray
        With the dim ``z`` in place of the simulations.

    Examples
    --------
    >>> alr.sbc.ecdf([0, 0, 1, 3], max_rank=3)
    array([0.  , 0.5 , 0.75, 0.75, 1.  ])
    """
    data = read_ranks(ranks, max_rank, sim_dim)
    z, counts = cumulative_counts(data, n_points)
    return data.wrap(data.unflatten(counts / data.n_sims), z=z)


@overload
def ecdf_excess(
    ranks: xr.DataArray,
    *,
    prob: float = ...,
    n_points: int | None = ...,
    **scale: Unpack[ScaleOptions],
) -> xr.DataArray: ...
@overload
def ecdf_excess(
    ranks: np.ndarray | list[Any],
    *,
    prob: float = ...,
    n_points: int | None = ...,
    **scale: Unpack[ScaleOptions],
) -> np.ndarray: ...
@overload
def ecdf_excess(
    ranks: NamedRanks,
    *,
    prob: float = ...,
    n_points: int | None = ...,
    **scale: Unpack[ScaleOptions],
) -> xr.Dataset: ...
@documented
def ecdf_excess(
    ranks: RanksLike,
    *,
    prob: float = 0.95,
    n_points: int | None = None,
    max_rank: int | None = None,
    sim_dim: str | None = None,
) -> xr.Dataset | xr.DataArray | np.ndarray:
    """Return how far the `ecdf` of ranks lies outside its `ecdf_band`, at each point.

    Parameters
    ----------
    {ranks}
    prob : float, default 0.95
        The chance that one calibrated parameter stays inside the whole band.
    {n_points}
    {scale}

    Returns
    -------
    Dataset, DataArray or ndarray
        Along ``z``: positive above the band, negative below it, and 0 inside it. NaN for a
        constant.

    Examples
    --------
    >>> alr.sbc.ecdf_excess([0] * 10, max_rank=1)
    array([0. , 0.2, 0. ])
    """
    data = read_ranks(ranks, max_rank, sim_dim)
    z, counts = cumulative_counts(data, n_points)
    band = _tightest(_law(data.n_sims, 1, n_points, data.max_rank), prob)
    excess = (counts - np.clip(counts, band.lower, band.upper)) / data.n_sims
    excess[data.n_draws == 0] = np.nan
    return data.wrap(data.unflatten(excess), z=z)


@overload
def uniformity_test(
    ranks: xr.DataArray, *, n_points: int | None = ..., **scale: Unpack[ScaleOptions]
) -> xr.DataArray: ...
@overload
def uniformity_test(
    ranks: np.ndarray | list[Any], *, n_points: int | None = ..., **scale: Unpack[ScaleOptions]
) -> np.ndarray: ...
@overload
def uniformity_test(
    ranks: NamedRanks, *, n_points: int | None = ..., **scale: Unpack[ScaleOptions]
) -> xr.Dataset: ...
@documented
def uniformity_test(
    ranks: RanksLike,
    *,
    n_points: int | None = None,
    max_rank: int | None = None,
    sim_dim: str | None = None,
) -> xr.Dataset | xr.DataArray | np.ndarray:
    """Test whether ranks are uniform.

    The p-value is exact for discrete ranks. It is below ``1 - prob`` exactly when the `ecdf`
    leaves the `ecdf_band` of that `prob`.

    Parameters
    ----------
    {ranks}
    {n_points}
    {scale}

    Returns
    -------
    Dataset, DataArray or ndarray
        Along ``stat``: ``gamma``, the smallest pointwise level of the ECDF; ``pvalue``; and
        ``pvalue_adjusted``, by Holm's method over all parameters. They are NaN for a constant,
        which takes no share of the level.

    Examples
    --------
    >>> confined = xr.DataArray(np.arange(40) % 10, dims="sim", coords={"max_rank": 19})
    >>> bool(alr.sbc.uniformity_test(confined).sel(stat="pvalue") < 1e-6)
    True
    """
    data = read_ranks(ranks, max_rank, sim_dim)
    table = uniformity_table(data, n_points)
    return data.wrap(data.unflatten(table), stat=np.array(["gamma", "pvalue", "pvalue_adjusted"]))


def cumulative_counts(data: Ranks, n_points: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the points of the ECDF, and the (parameter, point) counts of ranks below them."""
    n_values = data.max_rank + 1
    cuts = cut_points(n_values, _n_points(data.n_sims, n_points, n_values))
    return cuts / n_values, count_below(data.values, cuts)


def uniformity_table(data: Ranks, n_points: int | None) -> np.ndarray:
    """Return the (parameter, 3) gamma, p-value and Holm's adjusted p-value."""
    if n_points is not None:
        check_count("n_points", n_points, 2)
    law = _law(data.n_sims, 1, n_points, data.max_rank)
    tested = data.n_draws > 0
    gamma, pvalue = law.observed(count_below(data.values, law.cuts)[tested])
    order = np.argsort(pvalue)
    adjusted = np.empty_like(pvalue)
    adjusted[order] = np.maximum.accumulate(pvalue[order] * np.arange(len(order), 0, -1))
    table = np.full((data.n_parameters, 3), np.nan)
    table[tested] = np.column_stack([gamma, pvalue, np.minimum(adjusted, 1)])
    return table


def _n_points(n: int, n_points: int | None, n_values: int | None) -> int:
    usual = min(max(n, 2), _USUAL_POINTS)
    wanted = usual if n_points is None else check_count("n_points", n_points, 1)
    count = min(wanted, n_values or wanted)
    if count * window_size(n) > MOST_CELLS:
        most = int(MOST_CELLS / window_size(n))
        raise ValueError(f"n_points may be at most {most:,} for a sample of {n:,}; got {count:,}.")
    return count


def _law(n: int, n_chains: int, n_points: int | None, max_rank: int | None) -> CountLaw:
    n = check_count("n", n, 1, _MOST_SAMPLES)
    n_chains = check_count("n_chains", n_chains, 1)
    n_values = None if max_rank is None else check_count("max_rank", max_rank, 1) + 1
    if n_chains > 1:
        if max_rank is not None:
            raise ValueError("max_rank applies to one chain; several are ranked among each other.")
        n_values = n * n_chains
    count = _n_points(n, n_points, n_values)
    if n_chains > 1 and (count * n_chains > _MOST_SIMULATED_POINTS or n * n_chains >= 1e9):
        raise ValueError(
            f"A band for {n_chains:,} chains is simulated: n_chains × n_points may be at most "
            f"{_MOST_SIMULATED_POINTS:,}, and n_chains × n must be below a billion."
        )
    return count_law(n, n_chains, n_values or count, count)


def _tightest(law: CountLaw, prob: float) -> Band:
    kind = "exact" if law.n_chains == 1 else "simulated"
    if check_level("prob", prob) > _HIGHEST_PROB[kind]:
        raise ValueError(f"prob may be at most {_HIGHEST_PROB[kind]} for {kind} bands; got {prob}.")
    return law.tightest_band(prob)
