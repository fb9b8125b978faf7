"""Chains too short, against their autocorrelation, to be compared one by one."""

from ..._checks import counted
from ..._core.batch import Batch, Columns
from ..._core.levels import memory
from ..findings import Cause, Depth, Finding
from .check import Case, Check

# A chain needs this many times the excess of its autocorrelation time over 1.
_FEWEST_TIMES = 6
_MANY_CHAINS = 16

_MANY_SHORT = Cause(
    Depth.MIXING,
    "Each chain is too short for its autocorrelation, so the chains cannot be compared one by one.",
    "Start groups of chains from one point each and pass superchain_ids, or run longer chains.",
)
_FEW_SLOW = Cause(
    Depth.MIXING,
    "The chains move so slowly that each has covered only a part of the posterior.",
    "Reparameterise, or tighten the priors of weakly identified parameters. Failing that, run "
    "much longer chains; superchain_ids suits many short ones.",
)


def _measure(batch: Batch) -> Columns:
    within = memory(batch)
    return {"time": within.time, "never_moves": ~within.variance[..., 0].any(axis=1)}


def _judge(case: Case, level: float) -> list[Finding]:
    time, n_draws = case.columns["time"], case.draws.n_draws
    failing = case.columns["varies"] & (n_draws < _FEWEST_TIMES * (time - 1))
    case.columns["is_short"] = failing = failing & (not case.comparison.is_nested)
    cause = _MANY_SHORT if case.draws.n_chains >= _MANY_CHAINS else _FEW_SLOW

    def describe(row: int) -> tuple[str, Cause]:
        worth = counted(max(round(n_draws / time[row]), 1), "independent draw")
        return f"a chain of {n_draws:,} draws is worth about {worth}", cause

    return case.flag("short_chains", failing, time, describe)


CHECK = Check("short_chains", _judge, lambda case: [_measure])
