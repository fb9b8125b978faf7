"""A chain that stays in one narrow range or far tail much longer than the fit's stays explain."""

import math

import numpy as np

from ..._checks import shorten
from ..._core.batch import Batch, Columns
from ..._core.stays import N_GRIDS, stays
from ..findings import Cause, Depth, Finding
from .check import Case, Check
from .modes import MODES

_LATER = 0
#: The obstacle to a verdict on a fit in which every parameter is constant.
NOTHING_MOVES = "No parameter moves, so the sampler may be stuck at its starting point"

_NEVER_LEFT = Cause(
    Depth.SETUP,
    f"{NOTHING_MOVES}.",
    "Check that the log-density and its gradient are finite there, and try other starting points.",
)
_PADDED = Cause(
    Depth.SETUP,
    "A chain ends in zeros, as if it had been cut short and padded.",
    "Cut all chains to the length of the shortest, or run that chain again.",
)


def _measure(batch: Batch) -> Columns:
    return {f"stuck_{name}": values[:, _LATER] for name, values in stays(batch)._asdict().items()}


def stays_too_long(case: Case, level: float) -> np.ndarray:
    """Say of each parameter whether it has a stay, not at a start, that chance does not explain."""
    # Neighbouring grids see the same stays, so only half of them count.
    n_tests = N_GRIDS // 2 * case.draws.n_chains * case.draws.n_draws * case.n_tested
    return case.columns["stuck_nats"] > math.log(n_tests / level)


def _usual_cause(case: Case) -> Cause:
    """Name the slowest tail: in a funnel, it is what holds the other parameters still."""
    ess = np.where(case.columns["varies"] & ~case.is_log_density, case.columns["ess"], np.inf)
    slowest = int(ess.argmin())
    quantile = case.columns["ess_quantile"][slowest]
    meaning = "A chain got stuck, so one region has too much weight."
    if ess[slowest] < case.min_ess and abs(quantile - 0.5) > 0.29:
        side, name = "low" if quantile < 0.5 else "high", shorten(case.labels([slowest])[0], 40)
        meaning = f"A chain got stuck. The sampler struggles most at {side} values of {name}."
    return Cause(
        Depth.MIXING,
        meaning,
        "Reparameterise that region, for example with a non-centered form or a prior with lighter "
        "tails, or raise the target acceptance rate.",
    )


def _judge(case: Case, level: float) -> list[Finding]:
    columns, n_draws = case.columns, case.draws.n_draws
    if not (columns["varies"] & ~case.is_log_density).any() and not columns["has_nan"].any():
        columns["is_frozen"] = columns["has_nan"]
        return [Finding("stuck", "sampler", "error", "every draw is the same", _NEVER_LEFT)]
    # A chain on its way in passes slowly through many ranges.
    failing = stays_too_long(case, level) & (columns["stuck_stop"] > columns["warmup_stop"])
    columns["is_frozen"] = failing & columns["stuck_is_narrow"]

    if not failing.any():
        return []
    usual = _usual_cause(case)

    def describe(row: int) -> tuple[str, Cause]:
        chain, start, stop, low, high = (
            columns[f"stuck_{name}"][row] for name in ("chain", "start", "stop", "low", "high")
        )
        ends = case.value(row, low), case.value(row, high)
        place = f"at {ends[0]}" if ends[0] == ends[1] else f"between {ends[0]} and {ends[1]}"
        span = f"for {stop - start:,} draws, from draw {case.draw(start)} to {case.draw(stop - 1)}"
        cause = usual
        if stop == n_draws and low == high == 0 and start:
            cause = _PADDED
        elif stop - start == n_draws and not (
            columns["is_frozen"][row] or case.is_log_density[row]
        ):
            cause = MODES
        return f"chain {case.chain(chain)} stays {place} {span}", cause

    return case.flag("stuck", failing, columns["stuck_nats"], describe)


CHECK = Check("stuck", _judge, lambda case: [_measure], share=0.08)
