"""Tell whether a simulation that was made again is the one that a study holds."""

from collections.abc import Collection, Hashable

import numpy as np

from .digest import same_digest
from .record import Record
from .simulation import Simulated


def same_simulation(simulated: Simulated, saved: Record) -> bool:
    """Whether the true parameters and the data agree."""
    fresh = simulated.record
    same_data = same_digest(fresh.data_digest, saved.data_digest)
    return same_data and same_truth(fresh, saved, simulated.parameters)


def same_truth(fresh: Record, saved: Record, names: Collection[Hashable]) -> bool:
    """Whether the truths of some variables agree, within what another machine may change."""
    if not (rows := _matched(fresh, saved, names, fitted=False)):
        return False
    return np.allclose(rows[0]["truth"], rows[1]["truth"], rtol=1e-6, atol=1e-12)


def same_estimates(fresh: Record, saved: Record, names: Collection[Hashable]) -> bool:
    """Whether two fits have the same moments and quantiles of some variables."""
    if not (rows := _matched(fresh, saved, names, fitted=True)):
        return False
    new, old = (part["estimates"] for part in rows)
    mean, sd = np.abs(np.nan_to_num(old[:, :2], posinf=0, neginf=0)).T
    tolerance = (1e-7 * sd + 1e-13 * mean)[:, None]
    return np.allclose(new, old, rtol=0, atol=tolerance, equal_nan=True)


def _matched(
    fresh: Record, saved: Record, names: Collection[Hashable], fitted: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the rows of some variables in one order, unless their dims or labels differ."""
    if not saved.schema.shapes.keys() >= set(names):
        return None
    wanted = saved.keep(names)
    try:
        return fresh.rows[fresh.schema.rows_like(wanted.schema, fitted=fitted)], wanted.rows
    except ValueError:
        return None
