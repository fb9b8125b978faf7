"""Separate modes: a cause that several checks can point to."""

import numpy as np

from ..findings import Cause, Depth
from .check import Case

MODES = Cause(
    Depth.MODES,
    "The chains sit in separate modes, and seldom or never cross. More draws will not mend that.",
    "In a mixture this is usually label switching: order the components, for example by their "
    "means. Otherwise rule out the unwanted modes with priors or constraints.",
)
# A trough is 5% of the draws that lie this many times as far apart as others on both sides.
_TROUGH = 5
_APART = 0.8


@np.errstate(invalid="ignore", over="ignore")
def in_modes(case: Case) -> np.ndarray:
    """Say of each parameter whether its chains move freely, but in separate places."""
    columns = case.columns
    widths = np.diff(columns["quantiles"], axis=1)
    left = np.minimum.accumulate(widths, axis=1)[:, :-2]
    right = np.minimum.accumulate(widths[:, ::-1], axis=1)[:, -3::-1]
    has_trough = (widths[:, 1:-1] > _TROUGH * np.maximum(left, right)).any(axis=1)
    # Ties have no width, and say nothing about modes.
    has_trough &= (widths > 0).all(axis=1)
    apart = np.abs(columns["chain_ecdf"] - columns["others_ecdf"]) >= _APART
    apart &= columns["pvalue"] <= 0.01
    moves = ~(columns["is_frozen"] | columns["is_short"] | columns["never_moves"])
    return (apart | has_trough) & moves & ~case.is_log_density
