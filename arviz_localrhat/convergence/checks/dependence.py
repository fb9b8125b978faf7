"""Chains that agree in every margin, and differ in their joint distribution."""

import numpy as np

from ..._checks import listing, shorten
from ..block_test import MOST_PERMUTATIONS
from ..findings import Cause, Depth, Finding
from ..multivariate import MultivariateTestResult, joint_test
from .check import Case, Check, chance

_COORDINATES = range(2, 7)
_POINTS, _ORTHANTS = 500, 4000
_FIRST_PERMUTATIONS = 199
# Within these, no request passes a limit of the multivariate test.
_MOST_DRAWS, _MOST_CHAINS, _MOST_DEALT_CHAINS = 8_000_000, 2_500, 10_000_000

_CAUSE = Cause(
    Depth.DISAGREEMENT,
    "The margins agree, but the chains differ in how the parameters depend on each other.",
    "Compare pair plots by chain, or look at plot_multivariate_rhat, for a symmetry or a weakly "
    "identified combination in the model.",
)


def _test(case: Case, rows: list[int], level: float) -> MultivariateTestResult:
    """Test with few permutations, and again with enough for `level` if the p-value is small."""
    rng = np.random.default_rng(case.rng)
    n_points = min(_POINTS, _ORTHANTS >> (len(rows) - 1))
    request = (case.draws, case.comparison, rows, "all", None, n_points)
    seed = int(rng.integers(2**63))
    result = joint_test(*request, _FIRST_PERMUTATIONS, seed)
    # Enough permutations for the level to be four steps of the p-value.
    enough = int(min(4 / level - 0.5, MOST_PERMUTATIONS, _MOST_DEALT_CHAINS / case.draws.n_chains))
    if enough > _FIRST_PERMUTATIONS and result.pvalue <= 0.02:
        return joint_test(*request, enough, seed)
    return result


def _judge(case: Case, level: float) -> list[Finding]:
    rows = np.flatnonzero(case.columns["varies"][: case.fit.draws.n_parameters]).tolist()
    margins_fail = any(f.severity == "error" and f.row is not None for f in case.findings)
    if margins_fail or len(rows) < _COORDINATES.start:
        return []
    n_chains, n_draws = case.draws.core_shape
    is_too_large = n_chains > _MOST_CHAINS or n_chains * n_draws > _MOST_DRAWS
    joint = _test(case, rows, level) if len(rows) in _COORDINATES and not is_too_large else None
    if joint is None or np.isnan(joint.pvalue):
        why = "which these chains are too short for" if joint else "which takes 2 to 6 scalars"
        why = "which this fit is too large for" if is_too_large else why
        if case.is_log_density.any():
            case.notes.append(f"Dependence: lp stood in for the joint test, {why}.")
        else:
            case.notes.append(
                f"Dependence was not checked: no lp stands in for the joint test, {why}."
            )
        return []
    case.joint = joint
    names = [shorten(label, 24) for label in joint.labels]
    case.notes.append(f"Dependence: the joint test ran on {listing(names, quote=False)}.")
    if joint.pvalue > level * (1 + 1e-9):
        return []
    sides = zip(names, joint.direction or (), map(case.value, rows, joint.x), strict=True)
    region = " and ".join(f"{name} {side} {x}" for name, side, x in sides)
    text = f"the {case.comparison.noun}s disagree most on {region} ({chance(joint.pvalue)})"
    return [Finding("dependence", f"joint({', '.join(joint.labels)})", "error", text, _CAUSE)]


CHECK = Check("dependence", _judge, share=0.1)
