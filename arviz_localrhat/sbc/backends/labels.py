"""Put a model's dims and coords on a backend's bare arrays."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .protocol import Arrays, Backend


def public_name(name: str) -> str:
    """Return a name that a DataTree can hold."""
    return name.replace("/", "_")


class Labeller:
    """Makes Datasets, with the indexes built once for each layout."""

    def __init__(self, backend: Backend) -> None:
        self._dims, self._coords = backend.dims, backend.coords
        self._templates: dict[Any, xr.Dataset] = {}

    def __call__(self, arrays: Arrays, leading: int = 0) -> xr.Dataset:
        """Label arrays whose first `leading` axes are the chain and the draw."""
        layout = (leading, *((name, values.shape) for name, values in arrays.items()))
        if layout not in self._templates:
            self._templates[layout] = _template(arrays, self._dims, self._coords, leading)
        renamed = {public_name(name): values for name, values in arrays.items()}
        return self._templates[layout].copy(data=renamed)


#: A worker unpickles its calibration anew for each simulation, but keeps the backend.
labeller_of: Callable[..., Labeller] = functools.lru_cache(4)(Labeller)


def _template(
    arrays: Arrays, named: Mapping[str, Any], labels: Mapping[Any, Any], leading: int
) -> xr.Dataset:
    taken = {"chain", "draw", "sim", *map(public_name, arrays)}
    variables = {}
    coords: dict[Any, np.ndarray] = {}
    for name, values in arrays.items():
        dims = ["chain", "draw"][:leading]
        coords |= {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=False)}
        wanted = named.get(name, ())
        for axis, size in enumerate(values.shape[leading:]):
            dim = wanted[axis] if axis < len(wanted) else None
            index = _index(labels.get(dim), size)
            fits = len(index) == size == len(coords.get(dim, index))
            if dim is None or dim in taken or dim in dims or not fits:
                dim, index = f"{name}_dim_{axis}", np.arange(size)
            dims.append(public_name(dim))
            coords[dims[-1]] = index
        variables[public_name(name)] = (dims, np.broadcast_to(0.0, values.shape))
    return xr.Dataset(variables, coords)


def _index(labels: Any, size: int) -> np.ndarray:
    if labels is None:
        return np.arange(size)
    return pd.Index(list(labels), tupleize_cols=False).to_numpy()
