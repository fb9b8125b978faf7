"""The one bridge from labelled data to the array code, eager or lazy."""

import functools
import math
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .._core.batch import BATCH_DRAWS, Batch, BatchFunction, Columns, map_batches
from .._core.threads import serial
from .draws import Draws
from .labelled import Field
from .lazy import compute, is_lazy, whole_chains

_JOINED_DRAWS = 2**20


def apply(
    draws: Draws, function: BatchFunction, *, maxima: Collection[str] = (), effort: int = 1
) -> dict[str, Field]:
    """Apply `function` to every parameter, as `map_batches` does. Lazy data stays lazy."""
    fields: dict[str, Field] = {}
    for names, columns in _run(draws, function, maxima, effort):
        for column, values in columns.items():
            parts = {names[0]: values} if len(names) == 1 else draws.unflatten(values, names)
            fields.setdefault(column, {}).update(parts)
    return fields


def measure(draws: Draws, functions: Sequence[BatchFunction], *, effort: int = 1) -> Columns:
    """Return the columns of all `functions`, flat over the parameters, from one pass."""
    function = functools.partial(_all_columns, functions)
    if draws.is_lazy:
        # Each column would be a task of its own for every chunk, so they travel as records.
        packed = compute(list(_run(draws, functools.partial(_as_records, function), (), effort)))
        parts = [(names, _as_columns(columns["records"])) for names, columns in packed]
    else:
        parts = list(_run(draws, function, (), effort))
    joined = {
        # Popped, so that the parts are freed as the whole is built.
        column: np.concatenate(
            [_flat(draws, names, columns.pop(column)) for names, columns in parts]
        )
        for column in list(parts[0][1])
    }
    done = [name for names, _ in parts for name in names]
    if done == list(draws.names):
        return joined
    place = {name: number for number, name in enumerate(draws.names)}
    variable_of = np.repeat([place[n] for n in done], [math.prod(draws.shapes[n]) for n in done])
    order = np.argsort(variable_of, kind="stable")
    return {column: values[order] for column, values in joined.items()}


def all_nan(draws: Draws, tail: tuple[int, ...] = ()) -> Field:
    """Return the field of a statistic that cannot be computed."""
    return {name: np.full(shape + tail, np.nan) for name, shape in draws.shapes.items()}


def elementwise(function: Callable[[np.ndarray], np.ndarray], values: Any) -> Any:
    """Apply a float function to a number, an array, or each variable of labelled data."""
    if isinstance(values, xr.Dataset | xr.DataArray):
        return xr.apply_ufunc(function, values, dask="parallelized", output_dtypes=[float])
    result = function(np.asarray(values, float))
    return result if np.ndim(result) else float(result)


def _flat(draws: Draws, names: list[Hashable], values: np.ndarray) -> np.ndarray:
    n_leading = len(draws.shapes[names[0]]) if len(names) == 1 else 1
    return values.reshape(math.prod(values.shape[:n_leading]), *values.shape[n_leading:])


def _all_columns(functions: Sequence[BatchFunction], batch: Batch) -> Columns:
    return {name: values for function in functions for name, values in function(batch).items()}


def _as_records(function: BatchFunction, batch: Batch) -> Columns:
    columns = function(batch)
    fields = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    records = np.empty(batch.n_parameters, fields)
    for name, values in columns.items():
        records[name] = values
    return {"records": records}


def _as_columns(records: np.ndarray) -> Columns:
    return {name: records[name] for name in records.dtype.names or ()}


def _run(
    draws: Draws, function: BatchFunction, maxima: Collection[str], effort: int
) -> Iterator[tuple[list[Hashable], Columns]]:
    run = functools.partial(map_batches, function, maxima=maxima, effort=effort)
    for names, array in _joined_variables(draws):
        yield names, _run_lazily(run, whole_chains(array)) if is_lazy(array) else run(array)


def _joined_variables(draws: Draws) -> Iterator[tuple[list[Hashable], Any]]:
    """Yield (..., chain, draw) arrays. Small variables are joined, to share one call's cost."""
    waiting: dict[np.dtype, dict[Hashable, np.ndarray]] = {}
    held: dict[np.dtype, int] = {}

    def joined(dtype: np.dtype) -> tuple[list[Hashable], np.ndarray]:
        arrays = waiting.pop(dtype)
        del held[dtype]
        if len(arrays) == 1:
            return list(arrays), next(iter(arrays.values()))
        rows = [array.reshape(-1, *draws.core_shape) for array in arrays.values()]
        return list(arrays), np.concatenate(rows)

    for name in draws.names:
        array = draws.core_last(name)
        if is_lazy(array) or array.size > 2 * BATCH_DRAWS:
            yield [name], array
            continue
        waiting.setdefault(array.dtype, {})[name] = array
        held[array.dtype] = held.get(array.dtype, 0) + array.size
        if held[array.dtype] >= _JOINED_DRAWS:
            yield joined(array.dtype)
    yield from map(joined, list(waiting))


def _run_lazily(run: Callable[[np.ndarray], Columns], array: Any) -> Columns:
    layout = run(np.empty((0, *array.shape[-2:])))
    new_dims = [
        {f"{name}_{axis}": size for axis, size in enumerate(column.shape[1:])}
        for name, column in layout.items()
    ]
    dims = [f"axis_{axis}" for axis in range(array.ndim)]
    outputs = xr.apply_ufunc(
        functools.partial(_task, run, list(layout)),
        xr.Variable(dims, array),
        input_core_dims=[dims[-2:]],
        output_core_dims=[list(sizes) for sizes in new_dims],
        dask="parallelized",
        output_dtypes=[column.dtype for column in layout.values()],
        dask_gufunc_kwargs={"output_sizes": {d: n for s in new_dims for d, n in s.items()}},
    )
    outputs = outputs if len(layout) > 1 else [outputs]
    return {name: output.data for name, output in zip(layout, outputs, strict=True)}


def _task(run: Callable[[np.ndarray], Columns], names: list[str], array: Any) -> Any:
    # Dask already runs one task per core.
    with serial():
        columns = run(np.asarray(array))
    return tuple(columns[name] for name in names) if len(names) > 1 else columns[names[0]]
