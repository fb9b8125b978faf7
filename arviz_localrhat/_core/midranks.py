"""Ranks from an ordering. Tied draws share their midrank, which is doubled to stay an integer."""

import numpy as np

from .jit import kernel, select
from .ordering import RUN, Ordering, has_no_tie


def doubled_midranks(ordering: Ordering) -> np.ndarray:
    """For each draw, in its original place: the draws below it plus the draws not above it."""
    ranks = np.empty(ordering.index.shape, np.uint32)
    _rank(ordering.index, ordering.ends_tie, ranks)
    return ranks


@kernel
def _rank(index: np.ndarray, ends_tie: np.ndarray, ranks: np.ndarray) -> None:
    n_parameters, size = index.shape
    ascending = np.empty(size, np.uint32)
    for row in range(n_parameters):
        rank_positions(ends_tie[row], ascending)
        # Written in order first, a row reaches the cache much sooner than when written at random.
        for i in range(size):
            ranks[row, i] = i
        for i in range(size):
            ranks[row, index[row, i]] = ascending[i]


@kernel
def rank_positions(ends_tie: np.ndarray, ranks: np.ndarray) -> None:
    """Write the doubled midranks of one parameter's sorted draws."""
    size, pending = np.uint64(ends_tie.size), np.uint64(0)
    for i in range(size):
        ranks[i] = i + i + np.uint64(1)
    # Runs without a tie are right already, and the draws between them are mended.
    for run in range(size // RUN):
        first = run * RUN
        if has_no_tie(ends_tie, first):
            if pending < first:
                _share_ranks(ends_tie, pending, first + np.uint64(1), ranks)
            pending = first + RUN
    _share_ranks(ends_tie, pending, size, ranks)


@kernel
def _share_ranks(
    ends_tie: np.ndarray, first: np.uint64, last: np.uint64, ranks: np.ndarray
) -> None:
    """Carry each tie's start up and its stop down, since a branch on ties would be mispredicted."""
    start, stop, one = first, last, np.uint64(1)
    for i in range(first, last):
        ranks[i] = start
        start = select(ends_tie[i], i + one, start)
    for done in range(last - first):
        place = last - done - one
        stop = select(ends_tie[place], place + one, stop)
        ranks[place] += stop
