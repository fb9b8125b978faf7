"""Ranks of true values among posterior draws, and counts of those ranks."""

import math

import numpy as np

from .batch import Batch, Columns, map_batches
from .ess import autocorrelation_time
from .threads import run_jobs, slices

_BLOCK = 2**18


def count_sides(truth: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count (sim, ..., chain, draw) values below and equal to the (sim, ...) truth; flag NaN."""
    size = draws.shape[-2] * draws.shape[-1]
    below, tied = np.empty(truth.shape, np.int64), np.zeros(truth.shape, np.int64)
    has_nan = np.zeros(truth.shape, bool)
    counter = np.uint16 if size < 2**16 else np.uint32

    def count(marks: np.ndarray) -> np.ndarray:
        return marks.view(np.uint8).sum(axis=(-2, -1), dtype=counter)

    def work(sims: slice) -> None:
        block, true = draws[sims], truth[sims][..., None, None]
        below[sims] = count(block < true)
        # Neither below nor above is rare: a tie or a NaN.
        tied[sims] = size - below[sims] - count(block > true)
        if tied[sims].any():
            has_nan[sims] = np.isnan(block).any(axis=(-2, -1)) | np.isnan(truth[sims])

    run_jobs(work, slices(len(truth), _BLOCK // max(math.prod(draws.shape[1:]), 1)))
    return below, tied, has_nan


def correlation_times(draws: np.ndarray) -> np.ndarray:
    """Return (..., 3) autocorrelation times of (..., chain, draw) values."""

    def times(batch: Batch) -> Columns:
        return {"times": autocorrelation_time(batch.ordering, batch.n_chains)}

    return map_batches(times, draws)["times"]


def typical_time(times: np.ndarray) -> np.ndarray:
    """Average (sim, ...) autocorrelation times, as roots: single estimates have a long tail."""
    return np.sqrt(times).mean(axis=0) ** 2


def common_step(time: float, n_draws: int, n_sims: int) -> int:
    """Choose one thinning for a study from the typical time of its slowest parameter.

    Independent draws get 1: the estimate must exceed its own bias and noise. Thinning by the
    time itself would leave a correlation of about 0.2, so nearly twice that is used.
    """
    if time < 1.25 + (1.5 + 24 / math.sqrt(n_sims)) / math.sqrt(n_draws):
        return 1
    return max(round(2 * time - 1), 2)


def n_thinned(shape: tuple[int, ...], step: int) -> int:
    """Return how many draws are left of (chain, draw) when every `step`-th is kept."""
    return shape[0] * -(-shape[1] // step)


def thin(draws: np.ndarray, step: int, count: int) -> np.ndarray:
    """Keep every `step`-th draw of each chain, then `count` of those, evenly spaced."""
    kept = draws[..., ::step]
    size = kept.shape[-2] * kept.shape[-1]
    if size == count:
        return kept
    return kept[..., *np.divmod(np.arange(count) * size // count, kept.shape[-1])][..., None, :]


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
