"""Too few effective draws at some quantile."""

import functools
import math

import numpy as np

from ..._core.batch import Batch, BatchFunction, Columns
from ..._core.ess import ESS_QUANTILES, smallest_ess
from ..._core.levels import N_LEVELS
from ..._core.stretches import EDGES
from ..comparison import Comparison
from ..findings import Cause, Depth, Finding
from .check import Case, Check
from .modes import MODES

_JUDGED_CUTS = np.flatnonzero(np.abs(EDGES[1:-1] / N_LEVELS - 0.5) <= 0.5 - ESS_QUANTILES[0])
_CUT_QUANTILES = EDGES[1 + _JUDGED_CUTS] / N_LEVELS
_FEWEST_DEGREES = 30
# Of p like parameters that are fine, the lowest estimate falls about as p to this power.
_SCATTER = -0.08

_BY_CHANCE = Cause(
    Depth.MINOR,
    "Many parameters have just enough effective draws, so a few estimates fall short by chance.",
    "Draw more if you need these to be precise.",
)


def _measures(case: Case) -> list[BatchFunction]:
    return [functools.partial(_measure, comparison=case.comparison)]


def _measure(batch: Batch, *, comparison: Comparison) -> Columns:
    ess, quantile = smallest_ess(batch.ordering, batch.n_chains)
    dispersion = comparison.stretches(batch).dispersion[:, _JUDGED_CUTS]
    from_scatter = batch.size / dispersion.max(axis=1)
    if comparison.is_nested and batch.n_chains - len(comparison.labels) >= _FEWEST_DEGREES:
        # Short chains hide their autocorrelation, but the scatter between them shows it.
        slowest = _CUT_QUANTILES[dispersion.argmax(axis=1)]
        quantile = np.where(from_scatter < ess, slowest, quantile)
        ess = np.minimum(ess, from_scatter)
    return {"ess": ess, "ess_quantile": quantile, "higher_ess": np.maximum(ess, from_scatter)}


def _cause(shortfall: float) -> Cause:
    meaning = "There are too few effective draws for reliable estimates."
    factor = math.ceil(1.3 * shortfall)
    if factor <= 5:
        return Cause(Depth.PRECISION, meaning, f"Draw about {factor} times as many samples.")
    return Cause(
        Depth.PRECISION,
        meaning,
        "Reparameterise the slowest parameter, for example with a non-centered form or a prior "
        f"with lighter tails. Failing that, draw at least {factor:,} times as many samples.",
    )


def _is_chance(case: Case, failing: np.ndarray) -> bool:
    """Whether the few that fall short are the unlucky ones among many as slow, which pass.

    An estimate of ESS is off by 20% or more, so of enough parameters some fail any bar. The
    scatter of the stretches gives a second estimate, and the higher of the two must come close.
    """
    ess, time = case.columns["ess"], case.columns["time"]
    is_peer = (time >= 0.8 * time[failing].max()) & (ess < 2.5 * case.min_ess)
    n_peers = np.count_nonzero(is_peer)
    higher = case.columns["higher_ess"][failing]
    expected = 0.03 * n_peers
    return bool(
        n_peers >= 3
        and len(higher) <= 1 + n_peers / 4
        and np.count_nonzero(higher < case.min_ess) <= 1 + expected + math.sqrt(expected)
        and higher.min() >= case.min_ess * n_peers**_SCATTER
    )


def _judge(case: Case, level: float) -> list[Finding]:
    ess, quantile = case.columns["ess"], case.columns["ess_quantile"]
    failing = ess < case.min_ess
    if not failing.any():
        return []
    severity, cause = "error", _cause(case.min_ess / ess[failing].min())
    all_else_passes = all(finding.severity != "error" for finding in case.findings)
    if (
        all_else_passes
        and not case.columns["in_modes"][failing].any()
        and _is_chance(case, failing)
    ):
        severity, cause = "warning", _BY_CHANCE

    def describe(row: int) -> tuple[str, Cause]:
        text = (
            f"ESS is {int(ess[row]):,} at the {quantile[row]:.0%} quantile, below {case.min_ess:g}"
        )
        return text, MODES if case.columns["in_modes"][row] else cause

    return case.flag("low_ess", failing, -ess, describe, severity)


CHECK = Check("low_ess", _judge, _measures)
