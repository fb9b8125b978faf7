"""Stays: runs of consecutive draws in one range, judged against the fit's other stays there.

Evidence is in nats, the negative logarithm of a probability.
"""

import math
from typing import NamedTuple

import numpy as np

from .batch import Batch, once
from .jit import kernel
from .levels import N_LEVELS, levels, memory

#: Ranges are 8 or 32 levels wide, at two offsets each, on the scales of ranks and of values.
N_GRIDS = 8
_SHORTEST_STAY = 16
_EIGHT_ONES = 0x0101010101010101
# A range with few other draws borrows the rate of all ranges, with this many draws' weight.
_PRIOR_WEIGHT = 10.0
# The tails in which a chain can start, in levels. A warm-up ends on leaving the widest.
_TAILS = (1, 2, 4, 8, 16, 32, 64)
_NARROW = 0.25


class Starts(NamedTuple):
    """How each chain begins."""

    #: (parameter, chain): the evidence that it starts in a tail and lingers there.
    nats: np.ndarray
    #: (parameter, chain): the draws that it needs to leave that tail.
    length: np.ndarray


class Stays(NamedTuple):
    """The least likely stay of each parameter: (parameter, 2), later and at a chain's start."""

    nats: np.ndarray
    chain: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    low: np.ndarray
    high: np.ndarray
    #: Whether the chain moves far less meanwhile than its neighbours do.
    is_narrow: np.ndarray


@once
def starts(batch: Batch) -> Starts:
    """Judge the first draw of each chain, and how long the next ones stay in its tail."""
    shape = (batch.n_parameters, batch.n_chains)
    result = Starts(np.zeros(shape), np.zeros(shape, np.int64))
    # A tail has one boundary to cross, not two, and a chain has only one start.
    _scan_starts(levels(batch), batch.ranks, overstatement(batch) - 0.25, *result)
    return result


@once
def stays(batch: Batch) -> Stays:
    """Find the stays that the parameter's other stays explain least."""
    shape = (batch.n_parameters, 2)
    nats, low, high = np.zeros((3, *shape))
    places, is_narrow = np.zeros((*shape, 3), np.int64), np.zeros(shape, np.bool_)
    values = batch.floats.reshape(batch.values.shape)
    rows, index = np.flatnonzero(batch.ordering.varies()), batch.ordering.index
    _scan_stays(rows, levels(batch), values, index, starts(batch).length, nats, places)
    _describe(values, places, low, high, is_narrow)
    nats /= overstatement(batch)[:, None]
    return Stays(nats, places[..., 0], places[..., 1], places[..., 2], low, high, is_narrow)


@kernel
def surprise(n_more: int, n_went_on: float, n_ended: float) -> float:
    """Return the nats of `n_more` further steps, if other runs went on and ended so often.

    The rate is uncertain, so this is the tail of the beta-geometric law.
    """
    both = n_went_on + n_ended
    return (
        math.lgamma(n_went_on)
        - math.lgamma(n_went_on + n_more)
        + math.lgamma(both + n_more)
        - math.lgamma(both)
    )


@once
def overstatement(batch: Batch) -> np.ndarray:
    """Say by how much a geometric law overstates the nats.

    A slow chain crosses a boundary to and fro, so most of its stays are far shorter than the long
    ones. The ratio grows as the root of the autocorrelation time.
    """
    return 0.8 + 0.45 * np.sqrt(memory(batch).time)


@kernel
def _count_steps(codes: np.ndarray, low: int, high: int) -> tuple[int, int]:
    """Count the steps from (chain, draw) codes in a range, and those that end in it too."""
    # Narrow sums vectorise better.
    n_steps = n_inside = np.int32(0)
    first, width = np.uint8(low), np.uint8(high - low)
    for chain in range(codes.shape[0]):
        for draw in range(codes.shape[1] - 1):
            leaves_from = np.uint8(codes[chain, draw] - first) <= width
            ends_in = np.uint8(codes[chain, draw + 1] - first) <= width
            n_steps = np.int32(n_steps + leaves_from)
            n_inside = np.int32(n_inside + (leaves_from & ends_in))
    return int(np.int64(n_steps)), int(np.int64(n_inside))


@kernel
def _scan_starts(
    levels: np.ndarray, ranks: np.ndarray, margin: np.ndarray, nats: np.ndarray, length: np.ndarray
) -> None:
    """Add the nats of the first draw's rank to those of its most surprising stay in a tail."""
    n_parameters, n_chains, n_draws = levels.shape
    size = n_chains * n_draws
    runs = np.empty(n_chains, np.int64)
    for row in range(n_parameters):
        for side in range(2):
            for width in _TAILS:
                low, high = (N_LEVELS - width, N_LEVELS - 1) if side else (0, width - 1)
                n_lingering = own_steps = own_inside = 0
                for chain in range(n_chains):
                    run = 0
                    while run < n_draws and low <= levels[row, chain, run] <= high:
                        run += 1
                    runs[chain] = run
                    length[row, chain] = max(length[row, chain], run)
                    n_lingering += runs[chain] > 2
                    own_steps += min(run, n_draws - 1)
                    own_inside += max(runs[chain] - 1, 0)
                if not n_lingering:
                    continue
                n_steps, n_inside = _count_steps(levels[row], low, high)
                went_on = n_inside - own_inside + 1.0
                ended = n_steps - own_steps - went_on + 2.0
                for chain in range(n_chains):
                    if runs[chain] > 2:
                        lingers = surprise(runs[chain] - 1, went_on, ended) / margin[row]
                        nats[row, chain] = max(nats[row, chain], lingers)
        for chain in range(n_chains):
            rank = ranks[row, chain * n_draws]
            both_tails = (min(rank, 2 * size - rank) + 1) / size
            # A chain that never settles is not warming up.
            if both_tails > 0.25 or length[row, chain] > n_draws // 2:
                nats[row, chain], length[row, chain] = 0, 0
                continue
            # The sum of two exponential variables has the tail (1 + x) exp(−x).
            total = nats[row, chain] - math.log(both_tails)
            nats[row, chain] = total - math.log1p(total)


@kernel
def _scan_stays(
    rows: np.ndarray,
    levels: np.ndarray,
    values: np.ndarray,
    index: np.ndarray,
    settling: np.ndarray,
    nats: np.ndarray,
    places: np.ndarray,
) -> None:
    """Search every grid. Ranks suit skewed draws, but they spread a long stay over many levels."""
    _, n_chains, n_draws = levels.shape
    size = n_chains * n_draws
    by_value = np.empty((n_chains, n_draws), np.uint8)
    words = np.zeros((n_chains, n_draws // 8 + 1), np.uint64)
    same = words.view(np.uint8)
    longest = np.empty((N_LEVELS // 8 + 1, 2, 3), np.int64)
    for row in rows:
        pooled, codes = values[row].ravel(), by_value.ravel()
        bottom, top = pooled[index[row, size // 20]], pooled[index[row, size - 1 - size // 20]]
        scale = 192 / (top - bottom)
        has_scale = 0 < scale < np.inf
        for i in range(size if has_scale else 0):
            codes[i] = np.int32(min(max((pooled[i] - bottom) * scale + 32, 0.0), 255.0))
        for grid in range(N_GRIDS if has_scale else N_GRIDS // 2):
            shift = 3 + (grid & 2)
            offset = (grid & 1) << (shift - 1)
            draws = by_value if grid & 4 else levels[row]
            n_same = _longest_stays(draws, offset, shift, settling[row], same, words, longest)
            if not n_same:
                continue
            for cell in range(len(longest)):
                low = max((cell << shift) - offset, 0)
                high = min((cell + 1 << shift) - offset, N_LEVELS) - 1
                for early in range(2):
                    stop = longest[cell, early, 2]
                    n_more = stop - longest[cell, early, 1] - 1
                    if n_more < 0:
                        continue
                    n_steps, n_inside = _count_steps(draws, low, high)
                    overall = (n_same - n_more + 1) / (size - n_chains - n_more + 2)
                    went_on = n_inside - n_more + _PRIOR_WEIGHT * overall
                    ended = n_steps - n_inside - (stop < n_draws) + _PRIOR_WEIGHT * (1 - overall)
                    found = surprise(n_more, went_on, ended)
                    if found > nats[row, early]:
                        nats[row, early] = found
                        for part in range(3):
                            places[row, early, part] = longest[cell, early, part]


@kernel
def _longest_stays(
    codes: np.ndarray,
    offset: int,
    shift: int,
    settling: np.ndarray,
    same: np.ndarray,
    words: np.ndarray,
    longest: np.ndarray,
) -> int:
    """Fill (cell, early, 3) with chain, start and stop.

    A long stay covers eight aligned steps, so those are searched for as one word. Return the
    number of steps that keep their cell, or 0 if there is no such word.
    """
    n_chains, n_draws = codes.shape
    n_same = np.int64(0)
    moved, leading_bits = np.uint8(offset), np.uint8(N_LEVELS - (1 << shift))
    n_whole = 0
    for chain in range(n_chains):
        for draw in range(n_draws - 1):
            # Bytes vectorise best. The top cell wraps around, and is told apart by that.
            one = np.uint8(codes[chain, draw] + moved)
            other = np.uint8(codes[chain, draw + 1] + moved)
            wraps_alike = (one < moved) == (other < moved)
            same[chain, draw] = wraps_alike & (np.uint8((one ^ other) & leading_bits) == 0)
        for word in range(words.shape[1]):
            n_whole += words[chain, word] == np.uint64(_EIGHT_ONES)
    for cell in range(len(longest)):
        for part in range(3):
            longest[cell, 0, part] = longest[cell, 1, part] = 0
    for chain in range(n_chains if n_whole else 0):
        for word in range(words.shape[1]):
            n_same += np.int64(words[chain, word] * np.uint64(_EIGHT_ONES) >> np.uint64(56))
        stop = 0
        for word in range(words.shape[1]):
            if words[chain, word] != np.uint64(_EIGHT_ONES) or 8 * word < stop:
                continue
            start, stop = 8 * word, 8 * word + 9
            while start and same[chain, start - 1]:
                start -= 1
            while same[chain, stop - 1]:
                stop += 1
            early = start <= settling[chain] and stop <= n_draws // 2
            best = longest[(codes[chain, start] + offset) >> shift, np.int64(early)]
            if stop - start >= max(min(_SHORTEST_STAY, n_draws), best[2] - best[1] + 1):
                best[0], best[1], best[2] = chain, start, stop
    return int(n_same)


@kernel
def _describe(
    values: np.ndarray, places: np.ndarray, low: np.ndarray, high: np.ndarray, is_narrow: np.ndarray
) -> None:
    n_parameters, n_chains, _ = values.shape
    for row in range(n_parameters):
        for early in range(2):
            chain, start, stop = places[row, early, 0], places[row, early, 1], places[row, early, 2]
            widest = 0.0
            for step in range(min(n_chains, 4) if stop else 0):
                draws = values[row, (chain + step) % n_chains, start:stop]
                smallest = largest = draws[0]
                for value in draws:
                    smallest, largest = min(smallest, value), max(largest, value)
                if step:
                    widest = max(widest, largest - smallest)
                else:
                    low[row, early], high[row, early] = smallest, largest
            is_narrow[row, early] = (
                stop > 0 and high[row, early] - low[row, early] <= _NARROW * widest
            )
