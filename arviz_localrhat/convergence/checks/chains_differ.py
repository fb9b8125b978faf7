"""Chains whose distributions differ by more than their own scatter explains."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._core.batch import Batch, BatchFunction, Columns
from ..._core.differences import Differences, compare_groups
from ..._core.levels import memory
from ..._core.stretches import N_CUTS, N_EVENTS
from ..comparison import Comparison
from ..findings import Cause, Depth, Finding
from .check import Case, Check, chance
from .modes import MODES, in_modes

# How the level is shared among location, scale and events: of one chain, and of all.
_ONE_GROUP = np.array([0.5, 0.17, 0.15 / N_EVENTS])
_ALL_GROUPS = np.array([0.1, 0.04, 0.04 / N_CUTS])

_DIFFER = Cause(
    Depth.DISAGREEMENT,
    "The chains do not sample one distribution, so at least one of them is wrong.",
    "Reparameterise a tail that a chain avoids; if a chain is shifted, run a longer warm-up and "
    "look for separate modes.",
    needs_plot=True,
)
_DIFFER_WHILE_SHORT = _DIFFER._replace(
    advice="Chains this short also differ if they only move slowly. Start groups of them from one "
    "point each and pass superchain_ids, or run longer chains.",
    needs_plot=False,
)
_REMEMBER = Cause(
    Depth.MODES,
    "The superchains have not forgotten where they started.",
    "Run a longer warm-up. If they stay apart, look for separate modes or label switching.",
)
_NEVER_MOVE = Cause(
    Depth.MIXING,
    "Each chain holds one value throughout, and they are not the same.",
    "Check that the sampler accepts its proposals, and updates this parameter at all.",
)


def _measures(case: Case) -> list[BatchFunction]:
    comparison = case.comparison
    return [comparison.peak, functools.partial(_measure, comparison=comparison)]


def _measure(batch: Batch, *, comparison: Comparison) -> Columns:
    table, n_groups = comparison.stretches(batch), len(comparison.labels)
    n_draws, within = batch.size // n_groups, memory(batch)
    variance, time = within.variance, within.time
    if comparison.is_nested:
        variance = table.sums.var(axis=3).transpose(0, 2, 1).copy()
        time = np.minimum(time, batch.n_draws)
    found = compare_groups(table, n_draws, variance, time)
    rows, (group, event) = np.arange(batch.n_parameters), found.place.T
    totals = table.counts.sum(axis=1)
    own, inside = table.counts[rows, group, event], totals[rows, event]
    # A window begins at the cut of its own number.
    n_below = np.where(event < N_CUTS, 0, totals[rows, event - N_CUTS])
    return {
        "pvalue": _pvalue(found, table.df, n_groups),
        "strongest_test": found.one_group.argmax(axis=1),
        "event_group": group,
        "event_shares": np.column_stack([own / n_draws, (inside - own) / (batch.size - n_draws)]),
        "event_quantiles": np.column_stack([n_below, n_below + inside]) / batch.size,
        "event_low": batch.largest_of(n_below + 1),
        "event_high": batch.largest_of(n_below + inside),
    }


def _pvalue(found: Differences, df: np.ndarray, n_groups: int) -> np.ndarray:
    """Combine one parameter's tests, each with its share. The result can exceed 1."""
    one = special.erfc(np.sqrt(found.one_group / 2))
    if n_groups == 2:
        # Each against the other is one test, and the same as that of both at once.
        tests = one / (_ONE_GROUP + _ALL_GROUPS * [1, 1, N_CUTS / N_EVENTS])
    else:
        every = special.fdtrc(n_groups - 1, df[:, None], found.all_groups)
        tests = np.fmin(n_groups * one / _ONE_GROUP, every / _ALL_GROUPS)
    return tests.min(axis=1)


class Dispute(NamedTuple):
    """A range of values, and the share of draws that one group and the rest have in it."""

    group: int
    low: float
    high: float
    own: float
    others: float


def dispute(case: Case, row: int) -> Dispute:
    """Return the peak of local R-hat, or the event if the test found another group or place."""
    columns = case.columns
    group, x, quantile = columns["chain"][row], columns["x"][row], columns["quantile"][row]
    own, others = columns["chain_ecdf"][row], columns["others_ecdf"][row]
    start, end = columns["event_quantiles"][row]
    window_is_strongest = start > 0 and columns["strongest_test"][row] == 2
    if window_is_strongest or group != columns["event_group"][row]:
        group, (own, others) = columns["event_group"][row], columns["event_shares"][row]
        x, quantile = columns["event_high"][row], end
        if start > 0:
            return Dispute(group, columns["event_low"][row], x, own, others)
    if quantile > 0.5:
        return Dispute(group, x, np.inf, 1 - own, 1 - others)
    return Dispute(group, -np.inf, x, own, others)


def _where_they_differ(case: Case, row: int) -> str:
    group, low, high, own, others = dispute(case, row)
    lowest, highest = case.value(row, low), case.value(row, high)
    place = f"from {lowest} to {highest}"
    if low == -np.inf:
        place = f"at or below {highest}"
    elif high == np.inf:
        place = f"above {lowest}"
    name = f"{case.comparison.noun} {case.comparison.labels[group]}"
    return f"{name} has {own:.1%} of its draws {place}; the rest have {others:.1%}"


def cause_of(case: Case, row: int) -> Cause:
    """Explain why the groups of a flagged parameter differ."""
    if case.comparison.is_nested:
        return _REMEMBER
    if case.columns["never_moves"][row]:
        return _NEVER_MOVE
    if case.columns["in_modes"][row]:
        return MODES
    return (
        _DIFFER_WHILE_SHORT if case.draws.n_draws < min(100, 2 * case.draws.n_chains) else _DIFFER
    )


def _judge(case: Case, level: float) -> list[Finding]:
    columns = case.columns
    pvalue = np.minimum(case.n_tested * columns["pvalue"], 1)
    # Chains that each hold a value of their own have no scatter to be judged by.
    pvalue[columns["never_moves"] & (not case.comparison.is_nested)] = 0
    columns["pvalue"] = pvalue = np.where(columns["varies"] & ~columns["is_short"], pvalue, np.nan)
    columns["differs"] = pvalue <= level
    columns["in_modes"] = in_modes(case)

    def describe(row: int) -> tuple[str, Cause]:
        return f"{_where_they_differ(case, row)} ({chance(pvalue[row])})", cause_of(case, row)

    return case.flag("chains_differ", columns["differs"], columns["r_hat_inf"], describe)


CHECK = Check("chains_differ", _judge, _measures, share=0.45)
