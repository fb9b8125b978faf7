"""Arrays that are put together each time they are used, so that no copy of a whole fit is held."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from ..lazy import is_lazy


def taken(values: np.ndarray, rows: np.ndarray) -> Any:
    """Return ``values[rows]``, deferred."""
    return _deferred(functools.partial(values.take, rows), rows.shape, values.dtype)


def stacked(arrays: Sequence[Any]) -> Any:
    """Return ``np.stack(arrays)``, deferred."""
    if any(map(is_lazy, arrays)) or any(array.dtype != arrays[0].dtype for array in arrays):
        return np.stack(arrays)
    shape = (len(arrays), *arrays[0].shape)
    return _deferred(functools.partial(np.array, arrays), shape, arrays[0].dtype)


def _deferred(make: Callable[[], np.ndarray], shape: tuple[int, ...], dtype: np.dtype) -> Any:
    return indexing.LazilyIndexedArray(_Recipe(make, shape, dtype))


class _Recipe(BackendArray):
    """xarray's interface for values that are read on demand, as from a file."""

    def __init__(
        self, make: Callable[[], np.ndarray], shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self._make, self.shape, self.dtype = make, shape, dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        # The usual case, for which the adapter would cost more than the values do.
        if isinstance(key, indexing.BasicIndexer):
            return np.asarray(self._make()[key.tuple])
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, self._make().__getitem__
        )
