"""Rank-normalised split R-hat (Vehtari, Gelman, Simpson, Carpenter and Bürkner, 2021)."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from .batch import Batch, Columns, once
from .ess import MIN_DRAWS
from .jit import kernel
from .ordering import Ordering, doubled_midranks, drop_draws
from .series import split_rhat


class _Halves(NamedTuple):
    """The draws that the half chains hold: all but the middle ones of an odd length."""

    floats: np.ndarray
    ordering: Ordering
    ranks: np.ndarray


@np.errstate(all="ignore")
def rank_rhat(batch: Batch, *, median_of_all: bool = False) -> Columns:
    """Return ``r_hat``: the larger split R-hat of the normal scores of θ and of |θ − median|.

    As in ``az.rhat``, the median is that of the half chains, unless `median_of_all`.
    """
    if batch.n_chains < 2 or batch.n_draws < MIN_DRAWS:
        return {"r_hat": np.full(batch.n_parameters, np.nan)}
    floats, ordering, _ = _halves(batch)
    median = _median(batch.floats, batch.ordering) if median_of_all else _median(floats, ordering)
    index, ends_tie = np.empty_like(ordering.index), np.empty_like(ordering.ends_tie)
    distances = np.empty(floats.shape[1])
    _fold(floats, ordering.index, median, distances, distances.view(np.int64), index, ends_tie)
    folded_ranks = doubled_midranks(Ordering(index, ends_tie, ordering.has_nan))
    tail = split_rhat(_scores(folded_ranks, batch.n_chains))
    bulk = split_rhat(split_scores(batch))
    # Distances that are all alike, or undefined, say nothing.
    return {"r_hat": np.where(np.isfinite(median) & (tail > bulk), tail, bulk)}


@once
def split_scores(batch: Batch) -> np.ndarray:
    """Return the (parameter, chain, draw) normal scores of the draws that the half chains hold."""
    return _scores(_halves(batch).ranks, batch.n_chains)


@once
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


def _scores(ranks: np.ndarray, n_chains: int) -> np.ndarray:
    scores = np.empty(ranks.shape)
    _look_up(normal_scores(ranks.shape[1]), ranks, scores)
    return scores.reshape(len(ranks), n_chains, -1)


@functools.lru_cache(maxsize=2)
def normal_scores(size: int) -> np.ndarray:
    """For each doubled midrank: Φ⁻¹((rank − 3/8) / (size + 1/4)), with ranks from 1."""
    ranks = np.arange(1, 2 * size + 1) / 2
    return special.ndtri((ranks - 3 / 8) / (size + 1 / 4))


@kernel
def _look_up(table: np.ndarray, ranks: np.ndarray, out: np.ndarray) -> None:
    for row in range(ranks.shape[0]):
        for i in range(ranks.shape[1]):
            out[row, i] = table[ranks[row, i]]


@kernel
def _fold(
    values: np.ndarray,
    index: np.ndarray,
    median: np.ndarray,
    distances: np.ndarray,
    keys: np.ndarray,
    folded_index: np.ndarray,
    ends_tie: np.ndarray,
) -> None:
    """Order the draws by their distance from the median, with no second sort.

    The farthest draw that is left lies at one end of the sorted draws that are left. `keys` are
    the bits of `distances`, which order as they do and compare faster. Whatever the values, each
    draw is taken exactly once.
    """
    size = index.shape[1]
    for row in range(index.shape[0]):
        centre = median[row]
        for i in range(size):
            distances[i] = abs(values[row, index[row, i]] - centre)
        low, high, farther = np.uint64(0), np.uint64(size - 1), -1
        for i in range(size):
            place = np.uint64(size - 1 - i)
            low_key, high_key = keys[low], keys[high]
            # The sign bit in place of a branch, which would be mispredicted half of the time.
            from_low = np.uint64(high_key - low_key) >> np.uint64(63)
            folded_index[row, place] = index[row, high - (high - low) * from_low]
            key = max(low_key, high_key)
            ends_tie[row, place] = key != farther
            farther = key
            low += from_low
            high += from_low - np.uint64(1)
