"""Bare arrays, and how they get their dims."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..._checks import listing
from ..group import Group
from ..lazy import is_lazy
from .source import Layout, Source, index_origin

#: What ArviZ calls the variable of an array without a name.
UNNAMED = "x"


def open_array(values: object) -> Source:
    """Open a (chain, draw, ...) array. A vector is one chain."""
    return Source({}, functools.partial(_read_array, values), "array")


def _read_array(values: object, layout: Layout) -> Group:
    array = as_array(values)
    if array.ndim == 0 or (array.dtype == object and not isinstance(values, np.ndarray)):
        raise TypeError(
            f"Cannot read draws from this {type(values).__name__!r}. Pass a fit, a Dataset, a "
            "DataArray, a table, a dict of arrays, a path or a (chain, draw, ...) array of numbers."
        )
    if array.ndim < len(layout.dims):
        array = np.expand_dims(array, chain_axis(layout))
    if is_in_doubt(layout):
        check_layout("The array", array.shape)
    group = label_arrays({UNNAMED: array}, layout.dims)
    # `coords` selects from an array by position, unless the user counts from 1.
    counted = [dim for dim in group.coords if dim not in layout.dims] if index_origin() else []
    return Group(group.variables, {dim: group.coords[dim] for dim in counted})


def as_array(values: Any, what: str = "The draws") -> Any:
    """Return a NumPy or dask array, with NaN for masked values."""
    if is_lazy(values):
        return values
    try:
        array = np.ma.asarray(values) if isinstance(values, list | tuple) else np.asanyarray(values)
    except ValueError as error:
        raise ValueError(
            f"{what} do not form a regular array. Cut all chains to one length."
        ) from error
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{what} cannot be made a NumPy array: {error}") from error
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if np.ma.is_masked(array) and array.dtype.kind in "biuf":
        return np.where(np.ma.getmaskarray(array), np.nan, np.ma.getdata(array))
    return np.asarray(array)


def label_arrays(
    arrays: Mapping[Hashable, Any],
    sample_dims: Sequence[str],
    own_dims: Mapping[Hashable, Sequence[str]] | None = None,
) -> Group:
    """Name and number the axes as ArviZ does. `own_dims` names some after the sample dims."""
    variables: dict[Hashable, xr.Variable] = {}
    for name, array in arrays.items():
        dims = (*sample_dims, *own_dims.get(name, ())) if own_dims else tuple(sample_dims)
        if array.ndim > len(dims):
            dims += tuple(f"{name}_dim_{axis}" for axis in range(array.ndim - len(dims)))
        variables[name] = xr.Variable(dims, array)
    coords: dict[Hashable, np.ndarray] = {}
    group, origin = Group(variables, coords), index_origin()
    coords.update({dim: np.arange(origin, origin + n) for dim, n in group.sizes.items()})
    refuse_clashes([dim for dim in coords if dim in variables])
    return group


def refuse_clashes(names: Sequence[Hashable]) -> None:
    """Refuse variables that are called like a dim, which xarray would take for its labels."""
    if names:
        raise ValueError(
            f"The variable {listing(names)} has the name of a dim or a coordinate, so it cannot be "
            "checked. Rename it, or leave it out if it only holds labels. If the draws have no "
            'named dims, you can call those otherwise: sample_dims=("chain_id", "draw_id").'
        )


def chain_axis(layout: Layout) -> int:
    """Return the axis of a bare array that counts chains."""
    return int(layout.dims == ("draw", "chain"))


def is_in_doubt(layout: Layout) -> bool:
    """Whether the first two axes may be other than the chains and the draws."""
    return len(layout.dims) == 2 and not layout.settled and chain_axis(layout) == 0


def check_layout(what: str, shape: tuple[int, ...], in_dict: bool = False) -> None:
    """Refuse a bare array that may as well be (draw, chain, ...)."""
    if not shape[0] > shape[1] > 1:
        return
    line = "{{name: {} for name, v in draws.items()}}" if in_dict else "{}"
    array = "v" if in_dict else "draws"
    swapped = line.format(f"np.swapaxes({array}, 0, 1)")
    extra = f'*(f"{{name}}_dim_{{i}}" for i in range({array}.ndim - 2))'
    if not in_dict:
        extra = ", ".join(f'"{UNNAMED}_dim_{axis}"' for axis in range(len(shape) - 2))
    dims = ", ".join(filter(None, ['"chain", "draw"', extra]))
    named = line.format(f"xr.DataArray({array}, dims=[{dims}])")
    raise ValueError(
        f"{what} has shape {shape}: more chains than draws, in the expected layout "
        "(chain, draw, ...). Swap the axes, or confirm them with named dims.\n"
        f"If it is {shape[1]:,} chains of {shape[0]:,} draws, pass\n    {swapped}\n"
        f"If it is {shape[0]:,} chains of {shape[1]:,} draws, give superchain_ids, or pass"
        f"\n    {named}\n"
        "If its chains were joined into one axis, as by NumPyro's get_samples() or CmdStanPy's "
        "stan_variables(), pass the fit itself."
    )
