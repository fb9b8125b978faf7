"""Chains that repeat each other, from the start or after merging."""

import math

import numpy as np

from ..._core.copies import find_copies
from ..findings import Cause, Depth, Finding
from .check import Case, Check

_CAUSE = Cause(
    Depth.SETUP,
    "Some chains are copies of each other, so their agreement shows nothing.",
    "Give each chain its own seed, and check that no chain was loaded twice.",
)


def _judge(case: Case, level: float) -> list[Finding]:
    columns = case.columns
    n_tests = math.comb(case.draws.n_chains, 2) * case.n_tested
    failing = columns["copy_nats"] > math.log(n_tests / level)
    for name in ("original_chain", "copy_chain"):
        columns[name] = np.where(failing, columns[name], -1)

    def describe(row: int) -> tuple[str, Cause]:
        copy, original = (
            case.chain(columns[name][row]) for name in ("copy_chain", "original_chain")
        )
        start = columns["copy_start"][row]
        since = f"from draw {case.draw(start)} on" if start else "draw for draw"
        return f"chain {copy} repeats chain {original} {since}", _CAUSE

    return case.flag("copied_chains", failing, columns["copy_nats"], describe)


CHECK = Check("copied_chains", _judge, lambda case: [find_copies], share=0.02)
