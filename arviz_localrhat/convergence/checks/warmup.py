"""Chains that begin far out in a tail, or stand still, before they settle."""

import math

import numpy as np
from scipy import special

from ..._core.batch import Batch, Columns
from ..._core.stays import N_GRIDS, starts, stays
from ..findings import Cause, Depth, Finding
from .check import Case, Check
from .stuck import stays_too_long

# The shares of one chain's start, of all chains' starts together, and of any stay at a start.
_ONE, _ALL, _STILL = 0.6, 0.2, 0.2
_EARLY = 1


def _measure(batch: Batch) -> Columns:
    begun, stayed = starts(batch), stays(batch)
    rows, chain = np.arange(batch.n_parameters), begun.nats.argmax(axis=1)
    most, stay = begun.nats[rows, chain], stayed.nats[:, _EARLY]
    together = special.gammaincc(batch.n_chains, begun.nats.sum(axis=1))
    in_tail = np.minimum(batch.n_chains * np.exp(-most) / _ONE, together / _ALL)
    # Standing still can begin at any of the draws that a chain spends in its first tail.
    still = N_GRIDS * batch.n_chains * (1 + stayed.start[:, _EARLY]) * np.exp(-stay)
    is_involved = begun.nats >= most[:, None] / 3
    stop = np.where(still < 1e-3, stayed.stop[:, _EARLY], 0)
    chain = np.where(still < in_tail, stayed.chain[:, _EARLY], chain)
    return {
        "warmup_pvalue": np.minimum(in_tail, still / _STILL),
        "warmup_stop": np.maximum((begun.length * is_involved).max(axis=1), stop),
        "warmup_chain": chain,
        "warmup_x": batch.floats[rows, chain * batch.n_draws],
        "median": batch.largest_of(np.full(batch.n_parameters, batch.size // 2 + 1)),
    }


def _to_drop(n_unsettled: int, n_draws: int) -> int:
    """Round generously: a chain that has left the tail has not yet forgotten it."""
    wanted = min(2 * n_unsettled, n_unsettled + max(n_draws // 10, 1))
    step = max(10 ** int(math.log10(wanted)) // 2, 1)
    return min(-(-wanted // step) * step, n_draws - 1)


def _judge(case: Case, level: float) -> list[Finding]:
    columns = case.columns
    failing = columns["warmup_pvalue"] * case.n_tested <= level
    columns["warmup_stop"] = stop = np.where(failing, columns["warmup_stop"], 0)
    if not failing.any():
        return []
    n_dropped = _to_drop(int(stop.max()), case.draws.n_draws)
    dim, first_kept = case.draws.core_dims[1], case.draw(n_dropped)
    first_kept = first_kept if isinstance(first_kept, np.number) else f'"{first_kept}"'
    # Dropping draws mends nothing in a fit whose chains also stick later.
    sticks_later = stays_too_long(case, level) & (columns["stuck_stop"] > n_dropped)
    cause = Cause(
        Depth.MOVING if sticks_later.any() else Depth.WARMUP,
        "The first draws still belong to the warm-up.",
        f'Drop the first {n_dropped:,} draws of each chain, as coords={{"{dim}": '
        f"slice({first_kept}, None)}} does here, or run a longer warm-up.",
    )

    def describe(row: int) -> tuple[str, Cause]:
        chain = case.chain(columns["warmup_chain"][row])
        x, median = (case.value(row, columns[name][row]) for name in ("warmup_x", "median"))
        return (
            f"drop the first {n_dropped:,} draws: chain {chain} starts at {x}, against a "
            f"median of {median}, and settling takes about {stop[row]:,}"
        ), cause

    return case.flag("warmup", failing, -columns["warmup_pvalue"], describe)


CHECK = Check("warmup", _judge, lambda case: [_measure], share=0.1)
