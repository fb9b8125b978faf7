"""R-hat-infinity of all parameters at a glance, beside rank R-hat."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._checks import shorten
from .._core.batch import BatchFunction
from .._core.rank_rhat import rank_rhat
from .._data.draws import Coords, FitLike, Names, Superchains
from .._data.fit import read_fit
from .._docs import documented
from ..convergence.closeup import split_peak
from ..convergence.diagnose import examine
from ._faults import CHANCE, SCARCE, fault_legend
from ._figure import Figure, Grid
from ._marks import (
    ALARM,
    GUIDE,
    MAIN,
    SECOND,
    Limits,
    Mark,
    Panel,
    band,
    entry,
    frame,
    guide,
    line,
    points,
    text,
)
from ._verdict import FLAGGED, Threshold, Verdict, comparable, fixed_threshold

_RANK_THRESHOLD = 1.01
_MOST_NAMED = 25
_TICKS = np.array([1, 1.002, 1.005, 1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 5, 20, 100])
_XLABEL = "R-hat (stretched near 1)"
# In pixels: the dots, the labels beside them, one character of a verdict, and the second panel.
_DOTS, _LABELS, _CHARACTER, _SHARES = 500, 170, 6.8, 420
_LONGEST_VERDICT = 60
_OPTIONAL = ("rank_rhat", "scarce", "key")


@documented
def plot_rhat_inf(
    data: FitLike,
    *,
    split: bool = False,
    threshold: Threshold = None,
    superchain_ids: Superchains = None,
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

    Up to 25 parameters are named, worst first, each with the verdict of `diagnose`. Its bar
    ends at the threshold that `plot_local_rhat` draws at its peak. With more parameters, a second
    panel shows the distribution over all. The visuals are ``rhat_inf``, ``flagged``,
    ``rank_rhat``, ``band``, ``scarce``, ``threshold``, ``verdict``, ``key``, ``title``,
    ``xlabel``, ``ylabel`` and ``caption``. Rank R-hat compares single chains, so it is left out
    for superchains.

    Parameters
    ----------
    {data}
    split : bool, default False
        Halve each chain for R-hat-infinity.
    threshold : float or "paper", optional
        The dashed line. By default the paper's: `rhat_inf_threshold` for this number of chains.
    {superchain_ids}
    {selection}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> plot = alr.plot_rhat_inf(az.load_arviz_data("centered_eight"))
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs, _OPTIONAL)
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    extra: list[BatchFunction] = [rank_rhat] if fit.superchains is None else []
    extra += [functools.partial(split_peak, superchains=fit.superchains)] if split else []
    examination = examine(comparable(fit, split), extra=extra)
    verdict, n_parameters = Verdict(figure, examination), fit.draws.n_parameters
    fixed = fixed_threshold(threshold, len(verdict.comparison.labels) * (1 + bool(split)))
    rhat = examination.columns["split_r_hat_inf" if split else "r_hat_inf"][:n_parameters]
    rank = examination.columns["r_hat"][:n_parameters] if fit.superchains is None else None
    rows = verdict.worst(_MOST_NAMED)
    rows = rows[np.lexsort((-rhat[rows], ~verdict.is_flagged[rows]))]
    closeups = verdict.closeups(rows, split)
    chance = np.array([closeup.threshold_at_peak() for closeup in closeups])
    is_scarce = np.array([closeup.has_scarce_draws for closeup in closeups])

    usual = np.median(chance[np.isfinite(chance)]) if np.isfinite(chance).any() else 1
    scale = _Scale(np.concatenate([rhat, [] if rank is None else rank, [fixed, usual]]))
    panel, width = _named_panel(verdict, rows, scale, rhat, rank, fixed)
    panels, widths = [_bars(scale, chance, is_scarce) | panel], [width]
    if len(rows) < n_parameters:
        panels.append(_shares_panel(scale, rhat, rank, fixed))
        widths.append(_SHARES)

    whose = "the paper's" if threshold in (None, "paper") else "given"
    legend = [entry("R-hat-infinity", MAIN, 5)]
    legend += [entry("flagged", ALARM, 5)] * bool(verdict.is_flagged[rows].any())
    legend += [CHANCE, *fault_legend(panels)]
    legend += [entry(f"{whose} threshold, {fixed:.3f}", MAIN, 1, linestyle="C1")]
    if rank is not None:
        legend += [entry("rank R-hat", SECOND, 5)]
        legend += [entry(f"rank R-hat's threshold, {_RANK_THRESHOLD}", SECOND, 1, linestyle="C1")]
    n_undefined = np.count_nonzero(np.isnan(rhat))
    notes = [f"Constant or NaN, and so not drawn: {n_undefined:,}."] * bool(n_undefined)
    grid = Grid(widths, max(110 + 18 * len(rows), 200))
    return figure.draw(panels, verdict.surroundings(legend, *notes), grid=grid)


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
            if self(tick) - self(kept[-1]) > 0.125 * self._end:
                kept.append(tick)
        kept += [np.inf] * self._infinite
        return Mark("xticks", (self(kept).tolist(), [f"{tick:g}" for tick in kept]), {})

    @staticmethod
    def _stretch(values: Any) -> np.ndarray:
        return np.arcsinh((np.asarray(values, float) - 1) / 0.01)


def _bars(scale: _Scale, chance: np.ndarray, is_scarce: np.ndarray) -> Panel:
    """Draw a bar up to each row's threshold. Where draws are scarce, staying in it means little."""
    places = np.arange(len(chance))[::-1, None]
    ends = np.nan_to_num(scale(chance).clip(None, scale.limits[1]))

    def bars(chosen: np.ndarray, colour: str, alpha: float) -> Mark:
        # One area makes all bars: each starts and ends with no height.
        x, half = np.outer(ends[chosen], [0, 0, 1, 1, 0]), np.array([0, 0.35, 0.35, 0, 0])
        low, high = places[chosen] - half, places[chosen] + half
        return band(x.ravel(), low.ravel(), high.ravel(), colour, alpha)

    panel = {"band": bars(~is_scarce, GUIDE, 0.2)}
    return panel | ({"scarce": bars(is_scarce, SCARCE, 0.4)} if is_scarce.any() else {})


def _named_panel(
    verdict: Verdict,
    rows: np.ndarray,
    scale: _Scale,
    rhat: np.ndarray,
    rank: np.ndarray | None,
    threshold: float,
) -> tuple[Panel, float]:
    """Return a row for each parameter, with its verdict at the right, and the width they need."""
    places, ylim = np.arange(len(rows))[::-1], (-0.6, len(rows) - 0.4)
    is_flagged, dots = verdict.is_flagged[rows], scale(rhat[rows])
    words = np.array([shorten(words, _LONGEST_VERDICT) for words in verdict.words[rows]])
    room = _CHARACTER * (max(map(len, words)) + 3)
    start, end = scale.limits
    xlim = (start, end + (end - start) * room / _DOTS)

    panel = _thresholds(scale, threshold, rank is not None, ylim)
    if rank is not None:
        panel["rank_rhat"] = points(scale(rank[rows]), places, SECOND, size=16)
    panel["rhat_inf"] = points(dots, places, MAIN, size=36)
    panel["flagged"] = points(dots[is_flagged], places[is_flagged], ALARM, size=40)
    for number, (chosen, colour) in enumerate([(is_flagged, FLAGGED), (~is_flagged, GUIDE)]):
        if chosen.any():
            at = np.full(chosen.sum(), end + 0.015 * (end - start)), places[chosen]
            mark = text(*at, words[chosen].tolist(), colour, horizontal_align="left")
            panel[f"verdict:{number}"] = mark
    title = "Worst first" if len(rows) == len(rhat) else f"The worst {len(rows)} of {len(rhat):,}"
    panel |= frame(title, _XLABEL, "Parameter", xlim, ylim)
    panel["xticks"] = scale.ticks()
    panel["yticks"] = Mark("yticks", (places.tolist(), verdict.labels(rows)), {})
    return panel, _LABELS + _DOTS + room


def _shares_panel(
    scale: _Scale, rhat: np.ndarray, rank: np.ndarray | None, threshold: float
) -> Panel:
    shares, ylim = [0, 0.25, 0.5, 0.75, 1], (-0.02, 1.02)
    is_defined = ~np.isnan(rhat)
    panel = _thresholds(scale, threshold, rank is not None, ylim)
    if rank is not None:
        panel["rank_rhat"] = _share_above(scale(rank[is_defined]), SECOND)
    panel["rhat_inf"] = _share_above(scale(rhat), MAIN)
    title = f"All {is_defined.sum():,} that can be checked"
    panel |= frame(title, _XLABEL, "Share above", scale.limits, ylim)
    panel["xticks"] = scale.ticks()
    panel["yticks"] = Mark("yticks", (shares, [f"{share:.0%}" for share in shares]), {})
    return panel


def _thresholds(scale: _Scale, threshold: float, has_rank: bool, ylim: Limits) -> Panel:
    panel = {"threshold:0": guide(scale(threshold), ylim, MAIN)}
    return panel | (
        {"threshold:1": guide(scale(_RANK_THRESHOLD), ylim, SECOND)} if has_rank else {}
    )


def _share_above(positions: np.ndarray, colour: str) -> Mark:
    ascending = np.sort(positions[~np.isnan(positions)])
    shares = np.linspace(1, 0, len(ascending) + 1)
    return line(np.repeat(ascending, 2), np.repeat(shares, 2)[1:-1], colour)
