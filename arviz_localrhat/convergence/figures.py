"""The figures that a report keeps of each flagged parameter."""

import numpy as np

from .checks.check import Case
from .report import Figures

_COLUMNS = (
    *("r_hat_inf", "pvalue", "x", "quantile", "chain", "chain_ecdf", "others_ecdf"),
    *("ess", "ess_quantile"),
    *("drift_pvalue", "drift_x", "drift_chain", "first_half_ecdf", "second_half_ecdf"),
    *("original_chain", "copy_chain"),
)


def flagged_figures(case: Case) -> Figures:
    """Take the columns of `DiagnosisReport.flagged`, with the user's labels for the chains."""
    flagged = {f.row for f in case.findings if f.severity == "error" and f.row is not None}
    rows = np.array(sorted(flagged), np.int64)
    rows = rows[np.argsort(-case.columns["r_hat_inf"][rows], kind="stable")]
    groups = np.append(case.comparison.labels.astype(object), np.nan)
    chains = np.append(case.draws.coordinate(case.draws.core_dims[0]).astype(object), np.nan)
    columns = {}
    for name in _COLUMNS:
        if name not in case.columns:
            columns[name] = np.full(len(rows), np.nan)
        elif name.endswith("chain"):
            columns[name] = (groups if name == "chain" else chains)[case.columns[name][rows]]
        else:
            columns[name] = np.where(case.columns["varies"][rows], case.columns[name][rows], np.nan)
    return Figures(rows, columns)
