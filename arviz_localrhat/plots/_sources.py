"""The data behind several plots."""

import numbers
from typing import Any

import numpy as np

from .._data.draws import Coords, Draws, Names, load
from .._data.lazy import compute
from ..convergence.thresholds import rhat_inf_threshold
from ..convergence.univariate import rhat_inf_field


def comparable_draws(
    data: Any,
    group: str,
    var_names: Names,
    filter_vars: str | None,
    coords: Coords,
    sample_dims: Names,
    split: bool = False,
) -> Draws:
    """Load draws, and refuse those that would give an empty plot."""
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    if cause := draws.why_incomparable(split):
        raise ValueError(f"There is nothing to plot. {cause}.")
    return draws


def threshold_for(n_chains: int, given: float | None) -> float:
    """Return the user's threshold, or else the paper's."""
    if given is None:
        return rhat_inf_threshold(n_chains)
    if not isinstance(given, numbers.Real) or not 1 <= float(given) < np.inf:
        raise ValueError(f"threshold must be a finite number, at least 1; got {given!r}.")
    return float(given)


def flat_rhat_inf(draws: Draws, split: bool = False) -> np.ndarray:
    """Return R-hat-infinity of each parameter."""
    return draws.flatten(compute(rhat_inf_field(draws, split)))


def why_undefined(values: np.ndarray) -> str:
    """Say why a parameter's statistics are NaN."""
    return "has NaN, not checked" if np.isnan(values).any() else f"constant at {values.flat[0]:.4g}"


def chance_note(n_parameters: int, prob: float) -> str:
    """End a caption with how many sound parameters may leave their band, if any is likely to."""
    expected = n_parameters * (1 - prob)
    if expected < 0.5:
        return ""
    return f" About {max(expected, 1):,.0f} of {n_parameters:,} can leave the band by chance."
