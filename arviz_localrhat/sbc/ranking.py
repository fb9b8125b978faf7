"""The rank of each true value among its posterior draws."""

import collections
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .._checks import Seed
from .._core.batch import BatchFunction, Columns, map_batches
from .._core.mixing import count_unconverged, measure_mixing
from .._core.ranks import Sides
from .._core.thinning import Lengths
from .._core.ties import find_constants
from .._data.draws import FitLike, Names
from .._data.matching import Truth
from .._data.ranks import DIVERGENCES, UNCONVERGED, annotations
from .._data.readers.arrays import UNNAMED
from .._data.simulations import Simulations, read_simulations
from .scale import Scaled, Thin, Thinning, check_thin, choose_thinning, count_pieces, put_on_scale

#: A truth whose variables have names.
NamedTruth: TypeAlias = Mapping[Any, Any] | pd.DataFrame | Sequence[Mapping[Any, Any]]


@overload
def ranks(
    truth: xr.DataArray | np.ndarray | Sequence[float],
    draws: FitLike,
    *,
    thin: Thin = ...,
    rng: Seed = ...,
    group: str = ...,
    sample_dims: Names = ...,
) -> xr.DataArray: ...
@overload
def ranks(
    truth: NamedTruth,
    draws: FitLike,
    *,
    thin: Thin = ...,
    rng: Seed = ...,
    group: str = ...,
    sample_dims: Names = ...,
) -> xr.Dataset: ...
def ranks(
    truth: NamedTruth | ArrayLike,
    draws: FitLike,
    *,
    thin: Thin = "auto",
    rng: Seed = None,
    group: str = "posterior",
    sample_dims: Names = None,
) -> xr.Dataset | xr.DataArray:
    """Count the draws below the truth in each simulation, breaking ties at random.

    Truth and draws are matched by variable name, dim name and coordinate. Variables that only
    the draws have are ignored. Values that differ by rounding alone tie.

    All ranks share one scale. A rank among fewer draws, of a short fit or a slow parameter, is
    spread at random over its share of that scale, which keeps it exactly uniform.

    Parameters
    ----------
    truth : Dataset, DataArray, dict, DataFrame, array_like or list of dict
        The simulated values, (sim, ...).
    draws : Dataset, DataArray, dict, array_like or list of fits
        (sim, chain, draw, ...) or (sim, draw, ...), or one fit per simulation.
    thin : int or "auto", default "auto"
        Autocorrelation distorts ranks, so ``"auto"`` thins each parameter by its own, and leaves
        independent draws alone. A number keeps every `thin`-th draw of each chain, thins longer
        fits evenly to the shortest that has a fifth of the usual length, and skips the check of
        convergence.
    rng : int or Generator, optional
        Breaks the ties and spreads the ranks.
    group : str, default "posterior"
        The group of each fit to read.
    sample_dims : pair of str, default ("chain", "draw")
        The chain dim and the draw dim of labelled draws.

    Returns
    -------
    Dataset or DataArray
        Integers with the dim ``sim`` and the scalar coordinate ``max_rank``. A Dataset if the
        truth has names. Where they apply, further coordinates tell `summary` of thinning,
        constants, divergences and fits that did not converge.

    Examples
    --------
    >>> found = alr.sbc.ranks([0.5, 2.5], [[0, 1, 2], [0, 1, 2]])
    >>> found.values, int(found["max_rank"])
    (array([1, 3]), 3)
    """
    check_thin(thin)
    simulations = read_simulations(truth, draws, group, sample_dims)
    measured = measure(simulations, measure_mixing) if thin == "auto" else {}
    scaled, _ = rank_simulations(simulations, measured, thin, rng)
    arrays, coords = label_ranks(simulations, scaled)
    coords |= _trouble_coords(simulations, measured)
    if simulations.is_mapping:
        return xr.Dataset(arrays, coords)
    (array,) = arrays.values()
    return array.assign_coords(coords)


def measure(simulations: Simulations, function: BatchFunction) -> Columns:
    """Apply `function` to every parameter of every fit, giving (sim, parameter, ...) columns."""
    per_variable: dict[str, list[np.ndarray]] = collections.defaultdict(list)
    for name, truth in simulations.truth.items():
        parts = [map_batches(function, piece) for piece in simulations.pieces(name)]
        flat = len(truth.values), math.prod(truth.values.shape[1:])
        for key in parts[0]:
            column = np.concatenate([part[key] for part in parts])
            per_variable[key].append(column.reshape(flat + column.shape[len(truth.dims) :]))
    return {key: np.concatenate(columns, axis=1) for key, columns in per_variable.items()}


def rank_simulations(
    simulations: Simulations, measured: Columns, thin: Thin, rng: Seed
) -> tuple[Scaled, Thinning]:
    """Rank all variables. `measured` holds the columns of `measure_mixing`, or none."""
    labelled = simulations.labelled
    shape = (*labelled.core_shape, labelled.n_parameters)
    thinning = choose_thinning(thin, shape, measured, lengths_of(simulations))
    steps = labelled.unflatten(thinning.steps.T)
    counted, constant = [], []
    for name, truth in simulations.truth.items():
        own_steps = np.moveaxis(steps[name], -1, 0)
        sides = count_pieces(truth.values, simulations.pieces(name), own_steps, thinning.most)
        _refuse_nan(name or UNNAMED, truth, sides.has_nan)
        counted.append([side.reshape(shape[0], -1) for side in sides])
        constant.append(_is_constant(truth.values, simulations.pieces(name)))
    sides = Sides(*map(np.hstack, zip(*counted, strict=True)))
    uniform = np.random.default_rng(rng).random(shape)
    return put_on_scale(sides, thinning.counts, np.concatenate(constant), uniform), thinning


def label_ranks(
    simulations: Simulations, scaled: Scaled
) -> tuple[dict[Hashable, xr.DataArray], dict[Hashable, Any]]:
    """Return the ranks of each variable, labelled like its truth, and their annotations."""
    labelled, attrs = simulations.labelled, {"max_rank": scaled.max_rank}
    arrays: dict[Hashable, xr.DataArray] = {}
    for name, values in labelled.unflatten(scaled.ranks.T).items():
        truth, name = simulations.truth[name], name or UNNAMED
        values = np.moveaxis(values, -1, 0)
        arrays[name] = xr.DataArray(values, truth.coords, truth.dims, name, attrs)
    return arrays, annotations(labelled.dims, scaled.max_rank, labelled.unflatten(scaled.n_draws))


def _trouble_coords(simulations: Simulations, measured: Columns) -> dict[Hashable, Any]:
    divergences = np.array([fit.get("divergences", 0) for fit in simulations.statistics], np.int64)
    trouble: Columns = {DIVERGENCES: divergences}
    if measured:
        trouble[UNCONVERGED] = count_unconverged(measured, lengths_of(simulations).left(1)) > 0
    return {name: ("sim", values) for name, values in trouble.items() if values.any()}


def lengths_of(simulations: Simulations) -> Lengths:
    """Return the size of each fit, with a column for each parameter only if variables differ."""
    shapes = [
        np.repeat([piece.shape[-2:] for piece in pieces], list(map(len, pieces)), axis=0)
        for pieces in simulations.draws.values()
    ]
    if all(np.array_equal(shape, shapes[0]) for shape in shapes[1:]):
        return Lengths(*shapes[0].T[..., None])
    widths = [math.prod(truth.values.shape[1:]) for truth in simulations.truth.values()]
    return Lengths(*np.repeat(shapes, widths, axis=0).T)


def _is_constant(truth: np.ndarray, pieces: Iterable[np.ndarray]) -> np.ndarray:
    def extremes() -> np.ndarray:
        parts = [np.stack([p.min(axis=(-2, -1)), p.max(axis=(-2, -1))], -1) for p in pieces]
        return np.concatenate(parts).reshape(len(truth), -1, 2)

    return find_constants(truth.reshape(len(truth), -1), extremes)


def _refuse_nan(name: Hashable, truth: Truth, has_nan: np.ndarray) -> None:
    if has_nan.any():
        sim = int(np.nonzero(has_nan)[0][0])
        sims = truth.labels.get("sim", range(len(has_nan)))
        where = "truth" if np.isnan(truth.values[sim]).any() else "draws"
        raise ValueError(
            f"{name!r} has NaN in the {where} of simulation {sims[sim]}, so it "
            "has no rank. Pass fits of unequal length as a list, not padded."
        )
