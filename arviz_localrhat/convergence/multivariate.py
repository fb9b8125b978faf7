"""Convergence of the joint distribution of several parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .._checks import Seed, check_count, check_numbers, listing
from .._core import mpsrf as brooks_gelman
from .._core.dealing import Dealings, autocorrelation, deal_to_chains, share_at_least, undealt
from .._core.orthants import rank_coordinates, rank_points, scan_orthants, work
from .._data.draws import Coords, Draws, Names, load
from .._docs import documented
from .block_test import N_PERMUTATIONS, check_permutations

Direction: TypeAlias = str | Sequence[str]

SENSES = ("<=", ">=")
_MOST_WORK = 1e13
_MOST_DIRECTIONS = 2**15
_MOST_VALUES = 5e7
_MOST_COORDINATES = 2000


@dataclass(frozen=True)
class MultivariateTestResult:
    """The result of `multivariate_rhat_inf_test`.

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> alr.multivariate_rhat_inf_test(fit, var_names=["tau", "mu"]).labels
    ('tau', 'mu')
    """

    #: Multivariate R-hat-infinity.
    statistic: float
    #: Its block permutation p-value.
    pvalue: float
    #: The draw at which R-hat peaks, one value per coordinate.
    x: np.ndarray
    #: The direction in which it peaks; None if the statistic is NaN.
    direction: tuple[str, ...] | None
    #: The row label of each coordinate.
    labels: tuple[str, ...]


@documented
def multivariate_local_rhat(
    data: Any,
    x: ArrayLike,
    *,
    direction: Direction | None = None,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> Any:
    """Compute the R-hat of the indicator that a draw lies in an orthant at x.

    The selected scalars form a vector of d coordinates, in the order of `var_names`.

    Parameters
    ----------
    {data}
    x : array_like or DataArray
        One point of length d, or (..., d) points.
    direction : sequence of {"<=", ">="}, optional
        The side of x in each coordinate. By default ``"<="`` in all.
    {selection}

    Returns
    -------
    float, ndarray or DataArray
        One value per point; NaN if any coordinate has a NaN or none varies.

    Examples
    --------
    >>> draws = {"a": [[0, 1], [0, 1]], "b": [[0, 1], [1, 0]]}
    >>> alr.multivariate_local_rhat(draws, [[0, 0], [1, 0]]).round(3)
    array([1.225, 1.   ])
    """
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    d = _n_coordinates(draws)
    points = check_numbers("x", x, most_dims=32)
    if d == 1 and points.shape[-1:] != (1,):
        points = points[..., None]
    if points.shape[-1:] != (d,):
        raise ValueError(
            f"x has shape {points.shape}, but its last axis must hold the {d} coordinates "
            f"{listing(draws.labels())}."
        )
    senses = given_direction(direction, d)
    _refuse_large(draws.core_shape, d, points.size // d, 1)
    rhat = np.full(points.shape[:-1], np.nan)
    coordinates = draws.values_of(range(d))
    if draws.comparable() and (ranks := rank_coordinates(coordinates)) is not None:
        cuts = rank_points(coordinates, points.reshape(-1, d))
        scan = scan_orthants(ranks, cuts, senses, undealt(*draws.core_shape), draws.n_draws)
        rhat = np.sqrt(scan.by_point).reshape(rhat.shape)
    if isinstance(x, xr.DataArray) and x.ndim == points.ndim > 1:
        return x.isel({x.dims[-1]: 0}, drop=True).copy(data=rhat)
    return rhat if rhat.ndim else float(rhat)


@documented
def multivariate_rhat_inf(
    data: Any,
    *,
    direction: Direction = "all",
    n_directions: int | None = None,
    max_points: int | None = None,
    rng: Seed = 0,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> float:
    """Maximise `multivariate_local_rhat` over the draws and over directions.

    The univariate threshold does not apply to it: use `multivariate_rhat_inf_test`. Work grows as
    draws² × directions, and a request that would take more than seconds is refused.

    Parameters
    ----------
    {data}
    direction : "all" or sequence of {"<=", ">="}, default "all"
        One direction, or the 2^(d − 1) whose last coordinate is ``"<="``.
    n_directions : int, optional
        Use only this many of all directions, chosen at random.
    max_points : int, optional
        Evaluate at only this many draws, chosen at random. All draws still count in the ECDFs.
    rng : int or Generator, default 0
        Seeds both choices.
    {selection}

    Returns
    -------
    float
        NaN if any coordinate has a NaN or none varies.

    Examples
    --------
    The margins of the two chains agree, but their pairs do not:

    >>> draws = {"a": [[0, 1], [0, 1]], "b": [[0, 1], [1, 0]]}
    >>> round(alr.multivariate_rhat_inf(draws), 3)
    1.225
    """
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    rows = range(_n_coordinates(draws))
    return joint_test(draws, rows, direction, n_directions, max_points, 0, rng).statistic


@documented
def multivariate_rhat_inf_test(
    data: Any,
    *,
    direction: Direction = "all",
    n_directions: int | None = None,
    max_points: int | None = None,
    n_permutations: int = N_PERMUTATIONS,
    rng: Seed = 0,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> MultivariateTestResult:
    """Test whether all chains have one joint distribution, by permuting blocks of draws.

    Parameters
    ----------
    {data}
    direction, n_directions, max_points
        As in `multivariate_rhat_inf`. The test holds its level for any choice.
    n_permutations : int, default 399
        From 19 to 99,999.
    rng : int or Generator, default 0
        Seeds the choices and the permutations.
    {selection}

    Returns
    -------
    MultivariateTestResult

    Examples
    --------
    The margins agree, but one chain is correlated:

    >>> draws = np.random.default_rng(0).normal(size=(2, 200, 2))
    >>> draws[1, :, 1] = 0.9 * draws[1, :, 0] + 0.436 * draws[1, :, 1]
    >>> alr.multivariate_rhat_inf_test(draws).pvalue < 0.01
    True
    """
    n_permutations = check_permutations(n_permutations)
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    rows = range(_n_coordinates(draws))
    return joint_test(draws, rows, direction, n_directions, max_points, n_permutations, rng)


@documented
def mpsrf(
    data: Any,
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
    d = _n_coordinates(draws)
    if not draws.comparable():
        return np.nan
    if d > (most := min(draws.n_chains * (draws.n_draws - 1), _MOST_COORDINATES)):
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


def joint_test(
    draws: Draws,
    rows: Sequence[int],
    direction: Direction,
    n_directions: int | None,
    max_points: int | None,
    n_permutations: int,
    rng: Seed,
) -> MultivariateTestResult:
    """Find the peak over the parameters `rows`; with no permutations, leave the p-value NaN."""
    generator = np.random.default_rng(rng)
    d, size = len(rows), draws.n_chains * draws.n_draws
    n_points = size if max_points is None else min(check_count("max_points", max_points, 1), size)
    senses = _directions(direction, n_directions, d, generator)
    points = np.sort(generator.choice(size, n_points, replace=False)) if n_points < size else None
    labels = tuple(draws.labels(rows))
    undefined = MultivariateTestResult(np.nan, np.nan, np.full(d, np.nan), None, labels)
    if not draws.comparable():
        return undefined
    dealings = None
    if n_permutations:
        dealings = deal_to_chains(*draws.core_shape, n_permutations, generator)
    _refuse_large(draws.core_shape, d, n_points, len(senses), dealings)
    coordinates = draws.values_of(rows)
    if (ranks := rank_coordinates(coordinates)) is None:
        return undefined

    cuts = ranks if points is None else ranks[:, points]
    scan = scan_orthants(ranks, cuts, senses, undealt(*draws.core_shape), draws.n_draws)
    best = int(scan.by_point.argmax())
    pvalue = np.nan
    if dealings:
        length = int(dealings.kept_length(autocorrelation(ranks, draws.n_chains)).min())
        null = scan_orthants(ranks, cuts, senses, dealings, length).by_dealing
        pvalue = float(share_at_least(null, null[0]))
    return MultivariateTestResult(
        statistic=float(np.sqrt(scan.by_point[best])),
        pvalue=pvalue,
        x=np.array([v.flat[best if points is None else points[best]] for v in coordinates]),
        direction=tuple(SENSES[int(sense)] for sense in senses[scan.direction[best]]),
        labels=labels,
    )


def _n_coordinates(draws: Draws) -> int:
    if not draws.n_parameters:
        raise ValueError("The selection holds no coordinate.")
    return draws.n_parameters


def given_direction(direction: Direction | None, d: int) -> np.ndarray:
    """Return one direction as (1, coordinate) senses, True for ≥."""
    senses = [direction or "<="] * d if isinstance(direction, str | None) else list(direction)
    if len(senses) != d or any(sense not in SENSES for sense in senses):
        raise ValueError(
            f'direction must be "<=" or ">=" for each of the {d} coordinates; got {direction!r}.'
        )
    return np.array([[sense == ">=" for sense in senses]])


def _directions(
    direction: Direction, n_directions: int | None, d: int, rng: np.random.Generator
) -> np.ndarray:
    """Return sorted (direction, coordinate) senses, True for ≥."""
    if not isinstance(direction, str) or direction != "all":
        if n_directions is not None:
            raise ValueError('n_directions samples from direction="all"; do not pass both.')
        return given_direction(direction, d)
    n_all = count = 2 ** min(d - 1, 62)
    if n_directions is not None:
        count = min(check_count("n_directions", n_directions, 1), n_all)
    if count > _MOST_DIRECTIONS or d > _MOST_COORDINATES:
        asked = f"2^{d - 1}" if count == n_all else f"{count:,}"
        raise _too_large(
            f"{d:,} coordinates in {asked} directions",
            f"{_MOST_COORDINATES:,} coordinates and {_MOST_DIRECTIONS:,} directions",
        )
    codes = np.arange(count) if count == n_all else np.sort(rng.choice(n_all, count, replace=False))
    senses = np.zeros((count, d), bool)
    n_coded = min(d - 1, 62)
    senses[:, :n_coded] = codes[:, None] >> np.arange(n_coded)[::-1] & 1
    senses[:, n_coded:-1] = rng.integers(2, size=(count, d - 1 - n_coded))
    return senses


def _refuse_large(
    shape: tuple[int, ...],
    d: int,
    n_points: int,
    n_directions: int,
    dealings: Dealings | None = None,
) -> None:
    size = shape[0] * shape[1]
    if d * size > _MOST_VALUES or d > _MOST_COORDINATES:
        raise _too_large(
            f"{size:,} draws of {d:,} coordinates",
            f"{_MOST_COORDINATES:,} coordinates and {_MOST_VALUES:,.0f} values",
        )
    cost = work(n_points, size, d, n_directions, dealings.receiver.size if dealings else 0)
    if cost > _MOST_WORK:
        raise _too_large(
            f"{n_points:,} points among {size:,} draws of {d} coordinates in {n_directions:,} "
            "directions",
            f"{int(n_points * _MOST_WORK / cost):,} points at this size",
        )


def _too_large(request: str, limit: str) -> ValueError:
    return ValueError(
        f"{request} is too much work; the limit is {limit}. Evaluate at fewer draws with "
        "max_points, sample directions with n_directions, select fewer coordinates, or check the "
        "log-density instead: rhat_inf_test(fit, group='sample_stats', var_names='lp')."
    )
