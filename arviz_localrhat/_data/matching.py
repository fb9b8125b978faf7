"""Pair true values with draws by name and coordinate."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .._checks import SelectionError, listing
from .draws import SAMPLE_DIMS, with_sample_dims
from .fits import UNNAMED, as_array, check_layout, groups_of, open_fit, read_group

#: Variables by name: labelled where the user labelled them, bare arrays otherwise.
Values = dict[Hashable, Any]


def by_name(data: Any, group: str = "posterior") -> Values:
    """Split any input into its variables. The one variable of an unnamed array is called None."""
    data = open_fit(data, group)
    if groups_of(data) is not None:
        data = read_group(data, group)
    if isinstance(data, xr.DataArray):
        return {data.name: data}
    if not isinstance(data, Mapping):
        return {None: as_array(data)}
    return {
        name: values
        if isinstance(values, xr.DataArray)
        else as_array(values, f"Values of {name!r}")
        for name, values in data.items()
    }


def pair(
    truth: Values, draws: Values, leading: Sequence[str], sample_dims: Sequence[str] = SAMPLE_DIMS
) -> dict[Hashable, tuple[xr.DataArray, np.ndarray]]:
    """Return each true variable, labelled, with its draws as (*its dims, chain, draw).

    `leading` names the dims that come first in bare arrays of both, before the sample dims.
    Variables that only the draws have are ignored.
    """
    draws = named_like(truth, draws)
    if missing := [name or UNNAMED for name in truth if name not in draws]:
        raise SelectionError(
            f"The draws have no variable {listing(missing)}; they have "
            f"{listing(name or 'an unnamed array' for name in draws)}."
        )
    return {
        name: _pair(name or UNNAMED, values, draws[name], tuple(leading), tuple(sample_dims))
        for name, values in truth.items()
    }


def named_like(truth: Values, draws: Values) -> Values:
    """Match two lone variables if either has no name."""
    if len(truth) == len(draws) == 1 and None in (*truth, *draws):
        return dict(zip(truth, draws.values(), strict=True))
    return draws


def label(name: Hashable, values: Any, leading: Sequence[str] = ()) -> xr.DataArray:
    """Give a bare array ArviZ's default dims."""
    if isinstance(values, xr.DataArray):
        return values
    if values.ndim < len(leading):
        raise ValueError(f"The truth of {name!r} is a scalar, but needs one value per simulation.")
    extra = [f"{name}_dim_{axis}" for axis in range(values.ndim - len(leading))]
    return xr.DataArray(values, dims=[*leading, *extra])


def _pair(
    name: Hashable, truth: Any, draws: Any, leading: tuple[str, ...], sample_dims: tuple[str, ...]
) -> tuple[xr.DataArray, np.ndarray]:
    for what, values in (("truth", truth), ("draws", draws)):
        if values.dtype.kind not in "biuf":
            raise ValueError(f"The {what} of {name!r} has dtype {values.dtype}, not real numbers.")
    if isinstance(draws, xr.DataArray):
        draws, sample = _find_samples(name, draws, sample_dims)
        if not isinstance(truth, xr.DataArray):
            truth = _label_like(name, truth, draws, leading, sample)
        values = _align(name, truth, draws, sample)
    else:
        truth = label(name, truth, leading)
    if missing := [dim for dim in leading if dim not in truth.dims]:
        raise SelectionError(
            f"The truth of {name!r} has no dim {listing(missing)}, only {listing(truth.dims)}."
        )
    ordered = truth.transpose(*leading, ...) if truth.dims[: len(leading)] != leading else truth
    if isinstance(draws, xr.DataArray):
        axes = truth.get_axis_num(ordered.dims)
        return ordered, values.transpose(*axes, -2, -1)
    return ordered, _samples_last(name, ordered.shape, np.asarray(draws), len(leading))


def _find_samples(
    name: Hashable, draws: xr.DataArray, sample_dims: tuple[str, ...]
) -> tuple[xr.DataArray, tuple[Hashable, ...]]:
    """Return the draws and their sample dims: the chain and the draw, or the draw alone."""
    if set(sample_dims) <= set(draws.dims):
        return draws, sample_dims
    if sample_dims[-1] in draws.dims:
        return draws, sample_dims[-1:]
    if "sample" in draws.dims:
        try:
            dataset, _ = with_sample_dims(draws.to_dataset(name="values"), sample_dims)
        except ValueError:
            # A subset of the samples has no chains left, but can still be ranked among.
            return draws, ("sample",)
        return dataset["values"], sample_dims
    raise SelectionError(
        f"The draws of {name!r} have no dim {listing(sample_dims)}, only {listing(draws.dims)}."
    )


def _label_like(
    name: Hashable,
    truth: np.ndarray,
    draws: xr.DataArray,
    leading: tuple[str, ...],
    sample: tuple[Hashable, ...],
) -> xr.DataArray:
    dims = [*leading, *(dim for dim in draws.dims if dim not in (*leading, *sample))]
    if truth.shape != (shape := tuple(draws.sizes.get(dim) for dim in dims)):
        raise ValueError(
            f"The truth of {name!r} has shape {truth.shape}, but its draws have {shape} along "
            f"{listing(dims)}."
        )
    coords = {dim: draws.coords.variables[dim] for dim in dims if dim in draws.coords}
    return xr.DataArray(truth, coords, dims)


def _align(
    name: Hashable, truth: xr.DataArray, draws: xr.DataArray, sample: tuple[Hashable, ...]
) -> np.ndarray:
    if set(truth.dims) != set(draws.dims) - set(sample):
        raise ValueError(
            f"The truth of {name!r} has the dims {listing(truth.dims)}, but its draws have "
            f"{listing(dim for dim in draws.dims if dim not in sample)} besides their samples."
        )
    values = draws.variable.transpose(*truth.dims, *sample).values
    for axis, dim in enumerate(truth.dims):
        wanted, held = truth.get_index(dim), draws.get_index(dim)
        by_label = dim in truth.coords and dim in draws.coords and not wanted.equals(held)
        same_labels = held.is_unique and wanted.is_unique and wanted.isin(held).all()
        if len(wanted) != len(held) or (by_label and not same_labels):
            raise ValueError(
                f"The truth and the draws of {name!r} differ along {dim!r}: {len(wanted):,} labels "
                f"({listing(wanted, 5)}) against {len(held):,} ({listing(held, 5)})."
            )
        if by_label:
            values = values.take(held.get_indexer(wanted), axis)
    return values if len(sample) == 2 else values[..., None, :]


def _samples_last(
    name: Hashable, shape: tuple[int, ...], draws: np.ndarray, n_leading: int
) -> np.ndarray:
    n_sample = draws.ndim - len(shape)
    if (
        n_sample not in (1, 2)
        or draws.shape[:n_leading] + draws.shape[n_leading + n_sample :] != shape
    ):
        start = "sim, " * n_leading
        raise ValueError(
            f"The truth of {name!r} has shape {shape} and its draws {draws.shape}. The draws must "
            f"be ({start}chain, draw, ...) or ({start}draw, ...)."
        )
    if n_sample == 1:
        draws = np.expand_dims(draws, n_leading)
    check_layout(f"Variable {name!r}", draws.shape[n_leading:])
    return np.moveaxis(draws, (n_leading, n_leading + 1), (-2, -1))
