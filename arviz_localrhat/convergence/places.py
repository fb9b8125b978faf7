"""Where the findings of an examination lie: in which parameters, chains, draws and values."""

from typing import NamedTuple

import numpy as np

from .checks.chains_differ import dispute
from .checks.check import Case
from .diagnose import Examination
from .findings import errors_among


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
    is_fine = ~examination.is_flagged[order]
    order = order[np.lexsort((case.is_log_density[order], is_fine))]
    if "holds_divergences" not in case.columns:
        return order
    return order[np.argsort(~case.columns["holds_divergences"][order], kind="stable")]


def faults_of(case: Case, row: int) -> Faults:
    """Locate the findings of one row."""
    columns = case.columns
    reasons = [error.reason for error in errors_among([f for f in case.findings if f.row == row])]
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
        group, low, high, *_ = dispute(case, row)
        disputed = (low, high)
        chains["chains_differ"] = np.flatnonzero(case.comparison.group_of == group).tolist()
    if "drift" in reasons and columns["drift_chain"][row] >= 0:
        chains["drift"] = [columns["drift_chain"][row]]
    if "copied_chains" in reasons:
        chains["copied_chains"] = [columns["copy_chain"][row]]
    suspects = next((chains[reason] for reason in reasons if reason in chains), [])
    is_plain = bool(stuck or warmup or (disputed and columns["in_modes"][row]))
    is_shift = "drift" in reasons or bool(disputed and columns["strongest_test"][row] == 0)
    lacks_ess = "low_ess" in reasons
    return Faults(list(map(int, suspects)), stuck, warmup, disputed, is_plain, is_shift, lacks_ess)
