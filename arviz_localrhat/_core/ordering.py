"""Sort each parameter's pooled draws exactly. Every diagnostic starts from this one sort.

NumPy sorts plain integers several times faster than it argsorts, so each draw becomes one
64-bit word: an order-preserving key above, its index below. The few draws whose keys lost
the bits that tell them apart are put right afterwards.
"""

from typing import NamedTuple

import numpy as np
from numba import types
from scipy import stats

from .jit import kernel, kernel_for, prefetch

MAX_DRAWS = 2**31 - 1

_MAGNITUDE = 2**63 - 1
_INFINITY = 0x7FF << 52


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
    index_bits = max(n_chains * n_draws - 1, 1).bit_length()
    wide = _as_64_bits(draws)
    # One allocation, which malloc then reuses for the next batch without page faults.
    bits, words = np.empty((2, n_parameters, n_chains * n_draws), np.int64)
    pooled, words = bits.view(wide.dtype), words.view(np.uint64)
    _gather(wide.view(np.int64), bits)
    index, ends_tie = np.empty(pooled.shape, np.uint32), np.empty(pooled.shape, np.bool_)
    has_nan, unsettled = np.empty((2, n_parameters), np.bool_)
    _pack(bits, pooled.dtype.kind == "f", index_bits, words, has_nan)
    words.sort(axis=1)
    _unpack(words, bits, index_bits, index, ends_tie, unsettled)
    for row in np.flatnonzero(unsettled & ~has_nan):
        _settle(pooled[row], index[row], ends_tie[row])
    return pooled, Ordering(index, ends_tie, has_nan)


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


def doubled_midranks(ordering: Ordering) -> np.ndarray:
    """For each draw, in its original place: the draws below it plus the draws not above it."""
    ranks = np.empty(ordering.index.shape, np.uint32)
    _rank(ordering.index, ordering.ends_tie, ranks)
    return ranks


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


def _settle(values: np.ndarray, index: np.ndarray, ends_tie: np.ndarray) -> None:
    """Sort the draws that share their leading bits with a neighbour by their whole values."""
    shares_bits = ~(ends_tie & np.roll(ends_tie, 1))
    members = index[shares_bits]
    members = members[np.argsort(values[members], kind="stable")]
    ascending = values[members]
    index[shares_bits] = members
    ends_tie[shares_bits] = np.append(ascending[1:] != ascending[:-1], True)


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

    Keys are measured from the smallest, so a large offset costs no bits. -0.0 becomes 0.0.
    """
    n_parameters, size = bits.shape
    for row in range(n_parameters):
        low, high = _MAGNITUDE, -_MAGNITUDE - 1
        for i in range(size):
            key = bits[row, i]
            # Sign and magnitude to two's complement, which also ties -0.0 with 0.0.
            key = -(key & _MAGNITUDE) if is_float & (key < 0) else key
            words[row, i] = key
            bits[row, i] = bits[row, i] if key else 0
            low = key if key < low else low
            high = key if key > high else high
        has_nan[row] = is_float & ((low < -_INFINITY) | (high > _INFINITY))
        kept_bits = np.uint64(0) if has_nan[row] else ~np.uint64(0)
        shift = np.uint64(0)
        while np.uint64(high - low) >> shift >> np.uint64(64 - index_bits):
            shift += np.uint64(1)
        for i in range(size):
            leading = ((words[row, i] - np.uint64(low)) >> shift) & kept_bits
            words[row, i] = leading << np.uint64(index_bits) | np.uint64(i)


@kernel
def _unpack(
    words: np.ndarray,
    bits: np.ndarray,
    index_bits: int,
    index: np.ndarray,
    ends_tie: np.ndarray,
    unsettled: np.ndarray,
) -> None:
    """Read the order off the sorted words. Mark rows in which equal keys hide unequal values."""
    n_parameters, size = words.shape
    mask = np.uint64((1 << index_bits) - 1)
    for row in range(n_parameters):
        for i in range(size):
            index[row, i] = words[row, i] & mask
        n_distinct = 1
        for i in range(size - 1):
            differs = (words[row, i] ^ words[row, i + 1]) > mask
            ends_tie[row, i] = differs
            n_distinct += differs
        ends_tie[row, size - 1] = True
        hidden = 0
        for i in range(size - 1 if n_distinct < size else 0):
            step = bits[row, index[row, i]] ^ bits[row, index[row, i + 1]]
            hidden |= step & (np.int64(ends_tie[row, i]) - 1)
        unsettled[row] = hidden != 0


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


@kernel
def _rank(index: np.ndarray, ends_tie: np.ndarray, ranks: np.ndarray) -> None:
    for row in range(index.shape[0]):
        start = np.uint64(0)
        for last in range(np.uint64(index.shape[1])):
            if ends_tie[row, last]:
                stop = last + np.uint64(1)
                # The usual tie of one draw skips the loop, whose set-up costs more than its work.
                ranks[row, index[row, last]] = start + stop
                tied = start
                while tied < last:
                    ranks[row, index[row, tied]] = start + stop
                    tied += np.uint64(1)
                start = stop
