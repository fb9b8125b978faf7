"""The rank of each true value among its posterior draws."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr

from .._checks import Seed, check_count, counted, warn
from .._core.ranks import common_step, correlation_times, count_sides, n_thinned, typical_time
from .._core.ranks import thin as thin_draws
from .._data.draws import Names, named_sample_dims
from .._data.fits import UNNAMED, columns_of
from .._data.matching import Values, by_name, pair
from .._data.ranks import with_max_rank

Thin: TypeAlias = int | Literal["auto"]

_FEW_DRAWS = 10


def ranks(
    truth: Any,
    draws: Any,
    *,
    thin: Thin = "auto",
    rng: Seed = None,
    group: str = "posterior",
    sample_dims: Names = None,
) -> Any:
    """Count the draws below the truth in each simulation, breaking ties at random.

    Truth and draws are matched by variable name, dim name and coordinate. Variables that only
    the draws have are ignored.

    Parameters
    ----------
    truth : Dataset, DataArray, dict, DataFrame, array_like or list of dict
        The simulated values, (sim, ...).
    draws : Dataset, DataArray, dict, array_like or list of fits
        (sim, chain, draw, ...) or (sim, draw, ...), or one fit per simulation. Fits of unequal
        length are thinned evenly to the shortest.
    thin : int or "auto", default "auto"
        Keep every `thin`-th draw of each chain. Autocorrelation distorts ranks, so ``"auto"``
        thins by the ESS of the slowest parameter. It leaves independent draws alone.
    rng : int or Generator, optional
        Breaks the ties.
    group : str, default "posterior"
        The group of each fit to read.
    sample_dims : pair of str, default ("chain", "draw")
        The chain dim and the draw dim of labelled draws.

    Returns
    -------
    Dataset or DataArray
        Integers with the dim ``sim`` and the scalar coordinate ``max_rank``. A Dataset if the
        truth is a Dataset or a dict.

    Examples
    --------
    >>> found = alr.sbc.ranks([0.5, 2.5], [[0, 1, 2], [0, 1, 2]])
    >>> found.values, int(found["max_rank"])
    (array([1, 3]), 3)
    """
    check_thin(thin)
    dims = named_sample_dims(sample_dims)
    if isinstance(truth, list | tuple) and truth and isinstance(truth[0], Mapping):
        truth = _stack(truth)
    truth = columns_of(truth)
    true_values = by_name(truth, "truth")
    if not true_values:
        raise ValueError("The truth holds no variable.")
    if isinstance(draws, list | tuple):
        labelled, pieces = _pair_fits(true_values, draws, group, dims)
    else:
        pairs = pair(true_values, by_name(draws, group), ["sim"], dims)
        labelled = {name: true for name, (true, _) in pairs.items()}
        pieces = {name: [values] for name, (_, values) in pairs.items()}
    shapes = [piece.shape[-2:] for values in pieces.values() for piece in values]
    n_sims = next(iter(labelled.values())).sizes["sim"]
    if not n_sims or not min(np.prod(shapes, axis=1)):
        raise ValueError("There is nothing to rank: no simulation, or one without draws.")

    times = []
    if thin == "auto":
        times = [np.concatenate([*map(correlation_times, values)]) for values in pieces.values()]
    step, max_rank = choose_thinning(thin, times, shapes, n_sims)
    generator = np.random.default_rng(rng)
    result = {
        name: _rank_variable(name or UNNAMED, true, pieces[name], step, max_rank, generator)
        for name, true in labelled.items()
    }
    if isinstance(truth, Mapping):
        return with_max_rank(xr.Dataset(result), max_rank)
    ((name, array),) = result.items()
    return with_max_rank(array.to_dataset(name="ranks"), max_rank)["ranks"].rename(name)


def check_thin(thin: Thin) -> None:
    """Refuse anything but "auto" and a positive whole number."""
    if thin != "auto":
        check_count('thin, unless it is "auto",', thin, 1)


def choose_thinning(
    thin: Thin, times: list[np.ndarray], shapes: Sequence[tuple[int, ...]], n_sims: int
) -> tuple[int, int]:
    """Return the step for (sim, ...) autocorrelation times, and the draws left in every fit."""
    fewest = min(n_thinned(shape, 1) for shape in shapes)
    slowest = max((typical_time(values).max(initial=1) for values in times), default=1)
    step = common_step(slowest, fewest, n_sims) if thin == "auto" else int(thin)
    count = min(n_thinned(shape, step) for shape in shapes)
    if thin == "auto" and step > 1 and count < _FEW_DRAWS:
        warn(
            f"The fits mix so slowly that thinning by {step} leaves {counted(count, 'draw')} of "
            "each, and the ranks can show little. Check the fits with diagnose, or run them longer."
        )
    return step, count


def _stack(truths: Sequence[Any]) -> Any:
    if any(truth.keys() != truths[0].keys() for truth in truths):
        raise ValueError("The truths of the simulations do not all name the same variables.")
    if isinstance(truths[0], xr.Dataset):
        return xr.concat(truths, "sim", data_vars="all", join="outer")
    return {name: [truth[name] for truth in truths] for name in truths[0]}


def _pair_fits(
    truth: Values, fits: Sequence[Any], group: str, sample_dims: Sequence[str]
) -> tuple[dict[Hashable, xr.DataArray], dict[Hashable, list[np.ndarray]]]:
    """Pair each fit with its simulation. A bare truth takes its labels from the first fit."""
    for name, values in truth.items():
        labelled = isinstance(values, xr.DataArray)
        size = values.sizes.get("sim") if labelled else next(iter(values.shape), None)
        if size != len(fits) or not size:
            raise ValueError(
                f"There are {len(fits)} fits, but the truth of {name or UNNAMED!r} has "
                f"{size or 'no'} simulations along the dim 'sim'."
            )
    truth = dict(truth)
    pieces: dict[Hashable, list[np.ndarray]] = {name: [] for name in truth}
    templates = {
        name: values.isel(sim=0, drop=True) if isinstance(values, xr.DataArray) else values[0]
        for name, values in truth.items()
    }
    for sim, fit in enumerate(fits):
        try:
            pairs = pair(templates, by_name(fit, group), [], sample_dims)
        except ValueError as error:
            raise type(error)(f"Simulation {sim}: {error}") from None
        for name, (template, values) in pairs.items():
            templates[name] = template
            pieces[name].append(values[None])
    for name, template in templates.items():
        if not isinstance(truth[name], xr.DataArray):
            truth[name] = xr.DataArray(truth[name], template.coords, ("sim", *template.dims))
    return {name: values.transpose("sim", ...) for name, values in truth.items()}, pieces


def _rank_variable(
    name: Hashable,
    truth: xr.DataArray,
    pieces: list[np.ndarray],
    step: int,
    count: int,
    rng: np.random.Generator,
) -> xr.DataArray:
    true_values, start, counts = truth.values, 0, []
    for piece in pieces:
        kept = thin_draws(piece, step, count)
        below, tied, has_nan = count_sides(true_values[start : start + len(piece)], kept)
        if kept.size < piece.size:
            has_nan |= np.isnan(piece.min(axis=(-2, -1)))
        if has_nan.any():
            sim = start + int(np.nonzero(has_nan)[0][0])
            where = "truth" if np.isnan(true_values[sim]).any() else "draws"
            raise ValueError(
                f"{name!r} has NaN in the {where} of simulation {truth['sim'].values[sim]}, so it "
                "has no rank. Pass fits of unequal length as a list, not padded."
            )
        counts.append((below, tied))
        start += len(piece)
    below, tied = (np.concatenate(parts) for parts in zip(*counts, strict=True))
    return xr.DataArray(below + rng.integers(tied + 1), truth.coords, truth.dims)
