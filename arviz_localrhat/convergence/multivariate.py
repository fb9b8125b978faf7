"""Convergence of the joint distribution of several parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .._checks import Seed, check_count, check_numbers, listing, warn
from .._core.batch import Batch
from .._core.dealing import Dealings, autocorrelation, share_at_least, undealt
from .._core.levels import memory
from .._core.orthants import rank_coordinates, rank_points, scan_orthants
from .._data.draws import Coords, Draws, FitLike, Names, is_clear, load
from .._docs import documented
from .block_test import N_PERMUTATIONS, TOO_SHORT, check_permutations
from .comparison import Comparison
from .joint_request import (
    SENSES,
    Direction,
    choose_directions,
    count_coordinates,
    given_direction,
    refuse_large,
)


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
    data: FitLike,
    x: ArrayLike,
    *,
    direction: Direction | None = None,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> xr.DataArray | np.ndarray | float:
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
    d = count_coordinates(draws)
    points = check_numbers("x", x, most_dims=32)
    if d == 1 and points.shape[-1:] != (1,):
        points = points[..., None]
    if points.shape[-1:] != (d,):
        raise ValueError(
            f"x has shape {points.shape}, but its last axis must hold the {d} coordinates "
            f"{listing(draws.labels())}."
        )
    senses = given_direction(direction, d)
    refuse_large(draws.core_shape, d, points.size // d, 1)
    rhat = np.full(points.shape[:-1], np.nan)
    coordinates = draws.values_of(range(d))
    if draws.comparable() and (ranks := rank_coordinates(coordinates)) is not None:
        cuts = rank_points(coordinates, points.reshape(-1, d))
        scan = scan_orthants(
            ranks, cuts, senses, undealt(np.arange(draws.n_chains), draws.n_draws), draws.n_draws
        )
        rhat = np.sqrt(scan.by_point).reshape(rhat.shape)
    if isinstance(x, xr.DataArray) and x.ndim == points.ndim > 1:
        return x.isel({x.dims[-1]: 0}, drop=True).copy(data=rhat)
    return rhat if rhat.ndim else float(rhat)


@documented
def multivariate_rhat_inf(
    data: FitLike,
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
    draws² × directions, and a request past a limit is refused at once.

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
    rows = range(count_coordinates(draws))
    request = (draws, Comparison.of(draws), rows, direction, n_directions, max_points)
    return joint_test(*request, 0, rng).statistic


@documented
def multivariate_rhat_inf_test(
    data: FitLike,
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
    rows = range(count_coordinates(draws))
    request = (draws, Comparison.of(draws), rows, direction, n_directions, max_points)
    result = joint_test(*request, n_permutations, rng)
    if np.isnan(result.pvalue) and not np.isnan(result.statistic):
        warn(f"The p-value is NaN: {TOO_SHORT}. Run longer chains.")
    return result


def joint_test(
    draws: Draws,
    comparison: Comparison,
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
    senses = choose_directions(direction, n_directions, d, generator)
    points = np.sort(generator.choice(size, n_points, replace=False)) if n_points < size else None
    labels = tuple(draws.labels(rows))
    undefined = MultivariateTestResult(np.nan, np.nan, np.full(d, np.nan), None, labels)
    if not is_clear(comparison.obstacle):
        return undefined
    dealings = None
    if n_permutations:
        dealings = comparison.deal(n_permutations, generator)
    refuse_large(draws.core_shape, d, n_points, len(senses), dealings)
    coordinates = draws.values_of(rows)
    if (ranks := rank_coordinates(coordinates)) is None:
        return undefined

    cuts = ranks if points is None else ranks[:, points]
    observed = undealt(comparison.group_of, draws.n_draws)
    scan = scan_orthants(ranks, cuts, senses, observed, draws.n_draws)
    best = int(scan.by_point.argmax())
    pvalue = np.nan
    if dealings and _holds_level(dealings, ranks.reshape(d, *draws.core_shape)):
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


def _holds_level(dealings: Dealings, ranks: np.ndarray) -> bool:
    return bool(dealings.holds_level(memory(Batch(ranks)).correlation).all())
