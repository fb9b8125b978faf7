"""Parameters that could not be checked."""

import numpy as np

from ..findings import Cause, Depth, Finding
from .check import Case, Check

_HAS_NAN = Cause(
    Depth.UNCHECKED,
    "Some draws are missing, so their parameters could not be checked.",
    "Find where the NaN comes from, cut chains of unequal length to the shortest, or leave these "
    "out with var_names.",
)


def _judge(case: Case, level: float) -> list[Finding]:
    failing, text, cause = case.columns["has_nan"], "it has NaN or masked draws", _HAS_NAN
    if obstacle := case.comparison.obstacle:
        failing, text = np.ones_like(failing), "it could not be checked"
        advice = "Run at least 4 chains of several hundred draws, from different starting points."
        cause = Cause(Depth.UNCHECKED, f"{obstacle}.", advice)
    return case.flag("nan", failing, np.zeros(len(failing)), lambda row: (text, cause))


CHECK = Check("nan", _judge, compares=False)
