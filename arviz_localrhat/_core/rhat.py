"""Local R-hat and its maximum, from sorted draws."""

import functools
import math
from typing import NamedTuple

import numpy as np

from .batch import Batch, Columns
from .jit import kernel
from .ordering import Ordering, count_up_to, drop_draws

# A peak is searched for in runs of this many draws, most of which one vectorised test rules out.
_RUN = 128


class Chains(NamedTuple):
    """A division of the pooled draws into groups of one size, which R-hat compares."""

    #: The group of each draw index; unspecified for dropped draws.
    of_draw: np.ndarray
    dropped: np.ndarray
    n_chains: int


class Peak(NamedTuple):
    """Where each parameter's local R-hat is largest."""

    rhat: np.ndarray
    #: How many pooled draws lie at or below the first such point.
    n_below: np.ndarray


@functools.lru_cache(maxsize=4)
def chains_of(n_chains: int, n_draws: int, split: bool = False) -> Chains:
    """Keep the chains, or halve each as ArviZ does: without the middle one of an odd length."""
    draw = np.arange(n_draws)
    parts = 2 if split else 1
    of_draw = parts * np.arange(n_chains, dtype=np.uint32)[:, None] + (
        split & (draw >= n_draws // 2)
    )
    dropped = np.tile(split & (2 * draw + 1 == n_draws), n_chains)
    return Chains(of_draw.ravel(), dropped, parts * n_chains)


@kernel
def variances(count: float, squares: float, n_chains: float, n_draws: float) -> tuple[float, float]:
    """Return B + W and W of an event, on a common scale. R-hat² is their ratio.

    With c_j draws of chain j in the event, `count` is k = Σ c_j and `squares` is S = Σ c_j².
    Then R-hat² = k(N − k) / (m(nk − S)). Both terms are integers, so nothing cancels.
    """
    return count * (n_chains * n_draws - count), n_chains * (n_draws * count - squares)


@kernel
def rhat_squared(count: float, squares: float, n_chains: float, n_draws: float) -> float:
    """R-hat² of an event: 1 if it holds always or never, infinite if it separates the chains."""
    total, within = variances(count, squares, n_chains, n_draws)
    return total / within if total > 0 else 1.0


def find_peak(ordering: Ordering, chains: Chains) -> Peak:
    """Maximise local R-hat over every distinct draw."""
    index, ends_tie, _ = drop_draws(ordering, chains.dropped)
    peak = Peak(np.empty(len(index)), np.empty(len(index), np.int64))
    _scan_peak(index, ends_tie, chains.of_draw, np.empty(chains.n_chains, np.int64), *peak)
    return peak


def rhat_inf(batch: Batch, *, split: bool = False) -> Columns:
    """Measure ``rhat``: R-hat-infinity."""
    chains = chains_of(batch.n_chains, batch.n_draws, split)
    return {"rhat": find_peak(batch.ordering, chains).rhat}


def rhat_at_positions(batch: Batch, *, positions: np.ndarray, split: bool) -> Columns:
    """Measure ``rhat``: local R-hat at the order statistics `positions`, counted from 0."""
    return {"rhat": _curve(batch, split)[1][:, positions + 1]}


def rhat_at_values(batch: Batch, *, x: np.ndarray, split: bool) -> Columns:
    """Measure ``rhat``: local R-hat at the values `x`."""
    ordering, curve = _curve(batch, split)
    pooled = batch.values.reshape(batch.n_parameters, -1)
    counts = [
        count_up_to(np.zeros(1) if has_nan else row[index], x)
        for row, index, has_nan in zip(pooled, ordering.index, ordering.has_nan, strict=True)
    ]
    return {"rhat": np.take_along_axis(curve, np.array(counts), axis=1)}


def describe_peak(batch: Batch, chains: Chains) -> Columns:
    """Measure ``r_hat_inf``, and the value ``x`` and pooled ``quantile`` at which it is reached.

    ``chain`` is the chain furthest from the others there, ``chain_ecdf`` its ECDF and
    ``others_ecdf`` the mean of theirs. Of two chains equally far out, the one with fewer draws in
    the nearer tail is named. Without a peak, ``chain`` is -1 and the rest are NaN.
    """
    index, n_draws = batch.ordering.index, batch.size // chains.n_chains
    rhat, n_below = find_peak(batch.ordering, chains)
    furthest, own = np.empty((2, batch.n_parameters), np.int64)
    _furthest_chain(
        index, chains.of_draw, n_below, np.empty(chains.n_chains, np.int64), furthest, own
    )
    undefined = np.where(n_below, 0, np.nan)
    return {
        "r_hat_inf": rhat,
        "x": batch.largest_of(n_below) + undefined,
        "quantile": n_below / batch.size + undefined,
        "chain": furthest,
        "chain_ecdf": own / n_draws + undefined,
        "others_ecdf": (n_below - own) / (batch.size - n_draws) + undefined,
    }


def _curve(batch: Batch, split: bool) -> tuple[Ordering, np.ndarray]:
    """Return the ordering and (parameter, N + 1) R-hats: below all draws, then at each."""
    chains = chains_of(batch.n_chains, batch.n_draws, split)
    ordering = drop_draws(batch.ordering, chains.dropped)
    curve = np.ones((batch.n_parameters, ordering.index.shape[1] + 1))
    counts = np.empty(chains.n_chains, np.int64)
    _scan_curve(ordering.index, ordering.ends_tie, chains.of_draw, counts, curve)
    curve[~ordering.varies()] = np.nan
    return ordering, np.sqrt(curve, out=curve)


@kernel
def _scan_peak(
    index: np.ndarray,
    ends_tie: np.ndarray,
    chain_of: np.ndarray,
    counts: np.ndarray,
    rhat: np.ndarray,
    n_below: np.ndarray,
) -> None:
    """Add the draws in order: one more in a chain that has c raises S by its entry, 2c + 1."""
    n_parameters, size = index.shape
    n_chains, n_draws = np.float64(counts.size), np.float64(size // counts.size)
    # Kept as floats, since AVX2 cannot convert a vector of 64-bit integers.
    sums, steps = np.empty(_RUN), np.empty(_RUN)
    for i in range(_RUN):
        steps[i] = i + 1
    for row in range(n_parameters):
        for chain in range(counts.size):
            counts[chain] = 1
        squares, best, bar, n_below[row] = 0, 0.0, 0.0, 0
        for start in range(0, size - 1, _RUN):
            first, length = np.uint64(start), np.uint64(min(_RUN, size - 1 - start))
            for i in range(length):
                chain = chain_of[index[row, first + i]]
                squares += counts[chain]
                counts[chain] += 2
                sums[i] = squares
            # Divide only for candidates; `bar` lies just under `best` to allow for rounding.
            n_candidates = 0
            for i in range(length):
                total, within = variances(start + steps[i], sums[i], n_chains, n_draws)
                n_candidates += (total > bar * within) & ends_tie[row, first + i]
            if not n_candidates:
                continue
            for i in range(length):
                total, within = variances(start + steps[i], sums[i], n_chains, n_draws)
                if total > bar * within and ends_tie[row, first + i] and total / within > best:
                    best = total / within
                    bar = best * (1 - 1e-15)
                    n_below[row] = first + i + np.uint64(1)
        rhat[row] = math.sqrt(best) if best else np.nan


@kernel
def _scan_curve(
    index: np.ndarray,
    ends_tie: np.ndarray,
    chain_of: np.ndarray,
    counts: np.ndarray,
    curve: np.ndarray,
) -> None:
    n_parameters, size = index.shape
    n_chains, n_draws = np.float64(counts.size), np.float64(size // counts.size)
    for row in range(n_parameters):
        counts[:] = 0
        squares = 0
        for i in range(size):
            chain = chain_of[index[row, i]]
            squares += 2 * counts[chain] + 1
            counts[chain] += 1
            curve[row, i + 1] = rhat_squared(i + 1.0, np.float64(squares), n_chains, n_draws)
        for i in range(size - 2, -1, -1):
            if not ends_tie[row, i]:
                curve[row, i + 1] = curve[row, i + 2]


@kernel
def _furthest_chain(
    index: np.ndarray,
    chain_of: np.ndarray,
    n_below: np.ndarray,
    counts: np.ndarray,
    furthest: np.ndarray,
    own: np.ndarray,
) -> None:
    """Find the chain whose count among the lowest `n_below` draws is furthest from the mean."""
    n_parameters, size = index.shape
    for row in range(n_parameters):
        # Counted from the nearer end.
        is_low = 2 * n_below[row] <= size
        draws = index[row, : n_below[row]] if is_low else index[row, n_below[row] :]
        for chain in range(counts.size):
            counts[chain] = 0 if is_low else size // counts.size
        for i in range(draws.size):
            counts[chain_of[draws[i]]] += 1 if is_low else -1
        largest, furthest[row], own[row] = -1, -1, 0
        for chain in range(counts.size if n_below[row] else 0):
            excess = counts[chain] * counts.size - n_below[row]
            lacks_tail = (excess < 0) == is_low
            distance = 2 * abs(excess) + lacks_tail
            if distance > largest:
                largest, furthest[row], own[row] = distance, chain, counts[chain]
