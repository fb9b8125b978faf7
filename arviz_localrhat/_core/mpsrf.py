"""The multivariate potential scale reduction factor of Brooks and Gelman (1998)."""

import numpy as np
from scipy import linalg

# Combinations with less than this share of the largest variance are constraints, not signal.
_NEGLIGIBLE = 1e-10


def mpsrf(draws: np.ndarray) -> float:
    """√((n − 1)/n + (m + 1)/m · λ) of finite (coordinate, chain, draw) floats.

    λ is the largest ratio of between-chain to within-chain variance over all linear
    combinations that vary. Whitening by their sum, which is singular only for combinations that
    never vary, serves a simplex and chains stuck at constants alike.
    """
    _, n_chains, n_draws = draws.shape
    draws = draws[draws.min(axis=(1, 2)) < draws.max(axis=(1, 2))]
    if not len(draws):
        return np.nan
    draws = draws / 2 - draws[:, :1, :1] / 2
    draws /= np.abs(draws).max(axis=(1, 2), keepdims=True)
    draws /= draws.std(axis=(1, 2), keepdims=True)
    means = draws.mean(axis=2)
    draws -= means[..., None]
    pooled = draws.reshape(len(draws), -1)
    within = pooled @ pooled.T / (n_chains * (n_draws - 1))
    deviations = (means - means.mean(axis=1, keepdims=True)) / np.sqrt(n_chains - 1)
    variances, axes = linalg.eigh(within + deviations @ deviations.T)
    varying = variances > _NEGLIGIBLE * variances[-1]
    whitened = (axes[:, varying] / np.sqrt(variances[varying])).T @ deviations
    share = linalg.svdvals(whitened)[0] ** 2
    largest = share / (1 - share) if share < 1 - 1e-14 else np.inf
    return float(np.sqrt((n_draws - 1) / n_draws + (n_chains + 1) / n_chains * largest))
