"""What a calibration study measures of each fit: how it mixes, and what it estimates."""

import math

import numpy as np
from scipy import special

from .batch import Batch, Columns
from .ess import autocorrelation_time, smallest_ess
from .midranks import doubled_midranks
from .ordering import Ordering
from .pooled import moments, quantile, sorted_at
from .rhat import chains_of, find_peak

ESTIMATES = ("mean", "sd", "median", "ci_low", "ci_high")
_QUANTILES = (0.5, 0.05, 0.95)

#: The chance that a sound fit counts as unconverged, over all its parameters.
_LEVEL = 0.002
_N_BLOCKS = 5
# With many chains, a smaller ratio of variances is significant long before it matters.
_SMALLEST_RATIO = 4


def measure_mixing(batch: Batch) -> Columns:
    """Measure the autocorrelation ``times``, and ``agreement``: a p-value for convergence."""
    times = autocorrelation_time(batch.ordering, batch.n_chains)
    agreement = np.ones(batch.n_parameters)
    # Chains that disagree lengthen the times, so only slow parameters need the test.
    least = max(5, batch.n_draws / 30)
    if times.max() >= least:
        slow = (times >= least).any(axis=1)
        ordering = Ordering(*(part[slow] for part in batch.ordering))
        agreement[slow] = _agreement(doubled_midranks(ordering), batch.n_chains)
    return {"times": times, "agreement": agreement}


def measure_fit(batch: Batch) -> Columns:
    """Measure the mixing, and also ``estimates``, ``extremes``, ``rhat_inf`` and ``min_ess``."""
    ordering, split = batch.ordering, batch.n_chains == 1
    rhat = np.full(batch.n_parameters, np.nan)
    if batch.n_draws >= (4 if split else 2):
        rhat = find_peak(ordering, chains_of(batch.n_chains, batch.n_draws, split)).rhat
    convergence = {"rhat_inf": rhat, "min_ess": smallest_ess(ordering, batch.n_chains)[0]}
    return measure_mixing(batch) | _estimate(batch) | convergence


def count_unconverged(measured: Columns, sizes: np.ndarray) -> np.ndarray:
    """Count the parameters of each fit that did not converge, from (sim, parameter) figures.

    With under 10 effective draws of `sizes`, chains have nothing to be compared by. One fit
    measures that too roughly, so it counts only if the study's median fit shows it.
    """
    agreement, time = measured["agreement"], measured["times"][..., 1]
    unconverged = agreement < _LEVEL / max(agreement.shape[1], 1)
    slow = time >= np.maximum(sizes / 10, 5 + 20 / math.sqrt(len(time)))
    widespread = 2 * np.count_nonzero(slow, axis=0) > len(time)
    return np.count_nonzero(unconverged | (slow & widespread), axis=1)


@np.errstate(all="ignore")
def _estimate(batch: Batch) -> Columns:
    unit, mean, _, squares = moments(batch)
    sd = np.sqrt(squares / max(batch.size - 1, 1)) * unit
    estimates = np.column_stack([mean, sd, *(quantile(batch, prob) for prob in _QUANTILES)])
    return {"estimates": estimates, "extremes": sorted_at(batch, [0, -1])}


def _agreement(doubled_ranks: np.ndarray, n_chains: int) -> np.ndarray:
    """Test whether half chains, or the quarters of a lone chain, differ in location or scale.

    F = (variance between those parts) / (variance between the blocks within each part), of the
    ranks and of their distance from the middle.
    """
    n_parameters, size = doubled_ranks.shape
    parts_per_chain = 4 if n_chains == 1 else 2
    length = size // (n_chains * parts_per_chain * _N_BLOCKS)
    if not length:
        return np.ones(n_parameters)
    n_parts = n_chains * parts_per_chain
    whole_blocks = doubled_ranks.reshape(n_parameters, n_chains, -1)
    whole_blocks = whole_blocks[..., : parts_per_chain * _N_BLOCKS * length]
    scores = whole_blocks.astype(np.float32).reshape(n_parameters, n_parts, _N_BLOCKS, length)
    scores -= size
    # Both scores have the same squares.
    squares = np.einsum("ijkl,ijkl->ij", scores, scores).mean(axis=1) / (_N_BLOCKS * length)
    location = np.einsum("ijkl->ijk", scores)
    scale = np.einsum("ijkl->ijk", np.abs(scores, out=scores))
    blocks = np.stack([location, scale], dtype=float) / length
    parts = blocks.mean(axis=-1)
    between = _N_BLOCKS * parts.var(axis=-1, ddof=1)
    within = blocks.var(axis=-1, ddof=1).mean(axis=-1)
    # A few blocks can agree by luck, above all for rare events: trust no less than independence.
    independent = np.maximum(squares - (parts**2).mean(axis=-1), 1e-6 * size**2) / length
    # Blocks that are short for their autocorrelation understate how much whole parts vary.
    memory = np.maximum(within / independent - 1, 0) / length
    ratio = (between / np.maximum(within, independent) / (1 + 3 * memory)).max(axis=0)
    pvalue = 2 * special.fdtrc(n_parts - 1, n_parts * (_N_BLOCKS - 1), ratio)
    return np.where(ratio < _SMALLEST_RATIO, 1, pvalue)
