"""Spread independent jobs over the cores that this process may use."""

import collections
import contextlib
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import numba

Job = TypeVar("Job")

_limit: int | None = None
_serial: ContextVar[bool] = ContextVar("serial", default=False)


def set_num_threads(n_threads: int | None) -> None:
    """Limit the threads that this package starts.

    Results never depend on the number of threads.

    Parameters
    ----------
    n_threads : int or None
        The most threads for one call. ``None`` restores the default: every core that the
        process may use, up to the environment variable ``NUMBA_NUM_THREADS``.

    Examples
    --------
    >>> alr.set_num_threads(1)
    >>> alr.get_num_threads()
    1
    >>> alr.set_num_threads(None)
    """
    if n_threads is not None and operator.index(n_threads) < 1:
        raise ValueError(f"n_threads must be at least 1, or None; got {n_threads!r}.")
    global _limit
    _limit = n_threads


def get_num_threads() -> int:
    """Return the most threads that a call made from here would use.

    Examples
    --------
    >>> alr.get_num_threads() >= 1
    True
    """
    if _serial.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _limit or numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@contextlib.contextmanager
def serial() -> Iterator[None]:
    """Start no threads, because the caller already is one of several workers."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


def run_jobs(work: Callable[[Job], object], jobs: Sequence[Job], most: int | None = None) -> None:
    """Call `work` on each job, with at most `most` of them at a time.

    No thread outlives the call, so a later fork is safe.
    """
    n_threads = 1 if len(jobs) < 2 else min(get_num_threads(), len(jobs), most or len(jobs))
    if n_threads == 1:
        for job in jobs:
            work(job)
        return
    waiting = collections.deque(jobs)

    def drain() -> None:
        try:
            for job in _popped(waiting):
                work(job)
        finally:
            # After an error or an interrupt, no thread starts another job.
            waiting.clear()

    # The calling thread takes jobs too, so small calls do not wait for a thread to start.
    with ThreadPoolExecutor(n_threads - 1) as pool:
        helpers = [pool.submit(drain) for _ in range(n_threads - 1)]
        drain()
    for helper in helpers:
        helper.result()


def _popped(waiting: collections.deque[Job]) -> Iterator[Job]:
    with contextlib.suppress(IndexError):
        while True:
            yield waiting.popleft()


def slices(size: int, step: int) -> list[slice]:
    """Cut ``range(size)`` into consecutive slices of at most `step`."""
    step = max(step, 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]
