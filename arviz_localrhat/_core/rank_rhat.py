"""Rank-normalised split R-hat and bulk ESS (Vehtari, Gelman, Simpson, Carpenter, Bürkner, 2021)."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from .batch import Batch, Columns
from .ess import MIN_DRAWS
from .jit import kernel, select
from .midranks import doubled_midranks, rank_positions
from .ordering import Ordering, drop_draws
from .series import NEEDS_MORE_LAGS, Room, effective_sizes, split, split_ess, split_rhat

# Each step of a merge waits for the one before, so this many parts of it advance side by side.
_LANES = 8


class _Halves(NamedTuple):
    """The draws that the half chains hold: all but the middle ones of an odd length."""

    floats: np.ndarray
    ordering: Ordering
    ranks: np.ndarray


def rank_rhat(batch: Batch) -> Columns:
    """Measure ``r_hat``, as ``az.rhat`` does."""
    if batch.n_draws < MIN_DRAWS:
        return {"r_hat": np.full(batch.n_parameters, np.nan)}
    return {"r_hat": rank_diagnostics(batch)[1]}


@np.errstate(all="ignore")
def rank_diagnostics(batch: Batch, *, median_of_all: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the ESS of θ's normal scores, and their split R-hat or that of |θ − median| if larger.

    As in ``az.rhat``, the median is that of the half chains, unless `median_of_all`.
    """
    floats, ordering, ranks = _halves(batch)
    table = normal_scores(ranks.shape[1])
    bulk, tail = np.full((2, batch.n_parameters), np.nan)
    ess = effective_sizes(_scan_bulk, batch.values.shape, ranks, table, bulk)
    if batch.n_chains < 2:
        return ess, tail
    median = _median(batch.floats, batch.ordering) if median_of_all else _median(floats, ordering)
    # Distances that are undefined, or all alike, say nothing.
    rows = np.flatnonzero(np.isfinite(median) & ~ordering.has_nan)
    halves, means, _ = Room.of(batch.n_chains, batch.n_draws)
    _scan_tail(rows, floats, ordering.index, median, table, halves, means, tail)
    return ess, np.where(tail > bulk, tail, bulk)


def _halves(batch: Batch) -> _Halves:
    if batch.n_draws % 2 == 0:
        return _Halves(batch.floats, batch.ordering, batch.ranks)
    middle = np.tile(np.arange(batch.n_draws) == batch.n_draws // 2, batch.n_chains)
    kept = drop_draws(batch.ordering, middle)
    renumbered = np.cumsum(~middle, dtype=np.uint32) - np.uint32(1)
    ordering = kept._replace(index=renumbered.take(kept.index))
    return _Halves(batch.floats.compress(~middle, axis=1), ordering, doubled_midranks(ordering))


def _median(floats: np.ndarray, ordering: Ordering) -> np.ndarray:
    size = floats.shape[1]
    middle = ordering.index[:, (size - 1) // 2 : size // 2 + 1]
    return floats[np.arange(len(floats))[:, None], middle].mean(axis=1)


@functools.lru_cache(maxsize=2)
def normal_scores(size: int) -> np.ndarray:
    """For each doubled midrank: Φ⁻¹((rank − 3/8) / (size + 1/4)), with ranks from 1."""
    ranks = np.arange(1, 2 * size + 1) / 2
    return special.ndtri((ranks - 3 / 8) / (size + 1 / 4))


@kernel
def _scan_bulk(
    ranks: np.ndarray,
    table: np.ndarray,
    rhat: np.ndarray,
    first: int,
    halves: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    ess: np.ndarray,
) -> int:
    """Fill the split R-hat and the ESS of the normal scores, as a scan for `effective_sizes`."""
    n_parameters, size = ranks.shape
    scores = np.empty(size)
    for row in range(first, n_parameters):
        for i in range(size):
            scores[i] = table[ranks[row, i]]
        variance, between = split(scores, 1.0, halves, means)
        rhat[row] = split_rhat(variance, between, size // len(halves))
        ess[row] = split_ess(halves, variance, between, covariances, np.bool_(False))
        if ess[row] == NEEDS_MORE_LAGS:
            return row
    return n_parameters


@kernel
def _scan_tail(
    rows: np.ndarray,
    values: np.ndarray,
    index: np.ndarray,
    median: np.ndarray,
    table: np.ndarray,
    halves: np.ndarray,
    means: np.ndarray,
    rhat: np.ndarray,
) -> None:
    """Fill the split R-hat of the normal scores of |θ − median|, for some `rows`."""
    size = values.shape[1]
    by_draw, offsets, distances = np.empty(size), np.empty(size), np.empty(size)
    by_distance, ranks = np.empty(size, np.uint32), np.empty(size, np.uint32)
    ends_tie = np.ones(size, np.bool_)
    for row in rows:
        order, middle = index[row], median[row]
        for i in range(size):
            by_draw[i] = values[row, i] - middle
        for i in range(size):
            offsets[i] = by_draw[order[i]]
        _fold(offsets, order, distances, by_distance)
        for i in range(size - 1):
            ends_tie[i] = distances[i] != distances[i + 1]
        rank_positions(ends_tie, ranks)
        for i in range(size):
            by_draw[by_distance[i]] = table[ranks[i]]
        variance, between = split(by_draw, 1.0, halves, means)
        rhat[row] = split_rhat(variance, between, size // len(halves))


@kernel
def _fold(
    offsets: np.ndarray, order: np.ndarray, distances: np.ndarray, by_distance: np.ndarray
) -> None:
    """Sort ascending `offsets` by their size, and the draws in `order` with them, by a merge.

    The k nearest to zero are consecutive, and the farthest of them is at one of their ends.
    Lanes that overlap write the same.
    """
    size, one = offsets.size, np.uint64(1)
    n_steps = (size + _LANES - 1) // _LANES
    lows, counts = np.empty(_LANES, np.uint64), np.empty(_LANES, np.uint64)
    for lane in range(_LANES):
        counts[lane] = count = min((lane + 1) * n_steps, size)
        lows[lane] = _first_of_nearest(offsets, count)
    for step in range(np.uint64(n_steps)):
        for lane in range(_LANES):
            low, place = lows[lane], counts[lane] - one - step
            left, right = -offsets[low], offsets[low + place]
            from_left = left > right
            distances[place] = left if from_left else right
            by_distance[place] = order[select(from_left, low, low + place)]
            lows[lane] = low + np.uint64(from_left)


@kernel
def _first_of_nearest(offsets: np.ndarray, count: int) -> int:
    """Bisect for where the `count` offsets nearest to zero begin, by the rule of `_fold`."""
    low, high = 0, offsets.size - count
    while low < high:
        middle = (low + high) // 2
        if -offsets[middle] > offsets[middle + count]:
            low = middle + 1
        else:
            high = middle
    return low
