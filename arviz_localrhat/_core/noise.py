"""How much the stretches' mean scores scatter by chance, once trends are taken out."""

import math

import numpy as np

from .jit import kernel, summing_kernel
from .levels import variance_of_sum

#: Each chain's own trend is fitted if it has this many stretches.
FEWEST_FOR_TRENDS = 8
_FEWEST_SLOPES = 16
# The row of the basis that follows its three terms.
_ROOT_LENGTH = 3


@kernel
def estimate_noise(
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
