"""Each chain's rank ECDF in the simultaneous band."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._checks import Seed
from .._core.chain_ranks import chain_ecdfs, thinned_chains
from .._data.draws import Coords, Names
from .._docs import documented
from ..sbc import ecdf_band
from ..sbc.ranking import Thin, check_thin
from ._figure import Figure
from ._marks import GUIDE, Panel, band, broken, frame, key, line, padded
from ._sources import chance_note, comparable_draws, flat_rhat_inf, why_undefined

_COLOURS = ("#1f6fb4", "#e08214", "#2e8540", "#c0392b", "#7b4fb0", "#8c564b", "#d6569f", "#17a2b0")
_N_POINTS = 50
_WORST_NAMED = 3


@documented
def plot_chain_ecdf(
    data: Any,
    *,
    prob: float = 0.95,
    thin: Thin = "auto",
    rng: Seed = 0,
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
    """Plot each chain's ECDF of pooled ranks, minus the uniform CDF, in a simultaneous band.

    The visuals are ``band``, ``ecdf``, ``others``, ``key``, ``title``, ``xlabel``, ``ylabel`` and
    ``caption``. Of more than eight chains, the three furthest out are coloured and named.

    Parameters
    ----------
    {data}
    prob : float, default 0.95
        The chance that all well-mixed chains of one parameter stay inside the whole band.
    thin : int or "auto", default "auto"
        The band assumes independent draws. ``"auto"`` thins each parameter by its ESS within
        chains, which stays high when chains merely disagree.
    rng : int or Generator, default 0
        Breaks ties.
    {selection}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> plot = alr.plot_chain_ecdf(az.load_arviz_data("centered_eight"), var_names="tau")
    """
    check_thin(thin)
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    draws = comparable_draws(data, group, var_names, filter_vars, coords, sample_dims)
    rhat = flat_rhat_inf(draws)
    rows = figure.worst(rhat)
    generator = np.random.default_rng(rng)
    room = max(36 // min(draws.n_chains, len(_COLOURS)), 6)
    names = [figure.literal(name, room) for name in draws.coordinate(draws.core_dims[0])]
    panels = []
    for row, label, values in zip(
        rows, figure.labels(draws, rows), draws.values_of(rows), strict=True
    ):
        kept = thinned_chains(values, None if thin == "auto" else int(thin))
        limits = ecdf_band(kept.shape[1], n_chains=len(kept), n_points=_N_POINTS, prob=prob)
        curves = chain_ecdfs(kept, limits["z"].values, generator)
        undefined = why_undefined(values) if np.isnan(rhat[row]) else None
        panels.append(_panel(label, limits, curves, names, kept.shape[1], undefined))
    caption = (
        "Each line is a chain, thinned to nearly independent draws. Well-mixed chains all stay "
        f"inside the whole grey band with probability {100 * prob:g}%."
        f"{chance_note(draws.n_parameters, prob)}"
    )
    return figure.draw_parameters(draws, rows, panels, caption)


def _panel(
    label: str,
    limits: Any,
    curves: np.ndarray,
    names: list[str],
    n_kept: int,
    undefined: str | None,
) -> Panel:
    z, lower, upper = (limits[name].values for name in ("z", "lower", "upper"))
    if undefined:
        curves = np.full_like(curves, np.nan)
    excess = np.maximum(lower - curves, curves - upper)[:, 1:-1].max(axis=1)
    worst_first = np.argsort(-excess, kind="stable")
    named = np.arange(len(curves)) if len(curves) <= len(_COLOURS) else worst_first[:_WORST_NAMED]
    n_outside = int((excess > 0).sum())
    finding = {0: "inside the band", 1: f"chain {names[worst_first[0]]} leaves the band"}.get(
        n_outside, f"{n_outside} chains leave the band"
    )
    title = f"{label}\n{undefined or finding}"
    xlabel = f"Fractional rank ({n_kept:,} draws per chain)"
    low, high = padded([lower - z, upper - z, *(curves - z)])
    others = np.delete(curves, named, axis=0) - z
    panel = {
        "band": band(z, lower - z, upper - z),
        "others": line(broken(others * 0 + z), broken(others), GUIDE, width=0.6, alpha=0.6),
    }
    entries = [("chain:", "B1")]
    for number, (chain, colour) in enumerate(zip(named, _COLOURS, strict=False)):
        panel[f"ecdf:{number}"] = line(z, curves[chain] - z, colour, width=1.2)
        entries.append((names[chain], colour))
    panel |= key(entries, (0, 1), high + 0.06 * (high - low))
    ylim = (low, high + 0.14 * (high - low))
    return panel | frame(title, xlabel, "ECDF − uniform", padded(z, 0.02), ylim)
