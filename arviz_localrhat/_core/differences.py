"""Tests of whether groups of draws differ: one against the rest, and all at once."""

from typing import NamedTuple

import numpy as np

from .jit import kernel
from .stretches import N_CUTS, N_EVENTS, Stretches, deviance, normal_square

# Pearson's statistic follows its law far into the tail only with this many counts per group.
_FEWEST_COUNTS = 25
_CENTRAL_SHARE = 0.2
_DEGREES_PER_DRAW = 6


class Differences(NamedTuple):
    """Each parameter's strongest evidence of each kind."""

    #: (parameter, 3): χ²₁ of one group against the rest, in location, in scale and in an event.
    one_group: np.ndarray
    #: (parameter, 3): the F ratio between all groups, in the same three.
    all_groups: np.ndarray
    #: (parameter, 2): the group and the event behind the third column of `one_group`.
    place: np.ndarray


def compare_groups(
    table: Stretches, n_draws: int, variance: np.ndarray, time: np.ndarray
) -> Differences:
    """Compare groups of `n_draws`, given their draws' `variance` and autocorrelation `time`."""
    n_parameters = len(table.df)
    one_group, all_groups = np.zeros((2, n_parameters, 3))
    # The mean of a few effective draws can have heavier tails than a normal variable.
    df = np.minimum(table.df, _DEGREES_PER_DRAW * n_draws / time)
    place = np.zeros((n_parameters, 2), np.int64)
    _compare_scores(
        table.sums,
        table.n_stretches,
        n_draws,
        variance,
        table.noise,
        df,
        one_group,
        all_groups,
    )
    _compare_events(table.counts, n_draws, table.dispersion, table.df, one_group, all_groups, place)
    # Among many groups a small error in the allowance would be significant, so it counts twice.
    return Differences(one_group, all_groups / table.allowance[:, None], place)


@kernel
def own_noise(noise: float, variance: float, mean_variance: float) -> float:
    """Raise the noise for a group whose draws vary more than most: its mean is also less normal."""
    return noise * max(variance / mean_variance, 1.0) if mean_variance else noise


@kernel
def _compare_scores(
    sums: np.ndarray,
    n_stretches: np.ndarray,
    n_draws: int,
    variance: np.ndarray,
    noise: np.ndarray,
    df: np.ndarray,
    one_group: np.ndarray,
    all_groups: np.ndarray,
) -> None:
    n_parameters, _, n_groups, _ = sums.shape
    totals = np.empty(n_groups)
    for row in range(n_parameters):
        for score in range(2):
            if not noise[row, score]:
                continue
            mean = mean_variance = 0.0
            for group in range(n_groups):
                totals[group] = 0
                for part in range(n_stretches[row]):
                    totals[group] += sums[row, score, group, part]
                mean += totals[group] / n_groups
                mean_variance += variance[row, group, score] / n_groups
            between = largest = 0.0
            for group in range(n_groups):
                square = (totals[group] - mean) ** 2 / n_draws * n_groups / (n_groups - 1)
                between += square / n_groups
                own = own_noise(noise[row, score], variance[row, group, score], mean_variance)
                # The mean of the scale score is skewed: a high one is likelier than it looks.
                own = max(own, noise[row, score] * totals[group] / mean) if score else own
                # The rest weigh on the difference too, the more so the fewer they are.
                own -= (own - noise[row, score]) * 2 / n_groups
                largest = max(largest, square / own)
            one_group[row, score] = normal_square(largest, df[row])
            all_groups[row, score] = between / noise[row, score]


@kernel
def _compare_events(
    counts: np.ndarray,
    n_draws: int,
    dispersion: np.ndarray,
    df: np.ndarray,
    one_group: np.ndarray,
    all_groups: np.ndarray,
    place: np.ndarray,
) -> None:
    """Test the groups with the fewest and the most draws in each event, and Pearson's statistic.

    At a cut, that statistic is N(1 − 1/R-hat²): the pointwise test of Moins et al.
    """
    n_parameters, n_groups, _ = counts.shape
    n, size = float(n_draws), float(n_draws * n_groups)
    for row in range(n_parameters):
        largest = 0.0
        for event in range(N_EVENTS):
            total = squares = 0.0
            fewest = most = 0
            for group in range(n_groups):
                count = counts[row, group, event]
                total, squares = total + count, squares + count**2
                fewest = group if count < counts[row, fewest, event] else fewest
                most = group if count > counts[row, most, event] else most
            if total == 0 or total == size:
                continue
            spread = dispersion[row, event]
            # Of two groups, the one that lacks the event is named.
            for group in (fewest, most) if 2 * total <= size else (most, fewest):
                count = counts[row, group, event]
                value = deviance(count, n, total, size, largest * spread) / spread
                if value > largest * (1 + 1e-9):
                    largest, place[row, 0], place[row, 1] = value, group, event
            rarer = min(total, size - total)
            is_common = rarer >= min(_CENTRAL_SHARE * size, _FEWEST_COUNTS * n_groups * spread)
            if event < N_CUTS and is_common:
                pearson = (n_groups * squares - total**2) * size / (total * (size - total))
                all_groups[row, 2] = max(all_groups[row, 2], pearson / (n_groups - 1) / spread)
        one_group[row, 2] = normal_square(largest, df[row])
