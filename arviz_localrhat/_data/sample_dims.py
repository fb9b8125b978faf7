"""Find the chain dim and the draw dim of labelled data."""

from collections.abc import Hashable
from typing import Any

import xarray as xr

from .._checks import SelectionError, listing
from .group import Group
from .readers.arrays import refuse_clashes
from .readers.source import SAMPLE_DIMS


def find_sample_dims(
    group: Group, dims: tuple[str, ...]
) -> tuple[Group, tuple[Hashable, Hashable]]:
    """Return the group with a chain dim and a draw dim, and their names in that order."""
    if set(dims) == set(SAMPLE_DIMS):
        dims = SAMPLE_DIMS
    refuse_clashes([dim for dim in dims if dim in group.coords and group.coords[dim].ndim > 1])
    if len(dims) == 2 and all(dim in group.sizes for dim in dims):
        return group, (dims[0], dims[1])
    dataset, core_dims = with_sample_dims(group.dataset, dims)
    return Group.of(dataset.assign_attrs(group.attrs)), core_dims


def with_sample_dims(
    dataset: xr.Dataset, dims: tuple[str, ...]
) -> tuple[xr.Dataset, tuple[Hashable, Hashable]]:
    """Find the chain dim and the draw dim, unstacking them or adding a lone chain if need be."""
    if len(dims) == 1 and dims[0] in dataset.dims:
        levels = dataset.get_index(dims[0]).names
        if len(levels) == 1:
            chain = "chain" if "chain" not in dataset.dims else "_chain"
            sampled = [name for name, v in dataset.data_vars.variables.items() if dims[0] in v.dims]
            lone = dataset[sampled].expand_dims(chain)
            return dataset.drop_vars(chain, errors="ignore").assign(lone.data_vars), (
                chain,
                dims[0],
            )
        dims = SAMPLE_DIMS if set(levels) == set(SAMPLE_DIMS) else tuple(map(str, levels))
    if unknown := [dim for dim in dims if dim not in dataset.dims and dim not in dataset.coords]:
        raise SelectionError(
            f"The data has no dim {listing(unknown)}; its dims are {listing(dataset.dims)}. "
            "Name the chain dim and the draw dim with sample_dims, or the draw dim alone if there "
            'is one chain: sample_dims="draw".'
        )
    if len(dims) != 2:
        raise ValueError(f"sample_dims must name the chain dim and the draw dim; got {dims!r}.")
    chain, draw = dims
    if draw not in dataset.dims and dataset[draw].ndim == 1:
        dataset = _unstack(dataset, chain, draw)
    return dataset, (chain, draw)


def _unstack(dataset: xr.Dataset, chain: str, draw: str) -> xr.Dataset:
    stacked: Any = dataset[draw].dims[0]
    if stacked not in dataset.xindexes:
        dataset = dataset.set_index({stacked: (chain, draw)})
    index = dataset.get_index(stacked)
    n_chains, n_draws = (index.get_level_values(dim).nunique() for dim in (chain, draw))
    if not index.is_unique or len(index) != n_chains * n_draws:
        raise ValueError(
            f"The stacked dim {stacked!r} is incomplete: its {len(index):,} samples are not each "
            f"of {n_chains} chains × {n_draws:,} draws once, so the chains cannot be rebuilt. "
            "Pass the fit itself, or az.extract(..., combined=False)."
        )
    dataset = dataset.unstack(stacked)
    return dataset if dataset.get_index(draw).is_monotonic_increasing else dataset.sortby(draw)
