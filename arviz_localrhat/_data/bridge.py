"""The one bridge from labelled data to the array code, eager or lazy."""

import contextlib
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .._core.blocks import BLOCK_DRAWS, BlockFunction, map_blocks
from .._core.threads import serial
from .draws import Draws
from .labelled import Field
from .lazy import is_lazy, whole_chains

_BATCH_DRAWS = 2**19


def apply(
    draws: Draws,
    function: BlockFunction,
    tail: tuple[int, ...] = (),
    *,
    maxima: Sequence[int] = (),
    effort: int = 1,
) -> tuple[Field, list[Any]]:
    """Apply `function` to every parameter, as `map_blocks` does.

    Returns its first output as a field, and each of the `maxima` over all parameters.
    """
    field: Field = {}
    tops: list[Any] = [np.full(length, -np.inf) for length in maxima]
    run = functools.partial(map_blocks, function, tails=[tail], maxima=maxima, effort=effort)
    for names, array in _batches(draws):
        values, *batch_tops = _through_xarray(run, array, [tail, *((n,) for n in maxima)])
        if math.prod(array.shape[:-2]):
            axes = tuple(range(array.ndim - 2))
            tops = [np.maximum(a, b.max(axes)) for a, b in zip(tops, batch_tops, strict=True)]
        if len(names) == 1:
            field[names[0]] = values
            continue
        start = 0
        for name in names:
            stop = start + math.prod(draws.shapes[name])
            field[name] = values[start:stop].reshape(draws.shapes[name] + tail)
            start = stop
    return field, tops


def all_nan(draws: Draws, tail: tuple[int, ...] = ()) -> Field:
    """Return the field of a statistic that cannot be computed."""
    return {name: np.full(shape + tail, np.nan) for name, shape in draws.shapes.items()}


def elementwise(function: Callable[[np.ndarray], np.ndarray], values: Any) -> Any:
    """Apply a float function to a number, an array, or each variable of labelled data."""
    if isinstance(values, xr.Dataset | xr.DataArray):
        return xr.apply_ufunc(function, values, dask="parallelized", output_dtypes=[float])
    result = function(np.asarray(values, float))
    return result if np.ndim(result) else float(result)


def _batches(draws: Draws) -> Iterator[tuple[list[Hashable], Any]]:
    """Yield (..., chain, draw) arrays. Small variables are joined, to share one call's cost."""
    waiting: dict[np.dtype, dict[Hashable, np.ndarray]] = {}
    held: dict[np.dtype, int] = {}

    def joined(dtype: np.dtype) -> tuple[list[Hashable], np.ndarray]:
        arrays = waiting.pop(dtype)
        del held[dtype]
        if len(arrays) == 1:
            return list(arrays), *arrays.values()  # type: ignore[return-value]
        rows = [array.reshape(-1, *draws.core_shape) for array in arrays.values()]
        return list(arrays), np.concatenate(rows)

    for name in draws.names:
        array = draws.core_last(name)
        if is_lazy(array):
            yield [name], whole_chains(array)
        elif array.size > 2 * BLOCK_DRAWS:
            yield [name], array
        else:
            waiting.setdefault(array.dtype, {})[name] = array
            held[array.dtype] = held.get(array.dtype, 0) + array.size
            if held[array.dtype] >= _BATCH_DRAWS:
                yield joined(array.dtype)
    yield from map(joined, list(waiting))


def _through_xarray(
    run: Callable[[np.ndarray], tuple[np.ndarray, ...]], array: Any, tails: list[tuple[int, ...]]
) -> list[Any]:
    dims = [f"axis_{axis}" for axis in range(array.ndim)]
    new = [{f"new_{i}_{axis}": n for axis, n in enumerate(tail)} for i, tail in enumerate(tails)]
    outputs = xr.apply_ufunc(
        functools.partial(_call, run, is_lazy(array)),
        xr.Variable(dims, array),
        input_core_dims=[dims[-2:]],
        output_core_dims=[list(sizes) for sizes in new],
        dask="parallelized",
        output_dtypes=[float] * len(tails),
        dask_gufunc_kwargs={"output_sizes": {dim: n for s in new for dim, n in s.items()}},
    )
    return [output.data for output in (outputs if len(tails) > 1 else [outputs])]


def _call(run: Callable[[np.ndarray], tuple[np.ndarray, ...]], in_dask: bool, array: Any) -> Any:
    # Dask already runs one task per core.
    with serial() if in_dask else contextlib.nullcontext():
        outputs = run(np.asarray(array))
    return outputs if len(outputs) > 1 else outputs[0]
