"""The curve of local R-hat."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection

from .._checks import check_choice
from .._core.rhat import chains_of
from .._data.draws import SAMPLE_DIMS, Coords, Names
from .._docs import documented
from ..convergence.population import population_local_rhat
from ..convergence.univariate import local_rhat
from ._figure import Figure
from ._marks import ALARM, MAIN, SECOND, Panel, frame, guide, has_far_tails, line, padded, points
from ._sources import comparable_draws, flat_rhat_inf, threshold_for, why_undefined

_MOST_STEPS = 2000


@documented
def plot_local_rhat(
    data: Any,
    *,
    axis: str = "auto",
    split: bool = False,
    threshold: float | None = None,
    population: Sequence[Any] | None = None,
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
    """Plot R-hat(x) for each parameter, with its peak and the threshold.

    The visuals are ``curve``, ``population``, ``threshold``, ``peak``, ``title``, ``xlabel``,
    ``ylabel`` and ``caption``.

    Parameters
    ----------
    {data}
    axis : {"auto", "x", "quantile"}
        What runs along the horizontal axis. ``"auto"`` takes the value, or the quantile where
        far tails would hide the curve.
    split : bool, default False
        Halve each chain first.
    threshold : float, optional
        By default `rhat_inf_threshold` for this number of chains.
    population : sequence, optional
        One distribution per chain, as in `population_local_rhat`, whose curve is added.
    {selection}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> plot = alr.plot_local_rhat(az.load_arviz_data("centered_eight"), var_names=["mu", "tau"])
    """
    check_choice("axis", axis, ("auto", "x", "quantile"))
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    draws = comparable_draws(data, group, var_names, filter_vars, coords, sample_dims, split)
    chains = chains_of(*draws.core_shape, split)
    meaning = "the given threshold"
    if threshold is None:
        meaning = "the paper's threshold. A lower peak can still be significant: see diagnose"
    threshold = threshold_for(chains.n_chains, threshold)
    peaks = flat_rhat_inf(draws, split)
    rows = figure.worst(peaks)
    panels = []
    for label, values in zip(figure.labels(draws, rows), draws.values_of(rows), strict=True):
        curve = local_rhat(xr.DataArray(values, dims=SAMPLE_DIMS), split=split)
        ascending = np.sort(values.ravel()[~chains.dropped]).astype(float)
        panels.append(_panel(label, ascending, curve, axis, threshold, population))
    caption = f"Local R-hat shows where the chains disagree. Dashed: {meaning}."
    caption += " Orange: the population curve." * (population is not None)
    caption += " Infinity is drawn at the top of a panel." * bool(np.isinf(peaks).any())
    return figure.draw_parameters(draws, rows, panels, caption)


def _panel(
    label: str,
    ascending: np.ndarray,
    curve: xr.DataArray,
    axis: str,
    threshold: float,
    population: Sequence[Any] | None,
) -> Panel:
    rhat = curve.values
    undefined = np.isnan(rhat[0])
    peak = int(rhat.argmax())
    by_quantile = axis == "quantile" or (axis == "auto" and (undefined or has_far_tails(ascending)))
    along = curve["quantile"].values if by_quantile else ascending
    xlim = padded([0, 1] if by_quantile else along, 0.03)
    along = along.clip(*xlim)
    shown = _outline(rhat)
    expected = np.full(len(shown), np.nan)
    if population is not None:
        expected = population_local_rhat(population, ascending[shown])
    heights = np.concatenate([rhat, expected, [threshold]])
    top = 1 + 1.1 * max(heights[np.isfinite(heights)].max() - 1, 1e-3)
    if np.isinf(rhat).any():
        top = max(top, 1 + 5 * (threshold - 1))
    # The curve keeps each value up to the next draw.
    steps = np.append(np.repeat(along[shown], 2)[1:], along[-1])
    colour = ALARM if rhat[peak] > threshold else MAIN
    finding = f"peak {rhat[peak]:.3f} at {ascending[peak]:.4g}, threshold {threshold:.3f}"
    title = f"{label}\n{why_undefined(ascending) if undefined else finding}"
    xlabel = "Quantile of x" if by_quantile else "x"
    return {
        "threshold": guide(xlim, threshold),
        "curve": line(steps, np.repeat(np.minimum(rhat[shown], top), 2), MAIN),
        "population": line(along[shown], np.minimum(expected, top), SECOND),
        "peak": points(along[peak], min(rhat[peak], top), colour, size=36),
    } | frame(title, xlabel, "Local R-hat", xlim, padded([1, top], 0.04))


def _outline(rhat: np.ndarray) -> np.ndarray:
    """Choose the draws to show: of a long curve, each stretch's first, lowest and highest."""
    if len(rhat) <= 4 * _MOST_STEPS:
        return np.arange(len(rhat))
    length = -(-len(rhat) // _MOST_STEPS)
    stretches = np.pad(rhat, (0, -len(rhat) % length), "edge").reshape(-1, length)
    starts = np.arange(0, len(rhat), length)
    extremes = [starts, starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
    return np.unique(np.concatenate([*extremes, [len(rhat) - 1]]))
