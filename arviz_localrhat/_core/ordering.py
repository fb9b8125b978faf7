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
    n_parameters, n_chains, n_draws = draws.shape
    shape = (n_parameters, n_chains * n_draws)
    index_bits = max(shape[1] - 1, 1).bit_length()
    # One allocation, which malloc then reuses for the next block without page faults.
    scratch = np.empty((2, *shape), np.int64)
    keys, words = scratch[0], scratch[1].view(np.uint64)
    ordering = Ordering(
        np.empty(shape, np.uint32), np.empty(shape, np.bool_), np.empty(n_parameters, np.bool_)
    )
    is_float = draws.dtype.kind == "f"
    _pack(_as_64_bits(draws), is_float, index_bits, keys, words, ordering.has_nan)
    words.sort(axis=1)
    _unpack(words, keys, index_bits, ordering.index, ordering.ends_tie)
    return ordering


def drop_draws(ordering: Ordering, dropped: np.ndarray) -> Ordering:
    """Remove the draws whose index is marked in `dropped`, with no second sort."""
    if not dropped.any():
        return ordering
    shape = (len(ordering.index), int(np.count_nonzero(~dropped)))
    index, ends_tie = np.empty(shape, np.uint32), np.empty(shape, np.bool_)
    _compact(ordering.index, ordering.ends_tie, dropped, index, ends_tie)
    return Ordering(index, ends_tie, ordering.has_nan)


def values_at(draws: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Look up (parameter, k) entries of `Ordering.index` in (parameter, chain, draw) values."""
    return draws[np.arange(len(draws))[:, None], *np.divmod(index, draws.shape[2])]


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
        return draws.astype(np.float64, copy=False).view(np.int64)
    if draws.dtype.kind == "u" and draws.dtype.itemsize == 8:
        return (draws ^ np.uint64(2**63)).view(np.int64)
    return draws.astype(np.int64, copy=False)


@kernel_for(
    types.Array(types.int64, 3, "A", readonly=True, aligned=False),
    types.boolean,
    types.int64,
    types.int64[:, ::1],
    types.uint64[:, ::1],
    types.boolean[::1],
)
def _pack(
    bits: np.ndarray,
    is_float: bool,
    index_bits: int,
    keys: np.ndarray,
    words: np.ndarray,
    has_nan: np.ndarray,
) -> None:
    """Fill `keys` with integers in the order of the values, and `words` with key and index.

    Keys are measured from the smallest, so a large offset costs no bits.
    """
    n_parameters, n_chains, n_draws = bits.shape
    size = n_chains * n_draws
    row_stride, chain_stride, draw_stride = bits.strides
    for chain in range(n_chains):
        for draw in range(n_draws):
            # One draw lies too far from the next for the processor to foresee the read.
            ahead = np.int64(bits.ctypes.data) + chain * chain_stride + (draw + 48) * draw_stride
            for row in range(0, n_parameters + 1, 8):
                prefetch(ahead + row * row_stride)
            for row in range(n_parameters):
                keys[row, np.uint64(chain * n_draws + draw)] = bits[row, chain, draw]

    for row in range(n_parameters):
        low, high = _MAGNITUDE, -_MAGNITUDE - 1
        for i in range(size):
            key = keys[row, i]
            # Sign and magnitude to two's complement, which also ties -0.0 with 0.0.
            key = -(key & _MAGNITUDE) if is_float & (key < 0) else key
            keys[row, i] = key
            low = key if key < low else low
            high = key if key > high else high
        has_nan[row] = is_float & ((low < -_INFINITY) | (high > _INFINITY))
        if has_nan[row]:
            for i in range(size):
                keys[row, i] = low
        shift = np.uint64(0)
        while np.uint64(high - low) >> shift >> np.uint64(64 - index_bits):
            shift += np.uint64(1)
        for i in range(size):
            leading = np.uint64(keys[row, i] - low) >> shift
            words[row, i] = leading << np.uint64(index_bits) | np.uint64(i)


@kernel
def _unpack(
    words: np.ndarray, keys: np.ndarray, index_bits: int, index: np.ndarray, ends_tie: np.ndarray
) -> None:
    """Read the order off the sorted words; settle each run of equal leading bits by its keys."""
    n_parameters, size = words.shape
    mask = np.uint64((1 << index_bits) - 1)
    one = np.uint64(1)
    for row in range(n_parameters):
        for i in range(size):
            index[row, i] = words[row, i] & mask
        n_distinct = 1
        for i in range(size - 1):
            differs = (words[row, i] ^ words[row, i + 1]) > mask
            ends_tie[row, i] = differs
            n_distinct += differs
        ends_tie[row, size - 1] = True
        mixed = 0
        for i in range(size - 1 if n_distinct < size else 0):
            step = keys[row, index[row, i]] ^ keys[row, index[row, i + 1]]
            mixed |= step & (np.int64(ends_tie[row, i]) - 1)
        if not mixed:
            continue

        start = np.uint64(0)
        mixed = 0
        for last in range(np.uint64(size)):
            mixed |= keys[row, index[row, last]] ^ keys[row, index[row, start]]
            if ends_tie[row, last] & (mixed != 0):
                # Shell sort: Numba's own sort would double the time to compile.
                gap = last - start + one
                while gap > one:
                    gap = gap * np.uint64(4) // np.uint64(9) | one
                    for i in range(start + gap, last + one):
                        moving, hole = index[row, i], np.uint64(i)
                        while (
                            hole >= start + gap
                            and keys[row, index[row, hole - gap]] > keys[row, moving]
                        ):
                            index[row, hole] = index[row, hole - gap]
                            hole -= gap
                        index[row, hole] = moving
                for i in range(start, last):
                    ends_tie[row, i] = keys[row, index[row, i]] != keys[row, index[row, i + one]]
                mixed = 0
            start = last + one if ends_tie[row, last] else start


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
        start = 0
        for last in range(index.shape[1]):
            if ends_tie[row, last]:
                for i in range(start, last + 1):
                    ranks[row, index[row, i]] = start + last + 1
                start = last + 1
