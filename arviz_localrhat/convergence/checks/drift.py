"""Draws whose distribution changes during the run, in all chains or in one."""

import numpy as np
from scipy import special

from ..._core.batch import Batch, Columns
from ..._core.levels import memory
from ..._core.stretches import N_CUTS, chain_stretches
from ..._core.trends import N_WINDOWS, compare_halves, find_trends
from ..findings import Cause, Depth, Finding
from .check import Case, Check, chance

# Each test: the form in which its finding is described, and its share of the level.
_TESTS = (
    ("halves", 0.2),  # All chains: linear and quadratic in location, then in scale.
    ("middle", 0.05),
    ("halves", 0.05),
    ("middle", 0.02),
    ("window", 0.1 / N_WINDOWS),
    ("halves", 0.08 / N_CUTS),
    ("halves", 0.35),  # One chain: as the first four.
    ("middle", 0.05),
    ("halves", 0.08),
    ("middle", 0.02),
)
_SHARES = np.array([share for _, share in _TESTS])
_FIRST_SINGLE = 6

_CAUSE = Cause(
    Depth.MOVING,
    "The chains were still moving from one region to another when their draws were kept.",
    "Run a longer warm-up, and then longer chains.",
)


def _measure(batch: Batch) -> Columns:
    table = chain_stretches(batch)
    found = find_trends(table, batch.n_draws, memory(batch).variance)
    squares = [found.shared.reshape(-1, 4), found.window, found.halves, found.single.reshape(-1, 4)]
    pvalues = special.erfc(np.sqrt(np.column_stack(squares) / 2)) / _SHARES
    pvalues[:, _FIRST_SINGLE:] *= batch.n_chains
    test = pvalues.argmin(axis=1)
    chain = np.where(test >= _FIRST_SINGLE, found.chain, -1)
    n_below, first, second = compare_halves(table, batch.n_draws, chain)
    return {
        "drift_pvalue": pvalues[np.arange(batch.n_parameters), test],
        "drift_test": test,
        "drift_span": found.span,
        "drift_chain": chain,
        "drift_x": batch.largest_of(n_below),
        "first_half_ecdf": first,
        "second_half_ecdf": second,
    }


def _judge(case: Case, level: float) -> list[Finding]:
    columns = case.columns
    pvalue = np.minimum(case.n_tested * columns["drift_pvalue"], 1)
    columns["drift_pvalue"] = pvalue = np.where(columns["varies"], pvalue, np.nan)
    failing = pvalue <= level
    columns["drift_chain"] = np.where(failing, columns["drift_chain"], -1)

    def describe(row: int) -> tuple[str, Cause]:
        form, chain = _TESTS[columns["drift_test"][row]][0], columns["drift_chain"][row]
        if form == "halves":
            first, second = columns["first_half_ecdf"][row], columns["second_half_ecdf"][row]
            text = (
                f"{first:.1%} of the early draws and {second:.1%} of the late ones are at most "
                f"{case.value(row, columns['drift_x'][row])}"
            )
        elif form == "middle":
            text = "the middle of the run differs from its ends"
        else:
            start, stop = columns["drift_span"][row]
            text = f"draws {case.draw(start)} to {case.draw(stop - 1)} are shifted against the rest"
        where = "all chains" if chain < 0 else f"chain {case.chain(chain)}"
        return f"in {where}, {text} ({chance(pvalue[row])})", _CAUSE

    return case.flag("drift", failing, -pvalue, describe)


CHECK = Check("drift", _judge, lambda case: [_measure], share=0.25)
