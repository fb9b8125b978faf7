"""The table of the parameters that `diagnose` flags."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.draws import Draws
from .report import REASONS

_COLUMNS = (
    *("r_hat_inf", "pvalue", "x", "quantile", "chain", "chain_ecdf", "others_ecdf"),
    *("ess", "ess_quantile"),
    *("drift_pvalue", "drift_x", "drift_chain", "first_half_ecdf", "second_half_ecdf"),
    *("original_chain", "copy_chain"),
)
_MEASURED_AS = {"r_hat_inf": "statistic", "chain_ecdf": "own_ecdf", "others_ecdf": "other_ecdf"}


def flagged_table(
    draws: Draws, table: dict[str, np.ndarray], failed: dict[str, np.ndarray]
) -> pd.DataFrame:
    """List the failing rows: disagreeing chains first, then drift, low ESS, copies and NaN."""
    disagree = failed["chains_differ"] | failed["large_rhat"]
    kinds = [disagree, failed["drift"], failed["low_ess"], failed["copied_chains"], failed["nan"]]
    rank = np.select(kinds, range(len(kinds)), len(kinds))
    drift = np.abs(table["first_half_ecdf"] - table["second_half_ecdf"])
    severity = np.select(kinds[:3], [-table["statistic"], -drift, table["ess"]])
    rows = np.lexsort((severity, rank))[: np.count_nonzero(rank < len(kinds))]
    reasons = [", ".join(r for r in REASONS if r in failed and failed[r][row]) for row in rows]
    frame: dict[str, Any] = {"reason": pd.array(reasons, dtype=str)}
    chains = draws.coordinate(draws.core_dims[0]).tolist()
    for name in _COLUMNS:
        frame[name] = table[_MEASURED_AS.get(name, name)][rows]
        if name.endswith("chain"):
            labels = [np.nan if np.isnan(at) else chains[int(at)] for at in frame[name]]
            frame[name] = np.array(labels, dtype=object)
    return pd.DataFrame(frame, draws.labels(rows))
