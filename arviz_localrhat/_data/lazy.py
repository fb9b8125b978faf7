"""All that knows dask, which is imported only when the user's data already uses it."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

_TASK_BYTES = 2**25
_PASS_BYTES = 3 * _TASK_BYTES


def is_lazy(array: Any) -> bool:
    """Whether `array` is a dask array."""
    return hasattr(array, "__dask_graph__")


def whole_chains(array: Any) -> Any:
    """Rechunk (..., chain, draw) values so that each chunk holds all draws of its parameters.

    A store chunked by draw has a piece of every parameter in every chunk, and dask would hold all
    of it at once. Such a store is read several times instead, each time for some parameters.
    """
    widths = [max(sizes) for sizes in array.chunks[:-2]]
    held = math.prod(widths) * math.prod(array.shape[-2:]) * array.dtype.itemsize
    if held > 2 * _TASK_BYTES and math.prod(array.numblocks[-2:]) > 1 and _is_large_store(array):
        return _in_passes(array, widths, held)
    if held >= _TASK_BYTES // 4:
        return array.rechunk({array.ndim - 2: -1, array.ndim - 1: -1})
    return array.rechunk(("auto",) * len(widths) + (-1, -1), block_size_limit=_TASK_BYTES)


def _is_large_store(array: Any) -> bool:
    # Data persisted on a cluster is in memory already, and only the cluster can read it.
    cluster = sys.modules.get("distributed")
    persisted = cluster is not None and cluster.futures_of(array)
    return array.ndim > 2 and array.nbytes > 2 * _PASS_BYTES and not persisted


def _in_passes(array: Any, widths: list[int], held: int) -> Any:
    import dask.array

    axis = int(np.argmax(widths))
    widths[axis] = math.ceil(widths[axis] / math.ceil(held / _PASS_BYTES))
    name, meta = f"passes-{array.name}", np.empty((0,) * array.ndim, array.dtype)
    return dask.array.from_array(_Reader(array), (*widths, -1, -1), name=name, meta=meta)


class _Reader:
    """Hides an array's graph from dask, so that no pass keeps a chunk for another."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self.shape, self.dtype, self.ndim = array.shape, array.dtype, array.ndim

    def __getitem__(self, key: Any) -> np.ndarray:
        part = self._array[key]
        # Filled chunk by chunk, and in the usual order of a fit: parameters last.
        values = np.empty(part.shape[-2:] + part.shape[:-2], part.dtype)
        values = np.moveaxis(values, (0, 1), (-2, -1))
        part.store(values, lock=False, scheduler="synchronous")
        return values


def map_values(
    function: Callable[..., np.ndarray], *arrays: Any, dtype: Any, whole: Any = None
) -> Any:
    """Apply an elementwise function, lazily if any input is. It gets a `whole` vector last."""
    vectors = () if whole is None else (whole,)
    if not any(map(is_lazy, (*arrays, *vectors))):
        return function(*arrays, *vectors)
    import dask.array

    # As a keyword, the vector would get a graph of its own, and be computed again for each use.
    axes = tuple(range(np.ndim(arrays[0])))
    indexed = [(array, axes) for array in arrays] + [(vector, (-1,)) for vector in vectors]
    arguments = [part for values, index in indexed for part in (dask.array.asarray(values), index)]
    meta = np.empty((0,) * len(axes), dtype)
    return dask.array.blockwise(function, axes, *arguments, concatenate=True, meta=meta)


def compute(nested: Any) -> Any:
    """Compute the arrays in nested lists and dicts, in one pass over the data that they share."""
    if not _holds_lazy(nested):
        return nested
    import dask

    return dask.compute(nested)[0]


def _holds_lazy(nested: Any) -> bool:
    if isinstance(nested, dict):
        nested = list(nested.values())
    return any(map(_holds_lazy, nested)) if isinstance(nested, list | tuple) else is_lazy(nested)
