"""Local R-hat of orthant indicators: that a draw is on a given side of x in every coordinate.

Each coordinate gives one bit per draw, so a direction costs one AND and one popcount per 32
draws. Points are handled in tiles, which keeps memory linear in the number of draws.
"""

import threading
from typing import NamedTuple

import numpy as np

from .dealing import Dealings
from .jit import kernel, popcount
from .midranks import doubled_midranks
from .ordering import count_up_to, order_draws
from .rhat import rhat_squared
from .threads import run_jobs, slices

_WORD = 32
_MOST_COUNTS = 2**20
_ROWS = 256


class OrthantScan(NamedTuple):
    """R-hat² over a set of points and directions."""

    #: (point,): the observed maximum over the directions.
    by_point: np.ndarray
    #: (point,): the first direction that reaches it.
    direction: np.ndarray
    #: (dealing,): the maximum over points and directions.
    by_dealing: np.ndarray


def rank_coordinates(coordinates: list[np.ndarray]) -> np.ndarray | None:
    """Turn (chain, draw) arrays into (coordinate, draw index) ranks; None if R-hat is NaN."""
    orderings = [order_draws(values[None]) for values in coordinates]
    if any(o.has_nan[0] for o in orderings) or not any(o.varies()[0] for o in orderings):
        return None
    return np.concatenate([doubled_midranks(ordering) for ordering in orderings]).astype(np.int32)


def rank_points(coordinates: list[np.ndarray], points: np.ndarray) -> np.ndarray:
    """Put (point, coordinate) values on the scale of `rank_coordinates`."""
    ascending = (np.sort(values, axis=None) for values in coordinates)
    ranks = [
        count_up_to(pooled, x, strict=True) + count_up_to(pooled, x)
        for pooled, x in zip(ascending, points.T, strict=True)
    ]
    return np.array(ranks, np.int32)


def work(n_points: int, n_draws: int, n_coordinates: int, n_directions: int, dealt: int) -> float:
    """Estimate the cost in orthant look-ups; `dealt` is blocks times permutations."""
    return float(n_points) * (
        n_draws * (n_directions + 32 * n_coordinates) + 16 * dealt * n_directions
    )


def scan_orthants(
    ranks: np.ndarray, points: np.ndarray, directions: np.ndarray, dealings: Dealings, length: int
) -> OrthantScan:
    """Scan (coordinate, point) ranks in (direction, coordinate) senses, where True is ≥.

    The first `length` draws of each block are counted.
    """
    n_coordinates, n_points = points.shape
    n_blocks, n_dealings = dealings.receiver.shape
    # Negated ranks turn ≥ into ≤. A "side" is a coordinate with a sense that some direction uses.
    sides, side_of = np.unique(2 * np.arange(n_coordinates) + directions, return_inverse=True)
    side_of = side_of.reshape(directions.shape)
    sign = (1 - 2 * (sides[:, None] % 2)).astype(np.int32)
    kept = (ranks[:, dealings.offset < length][sides // 2] * sign).reshape(len(sides), n_blocks, -1)
    n_words = -(-length // _WORD)
    padded = np.full((len(sides), n_blocks, n_words * _WORD), np.iinfo(np.int32).max, np.int32)
    padded[..., :length] = kept
    cuts = points[sides // 2] * sign
    members = np.argsort(dealings.receiver.T, axis=1).reshape(n_dealings, dealings.n_groups, -1)
    members = np.ascontiguousarray(members, np.uint32)
    per_group = float(length * members.shape[2])

    tile = 128 if n_blocks * len(directions) * 128 <= _MOST_COUNTS else 64
    batches = slices(len(directions), _MOST_COUNTS // (n_blocks * tile))
    scan = OrthantScan(np.zeros(n_points), np.zeros(n_points, np.int64), np.zeros(n_dealings))
    lock = threading.Lock()

    def scan_tile(part: slice) -> None:
        tile_cuts = np.ascontiguousarray(cuts[:, part])
        tops = np.zeros(n_dealings)
        for batch in batches:
            counts = np.zeros((n_blocks, len(side_of[batch]), tile_cuts.shape[1]), np.int32)
            _count_orthants(padded, tile_cuts, side_of[batch], counts)
            observed = np.empty(counts.shape[1:])
            flat = counts.reshape(n_blocks, -1)
            _maximise(flat, members, per_group, observed.reshape(-1), tops.view(np.int64))
            best = observed.max(axis=0)
            better = best > scan.by_point[part]
            scan.direction[part][better] = batch.start + observed.argmax(axis=0)[better]
            scan.by_point[part][better] = best[better]
        with lock:
            np.maximum(scan.by_dealing, tops, out=scan.by_dealing)

    run_jobs(scan_tile, slices(n_points, tile), most=16)
    return scan


@kernel
def _count_orthants(
    ranks: np.ndarray, cuts: np.ndarray, side_of: np.ndarray, counts: np.ndarray
) -> None:
    """Fill (block, direction, point) counts. Directions share the ANDs of a common prefix."""
    n_sides, n_blocks, length = ranks.shape
    n_directions, n_coordinates = side_of.shape
    n_points = cuts.shape[1]
    inside = np.empty((n_sides, n_points), np.uint32)
    partial = np.empty((n_coordinates, n_points), np.uint32)
    partial[0] = 0xFFFFFFFF
    for block in range(n_blocks):
        for start in range(0, length, _WORD):
            for side in range(n_sides):
                _compare(ranks[side, block, start : start + _WORD], cuts[side], inside[side])
            for direction in range(n_directions):
                shared = 0
                while (
                    direction > 0
                    and shared < n_coordinates - 1
                    and side_of[direction, shared] == side_of[direction - 1, shared]
                ):
                    shared += 1
                for coordinate in range(shared, n_coordinates - 1):
                    before, after = partial[coordinate], partial[coordinate + 1]
                    bits = inside[side_of[direction, coordinate]]
                    for point in range(n_points):
                        after[point] = before[point] & bits[point]
                before, bits = partial[-1], inside[side_of[direction, -1]]
                total = counts[block, direction]
                for point in range(n_points):
                    total[point] += popcount(np.uint32(before[point] & bits[point]))


@kernel
def _compare(ranks: np.ndarray, cuts: np.ndarray, inside: np.ndarray) -> None:
    inside[:] = 0
    for first in range(0, _WORD, 8):
        # A tuple stays in registers, so the loop over the points vectorises.
        r = ranks[first : first + 8]
        eight = (r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7])
        for point in range(cuts.size):
            byte = 0
            for bit in range(8):
                byte |= (eight[bit] <= cuts[point]) << bit
            inside[point] = inside[point] << 8 | byte


@kernel
def _maximise(
    counts: np.ndarray, members: np.ndarray, n_draws: float, observed: np.ndarray, tops: np.ndarray
) -> None:
    """Raise `tops` to each dealing's largest R-hat² over the (block, event) counts.

    `tops` holds the bits of positive floats, which order as integers do and vectorise better.
    """
    n_dealings, n_groups, n_slots = members.shape
    group_count = np.empty(_ROWS, np.int32)
    count, squares = np.empty(_ROWS), np.empty(_ROWS)
    for start in range(0, counts.shape[1], _ROWS):
        n_rows = min(_ROWS, counts.shape[1] - start)
        count[:] = 0
        for dealing in range(n_dealings):
            squares[:] = 0
            for group in range(n_groups):
                group_count[:] = 0
                for slot in range(0, n_slots, 2):
                    # Two blocks a pass; the second has no weight if their number is odd.
                    weight = np.int32(slot + 1 < n_slots)
                    one, other = (
                        members[dealing, group, slot],
                        members[dealing, group, slot + weight],
                    )
                    for row in range(np.uint64(n_rows)):
                        event = np.uint64(start) + row
                        group_count[row] += counts[one, event] + (counts[other, event] & -weight)
                for row in range(n_rows):
                    squares[row] += np.float64(group_count[row]) ** 2
                if dealing == 0:
                    for row in range(n_rows):
                        count[row] += group_count[row]
            top = tops[dealing]
            for row in range(n_rows):
                squares[row] = rhat_squared(count[row], squares[row], np.float64(n_groups), n_draws)
                top = max(top, np.float64(squares[row]).view(np.int64))
            tops[dealing] = top
            if dealing == 0:
                for row in range(n_rows):
                    observed[start + row] = squares[row]
