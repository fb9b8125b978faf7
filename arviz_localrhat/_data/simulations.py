"""Read the truths and the draws of many simulations that were made elsewhere."""

import functools
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .draws import Names, named_sample_dims
from .fits import columns_of, groups_of, open_fit, read_group
from .group import Group
from .labelled import Labelled
from .matching import Truth, Values, by_name, label, pair, pair_fit, without_sample_coords
from .ranks import check_names
from .readers.arrays import UNNAMED

#: The statistics whose draws a study counts in each fit, by the name of that count.
_COUNTED = {"divergences": "diverging", "at_depth_limit": "at_depth_limit"}
_VALUES_AT_ONCE = 2**17


@dataclass(frozen=True)
class Simulations:
    """Truths, each matched with its draws."""

    #: (sim, ...). An unnamed variable is called None.
    truth: dict[Hashable, Truth]
    #: For each variable, consecutive (sim, ..., chain, draw) pieces.
    draws: dict[Hashable, list[np.ndarray]]
    #: What each fit's sampler reported, from `count_statistics`. Empty if there are no fits.
    statistics: list[dict[str, float]]
    #: Whether the truth was given by names.
    is_mapping: bool

    def pieces(self, name: Hashable) -> Iterator[np.ndarray]:
        """Yield the draws of a variable. Small fits are joined, to share the cost of each call."""
        for (shape, _), alike in itertools.groupby(self.draws[name], lambda p: (p.shape, p.dtype)):
            at_once = max(_VALUES_AT_ONCE // max(math.prod(shape), 1), 1)
            while some := list(itertools.islice(alike, at_once)):
                yield some[0] if len(some) == 1 else np.concatenate(some)

    @functools.cached_property
    def labelled(self) -> Labelled:
        """The truth, with its parameters numbered."""
        variables = {name: xr.Variable(true.dims, true.values) for name, true in self.truth.items()}
        return Labelled(Group(variables, {}), ("sim",), "dataset")


def read_simulations(truth: Any, draws: Any, group: str, sample_dims: Names) -> Simulations:
    """Match (sim, ...) truths with stacked draws, or with a list of fits."""
    dims = named_sample_dims(sample_dims)
    if isinstance(truth, list | tuple) and truth and isinstance(truth[0], Mapping):
        truth = _stack(truth)
    truth = columns_of(truth)
    true_values = without_sample_coords(by_name(truth, "truth"))
    if not true_values:
        raise ValueError("The truth holds no variable.")
    check_names(true_values)
    if isinstance(draws, list | tuple):
        labelled, pieces, statistics = _pair_fits(true_values, draws, group, dims)
    else:
        draws = open_fit(draws)
        pairs = pair(true_values, by_name(draws, group), ["sim"], dims)
        labelled = {name: true for name, (true, _) in pairs.items()}
        pieces = {name: [values] for name, (_, values) in pairs.items()}
        statistics = _stacked_statistics(draws, next(iter(labelled.values())), dims)
    counts = {name or UNNAMED: len(true.values) for name, true in labelled.items()}
    _check_same_sims(counts, list(labelled.values()))
    sizes = (math.prod(piece.shape[-2:]) for parts in pieces.values() for piece in parts)
    if not all(counts.values()) or not all(sizes):
        raise ValueError("There is nothing to rank: no simulation, or one without draws.")
    return Simulations(labelled, pieces, statistics, isinstance(truth, Mapping))


def count_statistics(stats: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Count one fit's divergences and draws at the depth limit, as far as they were recorded."""
    return {
        name: float(np.count_nonzero(stats[statistic]))
        for name, statistic in _COUNTED.items()
        if statistic in stats
    }


def _check_same_sims(counts: dict[Hashable, int], truths: list[Truth]) -> None:
    if len(set(counts.values())) > 1:
        raise ValueError(f"The variables of the truth differ in their simulations: {counts}.")
    labels = [true.labels["sim"] for true in truths if "sim" in true.labels]
    if not all(np.array_equal(sims, labels[0]) for sims in labels[1:]):
        raise ValueError("The variables of the truth differ in their labels along 'sim'.")


def _stack(truths: Sequence[Any]) -> Any:
    named = [without_sample_coords(by_name(truth)) for truth in truths]
    if any(truth.keys() != named[0].keys() for truth in named):
        raise ValueError("The truths of the simulations do not all name the same variables.")
    if isinstance(truths[0], xr.Dataset):
        return xr.concat(map(xr.Dataset, named), "sim", data_vars="all", join="outer")
    return {name: [truth[name] for truth in named] for name in named[0]}


def _stacked_statistics(
    draws: Any, truth: Truth, sample_dims: Sequence[str]
) -> list[dict[str, float]]:
    if "sample_stats" not in (groups_of(draws) or ()):
        return []
    recorded = read_group(draws, "sample_stats").get("diverging")
    if recorded is None or "sim" not in recorded.dims:
        return []
    sims = Truth(np.zeros(len(truth.values)), ("sim",), truth.labels)
    recorded = recorded.any([dim for dim in recorded.dims if dim not in ("sim", *sample_dims)])
    ((_, diverging),) = pair({None: sims}, {"diverging": recorded}, ["sim"], sample_dims).values()
    return [count_statistics({"diverging": fit}) for fit in diverging]


def _pair_fits(
    truth: Values, fits: Sequence[Any], group: str, sample_dims: Sequence[str]
) -> tuple[dict[Hashable, Truth], dict[Hashable, list[np.ndarray]], list[dict[str, float]]]:
    """Pair each fit with its simulation. A bare truth takes its labels from the first fit."""
    for name, values in truth.items():
        labelled = isinstance(values, xr.DataArray)
        size = values.sizes.get("sim") if labelled else next(iter(values.shape), None)
        if size != len(fits) or not size:
            raise ValueError(
                f"There are {len(fits)} fits, but the truth of {name or UNNAMED!r} has "
                f"{size or 'no'} simulations along the dim 'sim'."
            )
    pieces: dict[Hashable, list[np.ndarray]] = {name: [] for name in truth}
    templates = {
        name: values.isel(sim=0, drop=True) if isinstance(values, xr.DataArray) else values[0]
        for name, values in truth.items()
    }
    statistics = []
    for sim, fit in enumerate(fits):
        try:
            pairs, stats = pair_fit(templates, fit, group, sample_dims)
        except ValueError as error:
            raise type(error)(f"Simulation {sim}: {error}") from None
        statistics.append(count_statistics(stats))
        for name, (template, values) in pairs.items():
            templates[name] = template
            pieces[name].append(values[None])
    labelled_truth = {
        name: label(name, values, ("sim",))
        if isinstance(values, xr.DataArray)
        else Truth(np.asarray(values), ("sim", *templates[name].dims), templates[name].labels)
        for name, values in truth.items()
    }
    return labelled_truth, pieces, statistics
