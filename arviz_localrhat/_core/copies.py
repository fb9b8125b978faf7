"""Chains that end by repeating each other, as when they all get one seed."""

import numpy as np

from .batch import Batch, Columns
from .jit import kernel
from .levels import levels
from .stays import overstatement, surprise

# Chains that seldom move can be equal by chance.
_FEWEST_MOVES = 8
_WEIGHTS = 0.71 ** np.arange(64)[::-1]


def find_copies(batch: Batch) -> Columns:
    """Measure the two chains that agree longest up to their end, from where, and the evidence.

    Sorting the chains by a weighted sum of their last draws brings copies side by side, so that
    not every pair is compared.
    """
    ends = batch.ranks.reshape(batch.values.shape)[..., -len(_WEIGHTS) :]
    order = np.argsort(np.einsum("pcd,d->pc", ends, _WEIGHTS[-batch.n_draws :]), kind="stable")
    nats = np.zeros(batch.n_parameters)
    original, copy, start = np.full((3, batch.n_parameters), -1)
    _scan_neighbours(levels(batch), order, nats, original, copy, start)
    nats /= overstatement(batch)
    return {"copy_nats": nats, "original_chain": original, "copy_chain": copy, "copy_start": start}


@kernel
def _agree(one: int, other: int) -> bool:
    # Nearly equal draws have neighbouring ranks, which can fall on two levels.
    return bool(abs(np.int64(one) - np.int64(other)) <= 1)


@kernel
def _scan_neighbours(
    levels: np.ndarray,
    order: np.ndarray,
    nats: np.ndarray,
    original: np.ndarray,
    copy: np.ndarray,
    start: np.ndarray,
) -> None:
    """Judge the longest agreement by how long unrelated draws, half a run apart, keep agreeing."""
    n_parameters, n_chains, n_draws = levels.shape
    for row in range(n_parameters):
        most_moves = _FEWEST_MOVES - 1
        for place in range(n_chains - 1):
            one, other = order[row, place], order[row, place + 1]
            first, n_moves = n_draws, 0
            while first and _agree(levels[row, one, first - 1], levels[row, other, first - 1]):
                first -= 1
                before = levels[row, one, max(first - 1, 0)]
                n_moves += not _agree(before, levels[row, one, first])
            if n_moves > most_moves:
                most_moves, start[row] = n_moves, first
                original[row], copy[row] = min(one, other), max(one, other)
        if start[row] < 0:
            continue
        # Both parities of the lag count, for chains that alternate.
        went_on = ended = 1.0
        for chain in range(n_chains):
            draws, others = levels[row, chain], levels[row, (chain + 1) % n_chains]
            for lag in range(n_draws // 2, n_draws // 2 + 2):
                agreed = False
                for draw in range(n_draws - lag):
                    agrees = _agree(draws[draw], others[draw + lag])
                    went_on += agreed & agrees
                    ended += agreed & (not agrees)
                    agreed = agrees
        nats[row] = surprise(n_draws - start[row] - 1, went_on, ended)
