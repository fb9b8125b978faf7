"""Trajectories that NUTS cut short. That costs efficiency, and does not fail a fit."""

import numpy as np

from ..findings import Cause, Depth, Finding
from .check import Case, Check

#: The default of Stan, PyMC, nutpie and NumPyro.
_USUAL_LIMIT = 10

_CAUSE = Cause(
    Depth.MINOR,
    "NUTS had to cut trajectories short, which wastes time but does not bias the draws.",
    "Centre and scale the predictors, use a dense mass matrix, or raise the limit.",
)


def _judge(case: Case, level: float) -> list[Finding]:
    at_limit, limit = case.fit.stats.get("at_depth_limit"), "the limit of the tree depth"
    if at_limit is None:
        depth = case.fit.stats.get("tree_depth")
        if depth is None or depth.max(initial=0) != _USUAL_LIMIT:
            case.unchecked.append("the tree depth" if depth is None else "the tree depth's limit")
            return []
        at_limit = depth == _USUAL_LIMIT
        limit = f"a tree depth of {_USUAL_LIMIT}, the usual limit"
    if not (count := np.count_nonzero(at_limit)):
        return []
    text = f"{count:,} of {at_limit.size:,} draws ({count / at_limit.size:.1%}) reached {limit}"
    return [Finding("tree_depth", "sampler", "warning", text, _CAUSE)]


CHECK = Check("tree_depth", _judge, compares=False)
