"""Pair true values with draws by name and coordinate."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from .._checks import SelectionError, listing
from .draws import SAMPLE_DIMS, Draws, FitLike
from .fit import Fit, read_fit
from .fits import groups_of, open_fit, read_group
from .readers.arrays import UNNAMED, as_array, check_layout
from .readers.dicts import flatten
from .sample_dims import with_sample_dims

#: Variables by name: labelled where the user labelled them, bare arrays otherwise.
Values: TypeAlias = dict[Hashable, Any]


class Truth(NamedTuple):
    """A true variable with its dims. A DataArray would cost more than ranking it does."""

    values: np.ndarray
    dims: tuple[Hashable, ...]
    #: For the dims that have any.
    labels: dict[Hashable, np.ndarray]
    #: What the user gave, if it was labelled: it may have further coordinates.
    given: xr.DataArray | None = None

    @property
    def dtype(self) -> np.dtype:
        """The type of the values."""
        return self.values.dtype

    @property
    def coords(self) -> Mapping[Hashable, Any]:
        """All the coordinates, for a DataArray."""
        return self.labels if self.given is None else self.given.coords

    def as_dataarray(self) -> xr.DataArray:
        """Return the same as a DataArray."""
        return (
            xr.DataArray(self.values, self.labels, self.dims) if self.given is None else self.given
        )


#: Each true variable, with its draws as (*its dims, chain, draw).
Pairs: TypeAlias = dict[Hashable, tuple[Truth, np.ndarray]]


class _Samples(NamedTuple):
    """The labelled draws of one variable, as (*dims, chain, draw)."""

    values: np.ndarray
    dims: tuple[Hashable, ...]
    labels: dict[Hashable, np.ndarray]

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype


def by_name(data: Any, group: str = "posterior") -> Values:
    """Split any input into its variables. The one variable of an unnamed array is called None."""
    if isinstance(data, dict):
        return flatten(data)
    data = open_fit(data)
    if groups_of(data) is not None:
        data = read_group(data, group)
    if isinstance(data, xr.DataArray):
        return {data.name: data}
    return flatten(data) if isinstance(data, Mapping) else {None: as_array(data)}


def pair_fit(
    truth: Values, fit: FitLike, group: str = "posterior", sample_dims: Sequence[str] = SAMPLE_DIMS
) -> tuple[Pairs, Mapping[str, np.ndarray]]:
    """Pair one simulation's truth with its fit, and return the sampler's statistics too."""
    if _needs_truth_to_read(fit, sample_dims):
        return pair(truth, by_name(fit, group), [], sample_dims), {}
    if not isinstance(fit, Fit):
        names: Any = None if None in truth else list(truth)
        dims = None if tuple(sample_dims) == SAMPLE_DIMS else sample_dims
        fit = read_fit(fit, group, names, sample_dims=dims)
    return pair(truth, _samples_of(fit.draws), []), fit.stats


def pair(
    truth: Values, draws: Values, leading: Sequence[str], sample_dims: Sequence[str] = SAMPLE_DIMS
) -> Pairs:
    """Pair each true variable with its draws. Variables that only the draws have are ignored.

    `leading` names the dims that come first in bare arrays of both, before the sample dims.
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


def label(name: Hashable, values: Any, leading: tuple[str, ...] = ()) -> Truth:
    """Put the `leading` dims of a truth first. A bare array gets ArviZ's default dims."""
    if isinstance(values, Truth):
        return values
    if isinstance(values, xr.DataArray):
        if missing := [dim for dim in leading if dim not in values.dims]:
            raise SelectionError(
                f"The truth of {name!r} has no dim {listing(missing)}, only {listing(values.dims)}."
            )
        if values.dims[: len(leading)] != leading:
            values = values.transpose(*leading, ...)
        return Truth(values.values, values.dims, _labels_of(values, values.dims), values)
    if values.ndim < len(leading):
        raise ValueError(f"The truth of {name!r} is a scalar, but needs one value per simulation.")
    extra = [f"{name}_dim_{axis}" for axis in range(values.ndim - len(leading))]
    return Truth(np.asarray(values), (*leading, *extra), {})


def without_sample_coords(truth: Values) -> Values:
    """Drop the scalar coordinates that remain when a truth is picked from a set of draws."""
    cleaned = dict(truth)
    for name, values in truth.items():
        if isinstance(values, xr.DataArray):
            left_over = {*SAMPLE_DIMS, "sample"}.intersection(values.coords) - set(values.dims)
            cleaned[name] = values.drop_vars(left_over) if left_over else values
    return cleaned


def _needs_truth_to_read(fit: Any, sample_dims: Sequence[str]) -> bool:
    """Whether the draws may lack a chain axis, which only the truth's shape or dims can tell."""
    if isinstance(fit, xr.Dataset):
        return not set(sample_dims) <= set(fit.dims)
    if isinstance(fit, list | tuple) and not hasattr(fit, "_asdict"):
        return not fit or isinstance(fit[0], int | float | list | tuple | np.ndarray | np.generic)
    if isinstance(fit, dict):
        return not isinstance(fit.get("posterior"), Mapping)
    if isinstance(fit, xr.DataTree | pd.DataFrame):
        return False
    return hasattr(fit, "__array__") and not hasattr(fit, "columns")


def _samples_of(draws: Draws) -> Values:
    return {
        name: _Samples(
            np.asarray(draws.core_last(name)),
            dims,
            {dim: draws.coordinate(dim) for dim in dims if draws.has_labels(dim)},
        )
        for name, dims in draws.dims.items()
    }


def _pair(
    name: Hashable, truth: Any, draws: Any, leading: tuple[str, ...], sample_dims: tuple[str, ...]
) -> tuple[Truth, np.ndarray]:
    for what, values in (("truth", truth), ("draws", draws)):
        if values.dtype.kind not in "biuf":
            raise ValueError(f"The {what} of {name!r} has dtype {values.dtype}, not real numbers.")
    if isinstance(draws, xr.DataArray):
        draws = _find_samples(name, draws, sample_dims)
    if isinstance(draws, _Samples) and not isinstance(truth, xr.DataArray | Truth):
        truth = _label_like(name, truth, draws, leading)
        return truth, _in_order(draws, truth.dims)
    truth = label(name, truth, leading)
    if isinstance(draws, _Samples):
        return truth, _align(name, truth, draws)
    return truth, _samples_last(name, truth.values.shape, np.asarray(draws), len(leading))


def _find_samples(name: Hashable, draws: xr.DataArray, sample_dims: tuple[str, ...]) -> _Samples:
    """Find the sample dims: the chain and the draw, or the draw alone."""
    if set(sample_dims) <= set(draws.dims):
        sample = sample_dims
    elif sample_dims[-1] in draws.dims:
        sample = sample_dims[-1:]
    elif "sample" in draws.dims:
        try:
            dataset, _ = with_sample_dims(draws.to_dataset(name="values"), sample_dims)
            draws, sample = dataset["values"], sample_dims
        except ValueError:
            # A subset of the samples has no chains left, but can still be ranked among.
            sample = ("sample",)
    else:
        raise SelectionError(
            f"The draws of {name!r} have no dim {listing(sample_dims)}, only {listing(draws.dims)}."
        )
    dims = tuple(dim for dim in draws.dims if dim not in sample)
    values = draws.variable.transpose(*dims, *sample).values
    values = values if len(sample) == 2 else values[..., None, :]
    return _Samples(values, dims, _labels_of(draws, dims))


def _labels_of(array: xr.DataArray, dims: tuple[Hashable, ...]) -> dict[Hashable, np.ndarray]:
    coords = array.coords.variables if dims else {}
    return {dim: coords[dim].values for dim in dims if dim in coords}


def _label_like(
    name: Hashable, truth: np.ndarray, draws: _Samples, leading: tuple[str, ...]
) -> Truth:
    dims = (*leading, *(dim for dim in draws.dims if dim not in leading))
    sizes = dict(zip(draws.dims, draws.values.shape, strict=False))
    if truth.shape != (shape := tuple(sizes.get(dim) for dim in dims)):
        raise ValueError(
            f"The truth of {name!r} has shape {truth.shape}, but its draws have {shape} along "
            f"{listing(dims)}."
        )
    return Truth(np.asarray(truth), dims, draws.labels)


def _in_order(draws: _Samples, dims: tuple[Hashable, ...]) -> np.ndarray:
    return draws.values.transpose(*map(draws.dims.index, dims), -2, -1)


def _align(name: Hashable, truth: Truth, draws: _Samples) -> np.ndarray:
    if set(truth.dims) != set(draws.dims):
        raise ValueError(
            f"The truth of {name!r} has the dims {listing(truth.dims)}, but its draws have "
            f"{listing(draws.dims)} besides their samples."
        )
    values = _in_order(draws, truth.dims)
    for axis, dim in enumerate(truth.dims):
        wanted: Any = truth.labels.get(dim, range(truth.values.shape[axis]))
        held: Any = draws.labels.get(dim, range(values.shape[axis]))
        by_label = dim in truth.labels and dim in draws.labels
        if len(wanted) == len(held) and (not by_label or np.array_equal(wanted, held)):
            continue
        index = pd.Index(held)
        places = index.get_indexer(pd.Index(wanted)) if index.is_unique else np.array([-1])
        if not by_label or not np.array_equal(np.sort(places), np.arange(len(held))):
            raise ValueError(
                f"The truth and the draws of {name!r} differ along {dim!r}: {len(wanted):,} labels "
                f"({listing(wanted, 5)}) against {len(held):,} ({listing(held, 5)})."
            )
        values = values.take(places, axis)
    return values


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
    own_axes = range(n_leading + 2, draws.ndim)
    return draws.transpose(*range(n_leading), *own_axes, n_leading, n_leading + 1)
