"""A few sums over simulated data, which change when the data does."""

import contextlib
import dataclasses
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd


def digest(data: Any) -> list[float]:
    """Return the count of the numbers in `data`, their absolute sum, and a sum weighted by place.

    Sums, unlike a hash, allow for the last bits of another machine. Lone strings are left out,
    since they may name temporary files, and so are objects of unknown kinds.
    """
    values = np.concatenate([np.empty(0), *_numbers(data)], dtype=float)
    finite = np.where(np.isfinite(values), values, 0)
    weights = np.arange(1, len(values) + 1) / max(len(values), 1)
    with np.errstate(over="ignore", invalid="ignore"):
        return [len(values), float(np.abs(finite).sum()), float((finite * weights).sum())]


def same_digest(one: list[float], other: list[float]) -> bool:
    """Whether two digests may come from the same data. An empty one is unknown."""
    if not one or not other:
        return True
    return one[0] == other[0] and np.allclose(one, other, 0, 1e-7 * one[1], equal_nan=True)


def _numbers(data: Any) -> Iterator[np.ndarray]:
    if isinstance(data, pd.DataFrame):
        data = [column for _, column in data.items()]
    elif isinstance(data, types.SimpleNamespace):
        data = vars(data)
    elif dataclasses.is_dataclass(data) and not isinstance(data, type):
        data = {field.name: getattr(data, field.name, None) for field in dataclasses.fields(data)}
    if isinstance(data, Mapping):
        data = [data[key] for key in sorted(data, key=str)]
    if isinstance(data, tuple | list):
        for part in data:
            yield from _numbers(part)
    elif isinstance(data, int | float) or hasattr(data, "__array__"):
        # A tensor on a GPU or in a graph refuses to be an array.
        with contextlib.suppress(TypeError, RuntimeError):
            yield from _array_numbers(np.ravel(np.asarray(data)))


def _array_numbers(values: np.ndarray) -> Iterator[np.ndarray]:
    if values.dtype.kind in "biuf":
        yield values
    elif values.dtype.kind == "c":
        yield from (values.real, values.imag)
    elif values.dtype.names:
        yield from _numbers([values[name] for name in values.dtype.names])
    elif values.dtype.kind != "O" or all(isinstance(value, str) for value in values):
        # Categories and dates count by which of them are equal.
        yield pd.factorize(values)[0]
    else:
        yield from _numbers([value for value in values if isinstance(value, np.ndarray | float)])
