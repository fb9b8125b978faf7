"""Drift within single chains, which cancels or fades when the halves of all chains are pooled.

Dealing blocks has little power here, since a few stray blocks widen every dealing. So each
indicator gets an F test: the halves of each chain, against the batches within those halves.
"""

import numpy as np
from scipy import special

from .ess import ESS_QUANTILES
from .jit import kernel
from .ordering import Ordering, quantile_positions, values_at

#: What `chain_drift` reports of each parameter.
COLUMNS = ("pvalue", "x", "chain", "first_ecdf", "second_ecdf")

_SHORTEST_BATCH = 50
_MOST_BATCHES = 10
# Neighbouring batches are correlated, so their variance understates that of a half.
_ALLOWANCE = 1.2


def chain_drift(values: np.ndarray, ordering: Ordering) -> np.ndarray:
    """Return (parameter, COLUMNS): a bound on the p-value, and the chain that drifts most.

    Rows are NaN for constants, and for chains too short to hold two batches in each half.
    """
    n_parameters, n_chains, n_draws = values.shape
    n_batches = min(n_draws // 2 // _SHORTEST_BATCH, _MOST_BATCHES)
    if n_batches < 2:
        return np.full((n_parameters, len(COLUMNS)), np.nan)
    length = n_draws // 2 // n_batches
    half = n_batches * length
    # Leftover draws lie in the middle, in a third part that is not compared.
    batch = np.full(n_draws, 2 * n_batches)
    batch[:half] = np.arange(half) // length
    batch[-half:] = n_batches + batch[:half]
    batch_of = (3 * n_batches * np.arange(n_chains)[:, None] + batch).ravel().astype(np.uint32)
    positions = quantile_positions(n_chains * n_draws, np.array(ESS_QUANTILES))
    counts, peaks = np.empty((n_chains, 3, n_batches)), np.zeros((n_parameters, 5))
    _scan_halves(ordering.index, ordering.ends_tie, batch_of, positions, length, counts, peaks)

    ratio, index, chain, first, second = peaks.T
    tail = special.fdtrc(n_chains, 2 * n_chains * (n_batches - 1), ratio / _ALLOWANCE)
    x = values_at(values, index.astype(np.int64)[:, None])[:, 0]
    table = np.column_stack([len(positions) * tail, x, chain, first / half, second / half])
    return np.where(ordering.varies()[:, None], table, np.nan)


@kernel
def _scan_halves(
    index: np.ndarray,
    ends_tie: np.ndarray,
    batch_of: np.ndarray,
    positions: np.ndarray,
    length: int,
    counts: np.ndarray,
    peaks: np.ndarray,
) -> None:
    """Keep the largest F of any cut, with its draw, its worst chain and that chain's counts."""
    n_chains, _, n_batches = counts.shape
    size, flat_counts = index.shape[1], counts.reshape(-1)
    for row in range(index.shape[0]):
        flat_counts[:] = 0
        n_below = 0
        for position in positions:
            while n_below <= position or not ends_tie[row, n_below - 1]:
                flat_counts[batch_of[index[row, n_below]]] += 1
                n_below += 1
            between, within, worst = 0.0, 0.0, (0, 0.0, 0.0)
            for chain in range(n_chains):
                first, second = 0.0, 0.0
                for batch in range(n_batches):
                    first += counts[chain, 0, batch]
                    second += counts[chain, 1, batch]
                    within += counts[chain, 0, batch] ** 2 + counts[chain, 1, batch] ** 2
                within -= (first**2 + second**2) / n_batches
                between += (first - second) ** 2 / (2 * n_batches)
                if abs(first - second) > abs(worst[1] - worst[2]):
                    worst = (chain, first, second)
            # The variance of independent draws is the floor: a few rare values can tie by chance.
            independent = length * (n_below / size) * (1 - n_below / size)
            ratio = between / n_chains / max(within / (2 * n_chains * (n_batches - 1)), independent)
            if ratio > peaks[row, 0]:
                peaks[row, 0], peaks[row, 1] = ratio, index[row, n_below - 1]
                peaks[row, 2], peaks[row, 3], peaks[row, 4] = worst
