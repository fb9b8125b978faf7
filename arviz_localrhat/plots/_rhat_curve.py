"""A panel of local R-hat against its threshold, with the values that the checks point to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..convergence.closeup import Closeup
from ..convergence.population import population_local_rhat
from ._faults import DISPUTED, SCARCE, SHADE
from ._marks import (
    ALARM,
    INK,
    MAIN,
    SECOND,
    Limits,
    Mark,
    Panel,
    band,
    frame,
    guide,
    line,
    outline,
    padded,
    points,
    text,
)

_MOST_STEPS, _THRESHOLD_POINTS = 2000, 200
# As shares of the panel: the narrowest shaded range, and the strips below and above the curve.
_NARROWEST, _BELOW, _ABOVE = 0.015, 0.07, 0.18


def rhat_panel(
    closeup: Closeup,
    title: str | Mark,
    by_quantile: bool,
    threshold: float | None = None,
    population: Sequence[Any] | None = None,
) -> Panel:
    """Draw the curve against a fixed `threshold`, or else the one that the draws warrant."""
    curve = closeup.curve
    shown = outline(curve.rhat, _MOST_STEPS)
    x, quantiles, rhat = (values[shown] for values in curve)
    xlim = padded([0, 1] if by_quantile else x, 0.03)

    def position(values: np.ndarray) -> np.ndarray:
        return (curve.quantile_of(values) if by_quantile else values).clip(*xlim)

    along, peak = position(x), int(rhat.argmax())
    limits = np.full(len(x), threshold) if threshold else closeup.threshold(quantiles)
    expected = np.ones(1) if population is None else population_local_rhat(population, x)
    # Scarce draws put the threshold so high that showing it would flatten the curve.
    shows_limits = bool(threshold) or not closeup.has_scarce_draws
    top = _top(np.concatenate([rhat, expected]), limits, shows_limits)
    ylim = (1 - _BELOW * (top - 1), top + _ABOVE * (top - 1))

    if threshold:
        panel = {"threshold": guide(xlim, threshold)}
    else:
        kept = _spread(along, quantiles)
        panel = _chance(along[kept], limits[kept], closeup.is_scarce(quantiles[kept]), top)
    faults, heights, is_above = closeup.faults, np.minimum(rhat, top), rhat > limits
    if faults.stuck:
        # The range starts just below its lowest value, which may be a long tie.
        low, high = faults.stuck.values
        ends = position(np.array([np.nextafter(low, -np.inf), high]))
        panel["stuck"] = _span(ends, xlim, top, ALARM)
    elif faults.disputed and not is_above.any():
        panel["disputed"] = _span(position(np.array(faults.disputed)), xlim, top, DISPUTED)
    panel["curve"] = line(*_steps(along, heights), width=1.2)
    if is_above.any():
        panel["outside"] = line(*_steps(along, np.where(is_above, heights, np.nan)), ALARM)
    if population is not None:
        panel["population"] = line(along, np.minimum(expected, top), SECOND)
    if closeup.varies and len(divergent := closeup.divergences.values):
        panel["divergences"] = points(position(divergent), (1 + ylim[0]) / 2, INK, size=5)

    colour = ALARM if is_above[peak] else MAIN
    words = f"peak {rhat[peak]:.3f} at {closeup.written(x[peak])}" if closeup.varies else ""
    centre = np.clip(np.nan_to_num(along[peak]), *np.interp([0.36, 0.64], [0, 1], xlim))
    panel["peak"] = points(along[peak], heights[peak], colour, size=30)
    panel["peak_label"] = text(centre, (top + ylim[1]) / 2, words, colour)
    return panel | frame(title, "Quantile of x" if by_quantile else "x", "Local R-hat", xlim, ylim)


def _steps(along: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep each height up to the next draw."""
    return np.append(np.repeat(along, 2)[1:], along[-1]), np.repeat(heights, 2)


def _chance(along: np.ndarray, limits: np.ndarray, is_scarce: np.ndarray, top: float) -> Panel:
    """Fill the area under the threshold. Where draws are scarce, staying in it means little."""
    edge, ceiling = _steps(along, np.nan_to_num(np.minimum(limits, top), nan=1))
    is_scarce = np.repeat(is_scarce, 2)
    panel = {"band": band(edge, 1, np.where(is_scarce, 1, ceiling), alpha=0.2)}
    if is_scarce.any():
        panel["scarce"] = band(edge, 1, np.where(is_scarce, ceiling, 1), SCARCE, 0.4)
    return panel | {"threshold": guide(*_steps(along, np.where(limits <= top, limits, np.nan)))}


def _span(ends: np.ndarray, xlim: Limits, top: float, colour: str) -> Mark:
    lack = max(_NARROWEST * (xlim[1] - xlim[0]) - (ends[1] - ends[0]), 0)
    return band(ends + np.array([-lack, lack]) / 2, 1, top, colour, SHADE)


def _top(heights: np.ndarray, limits: np.ndarray, shows_limits: bool) -> float:
    """Leave room for the curve and, if it `shows_limits`, the threshold. Infinity is drawn here."""
    excess = heights[np.isfinite(heights)].max(initial=1) - 1
    if len(allowed := limits[np.isfinite(limits)] - 1):
        usual = 1.3 * np.median(allowed)
        if np.isinf(heights).any():
            excess = max(excess, 4 * usual)
        else:
            excess = max(excess, usual if shows_limits else min(usual, 2 * excess))
    return 1 + 1.03 * (excess or 0.01)


def _spread(*ascending: np.ndarray) -> np.ndarray:
    """Choose a few points, evenly spaced on each of some axes."""
    chosen = [
        np.searchsorted(values, np.linspace(values[0], values[-1], _THRESHOLD_POINTS))
        for values in ascending
    ]
    return np.unique(np.clip(chosen, 0, len(ascending[0]) - 1))
