"""R-hat-infinity of all parameters at a glance, beside rank R-hat."""

from collections.abc import Mapping
from typing import Any

import arviz as az
import numpy as np
import xarray as xr
from arviz_plots import PlotCollection

from .._data.draws import SAMPLE_DIMS, Coords, Draws, Names
from .._docs import documented
from ._figure import Figure
from ._marks import MAIN, SECOND, Limits, Mark, Panel, frame, guide, key, line, points
from ._sources import comparable_draws, flat_rhat_inf, threshold_for

_RANK_THRESHOLD = 1.01
_MOST_NAMED = 25
_MOST_RANK_RHATS = 500
_TICKS = np.array([1, 1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 5, 20, 100])
_KEY = [("orange: rank R-hat", SECOND), ("blue: R-hat-infinity", MAIN)]


@documented
def plot_rhat_inf(
    data: Any,
    *,
    split: bool = False,
    threshold: float | None = None,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
    backend: str | None = None,
    labeller: Any = None,
    visuals: Mapping[str, Any] | None = None,
    plot_collection: PlotCollection | None = None,
    **pc_kwargs: Any,
) -> PlotCollection:
    """Plot R-hat-infinity and ArviZ's rank R-hat of all parameters, or of replications.

    Up to 25 parameters are named, worst first. With more, a second panel shows the distribution
    over all; its rank R-hat comes from at most 500, evenly spaced. The visuals are ``rhat_inf``,
    ``rank_rhat``, ``threshold``, ``key``, ``title``, ``xlabel``, ``ylabel`` and ``caption``.

    Parameters
    ----------
    {data}
    split : bool, default False
        Halve each chain for R-hat-infinity.
    threshold : float, optional
        By default `rhat_inf_threshold` for this number of chains.
    {selection}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> plot = alr.plot_rhat_inf(az.load_arviz_data("centered_eight"))
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    draws = comparable_draws(data, group, var_names, filter_vars, coords, sample_dims, split)
    threshold = threshold_for(draws.n_chains * (1 + split), threshold)
    rhat = flat_rhat_inf(draws, split)
    defined = np.flatnonzero(~np.isnan(rhat))
    worst = figure.worst(rhat, _MOST_NAMED)
    worst = worst[np.argsort(-rhat[worst], kind="stable")]
    sampled = defined[:: max(-(-len(defined) // _MOST_RANK_RHATS), 1)]
    rank = np.full(len(rhat), np.nan)
    compared = np.intersect1d(np.union1d(worst, sampled), defined)
    rank[compared] = _rank_rhat(draws, compared)
    height = max(170 + 18 * len(worst), 280)
    scale = _Scale(np.concatenate([rhat, rank, [threshold, _RANK_THRESHOLD]]))

    def finish(
        marks: Panel, title: str, ylabel: str, ylim: Limits, ticks: Any, names: Any
    ) -> Panel:
        room = 26 / (height - 130) * (ylim[1] - ylim[0])
        return (
            {
                "threshold:0": guide(scale(threshold), ylim, MAIN),
                "threshold:1": guide(scale(_RANK_THRESHOLD), ylim, SECOND),
            }
            | marks
            | key(_KEY, scale.limits, ylim[1] + room / 2)
            | frame(
                title, "R-hat (stretched near 1)", ylabel, scale.limits, (ylim[0], ylim[1] + room)
            )
            | {"xticks": scale.ticks(), "yticks": Mark("yticks", (ticks, names), {})}
        )

    places = list(range(len(worst)))[::-1]
    marks = {
        "rank_rhat": points(scale(rank[worst]), places, SECOND, size=49, alpha=0.8),
        "rhat_inf": points(scale(rhat[worst]), places, MAIN, size=25),
    }
    names = [
        f"{label} (NaN)" if np.isnan(value) else label
        for label, value in zip(figure.labels(draws, worst), rhat[worst], strict=True)
    ]
    everything = len(worst) == len(rhat)
    title = "Worst first" if everything else f"The worst {len(worst)} of {len(rhat):,}"
    panels = [finish(marks, title, "Parameter", (-0.6, len(worst) - 0.4), places, names)]
    if not everything:
        marks = {
            "rank_rhat": _share_above(scale(rank[sampled]), SECOND),
            "rhat_inf": _share_above(scale(rhat[defined]), MAIN),
        }
        shares = [0, 0.25, 0.5, 0.75, 1]
        percents = [f"{share:.0%}" for share in shares]
        title = f"All {len(defined):,} that can be checked"
        panels.append(finish(marks, title, "Share above", (-0.02, 1.02), shares, percents))
    caption = (
        f"R-hat-infinity exceeds its threshold of {threshold:.3f} for {(rhat > threshold).sum():,} "
        f"of {len(rhat):,}. Dashed: that threshold, and {_RANK_THRESHOLD} for rank R-hat."
    )
    if len(defined) < len(rhat):
        caption += f" Constant or NaN, and so not drawn: {len(rhat) - len(defined):,}."
    return figure.draw(panels, caption, size=(720 if everything else 600, height))


class _Scale:
    """An axis on which 1.01 and 2 are both readable, with a place for infinity at its end."""

    def __init__(self, values: np.ndarray) -> None:
        self._largest = max(values[np.isfinite(values)].max(), 1.03)
        self._infinite = bool(np.isinf(values).any())
        self._end = float(self._stretch(self._largest)) * 1.15
        self.limits = (-0.06 * self._end, self._end * (1.05 if self._infinite else 0.92))

    def __call__(self, values: Any) -> np.ndarray:
        return np.clip(self._stretch(values), 0.8 * self.limits[0], self._end)

    def ticks(self) -> Mark:
        kept = [1.0]
        for tick in _TICKS[self._largest * 1.001 >= _TICKS]:
            if self(tick) - self(kept[-1]) > 0.11 * self._end:
                kept.append(tick)
        kept += [np.inf] * self._infinite
        return Mark("xticks", (self(kept).tolist(), [f"{tick:g}" for tick in kept]), {})

    @staticmethod
    def _stretch(values: Any) -> np.ndarray:
        return np.arcsinh((np.asarray(values, float) - 1) / 0.01)


def _rank_rhat(draws: Draws, rows: np.ndarray) -> np.ndarray:
    if not len(rows) or draws.n_draws < 4:
        return np.full(len(rows), np.nan)
    values = np.stack(draws.values_of(rows), axis=-1, dtype=float)
    with np.errstate(all="ignore"):
        return az.rhat(xr.Dataset({"values": ((*SAMPLE_DIMS, "row"), values)}))["values"].values


def _share_above(positions: np.ndarray, colour: str) -> Mark:
    ascending = np.sort(positions[~np.isnan(positions)])
    shares = np.linspace(1, 0, len(ascending) + 1)
    return line(np.repeat(ascending, 2), np.repeat(shares, 2)[1:-1], colour)
