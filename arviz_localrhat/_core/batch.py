"""Walk over any number of parameters in batches that fit the cache, sorting each batch once."""

import functools
import math
import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .midranks import doubled_midranks
from .ordering import pool_and_order
from .threads import get_num_threads, run_jobs, slices

Shared = TypeVar("Shared")

#: Told how many parameters each finished batch held.
on_progress: ContextVar[Callable[[int], object] | None] = ContextVar("on_progress", default=None)

BATCH_DRAWS = 2**17
# The sort needs 13 to 29 bytes a draw, so all threads together stay under 250 MB for it.
_DRAWS_IN_FLIGHT = 2**23
_KEPT_BYTES = 40 * 2**20


def once(function: "Callable[..., Shared]") -> "Callable[..., Shared]":
    """Keep the result of ``function(batch, *arguments)`` on the batch, for all that need it.

    `functools.cached_property` would not do: on Python 3.11 all threads share its lock.
    """

    @functools.wraps(function)
    def cached(batch: "Batch", *arguments: Hashable) -> Shared:
        key = function, *arguments
        if key not in batch.cache:
            batch.cache[key] = function(batch, *arguments)
        return batch.cache[key]

    return cached


class Batch:
    """The draws of a few parameters, sorted."""

    def __init__(self, values: np.ndarray) -> None:
        #: (parameter, chain, draw), in the user's dtype and memory layout.
        self.values = values
        self.n_parameters, self.n_chains, self.n_draws = values.shape
        self.size = self.n_chains * self.n_draws
        self._pooled, self.ordering = pool_and_order(values)
        self.cache: dict[Any, Any] = {}

    @property
    @once
    def ranks(self) -> np.ndarray:
        """(parameter, draw index): the draws below each draw, plus those not above it."""
        return doubled_midranks(self.ordering)

    @property
    @once
    def floats(self) -> np.ndarray:
        """(parameter, draw index): the values as contiguous float64. Not to be written to."""
        if self.values.dtype.kind == "f" and self.values.dtype.itemsize <= 8:
            return self._pooled
        with np.errstate(over="ignore"):
            return self.values.astype(float, order="C").reshape(self.n_parameters, self.size)

    def largest_of(self, n_lowest: np.ndarray) -> np.ndarray:
        """Return the largest of each parameter's `n_lowest` draws."""
        rows = np.arange(self.n_parameters)
        return self.floats[rows, self.ordering.index[rows, n_lowest.astype(np.int64) - 1]]


#: Named results, each with the parameter as its first axis.
Columns: TypeAlias = dict[str, np.ndarray]
BatchFunction: TypeAlias = Callable[[Batch], Columns]


def map_batches(
    function: BatchFunction, draws: np.ndarray, *, maxima: Collection[str] = (), effort: int = 1
) -> Columns:
    """Apply `function` to (..., chain, draw) values. Its columns get those leading axes.

    A column named in `maxima` describes a whole batch. Only its maximum over the batches is
    kept, and every parameter gets a view of that.

    `effort` is the cost of `function` relative to the sort: dear work is shared out sooner,
    and in larger batches.
    """
    leading, core_shape = draws.shape[:-2], draws.shape[-2:]
    n_parameters = math.prod(leading)
    # In memory order, most arrays flatten to one axis of parameters without a copy.
    axes = sorted(range(len(leading)), key=lambda axis: -abs(draws.strides[axis]))
    draws = draws.transpose(*axes, -2, -1)
    results: Columns = {}
    report, lock = on_progress.get(), threading.Lock()

    def work(job: tuple[int, np.ndarray]) -> None:
        first, values = job
        columns = function(Batch(values))
        with lock:
            for name, column in columns.items():
                if name in maxima:
                    results[name] = np.maximum(results.get(name, column), column)
                elif name not in results:
                    results[name] = np.empty((n_parameters, *column.shape[1:]), column.dtype)
            if report:
                report(len(values))
        for name in columns.keys() - maxima:
            results[name][first : first + len(values)] = columns[name]

    if n_parameters:
        size = max(math.prod(core_shape), 1)
        step = _batch_length(n_parameters, size, effort)
        if effort > 1 and n_parameters > step:
            # glibc keeps twice its largest freed block. With less, each batch would fault its
            # pages in anew. This block is never touched, so it costs nothing.
            np.empty(_KEPT_BYTES // 2, np.uint8)
        run_jobs(work, list(_batches(draws, step)), most=max(_DRAWS_IN_FLIGHT // (size * step), 1))
    else:
        # A stand-in shows the columns' names, types and shapes.
        columns = function(Batch(np.zeros((1, *core_shape))))
        results = {name: c if name in maxima else c[:0] for name, c in columns.items()}

    restore = [axes.index(axis) for axis in range(len(axes))]
    for name, column in results.items():
        if name in maxima:
            results[name] = np.broadcast_to(column, leading + column.shape)
        elif len(leading) != 1:
            shaped = column.reshape(draws.shape[:-2] + column.shape[1:])
            results[name] = shaped.transpose(*restore, *range(len(leading), shaped.ndim))
    return results


def _batch_length(n_parameters: int, size: int, effort: int) -> int:
    # Dear work makes many calls for each batch, which a larger one shares.
    n_draws = BATCH_DRAWS * (4 if effort > 1 else 1)
    # Neighbouring parameters share cache lines, so long chains too go several at a time.
    length = max(n_draws // size, min(4, 2**20 // size), 1)
    n_shares = min(2 * n_parameters * size * effort // BATCH_DRAWS, get_num_threads())
    if n_shares < 2:
        return length
    # Equal batches, as many for each thread.
    return math.ceil(n_parameters / (n_shares * math.ceil(n_parameters / (n_shares * length))))


def _batches(draws: np.ndarray, step: int) -> Iterator[tuple[int, np.ndarray]]:
    first = 0
    for rows in _flat_views(draws):
        for part in slices(len(rows), step):
            yield first + part.start, rows[part]
        first += len(rows)


def _flat_views(draws: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (parameter, chain, draw) views that cover the parameters in C order."""
    shape = (math.prod(draws.shape[:-2]), *draws.shape[-2:])
    try:
        yield np.reshape(draws, shape, copy=False)
    except ValueError:
        for part in draws:
            yield from _flat_views(part)
