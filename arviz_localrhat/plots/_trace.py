"""A panel of one parameter's draws in time, with the places that the checks point to."""

import numpy as np
from scipy import special

from ..convergence.closeup import Closeup
from ..convergence.places import Faults
from ._faults import DISPUTED, SHADE, WARMUP
from ._marks import (
    ALARM,
    CHAIN_COLOURS,
    GUIDE,
    INK,
    MAIN,
    Mark,
    Panel,
    band,
    broken,
    frame,
    has_far_tails,
    line,
    outline,
    padded,
    points,
    text,
    value_labels,
)

_MOST_STEPS, _MOST_CHAINS = 500, 32
_FEW_DRAWS, _MOST_POINTS = 300, 3000
_N_MEANS, _FEWEST_IN_MEAN = 10, 10
_SCORE_TICKS = np.arange(-3.0, 4.0, 1.5)
# A positive parameter gets a log scale if its upper tail is this many times as long as its lower.
_SKEW = 2


class _Axis:
    """The values, their logarithms if skewed, or their ranks' normal scores if tails reach far."""

    def __init__(self, values: np.ndarray) -> None:
        self._ascending = ascending = np.sort(values[~np.isnan(values)])
        self._is_log = self._is_by_rank = False
        if ascending.size:
            low, middle, high = ascending[
                (np.array([0.05, 0.5, 0.95]) * ascending.size).astype(int)
            ]
            is_positive = ascending[0] > 0 and ascending[-1] < np.inf
            self._is_log = is_positive and high - middle > _SKEW * (middle - low) and high > 4 * low
            self._is_by_rank = has_far_tails(np.log(ascending) if self._is_log else ascending)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if self._is_by_rank:
            twice = sum(np.searchsorted(self._ascending, values, s) for s in ("left", "right"))
            scores = special.ndtri((twice + 1) / (2 * len(self._ascending) + 2))
            return np.where(np.isnan(values), np.nan, scores)
        return np.log(np.maximum(values, np.finfo(float).tiny)) if self._is_log else values

    @property
    def label(self) -> str:
        if self._is_by_rank:
            return "Value, spaced by rank"
        return "Value, log scale" if self._is_log else "Value"

    def ticks(self) -> Panel:
        if self._is_by_rank:
            positions = (special.ndtr(_SCORE_TICKS) * len(self._ascending)).astype(int)
            values = np.unique(self._ascending[positions])
        elif self._is_log:
            evenly = np.geomspace(self._ascending[0], self._ascending[-1], 9)[1::2]
            values = np.unique([float(f"{value:.1g}") for value in evenly])
        else:
            return {}
        return {"yticks": Mark("yticks", (self(values).tolist(), value_labels(values)), {})}


def trace_panel(
    closeup: Closeup, time: np.ndarray, colours: list[str] | None, suspects: str, title: Mark
) -> Panel:
    """Draw each chain in its colour. Without `colours`, `suspects` names those that stand out."""
    values, faults = closeup.values.astype(float), closeup.faults
    axis = _Axis(values)
    heights = axis(values)
    xlim, ylim = padded(time, 0.015), padded(heights)
    edges = np.interp(np.arange(len(time) + 1) - 0.5, np.arange(len(time)), time)

    panel: Panel = {}
    if faults.disputed and not faults.is_plain:
        low, high = np.where(np.isinf(faults.disputed), ylim, axis(np.array(faults.disputed)))
        panel["disputed"] = band(xlim, low, high, DISPUTED, SHADE)
    if faults.warmup:
        panel["warmup"] = band([xlim[0], edges[faults.warmup]], *ylim, WARMUP, SHADE)
    if stay := faults.stuck:
        # A whole chain's stay would shade the whole panel.
        ends = edges[[stay.start, stay.stop]]
        panel["stuck"] = band(ends, *ylim, ALARM, SHADE / (1 + (np.ptp(ends) > np.ptp(time) / 2)))
    panel |= _chains(heights, time, colours, faults)
    if stay:
        draws = slice(stay.start, stay.stop)
        panel["stuck_draws"] = _lines(heights[[stay.chain], draws], time[draws], ALARM, 2, 1)
    elif colours and faults.is_shift and not faults.is_plain:
        panel |= _means(heights, time, colours)
    if len((divergences := closeup.divergences).values):
        panel["divergences"] = points(
            time[divergences.draws], axis(divergences.values), INK, size=9
        )
    if colours is None and suspects:
        room = 0.12 * (ylim[1] - ylim[0])
        colour = ALARM if stay and faults.suspects == [stay.chain] else MAIN
        panel["key"] = text(np.mean(xlim), ylim[1] + room / 3, suspects, colour)
        ylim = (ylim[0], ylim[1] + room)
    return panel | frame(title, "Draw", axis.label, xlim, ylim) | axis.ticks()


def _chains(
    heights: np.ndarray, time: np.ndarray, colours: list[str] | None, faults: Faults
) -> Panel:
    """Draw the suspects last and strongest. Of many chains, draw some, and the range of all."""
    panel: Panel = {}
    suspects, is_subtle = faults.suspects, not faults.is_plain
    if len(heights) > _MOST_CHAINS:
        lowest, highest = np.fmin.reduce(heights), np.fmax.reduce(heights)
        kept = np.union1d(outline(lowest, _MOST_STEPS), outline(highest, _MOST_STEPS))
        panel["range"] = band(time[kept], lowest[kept], highest[kept], alpha=0.12)
    sample = np.linspace(0, len(heights) - 1, _MOST_CHAINS).round().astype(int)
    by_colour: dict[str, list[int]] = {}
    for chain in np.setdiff1d(sample, suspects):
        by_colour.setdefault(colours[chain] if colours else GUIDE, []).append(chain)
    for number, (colour, chains) in enumerate(by_colour.items()):
        alpha = 0.3 if suspects or faults.is_shift else 0.6 if colours else 0.4
        panel[f"trace:{number}"] = _lines(heights[chains], time, colour, 0.6, alpha)
    if not suspects:
        return panel
    colour, own = colours[suspects[0]] if colours else MAIN, heights[suspects[:_MOST_CHAINS]]
    if is_subtle and len(time) > _FEW_DRAWS:
        # Points show the values that a chain lacks, which a line would run through.
        some = slice(None, None, own.size // _MOST_POINTS + 1)
        panel["suspect_draws"] = points(
            np.tile(time[some], len(own)), own[:, some].ravel(), colour, size=1.5
        )
    else:
        width = 1.4 if own.size < _FEW_DRAWS else 0.7
        panel["trace:suspects"] = _lines(own, time, colour, width, 0.9)
    return panel


def _means(heights: np.ndarray, time: np.ndarray, colours: list[str]) -> Panel:
    """Draw each chain's means over tenths of the run, which show a drift or a shift."""
    if len(heights) > len(CHAIN_COLOURS) or len(time) < _N_MEANS * _FEWEST_IN_MEAN:
        return {}
    starts = np.arange(_N_MEANS) * len(time) // _N_MEANS
    sums = np.add.reduceat(np.vstack([time, heights]), starts, axis=1)
    centres, *means = sums / np.diff(starts, append=len(time))
    # A white edge lifts the lines off the draws of their own colour.
    edge = line(broken([centres] * len(means)), broken(means), "#ffffff", width=4)
    lines = zip(means, colours, strict=True)
    return {"mean:edge": edge} | {
        f"mean:{chain}": line(centres, own, colour, width=2)
        for chain, (own, colour) in enumerate(lines)
    }


def _lines(heights: np.ndarray, time: np.ndarray, colour: str, width: float, alpha: float) -> Mark:
    kept = [outline(chain, _MOST_STEPS) for chain in heights]
    x = np.concatenate([broken([time[own]]) for own in kept])
    y = np.concatenate([broken([chain[own]]) for chain, own in zip(heights, kept, strict=True)])
    return line(x, y, colour, width=width, alpha=alpha)
