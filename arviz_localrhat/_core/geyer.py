"""Geyer's initial monotone sequence, which turns autocorrelations into an ESS as ArviZ does."""

import numpy as np

from .jit import kernel


@kernel
def add_pair(
    total: float, smallest: float, even: float, odd: float, is_last: bool
) -> tuple[float, float, bool]:
    """Add the autocorrelations at an even lag and the next; return the new state, and if it ends.

    Start from a `total` of 0 and a `smallest` of infinity. Pairs count while they are positive,
    and are forced to fall. For half chains of h draws, `is_last` holds from the odd lag h − 3.
    """
    pair = even + odd
    if pair <= 0 or is_last:
        return total + (even / 2 if even > 0 or pair >= 0 else 0.0), smallest, True
    smallest = min(pair, smallest)
    return total + smallest, smallest, False


@kernel
def effective_size(total: float, size: float) -> float:
    """Return the ESS of `size` draws whose pairs sum to `total`, at most size · log₁₀(size)."""
    return size / max(2 * total - 1, 1 / np.log10(size))
