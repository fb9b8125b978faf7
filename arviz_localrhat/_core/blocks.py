"""Walk over any number of parameters in blocks that fit the cache."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

import numpy as np

from .threads import run_jobs, slices

#: Maps (parameter, chain, draw) values to arrays whose first axis is the parameter.
BlockFunction = Callable[[np.ndarray], Sequence[np.ndarray]]

#: Told how many parameters each finished block held.
on_progress: ContextVar[Callable[[int], object] | None] = ContextVar("on_progress", default=None)

BLOCK_DRAWS = 2**17
# The sort needs 21 bytes a draw, so all threads together stay under 200 MB.
_DRAWS_IN_FLIGHT = 2**23


def map_blocks(
    function: BlockFunction,
    draws: np.ndarray,
    tails: Sequence[tuple[int, ...]],
    *,
    maxima: Sequence[int] = (),
    effort: int = 1,
) -> tuple[np.ndarray, ...]:
    """Apply `function` to (..., chain, draw) values, giving one (..., *tail) array per tail.

    After those, `function` returns one vector per length in `maxima`. Only its maximum over the
    blocks is kept, and every parameter gets a view of that.

    `effort` is the cost of `function` relative to the sort: dear work is shared out sooner.
    """
    leading = draws.shape[:-2]
    size = max(draws.shape[-2] * draws.shape[-1], 1)
    # In memory order, most arrays flatten to one axis of parameters without a copy.
    axes = sorted(range(len(leading)), key=lambda axis: -abs(draws.strides[axis]))
    draws = draws.transpose(*axes, -2, -1)
    n_parameters = math.prod(leading)
    results = [np.empty((n_parameters, *tail)) for tail in tails]
    tops = [np.full(length, -np.inf) for length in maxima]
    report, lock = on_progress.get(), threading.Lock()

    def work(job: tuple[int, np.ndarray]) -> None:
        first, block = job
        outputs = function(block)
        for result, values in zip(results, outputs, strict=False):
            result[first : first + len(block)] = values
        with lock:
            for top, values in zip(tops, outputs[len(results) :], strict=True):
                np.maximum(top, values, out=top)
            if report:
                report(len(block))

    # Neighbouring parameters share cache lines, so long chains too go several at a time.
    step = max(BLOCK_DRAWS // size, min(4, 2**20 // size), 1)
    if n_parameters * size * effort >= BLOCK_DRAWS:
        step = min(step, -(-n_parameters // 2))
    jobs, first = [], 0
    for rows in _flat_views(draws) if n_parameters else ():
        jobs += [(first + part.start, rows[part]) for part in slices(len(rows), step)]
        first += len(rows)
    run_jobs(work, jobs, most=max(_DRAWS_IN_FLIGHT // (size * step), 1))

    restore = [axes.index(axis) for axis in range(len(axes))]
    return tuple(
        result.reshape(draws.shape[:-2] + tail).transpose(
            restore + list(range(len(axes), len(axes) + len(tail)))
        )
        for result, tail in zip(results, tails, strict=True)
    ) + tuple(np.broadcast_to(top, leading + top.shape) for top in tops)


def _flat_views(draws: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (parameter, chain, draw) views that cover the parameters in C order."""
    shape = (math.prod(draws.shape[:-2]), *draws.shape[-2:])
    try:
        yield np.reshape(draws, shape, copy=False)
    except ValueError:
        for part in draws:
            yield from _flat_views(part)
