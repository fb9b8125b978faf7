"""Sort each parameter's pooled draws exactly. Every diagnostic starts from this one sort.

NumPy sorts plain integers several times faster than it argsorts, so each draw becomes one
word: an order-preserving key above, its index below. The few draws whose keys lost the bits
that tell them apart are put right afterwards.
"""

from typing import NamedTuple

import numpy as np
from numba import types
from scipy import stats

from .jit import inlined, kernel, kernel_for, prefetch

MAX_DRAWS = 2**31 - 1

_MAGNITUDE = 2**63 - 1
_OCTAVE = 1 << 52
_INFINITY = 0x7FF * _OCTAVE
# Narrow words sort two to three times as fast. With more draws, too many would share a key.
_MOST_FOR_32_BITS = 2**13
# Putting draws right by insertion is given up after this many moves for each draw.
_MOST_MOVES = 2
#: This many positions at a time are tested for ties.
RUN = np.uint64(64)


class Ordering(NamedTuple):
    """The draws of several parameters, each from smallest to largest.

    This is the policy for degenerate input: a parameter with a NaN is stored as one tie, as a
    constant is, and every diagnostic of a single tie is NaN.
    """

    #: (parameter, position): ``chain * n_draws + draw``.
    index: np.ndarray  # type: ignore[assignment]
    #: (parameter, position): whether the next draw is larger, or there is none.
    ends_tie: np.ndarray
    #: (parameter,)
    has_nan: np.ndarray

    def varies(self) -> np.ndarray:
        """Whether each parameter has two distinct values and no NaN."""
        return self.ends_tie[:, :-1].any(axis=1)


def order_draws(draws: np.ndarray) -> Ordering:
    """Sort (parameter, chain, draw) values of any real dtype and memory layout."""
    return pool_and_order(draws)[1]


def pool_and_order(draws: np.ndarray) -> tuple[np.ndarray, Ordering]:
    """Also return (parameter, draw index) float64 or int64 values that sort as the draws do."""
    n_parameters, n_chains, n_draws = draws.shape
    wide = _as_64_bits(draws)
    pooled = np.empty((n_parameters, n_chains * n_draws), wide.dtype)
    _gather(wide.view(np.int64), pooled.view(np.int64))
    return pooled, _order(pooled, narrow=pooled.shape[1] <= _MOST_FOR_32_BITS)


def drop_draws(ordering: Ordering, dropped: np.ndarray) -> Ordering:
    """Remove the draws whose index is marked in `dropped`, with no second sort."""
    if not dropped.any():
        return ordering
    shape = (len(ordering.index), int(np.count_nonzero(~dropped)))
    index, ends_tie = np.empty(shape, np.uint32), np.empty(shape, np.bool_)
    _compact(ordering.index, ordering.ends_tie, dropped, index, ends_tie)
    return Ordering(index, ends_tie, ordering.has_nan)


def quantile_positions(size: int, quantiles: np.ndarray) -> np.ndarray:
    """Return where pooled quantiles lie among `size` sorted draws, as NumPy's "lower" does."""
    return np.floor((size - 1) * quantiles).astype(np.int64)


def count_up_to(ascending: np.ndarray, x: np.ndarray, *, strict: bool = False) -> np.ndarray:
    """Count the values that are at most `x`, or below it if `strict`."""
    if {ascending.dtype.kind, x.dtype.kind} in ({"i", "f"}, {"u", "f"}, {"i", "u"}):
        integers = x if ascending.dtype.kind == "f" else ascending
        # NumPy would compare these as float64; Python compares them exactly.
        if np.abs(integers.astype(float)).max(initial=0) >= 2**53:
            ascending, x = ascending.astype(object), x.astype(object)
    return np.searchsorted(ascending, x, side="left" if strict else "right")


def _as_64_bits(draws: np.ndarray) -> np.ndarray:
    if draws.dtype.itemsize > 8:
        pooled = stats.rankdata(draws.reshape(len(draws), -1), axis=1)
        draws = pooled.reshape(draws.shape)
    if draws.dtype.kind == "f":
        return draws.astype(np.float64, copy=False)
    if draws.dtype.kind == "u" and draws.dtype.itemsize == 8:
        return (draws ^ np.uint64(2**63)).view(np.int64)
    return draws.astype(np.int64, copy=False)


def _order(pooled: np.ndarray, *, narrow: bool) -> Ordering:
    """Sort rows by 32-bit or 64-bit words. A row whose keys are too coarse gets finer ones."""
    index_bits = max(pooled.shape[1] - 1, 1).bit_length()
    index, ends_tie = np.empty(pooled.shape, np.uint32), np.empty(pooled.shape, np.bool_)
    words = index if narrow else np.empty(pooled.shape, np.uint64)
    has_nan, unsettled = np.empty((2, len(pooled)), np.bool_)
    _pack(pooled.view(np.int64), pooled.dtype.kind == "f", index_bits, words, has_nan)
    words.sort(axis=1)
    _unpack(words, pooled, has_nan, index_bits, index, ends_tie, unsettled)
    rows = unsettled.nonzero()[0]
    if narrow and rows.size:
        index[rows], ends_tie[rows], _ = _order(pooled[rows], narrow=False)
    else:
        for row in rows:
            # The keys have left it nearly in order, which a stable sort makes use of.
            index[row] = index[row, np.argsort(pooled[row, index[row]], kind="stable")]
            ascending = pooled[row, index[row]]
            ends_tie[row, :-1] = ascending[1:] != ascending[:-1]
    return Ordering(index, ends_tie, has_nan)


@kernel_for(types.Array(types.int64, 3, "A", readonly=True, aligned=False), types.int64[:, ::1])
def _gather(bits: np.ndarray, pooled: np.ndarray) -> None:
    """Copy (parameter, chain, draw) words to contiguous rows."""
    n_parameters, n_chains, n_draws = bits.shape
    row_stride, chain_stride, draw_stride = bits.strides
    if draw_stride == 8:
        for row in range(n_parameters):
            for chain in range(n_chains):
                for draw in range(n_draws):
                    pooled[row, np.uint64(chain * n_draws + draw)] = bits[row, chain, draw]
        return
    for chain in range(n_chains):
        for draw in range(n_draws):
            # One draw lies too far from the next for the processor to foresee the read.
            ahead = np.int64(bits.ctypes.data) + chain * chain_stride + (draw + 48) * draw_stride
            for row in range(0, n_parameters + 1, 8):
                prefetch(ahead + row * row_stride)
            for row in range(n_parameters):
                pooled[row, np.uint64(chain * n_draws + draw)] = bits[row, chain, draw]


@kernel
def _pack(
    bits: np.ndarray, is_float: bool, index_bits: int, words: np.ndarray, has_nan: np.ndarray
) -> None:
    """Fill `words` with a key in the order of the values, above the draw's index.

    Keys are measured from the smallest, so a large offset costs no bits, and floats skip most
    magnitudes between zero and the least that occurs. -0.0 becomes 0.0.
    """
    n_parameters, size = bits.shape
    key_bits = np.uint64(8 * words.itemsize - index_bits)
    for row in range(n_parameters):
        values = bits[row]
        low, high, gap = _MAGNITUDE, -_MAGNITUDE - 1, _MAGNITUDE
        for i in range(size):
            key = _key(values[i], is_float, 0)
            low, high = min(low, key), max(high, key)
            gap = min(gap, (values[i] - 1) & _MAGNITUDE)
            values[i] = values[i] if key else 0
        has_nan[row] = is_float & ((low < -_INFINITY) | (high > _INFINITY))
        if is_float:
            # What is left of the gap keeps zero and the least magnitudes on keys of their own.
            gap = max(gap - _OCTAVE, 0)
            low, high = low - np.sign(low) * gap, high - np.sign(high) * gap
        kept_bits = np.uint64(0) if has_nan[row] else ~np.uint64(0)
        shift = np.uint64(0)
        while np.uint64(high - low) >> shift >> key_bits:
            shift += np.uint64(1)
        for i in range(size):
            leading = (np.uint64(_key(values[i], is_float, gap) - low) >> shift) & kept_bits
            words[row, i] = leading << np.uint64(index_bits) | np.uint64(i)


@inlined
def _key(bits: int, is_float: bool, gap: int) -> int:
    """Turn a float's sign and magnitude, less `gap`, into an integer that orders as it does."""
    magnitude = max((bits & _MAGNITUDE) - gap, 0)
    return (-magnitude if bits < 0 else magnitude) if is_float else bits


@kernel
def _unpack(
    words: np.ndarray,
    pooled: np.ndarray,
    has_nan: np.ndarray,
    index_bits: int,
    index: np.ndarray,
    ends_tie: np.ndarray,
    unsettled: np.ndarray,
) -> None:
    """Read the order off the sorted words. Mark the rows that insertion could not finish."""
    n_parameters, size = words.shape
    mask = np.uint64((1 << index_bits) - 1)
    order, shared = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for row in range(n_parameters):
        for i in range(size):
            order[i] = words[row, i] & mask
        for i in range(size - 1):
            ends_tie[row, i] = (words[row, i] ^ words[row, i + 1]) > mask
        ends_tie[row, size - 1] = True
        n_shared = 0 if has_nan[row] else _find_shared(ends_tie[row], shared)
        unsettled[row] = not _insert(pooled[row], shared[:n_shared], order, ends_tie[row])
        for i in range(size):
            index[row, i] = order[i]


@kernel
def _find_shared(ends_tie: np.ndarray, shared: np.ndarray) -> int:
    """List the positions that share their key with the next, and return their number."""
    size, n_shared = np.uint64(ends_tie.size), np.uint64(0)
    for run in range((size - np.uint64(1)) // RUN + np.uint64(1)):
        first = run * RUN
        if first + RUN <= size and has_no_tie(ends_tie, first):
            continue
        for i in range(first, min(first + RUN, size)):
            shared[n_shared] = i
            n_shared += np.uint64(not ends_tie[i])
    return int(np.int64(n_shared))


@inlined
def has_no_tie(ends_tie: np.ndarray, first: np.uint64) -> bool:
    """Whether each of the `RUN` positions from the `first` ends a tie."""
    n_ends = np.uint8(0)
    for i in range(RUN):
        n_ends = np.uint8(n_ends + ends_tie[first + i])
    return bool(n_ends == RUN)


@kernel
def _insert(
    values: np.ndarray, shared: np.ndarray, order: np.ndarray, ends_tie: np.ndarray
) -> bool:
    """Sort the draws that follow the `shared` positions by insertion. Say if the moves sufficed."""
    moves_left, one = _MOST_MOVES * values.size, np.uint64(1)
    for number in range(shared.size):
        place = shared[number] + one
        draw = order[place]
        while place and values[draw] < values[order[place - one]]:
            order[place], order[place - one] = order[place - one], draw
            place -= one
            moves_left -= 1
        if moves_left < 0:
            return False
    for number in range(shared.size):
        place = shared[number]
        ends_tie[place] = values[order[place]] != values[order[place + one]]
    return True


@kernel
def _compact(
    index: np.ndarray,
    ends_tie: np.ndarray,
    dropped: np.ndarray,
    kept_index: np.ndarray,
    kept_ends_tie: np.ndarray,
) -> None:
    for row in range(index.shape[0]):
        n_kept = 0
        for i in range(index.shape[1]):
            if not dropped[index[row, i]]:
                kept_index[row, n_kept] = index[row, i]
                kept_ends_tie[row, n_kept] = ends_tie[row, i]
                n_kept += 1
            elif n_kept and ends_tie[row, i]:
                kept_ends_tie[row, n_kept - 1] = True
