"""Ranks of true values among posterior draws, and counts of those ranks."""

import math
from typing import NamedTuple

import numpy as np

from .threads import run_jobs, slices
from .ties import as_precise_as, mark_sides, rounding_reach

_BLOCK = 2**18


class Sides(NamedTuple):
    """How many draws lie below each truth and how many tie with it, and whether any is NaN."""

    below: np.ndarray
    tied: np.ndarray
    has_nan: np.ndarray


def count_sides(truth: np.ndarray, draws: np.ndarray, *, exact: bool = False) -> Sides:
    """Compare (sim, ..., chain, draw) values with the (sim, ...) truth.

    Unless `exact`, values that differ by rounding alone tie.
    """
    size = draws.shape[-2] * draws.shape[-1]
    exact = exact or "f" not in (truth.dtype.kind, draws.dtype.kind)
    low = high = truth
    if not exact:
        truth = as_precise_as(truth, draws.dtype)
        reach = rounding_reach(truth)
        low, high = truth - reach, truth + reach
    below, tied = np.empty(truth.shape, np.int64), np.empty(truth.shape, np.int64)
    # Neither clearly below nor clearly above is rare: a tie, a near miss or a NaN.
    unclear = np.empty(truth.shape, bool)
    counter = np.uint16 if size < 2**16 else np.uint32

    def count(marks: np.ndarray) -> np.ndarray:
        return marks.view(np.uint8).sum(axis=(-2, -1), dtype=counter)

    def work(sims: slice) -> None:
        block = draws[sims]
        below[sims] = count(block < low[sims, ..., None, None])
        tied[sims] = size - below[sims] - count(block > high[sims, ..., None, None])
        unclear[sims] = tied[sims] > 0
        if 8 * np.count_nonzero(unclear[sims]) > unclear[sims].size:
            unclear[sims] = count(block == truth[sims, ..., None, None]) != tied[sims]

    run_jobs(work, slices(len(truth), _BLOCK // max(math.prod(draws.shape[1:]), 1)))
    has_nan = np.isnan(truth)
    for rows in _index_chunks(unclear, size):
        values = draws[rows].reshape(-1, size)
        has_nan[rows] |= np.isnan(values).any(axis=1)
        if not exact:
            marks = mark_sides(truth[rows], values)
            below[rows], tied[rows] = (side.sum(axis=1) for side in marks)
    return Sides(below, tied, has_nan)


def count_thinned(truth: np.ndarray, draws: np.ndarray, steps: np.ndarray, most: int) -> Sides:
    """Like `count_sides`, among every `steps`-th draw for each truth, and among `most` at most."""
    n_chains, n_draws = draws.shape[-2:]

    frequency = np.bincount(steps.ravel(), minlength=2)
    usual = max(int(frequency.argmax()), 1)
    sides = count_sides(truth, _evenly(draws[..., ::usual], most))
    frequency[usual] = 0
    for step in np.flatnonzero(frequency).tolist():
        for rows in _index_chunks(steps == step, n_chains * n_draws // step):
            kept = _evenly(draws[..., ::step][rows], most)
            sides.below[rows], sides.tied[rows], _ = count_sides(truth[rows], kept)
    if draws.size and (usual > 1 or n_chains * n_draws > most):
        sides.has_nan[...] |= np.isnan(draws.min(axis=(-2, -1)))
    return sides


def spread_ranks(
    below: np.ndarray, tied: np.ndarray, counts: np.ndarray, max_rank: int, uniform: np.ndarray
) -> np.ndarray:
    """Break ties, and put ranks among `counts` draws on the scale from 0 to `max_rank`.

    With U uniform, (below + U·(tied + 1)) / (counts + 1) is uniform on [0, 1) for a calibrated
    fit. Its place on the scale is the plain count when `counts` is `max_rank` and nothing ties.
    """
    place = (below + uniform * (tied + 1)) * ((max_rank + 1) / (counts + 1))
    return np.minimum(place.astype(np.int64), max_rank)


def _evenly(draws: np.ndarray, count: int) -> np.ndarray:
    """Keep `count` of the (..., chain, draw) values, evenly spaced."""
    n_chains, n_draws = draws.shape[-2:]
    if n_chains * n_draws <= count:
        return draws
    chain, draw = np.divmod(np.arange(count) * (n_chains * n_draws) // count, n_draws)
    return draws[..., chain, draw][..., None, :]


def count_below(ranks: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Count the (parameter, sim) ranks that are smaller than each of the ascending `cuts`."""
    n_bins = len(cuts) + 1
    counts = np.empty((len(ranks), len(cuts)), np.int64)
    # A table of every possible rank is quicker than a search, unless it is the larger of the two.
    small = cuts.max(initial=0) < ranks.size
    table = np.searchsorted(cuts, np.arange(ranks.max() + 1), "right") if small else None
    for rows in slices(len(ranks), _BLOCK // max(ranks.shape[1], n_bins)):
        block = ranks[rows]
        bins = np.searchsorted(cuts, block, "right") if table is None else table[block]
        bins += n_bins * np.arange(len(block))[:, None]
        histogram = np.bincount(bins.ravel(), minlength=n_bins * len(block))
        counts[rows] = histogram.reshape(len(block), n_bins).cumsum(axis=1)[:, :-1]
    return counts


def _index_chunks(chosen: np.ndarray, size: int) -> list[tuple[np.ndarray, ...]]:
    """Index the `chosen` truths, a few at a time, if each has `size` draws to be copied."""
    index = np.nonzero(chosen)
    parts = slices(len(index[0]), _BLOCK // max(size, 1))
    return [tuple(axis[part] for axis in index) for part in parts]
