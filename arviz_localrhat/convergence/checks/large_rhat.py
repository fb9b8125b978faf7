"""An R-hat-infinity above the threshold of Moins et al., where chance does not explain it."""

from ..findings import Cause, Finding
from ..thresholds import usual_threshold
from .chains_differ import cause_of
from .check import Case, Check


def _judge(case: Case, level: float) -> list[Finding]:
    # The threshold assumes a run of some length; the test of the chains allows for the real one.
    differs, rhat = case.columns["differs"], case.columns["r_hat_inf"]
    if not differs.any():
        return []
    threshold = usual_threshold(len(case.comparison.labels))

    def describe(row: int) -> tuple[str, Cause]:
        text = f"R-hat-infinity is {rhat[row]:.3f}, above the threshold of {threshold:.3f}"
        return text, cause_of(case, row)

    return case.flag("large_rhat", differs & (rhat > threshold), rhat, describe)


CHECK = Check("large_rhat", _judge)
