"""The table of the parameters that `diagnose` flags."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.draws import Draws
from .block_test import look_up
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
    chains = np.append(draws.coordinate(draws.core_dims[0]).astype(object), np.nan)
    for name in _COLUMNS:
        values = table[_MEASURED_AS.get(name, name)][rows]
        frame[name] = look_up(chains, values) if name.endswith("chain") else values
    return pd.DataFrame(frame, draws.labels(rows))
