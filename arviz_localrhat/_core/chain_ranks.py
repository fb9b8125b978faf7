"""Each chain's ECDF of the pooled ranks, made to follow the law of the multi-chain band."""

import math

import numpy as np

from .ranks import correlation_times, count_below, thin


def thinned_chains(draws: np.ndarray, step: int | None) -> np.ndarray:
    """Thin (chain, draw) values by `step`, or else to nearly independent draws.

    The typical chain's own autocorrelation decides. The pooled ESS would collapse when chains
    disagree, and thin the evidence away.
    """
    if step is not None:
        return draws[:, ::step]
    time = np.median(correlation_times(draws[:, None]), axis=0).max()
    # Any correlation that is left widens the curves directly, so this thins harder than SBC does.
    step = math.ceil(2.5 * time - 1.5) if time > 1.1 + 4 / math.sqrt(draws.size) else 1
    count = -(-draws.shape[1] // step)
    if count < draws.shape[1] and count > 8:
        # Rounded down to three leading bits, so that parameters share their simulated bands.
        unit = 1 << (count.bit_length() - 3)
        count -= count % unit
    return thin(draws[:, None], 1, count)[:, 0]


def chain_ecdfs(draws: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each chain's share of draws among the lowest `z` of all. Ties fall at random."""
    ranks = np.empty(draws.size, np.int64)
    ranks[np.lexsort((rng.random(draws.size), draws.ravel()))] = np.arange(draws.size)
    cuts = np.rint(z * draws.size).astype(np.int64)
    return count_below(ranks.reshape(draws.shape), cuts) / draws.shape[1]
