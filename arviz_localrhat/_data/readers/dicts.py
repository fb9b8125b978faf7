"""Dicts of arrays, nested or not, and lists with one for each chain."""

import dataclasses
import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..._checks import listing
from ..group import Group
from .arrays import as_array, chain_axis, check_layout, is_in_doubt, label_arrays, refuse_clashes
from .deferred import stacked
from .source import Layout, Source
from .tables import names_chains, read_columns


def entries_of(value: Any) -> Mapping[Any, Any] | None:
    """Return the named parts of a dict, named tuple, dataclass or structured array."""
    if isinstance(value, np.ndarray):
        return {name: value[name] for name in value.dtype.names} if value.dtype.names else None
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def is_dict(data: object) -> bool:
    """Whether `data` has named parts."""
    return entries_of(data) is not None


def is_list_of_dicts(data: object) -> bool:
    """Whether `data` is a list of things with named parts."""
    return isinstance(data, list | tuple) and len(data) > 0 and all(map(is_dict, data))


def open_dict(data: Any) -> Source:
    """Open a dict of variables, or of groups if it is laid out like a fit."""
    is_fit = isinstance(data, Mapping) and "posterior" in data
    if is_fit and all(isinstance(group, Mapping) for group in data.values()):
        return Source({name: functools.partial(read_dict, group) for name, group in data.items()})
    return Source({}, functools.partial(read_dict, data))


def open_chains(chains: Sequence[Any]) -> Source:
    """Open a list with one dict of (draw, ...) arrays for each chain."""
    return Source({}, functools.partial(_read_chains, chains))


def flatten(data: Any) -> dict[Hashable, Any]:
    """Return the arrays and DataArrays of a nested dict, under dotted names."""
    flat = {}
    for name, value in _leaves(entries_of(data) or {}):
        if name in flat:
            raise ValueError(f"Two entries of the nested dict are both {name!r}. Rename one.")
        is_ready = isinstance(value, xr.DataArray)
        flat[name] = value if is_ready else as_array(value, f"The draws of {name!r}")
    return flat


def _leaves(entries: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[Hashable, Any]]:
    for key, value in entries.items():
        name = f"{prefix}{key}" if prefix else key
        inner = entries_of(value)
        if inner is None and _lists_parts(value):
            inner = dict(enumerate(value))
        if inner:
            yield from _leaves(inner, f"{name}.")
        else:
            yield name, value


def _lists_parts(value: Any) -> bool:
    """Whether a list or tuple holds parts of a model, such as (weights, biases), and not chains."""
    if not isinstance(value, list | tuple) or not value:
        return False
    if is_dict(value[0]) or _lists_parts(value[0]):
        return True
    # Chains may differ in length, but parts differ only after the (chain, draw) axes.
    shapes = {tuple(getattr(item, "shape", ())) for item in value}
    return len(shapes) > 1 and len({shape[:2] for shape in shapes}) == 1


def read_dict(data: Any, layout: Layout) -> Group:
    """Label bare (chain, draw, ...) arrays, and join them with the DataArrays."""
    if isinstance(data, xr.Dataset):
        return Group.of(data)
    entries = flatten(data)
    labelled = {name: v for name, v in entries.items() if isinstance(v, xr.DataArray)}
    arrays = {name: v for name, v in entries.items() if name not in labelled}
    n_axes = len(layout.dims)
    if all(array.ndim < n_axes for array in arrays.values()):
        if n_axes == 2 and not labelled and names_chains(arrays, layout):
            return read_columns(arrays, layout)
        axis = chain_axis(layout)
        arrays = {name: np.expand_dims(v, axis) if v.ndim else v for name, v in arrays.items()}
    sampled = {name: array for name, array in arrays.items() if array.ndim >= n_axes}
    _check_sizes(sampled, layout)
    group = label_arrays(sampled, layout.dims)
    if labelled:
        order = [name for name in entries if name in sampled or name in labelled]
        group = _join(group, labelled, order)
    lacking = f"it lacks the dims {listing(layout.dims)}"
    group.unread = {name: lacking for name in arrays if name not in sampled}
    return group


def _check_sizes(arrays: Mapping[Hashable, Any], layout: Layout) -> None:
    shapes = {array.shape[: len(layout.dims)]: name for name, array in arrays.items()}
    if is_in_doubt(layout):
        for name in shapes.values():
            check_layout(f"Variable {name!r}", arrays[name].shape, in_dict=True)
    if len(shapes) > 1:
        found = listing((f"{name!r} has {shape}" for shape, name in shapes.items()), quote=False)
        raise ValueError(f"All variables need the same ({', '.join(layout.dims)}) sizes: {found}.")


def _join(bare: Group, labelled: Mapping[Hashable, xr.DataArray], order: list[Hashable]) -> Group:
    taken = {name for array in labelled.values() for name in (*array.dims, *array.coords)}
    refuse_clashes([name for name in order if name in taken or name in bare.coords])
    own_labels = {name for array in labelled.values() for name in array.coords}
    try:
        parts: list[Any] = [bare.dataset.drop_vars(own_labels, errors="ignore"), labelled]
        return Group.of(xr.merge(parts, join="exact", compat="override")[order])
    except ValueError as error:
        raise ValueError(
            f"The entries {listing(order)} differ in the length or the labels of a dim that they "
            f"share. Cut them to the same draws, or give the dims different names. ({error})"
        ) from error


def _read_chains(data: Sequence[Any], layout: Layout) -> Group:
    chains = [flatten(chain) for chain in data]
    for number, chain in enumerate(chains):
        if odd := chain.keys() ^ chains[0].keys():
            raise ValueError(
                f"Each chain needs the same variables, but only one of the dicts 0 and {number} "
                f"has {listing(sorted(odd, key=str))}."
            )
    joined, numbers = {}, []
    for name in chains[0]:
        arrays = [chain[name] for chain in chains]
        if len(shapes := dict.fromkeys(array.shape for array in arrays)) > 1:
            raise ValueError(
                f"The chains of {name!r} have the shapes {listing(shapes, 5, quote=False)}. "
                "Cut all chains to one length."
            )
        if arrays[0].ndim:
            joined[name] = stacked(arrays)
        else:
            numbers.append(name)
    lengths = (array.shape[1] for array in joined.values())
    # Lone numbers, beside few or no "draws", are the mark of one dict for each draw.
    if numbers and max(lengths, default=0) < len(chains) and not layout.settled:
        raise ValueError(
            "A list needs one dict for each chain, with (draw, ...) arrays, but these dicts hold "
            "single numbers. If each is one draw, with its chain and draw, pass "
            "pd.DataFrame(draws)."
        )
    layout = layout.known()
    _check_sizes(joined, layout)
    group = label_arrays(joined, layout.dims)
    group.unread = dict.fromkeys(numbers, f"it lacks the dims {listing(layout.dims)}")
    return group
