"""Each parameter's mean, standard deviation and credible interval."""

import math
from typing import NamedTuple

import numpy as np

from .batch import Batch, Columns
from .pooled import moments, quantile, sorted_at


class Interval(NamedTuple):
    """A credible interval: "eti" has equal tails, and "hdi" is the shortest."""

    kind: str
    prob: float


@np.errstate(all="ignore")
def estimates(batch: Batch, interval: Interval, skipna: bool) -> Columns:
    """Return ``mean``, ``sd``, ``lower`` and ``upper``: NaN after a NaN draw, unless `skipna`."""
    unit, mean, _, squares = moments(batch)
    sd = np.sqrt(squares / (batch.size - 1)) * unit
    if interval.kind == "hdi":
        lower, upper = _shortest_interval(batch, interval.prob)
    else:
        outside = (1 - interval.prob) / 2
        lower, upper = quantile(batch, outside), quantile(batch, 1 - outside)
    has_nan = batch.ordering.has_nan
    found = np.where(has_nan, np.nan, [mean, sd, lower, upper])

    # The shared sort leaves out a parameter with a NaN.
    for row in np.flatnonzero(has_nan & skipna):
        numbers = batch.floats[row][~np.isnan(batch.floats[row])]
        if numbers.size:
            alone = estimates(Batch(numbers[None, None]), interval, skipna=False)
            found[:, row] = np.concatenate(list(alone.values()))
    return dict(zip(("mean", "sd", "lower", "upper"), found, strict=True))


def _shortest_interval(batch: Batch, prob: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of the closest pairs of draws that lie ⌊prob × size⌋ positions apart."""
    span = min(math.floor(prob * batch.size), batch.size - 1)
    lower = sorted_at(batch, slice(batch.size - span))
    upper = sorted_at(batch, slice(span, None))
    widths = np.where(lower == upper, 0, upper - lower)
    best = np.arange(len(widths)), widths.argmin(axis=1)
    return lower[best], upper[best]
