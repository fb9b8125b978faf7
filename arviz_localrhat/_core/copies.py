"""Chains that repeat each other draw for draw, as when they all get one seed."""

import numpy as np

# Discrete chains that seldom move can be equal by chance.
_FEWEST_MOVES = 30


def find_copies(ranks: np.ndarray, n_chains: int) -> np.ndarray:
    """Return (parameter, 2): a chain and its copy, or NaN, from (parameter, draw index) ranks."""
    chains = ranks.reshape(len(ranks), n_chains, -1)
    # A random sum modulo 2⁶⁴ stands for each chain, so that no pair of chains is compared.
    weights = np.random.default_rng(0).bit_generator.random_raw(chains.shape[2])
    sums = np.einsum("pcd,d->pc", chains, weights)
    order = np.argsort(sums, axis=1, kind="stable")
    rows, places = np.nonzero(np.diff(np.take_along_axis(sums, order, axis=1)) == 0)
    n_moves = np.count_nonzero(np.diff(chains[rows, order[rows, places]]), axis=1)
    rows, places = rows[n_moves >= _FEWEST_MOVES], places[n_moves >= _FEWEST_MOVES]
    rows, first = np.unique(rows, return_index=True)
    pairs = np.full((len(ranks), 2), np.nan)
    pairs[rows] = order[rows[:, None], places[first, None] + [0, 1]]
    return pairs
