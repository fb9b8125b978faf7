"""Cut each chain into stretches of consecutive draws, whose scatter shows what chance can do.

Each stretch gets the sums of the two scores, and its count in 64 events: being below one of 33
cuts, or in a window between two of them. The tests of chains and of drift read only this table.
"""

import math
from typing import NamedTuple

import numpy as np

from .batch import Batch, once
from .jit import kernel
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
    most = min(max(200 // n_chains, 10), n_draws)
    fewest = min(max(256 // n_chains, 2), 10, most)
    within = memory(batch)
    wanted = np.minimum(np.maximum(n_draws // (8 * within.time - 4), fewest), most)
    n_stretches = np.maximum(wanted.astype(np.int64) // 2 * 2, 1)
    return _tabulate(levels(batch), n_stretches, within, in_time=True)


def superchain_stretches(batch: Batch, members: np.ndarray) -> Stretches:
    """Tabulate the (superchain, member) chains, which are independent of each other."""
    joined = np.take(levels(batch), members.ravel(), axis=1)
    joined = joined.reshape(batch.n_parameters, len(members), -1)
    n_stretches = np.full(batch.n_parameters, members.shape[1])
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
    """Fill the sums and counts, and the scatter of counts within groups over the binomial one."""
    n_parameters, n_groups, n_draws = grouped.shape
    in_bin = np.zeros(N_CUTS + 1, np.int32)
    in_event, binomial = np.empty(N_EVENTS), np.empty(N_EVENTS)
    for row in range(n_parameters):
        n_parts, squares = n_stretches[row], dispersion[row]
        binomial[:] = 0
        for group in range(n_groups):
            draws, totals = grouped[row, group], counts[row, group]
            for part in range(n_parts):
                start, stop = part * n_draws // n_parts, (part + 1) * n_draws // n_parts
                z_sum = w_sum = 0.0
                for draw in range(np.uint64(start), np.uint64(stop)):
                    level = draws[draw]
                    in_bin[bin_of_level[level]] += 1
                    z_sum, w_sum = z_sum + scores[0, level], w_sum + scores[1, level]
                sums[row, 0, group, part], sums[row, 1, group, part] = z_sum, w_sum
                n_below = 0
                for cut in range(N_CUTS):
                    n_below += in_bin[cut]
                    in_event[cut], in_bin[cut] = n_below, 0
                in_bin[N_CUTS] = 0
                for cut in range(N_CUTS - 2):
                    in_event[N_CUTS + cut] = in_event[cut + 2] - in_event[cut]
                weight = 1 / (stop - start)
                for event in range(N_EVENTS):
                    totals[event] += in_event[event]
                    squares[event] += weight * in_event[event] ** 2
                if part == n_parts // 2 - 1:
                    for event in range(N_EVENTS):
                        early_counts[row, group, event] = totals[event]
            for event in range(N_EVENTS):
                squares[event] -= totals[event] ** 2 / n_draws
                binomial[event] += totals[event] * (n_draws - totals[event])
        per_degree = n_draws * (n_draws - 1.0) / max(n_parts - 1, 1)
        for event in range(N_EVENTS):
            squares[event] *= per_degree / binomial[event] if binomial[event] else 0.0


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
    for row in range(n_parameters):
        n_parts = n_stretches[row]
        n_terms = 3 if in_time and n_parts >= FEWEST_FOR_TRENDS else 1
        _fill_basis(basis, n_parts, n_draws)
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


@kernel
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
            shared += residuals[group, part] / n_groups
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
