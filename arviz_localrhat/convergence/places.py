"""Where the findings of an examination lie: in which parameters, chains, draws and values."""

from typing import NamedTuple

import numpy as np

from .._checks import shorten
from .checks.check import Case
from .diagnose import Examination


class Stay(NamedTuple):
    """Where a chain is stuck. The chain and the draws are positions."""

    chain: int
    start: int
    stop: int
    #: The lowest and the highest.
    values: tuple[float, float]


class Faults(NamedTuple):
    """The faults of one parameter."""

    #: The positions of the chains that its likeliest finding names.
    suspects: list[int]
    stuck: Stay | None
    #: The number of draws that still belong to the warm-up.
    warmup: int
    #: The range of values whose share differs between the chains.
    disputed: tuple[float, float] | None
    #: Whether single draws show the fault: a stay, warm-up or separate modes.
    is_plain: bool
    #: Whether it lies in the location of the draws: they drift, or a chain is shifted.
    is_shift: bool
    lacks_ess: bool


def most_telling(examination: Examination) -> np.ndarray:
    """Order the rows worst first, but lead with the one in whose tail divergences cluster."""
    order, case = examination.worst_first, examination.case
    # The log-density only echoes the parameters, so it follows those with the same standing.
    is_fine = np.isin(examination.verdicts[order], ["ok", "constant"])
    order = order[np.lexsort((case.is_log_density[order], is_fine))]
    divergent = [f for f in case.findings if f.reason == "divergences" and f.severity == "error"]
    if not divergent or "divergent_nats" not in case.columns:
        return order
    row = int(np.where(case.is_log_density, -1, case.columns["divergent_nats"]).argmax())
    # The cause names a parameter only if the divergences cluster in it.
    clusters = f" {shorten(case.labels([row])[0], 40)} " in divergent[0].cause.meaning
    return np.append(row, order[order != row]) if clusters else order


def faults_of(case: Case, row: int) -> Faults:
    """Locate the findings of one row."""
    columns = case.columns
    errors = [f for f in case.findings if f.row == row and f.severity == "error"]
    reasons = [finding.reason for finding in sorted(errors, key=lambda f: f.cause.depth)]
    chains: dict[str, list[int]] = {}
    stuck, warmup, disputed = None, 0, None
    if "stuck" in reasons:
        chain, start, stop, low, high = (
            columns[f"stuck_{name}"][row] for name in ("chain", "start", "stop", "low", "high")
        )
        stuck, chains["stuck"] = Stay(int(chain), int(start), int(stop), (low, high)), [chain]
    if "warmup" in reasons:
        warmup, chains["warmup"] = int(columns["warmup_stop"][row]), [columns["warmup_chain"][row]]
    if "chains_differ" in reasons:
        group, disputed = _disputed(case, row)
        chains["chains_differ"] = np.flatnonzero(case.comparison.group_of == group).tolist()
    if "drift" in reasons and columns["drift_chain"][row] >= 0:
        chains["drift"] = [columns["drift_chain"][row]]
    if "copied_chains" in reasons:
        chains["copied_chains"] = [columns["copy_chain"][row]]
    suspects = next((chains[reason] for reason in reasons if reason in chains), [])
    is_plain = bool(stuck or warmup or (disputed and columns["in_modes"][row]))
    is_shift = "drift" in reasons or bool(disputed and columns["one_group"][row].argmax() == 0)
    lacks_ess = "low_ess" in reasons
    return Faults(list(map(int, suspects)), stuck, warmup, disputed, is_plain, is_shift, lacks_ess)


def _disputed(case: Case, row: int) -> tuple[int, tuple[float, float]]:
    """Return the group and the values that the finding ``chains_differ`` names."""
    columns = case.columns
    group, x, quantile = (columns[name][row] for name in ("chain", "x", "quantile"))
    start, end = columns["event_quantiles"][row]
    by_window = start > 0 and columns["one_group"][row].argmax() == 2
    if by_window or group != columns["event_group"][row]:
        group, x, quantile = columns["event_group"][row], columns["event_high"][row], end
        if start > 0:
            return group, (columns["event_low"][row], x)
    return group, (x, np.inf) if quantile > 0.5 else (-np.inf, x)
