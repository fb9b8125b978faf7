"""Too few effective draws at some quantile."""

import functools
import math

import numpy as np

from ..._core.batch import Batch, BatchFunction, Columns
from ..._core.ess import ESS_QUANTILES, smallest_ess
from ..._core.stretches import EDGES, N_CUTS
from ..comparison import Comparison
from ..findings import Cause, Depth, Finding
from .check import Case, Check
from .modes import MODES

_CUT_QUANTILES = EDGES[1 : N_CUTS + 1] / EDGES[-1]
_IS_JUDGED = (ESS_QUANTILES[0] <= _CUT_QUANTILES) & (ESS_QUANTILES[-1] >= _CUT_QUANTILES)
_FEWEST_DEGREES = 30


def _measures(case: Case) -> list[BatchFunction]:
    return [functools.partial(_measure, comparison=case.comparison)]


def _measure(batch: Batch, *, comparison: Comparison) -> Columns:
    ess, quantile = smallest_ess(batch.ordering, batch.n_chains)
    if comparison.is_nested and batch.n_chains - len(comparison.labels) >= _FEWEST_DEGREES:
        # Short chains hide their autocorrelation, but the scatter between them shows it.
        dispersion = comparison.stretches(batch).dispersion[:, :N_CUTS] * _IS_JUDGED
        between = batch.size / dispersion.max(axis=1)
        quantile = np.where(between < ess, _CUT_QUANTILES[dispersion.argmax(axis=1)], quantile)
        ess = np.minimum(ess, between)
    return {"ess": ess, "ess_quantile": quantile}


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


def _judge(case: Case, level: float) -> list[Finding]:
    ess, quantile = case.columns["ess"], case.columns["ess_quantile"]
    failing = ess < case.min_ess
    if not failing.any():
        return []
    cause = _cause(case.min_ess / ess[failing].min())

    def describe(row: int) -> tuple[str, Cause]:
        text = (
            f"ESS is {int(ess[row]):,} at the {quantile[row]:.0%} quantile, below {case.min_ess:g}"
        )
        return text, MODES if case.columns["in_modes"][row] else cause

    return case.flag("low_ess", failing, -ess, describe)


CHECK = Check("low_ess", _judge, _measures)
