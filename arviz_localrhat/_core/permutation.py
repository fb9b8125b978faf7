"""R-hat-infinity under every dealing of blocks, from one sort."""

from typing import Any, NamedTuple

import numpy as np

from .batch import Batch
from .dealing import Dealings, autocorrelation, share_at_least
from .jit import inlined, kernel
from .levels import memory
from .ordering import Ordering
from .rhat import variances


class BlockTest(NamedTuple):
    """Each parameter's own test, and what the family-wise test needs from it."""

    pvalue: np.ndarray
    #: The observed statistic, standardised over the parameter's dealings.
    score: np.ndarray
    #: (dealing,): the largest score of any of these parameters.
    top_score: np.ndarray


def block_test(batch: Batch, dealings: Dealings) -> BlockTest:
    """Test each parameter. Those that cannot be tested get NaN and no say in `top_score`."""
    ordering = batch.ordering
    lengths = dealings.kept_length(autocorrelation(batch.ranks, batch.n_chains))
    null = dealt_rhat_squared(ordering, dealings, lengths)
    is_tested = ordering.varies() & dealings.holds_level(memory(batch).correlation)
    pvalue = share_at_least(null, np.where(is_tested, null[:, 0], np.nan))
    # A finite R-hat² is below the number of draws, so this cap keeps the order.
    null = np.minimum(null, ordering.index.shape[1], out=null)
    null -= null.mean(axis=1, keepdims=True)
    spread = null.std(axis=1, keepdims=True)
    # Where every dealing gives one value but for rounding, none stands out.
    scores = null / np.where(spread > 1e-13, spread, np.inf)
    top_score = scores.max(axis=0, where=is_tested[:, None], initial=-np.inf)
    return BlockTest(pvalue, np.where(is_tested, scores[:, 0], np.nan), top_score)


def family_pvalue(score: np.ndarray, pvalue: np.ndarray, top_score: np.ndarray) -> np.ndarray:
    """Return the share of dealings whose top score is as high (Westfall and Young, single step)."""
    n_lower = np.searchsorted(np.sort(top_score), score - 1e-8)
    return np.maximum((len(top_score) - n_lower) / len(top_score), pvalue)


def dealt_rhat_squared(ordering: Ordering, dealings: Dealings, lengths: np.ndarray) -> np.ndarray:
    """Return (parameter, dealing) R-hat-infinity², from the first `lengths` draws of each block."""
    least = np.ones((len(lengths), dealings.receiver.shape[1]))
    blocks = dealings.block_of, dealings.offset, lengths
    _scan_dealings(*ordering[:2], *blocks, dealings.receiver, dealings.n_groups, least)
    with np.errstate(divide="ignore"):
        return 1 / least


@kernel
def _scan_dealings(
    index: np.ndarray,
    ends_tie: np.ndarray,
    block_of: np.ndarray,
    offset: np.ndarray,
    lengths: np.ndarray,
    receiver: np.ndarray,
    n_chains: int,
    least: np.ndarray,
) -> None:
    """Minimise W / (B + W) over the sorted draws, in all dealings at once.

    A dealing keeps each chain's count and the number of pairs of draws that share a chain,
    (S − k) / 2. W falls linearly with the pairs and B + W is the same in every dealing.
    """
    n_parameters, size = index.shape
    n_blocks, n_dealings = receiver.shape
    width = 1
    while size // n_chains >> width:
        width += 1
    # With few chains, the usual case, a dealing's counts fit two words and the scan vectorises.
    per_word = 64 // width
    n_words = -(-n_chains // per_word)
    slots = np.empty((n_blocks, n_dealings), np.uint32)
    for block in range(n_blocks):
        for dealing in range(n_dealings):
            chain = receiver[block, dealing]
            bit = 64 * (chain // per_word) + width * (chain % per_word)
            slots[block, dealing] = bit if n_words <= 2 else chain * n_dealings + dealing
    counts = np.empty(n_dealings * n_chains, np.uint64)
    pairs = np.empty(n_dealings, np.int64)
    blocks, judged = np.zeros(size + 4, np.uint32), np.empty(size + 4, np.bool_)

    for row in range(n_parameters):
        n_kept = 0
        for i in range(size):
            if offset[index[row, i]] < lengths[row]:
                blocks[n_kept], judged[n_kept] = block_of[index[row, i]], False
                n_kept += 1
            if n_kept:
                judged[n_kept - 1] |= ends_tie[row, i]
        judged[n_kept - 1 :] = False
        counts[:] = 0
        pairs[:] = 0
        m, n = np.float64(n_chains), np.float64(n_kept // n_chains)
        for i in range(0, n_kept - 1, 4):
            # Four draws a pass keep each dealing's state in registers.
            steps = (
                _step(blocks[i], judged[i], i + 1.0, m, n),
                _step(blocks[i + 1], judged[i + 1], i + 2.0, m, n),
                _step(blocks[i + 2], judged[i + 2], i + 3.0, m, n),
                _step(blocks[i + 3], judged[i + 3], i + 4.0, m, n),
            )
            # A constant at each call lets the compiler drop the other cases from the loop.
            if n_words == 1:
                _advance(steps, slots, width, 1, counts, pairs, least[row])
            elif n_words == 2:
                _advance(steps, slots, width, 2, counts, pairs, least[row])
            else:
                _advance(steps, slots, width, 0, counts, pairs, least[row])


@kernel
def _step(
    block: int, judged: bool, count: float, m: float, n: float
) -> tuple[int, float, float, float]:
    """Return the block, W if no two draws shared a chain, its fall per pair, and 1 / (B + W)."""
    total, within = variances(count, count, m, n)
    per_pair = within - variances(count, count + 2, m, n)[1]
    return (block, within, per_pair, 1 / total) if judged else (block, 1.0, 0.0, 1.0)


@inlined
def _advance(
    steps: Any,
    slots: np.ndarray,
    width: int,
    n_words: int,
    counts: np.ndarray,
    pairs: np.ndarray,
    least: np.ndarray,
) -> None:
    """Add four draws to every dealing. Counts are packed in `n_words` words, or unpacked if 0."""
    zero, one, mask = np.uint64(0), np.uint64(1), np.uint64((1 << width) - 1)
    upper_words = counts[pairs.size :]
    for dealing in range(pairs.size):
        n_pairs, low = pairs[dealing], least[dealing]
        lower = counts[dealing] if n_words else zero
        upper = upper_words[dealing] if n_words == 2 else zero
        for j in range(4):
            block, within, per_pair, scale = steps[j]
            slot = np.uint64(slots[block, dealing])
            if n_words:
                shift, in_upper = slot & np.uint64(63), (n_words == 2) & (slot > np.uint64(63))
                n_pairs += np.int64((upper if in_upper else lower) >> shift & mask)
                lower += zero if in_upper else one << shift
                upper += one << shift if in_upper else zero
            else:
                n_pairs += np.int64(counts[slot])
                counts[slot] += one
            ratio = (within - per_pair * n_pairs) * scale
            low = ratio if ratio < low else low
        pairs[dealing], least[dealing] = n_pairs, low
        if n_words:
            counts[dealing] = lower
        if n_words == 2:
            upper_words[dealing] = upper
