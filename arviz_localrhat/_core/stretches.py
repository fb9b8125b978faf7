"""Cut each chain into stretches of consecutive draws, whose scatter shows what chance can do.

Each stretch gets the sums of the two scores, and its count in 64 events: being below one of 33
cuts, or in a window between two of them. The tests of chains and of drift read only this table.
"""

import math
from typing import NamedTuple

import numpy as np

from .batch import Batch, once
from .jit import kernel, summing_kernel
from .levels import N_LEVELS, SCORES, Memory, levels, memory
from .noise import estimate_noise

_LOWER_EDGES = np.array([0, 1, 2, 3, 5, 7, 9, 13, 19, 26, 38, 51, 64, 77, 90, 102, 115])
#: Levels at the 0%, 0.4%, …, 10%, 15%, …, 50%, …, 100% quantiles.
EDGES = np.concatenate([_LOWER_EDGES, [N_LEVELS // 2], N_LEVELS - _LOWER_EDGES[::-1]])
_BIN_OF_LEVEL = (np.searchsorted(EDGES, np.arange(N_LEVELS), "right") - 1).astype(np.uint8)
#: Event c, for c below N_CUTS, is the bins up to c. Event N_CUTS + c is bins c + 1 and c + 2.
N_CUTS = len(EDGES) - 2
N_EVENTS = 2 * N_CUTS - 2
# Up to 20 chains share at most this many stretches.
_USUAL_STRETCHES = 200


class Stretches(NamedTuple):
    """The table of a batch. A "group" is a chain, or a superchain whose stretches are chains."""

    #: (parameter,): stretches per group. Of n draws, stretch s starts at s·n // this.
    n_stretches: np.ndarray
    #: (parameter, score, group, stretch)
    sums: np.ndarray
    #: (parameter, group, event): counts in all stretches, and in their first half.
    counts: np.ndarray
    early_counts: np.ndarray
    #: (parameter, event): the variance of a count, over that for independent draws. At least 1.
    dispersion: np.ndarray
    #: (parameter, score): n times the variance of a mean score over n draws; 0 if unusable.
    noise: np.ndarray
    #: (parameter,): the degrees of freedom of `noise`.
    df: np.ndarray
    #: (parameter,): the factor for the correlation between neighbouring stretches. It is part of
    #: `dispersion` and of the scale's `noise`; that of the location may have less.
    allowance: np.ndarray
    #: (parameter, score, group, 2): linear and quadratic trends, each with variance `noise`.
    trends: np.ndarray


@once
def chain_stretches(batch: Batch) -> Stretches:
    """Tabulate the chains, in stretches as short as each parameter's autocorrelation allows."""
    n_chains, n_draws = batch.n_chains, batch.n_draws
    most = min(max(_USUAL_STRETCHES // n_chains, 10), n_draws)
    fewest = min(max(256 // n_chains, 2), 10, most)
    within = memory(batch)
    wanted = np.minimum(np.maximum(n_draws // (8 * within.time - 4), fewest), most)
    n_stretches = np.maximum(wanted.astype(np.int64) // 2 * 2, 1)
    return _tabulate(levels(batch), n_stretches, within, in_time=True)


@once
def superchain_stretches(batch: Batch, members: tuple[int, ...], n_groups: int) -> Stretches:
    """Tabulate superchains, whose chains are independent. `members` lists those group by group."""
    joined = np.take(levels(batch), members, axis=1).reshape(batch.n_parameters, n_groups, -1)
    n_stretches = np.full(batch.n_parameters, len(members) // n_groups)
    independent = memory(batch)._replace(correlation=np.zeros(batch.n_parameters))
    return _tabulate(joined, n_stretches, independent, in_time=False)


def _tabulate(
    grouped: np.ndarray,
    n_stretches: np.ndarray,
    within: Memory,
    *,
    in_time: bool,
) -> Stretches:
    n_parameters, n_groups, n_draws = grouped.shape
    table = Stretches(
        n_stretches,
        sums=np.empty((n_parameters, 2, n_groups, n_stretches.max())),
        counts=np.empty((n_parameters, n_groups, N_EVENTS)),
        early_counts=np.empty((n_parameters, n_groups, N_EVENTS)),
        dispersion=np.zeros((n_parameters, N_EVENTS)),
        noise=np.empty((n_parameters, 2)),
        df=np.empty(n_parameters),
        allowance=np.empty(n_parameters),
        trends=np.zeros((n_parameters, 2, n_groups, 2)),
    )
    _count(grouped, _BIN_OF_LEVEL, SCORES, *table[:5])
    estimate_noise(table.sums, n_stretches, n_draws, *within[:2], in_time, *table[5:])
    table.noise[within.is_sparse] = 0
    np.maximum(table.dispersion * table.allowance[:, None], 1, out=table.dispersion)
    return table


@kernel
def normal_square(t_square: float, df: float) -> float:
    """Turn the square of Student's t into that of a normal variable with the same tail."""
    return max(df - 0.5, 0.0) * math.log1p(t_square / df) if df > 0 else 0.0


@kernel
def deviance(count: float, n: float, total: float, size: float, at_least: float) -> float:
    """Measure on the χ² scale how `count` of n draws differs from the rest of `total` of `size`.

    This is the smaller of two statistics. The likelihood ratio is right for scattered draws, and
    the arcsine difference for draws that come in runs. Anything under `at_least` may be returned
    for a value that does not reach it.
    """
    own, rest = count / n, (total - count) / (size - n)
    sine = math.sqrt(own * (1 - rest)) - math.sqrt(rest * (1 - own))
    arcsine = 4 * n * (1 - n / size) * sine**2
    if arcsine <= at_least:
        return arcsine
    share, ratio = total / size, 0.0
    for seen, expected in (
        (count, n * share),
        (n - count, n * (1 - share)),
        (total - count, (size - n) * share),
        (size - n - total + count, (size - n) * (1 - share)),
    ):
        ratio += 2 * seen * math.log(seen / expected) if seen > 0 else 0.0
    return min(arcsine, ratio)


@kernel
def _count(
    grouped: np.ndarray,
    bin_of_level: np.ndarray,
    scores: np.ndarray,
    n_stretches: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    early_counts: np.ndarray,
    dispersion: np.ndarray,
) -> None:
    """Fill the sums and counts, and the scatter of counts within groups over the binomial one.

    The stretches of several groups lie side by side, so that the work on events is vectorised.
    """
    n_parameters, n_groups, n_draws = grouped.shape
    width, n_parts = max(sums.shape[3], _USUAL_STRETCHES), 0
    in_bin, weights = np.empty((N_CUTS + 1, width), np.int32), np.empty(width)
    below = np.empty(width, np.int32)
    starts, binomial = np.zeros(width + 1, np.uint64), np.empty(N_EVENTS)
    for row in range(n_parameters):
        if n_stretches[row] != n_parts:
            n_parts = n_stretches[row]
            for part in range(width):
                starts[part + 1] = (part + 1) * n_draws // n_parts
                weights[part] = 1 / (starts[part + 1] - starts[part])
        for first in range(0, n_groups, width // n_parts):
            last = min(first + width // n_parts, n_groups)
            for number in range(N_CUTS + 1):
                for i in range(in_bin.shape[1]):
                    in_bin[number, i] = 0
            for group in range(first, last):
                for part in range(n_parts):
                    column, z_sum, w_sum = np.uint64((group - first) * n_parts + part), 0.0, 0.0
                    for draw in range(starts[part], starts[part + 1]):
                        level = grouped[row, group, draw]
                        in_bin[bin_of_level[level], column] += 1
                        z_sum, w_sum = z_sum + scores[0, level], w_sum + scores[1, level]
                    sums[row, 0, group, part], sums[row, 1, group, part] = z_sum, w_sum
            _add_squares(in_bin, (last - first) * n_parts, weights, below, dispersion[row])
            _add_up(in_bin, n_parts, counts[row, first:last], early_counts[row, first:last])
        binomial[:] = 0
        for group in range(n_groups):
            for event in range(N_EVENTS):
                total = counts[row, group, event]
                dispersion[row, event] -= total**2 / n_draws
                binomial[event] += total * (n_draws - total)
        per_degree = n_draws * (n_draws - 1.0) / max(n_parts - 1, 1)
        for event in range(N_EVENTS):
            dispersion[row, event] *= per_degree / binomial[event] if binomial[event] else 0.0


@summing_kernel
def _add_squares(
    in_bin: np.ndarray, n_columns: int, weights: np.ndarray, below: np.ndarray, squares: np.ndarray
) -> None:
    """Add each event's weighted squared counts, and turn the counts in bins to those below cuts."""
    for column in range(n_columns):
        below[column] = 0
    for cut in range(N_CUTS):
        of_cut = of_window = 0.0
        for column in range(n_columns):
            count = np.int32(below[column] + in_bin[cut, column])
            below[column] = in_bin[cut, column] = count
            of_cut += weights[column] * float(count) ** 2
        squares[cut] += of_cut
        if cut < N_CUTS - 2:
            for column in range(n_columns):
                count = np.int32(in_bin[cut + 1, column] + in_bin[cut + 2, column])
                of_window += weights[column] * float(count) ** 2
            squares[N_CUTS + cut] += of_window


@kernel
def _add_up(below: np.ndarray, n_parts: int, counts: np.ndarray, early_counts: np.ndarray) -> None:
    """Sum the (cut, stretch) counts of some groups to their (group, event) counts."""
    n_early = np.uint64(n_parts // 2)
    for group in range(len(counts)):
        first = np.uint64(group * n_parts)
        last = first + np.uint64(n_parts - 1)
        for cut in range(N_CUTS):
            early, late = np.int32(0), below[cut, last] if n_parts % 2 else np.int32(0)
            for part in range(n_early):
                early = np.int32(early + below[cut, first + part])
                late = np.int32(late + below[cut, first + n_early + part])
            early_counts[group, cut], counts[group, cut] = early, early + late
        for cut in range(N_CUTS - 2):
            window = N_CUTS + cut
            counts[group, window] = counts[group, cut + 2] - counts[group, cut]
            early_counts[group, window] = early_counts[group, cut + 2] - early_counts[group, cut]
