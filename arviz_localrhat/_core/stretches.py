"""Cut each chain into stretches of consecutive draws, whose scatter shows what chance can do.

Each stretch gets the sums of the two scores, and its count in 64 events: being below one of 33
cuts, or in a window between two of them. The tests of chains and of drift read only this table.
"""

import math
from typing import NamedTuple

import numpy as np

from .batch import Batch, once
from .jit import kernel, summing_kernel
from .levels import N_LEVELS, SCORES, Memory, levels, memory, variance_of_sum

_LOWER_EDGES = np.array([0, 1, 2, 3, 5, 7, 9, 13, 19, 26, 38, 51, 64, 77, 90, 102, 115])
#: Levels at the 0%, 0.4%, …, 10%, 15%, …, 50%, …, 100% quantiles.
EDGES = np.concatenate([_LOWER_EDGES, [N_LEVELS // 2], N_LEVELS - _LOWER_EDGES[::-1]])
_BIN_OF_LEVEL = (np.searchsorted(EDGES, np.arange(N_LEVELS), "right") - 1).astype(np.uint8)
#: Event c, for c below N_CUTS, is the bins up to c. Event N_CUTS + c is bins c + 1 and c + 2.
N_CUTS = len(EDGES) - 2
N_EVENTS = 2 * N_CUTS - 2
#: Each chain's own trend is fitted if it has this many stretches.
FEWEST_FOR_TRENDS = 8
_FEWEST_SLOPES = 16
# Up to 20 chains share at most this many stretches.
_USUAL_STRETCHES = 200
# The row of the basis that follows its three terms.
_ROOT_LENGTH = 3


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
        counts=np.zeros((n_parameters, n_groups, N_EVENTS)),
        early_counts=np.zeros((n_parameters, n_groups, N_EVENTS)),
        dispersion=np.zeros((n_parameters, N_EVENTS)),
        noise=np.empty((n_parameters, 2)),
        df=np.empty(n_parameters),
        allowance=np.empty(n_parameters),
        trends=np.zeros((n_parameters, 2, n_groups, 2)),
    )
    _count(grouped, _BIN_OF_LEVEL, SCORES, *table[:5])
    _scatter_of_scores(table.sums, n_stretches, n_draws, *within[:2], in_time, *table[5:])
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
            _add_squares(in_bin, (last - first) * n_parts, weights, dispersion[row])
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
    in_bin: np.ndarray, n_columns: int, weights: np.ndarray, squares: np.ndarray
) -> None:
    """Add each event's weighted squared counts, and turn the counts in bins to those below cuts."""
    for cut in range(N_CUTS):
        of_cut = of_window = 0.0
        for column in range(n_columns):
            of_cut += weights[column] * float(in_bin[cut, column]) ** 2
        squares[cut] += of_cut
        if cut < N_CUTS - 2:
            for column in range(n_columns):
                count = np.int32(in_bin[cut + 1, column] + in_bin[cut + 2, column])
                of_window += weights[column] * float(count) ** 2
            squares[N_CUTS + cut] += of_window
        for column in range(n_columns):
            in_bin[cut + 1, column] += in_bin[cut, column]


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


@kernel
def _scatter_of_scores(
    sums: np.ndarray,
    n_stretches: np.ndarray,
    n_draws: int,
    variance: np.ndarray,
    correlation: np.ndarray,
    in_time: bool,
    noise: np.ndarray,
    df: np.ndarray,
    allowance: np.ndarray,
    trends: np.ndarray,
) -> None:
    """Estimate the noise from what no fault explains.

    Each group's mean is taken out. For stretches `in_time`, so are its own linear and quadratic
    trend, and a course that all groups share counts only up to two standard errors.
    """
    n_parameters, _, n_groups, most = sums.shape
    basis, residuals = np.empty((4, most)), np.empty((n_groups, most))
    n_parts = 0
    for row in range(n_parameters):
        if n_stretches[row] != n_parts:
            n_parts = n_stretches[row]
            _fill_basis(basis, n_parts, n_draws)
        n_terms = 3 if in_time and n_parts >= FEWEST_FOR_TRENDS else 1
        per_group = n_parts - n_terms
        df[row] = n_groups * per_group
        of_whole = variance_of_sum(correlation[row], float(n_draws))
        of_part = variance_of_sum(correlation[row], n_draws / n_parts)
        factor = of_whole * (n_parts - 1) / (n_parts * of_part - of_whole) if n_parts > 1 else 1.0
        for score in range(2):
            _detrend(sums[row, score], basis, n_parts, n_terms, residuals, trends[row, score])
            shared, squares, products = _lagged_sums(residuals, n_parts)
            is_usable = per_group > 0 and squares > 1e-12
            if in_time and is_usable:
                shared = min(shared, squares / (n_groups - 1) * (1 + math.sqrt(8 / per_group)))
            noise[row, score] = (squares + shared) / df[row] if is_usable else 0.0
            if is_usable and n_terms == 3:
                foreseen = 0.0
                for group in range(n_groups):
                    foreseen += of_part * variance[row, group, score] / n_groups
                # Fitting the trends biases this correlation downwards.
                linked = products / squares + 3 / n_parts - 1 / math.sqrt(df[row] - per_group)
                widened = noise[row, score] / foreseen - math.sqrt(2 / df[row])
                factor = max(factor, _for_slow_component(linked, widened))
            if is_usable and in_time and n_groups >= _FEWEST_SLOPES:
                slopes = trends[row, score, :, 0]
                factor = max(factor, _variance_of_slopes(slopes) / noise[row, score])
            # A slow location is slow in scale and in every event too, but not the reverse.
            noise[row, score] *= factor
        allowance[row] = factor


@summing_kernel
def _detrend(
    sums: np.ndarray,
    basis: np.ndarray,
    n_parts: int,
    n_terms: int,
    residuals: np.ndarray,
    trends: np.ndarray,
) -> None:
    """Divide each sum by the root of its length, and take out the first `n_terms` of the basis."""
    for group in range(len(sums)):
        for part in range(n_parts):
            residuals[group, part] = sums[group, part] / basis[_ROOT_LENGTH, part]
        for term in range(min(n_parts, 3)):
            slope = 0.0
            for part in range(n_parts):
                slope += residuals[group, part] * basis[term, part]
            if term:
                trends[group, term - 1] = slope
            for part in range(n_parts if term < n_terms else 0):
                residuals[group, part] -= slope * basis[term, part]


@kernel
def _lagged_sums(residuals: np.ndarray, n_parts: int) -> tuple[float, float, float]:
    """Split the residuals into the course that all groups share, and each group's own.

    Return the sum of squares of each, and that of the products of own neighbours.
    """
    n_groups, shared_squares, squares, products = len(residuals), 0.0, 0.0, 0.0
    for part in range(n_parts):
        shared = 0.0
        for group in range(n_groups):
            shared += residuals[group, part]
        shared /= n_groups
        shared_squares += n_groups * shared**2
        for group in range(n_groups):
            residuals[group, part] -= shared
            squares += residuals[group, part] ** 2
            products += residuals[group, part] * residuals[group, part - 1] if part else 0.0
    return shared_squares, squares, products


@kernel
def _for_slow_component(linked: float, widened: float) -> float:
    """Allow for a slow component, which can hide from the autocorrelation at lag 1.

    Neighbouring stretches are then `linked` by a correlation, and their scatter is `widened`
    beyond what lag 1 foresees. Each sign is given less one standard error.
    """
    return max(1 + 3 * linked, min(widened * math.sqrt(max(widened, 0.0)), 3.0))


@kernel
def _variance_of_slopes(slopes: np.ndarray) -> float:
    """Measure slow noise by the chains' slopes, less the steepest and one standard error."""
    mean = squares = largest = 0.0
    for slope in slopes:
        mean += slope / slopes.size
    for slope in slopes:
        squares += (slope - mean) ** 2
        largest = max(largest, (slope - mean) ** 2)
    return (squares - largest) / (slopes.size - 2) * (1 - math.sqrt(2 / slopes.size))


@kernel
def _fill_basis(basis: np.ndarray, n_parts: int, n_draws: int) -> None:
    """Orthonormalise 1, t and t² over the stretches, each weighted by the root of its length."""
    for part in range(n_parts):
        length = (part + 1) * n_draws // n_parts - part * n_draws // n_parts
        basis[_ROOT_LENGTH, part] = math.sqrt(length)
    for term in range(min(n_parts, 3)):
        for part in range(n_parts):
            time = part + 0.5 - n_parts / 2
            basis[term, part] = time * basis[term - 1, part] if term else basis[_ROOT_LENGTH, part]
        for earlier in range(term + 1):
            overlap = 0.0
            for part in range(n_parts):
                overlap += basis[term, part] * basis[earlier, part]
            for part in range(n_parts):
                if earlier < term:
                    basis[term, part] -= overlap * basis[earlier, part]
                else:
                    basis[term, part] /= math.sqrt(overlap)
