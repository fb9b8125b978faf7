"""The ECDF of SBC ranks in its simultaneous band."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._data.draws import Coords, Names
from .._data.ranks import RanksLike
from .._docs import documented
from ..sbc import ecdf, ecdf_band, ecdf_excess
from ._figure import Figure
from ._marks import ALARM, band, frame, guide, line, padded, points
from ._sbc import shown_ranks


@documented
def plot_sbc_ecdf(
    ranks: RanksLike,
    *,
    diff: bool = True,
    prob: float = 0.95,
    n_points: int | None = None,
    max_rank: int | None = None,
    sim_dim: str | None = None,
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    backend: str | None = None,
    labeller: Any = None,
    visuals: Mapping[str, Any] | None = None,
    plot_collection: PlotCollection | None = None,
    **pc_kwargs: Any,
) -> PlotCollection:
    """Plot the ECDF of each parameter's ranks, in the band that uniform ranks stay within.

    The visuals are ``band``, ``reference``, ``ecdf``, ``outside``, ``title``, ``xlabel``,
    ``ylabel`` and ``caption``.

    Parameters
    ----------
    {ranks}
    diff : bool, default True
        Subtract the uniform CDF, which makes small departures visible.
    prob : float, default 0.95
        The chance that one calibrated parameter stays inside the whole band.
    {n_points}
    {scale}
    {variables}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> ranks = np.random.default_rng(0).integers(100, size=(200, 2))
    >>> plot = alr.plot_sbc_ecdf(ranks, max_rank=99)
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    selection = (var_names, filter_vars, coords)
    shown = shown_ranks(figure, ranks, max_rank, sim_dim, selection, n_points)
    data = shown.data
    limits = ecdf_band(data.n_sims, n_points=n_points, max_rank=data.max_rank, prob=prob)
    z, lower, upper = (limits[name].values for name in ("z", "lower", "upper"))
    base = z * diff
    panels = []
    curves = shown.blanked(ecdf(shown.ranks, n_points=n_points).values)
    excesses = shown.blanked(ecdf_excess(shown.ranks, prob=prob, n_points=n_points).values)
    for panel, (curve, outside) in enumerate(zip(curves, np.abs(excesses) > 0, strict=True)):
        place = "leaves" if outside.any() else "inside"
        title = shown.title(panel, f"{place} the band, {shown.pvalue_text(panel)}")
        ylim = padded([lower - base, upper - base, curve - base])
        ylabel = "ECDF − uniform" if diff else "ECDF"
        panels.append(
            {
                "band": band(z, lower - base, upper - base),
                "reference": guide(z[[0, -1]], (z - base)[[0, -1]]),
                "ecdf": line(z, curve - base),
                "outside": points(z[outside], (curve - base)[outside], ALARM, size=9),
            }
            | frame(title, "Fractional rank of the truth", ylabel, padded(z, 0.02), ylim)
        )
    caption = (
        f"{shown.preface} A calibrated parameter stays inside the whole grey band with "
        f"probability {100 * prob:g}%.{shown.chance_note(prob)}"
    )
    return figure.draw_parameters(data, shown.rows, panels, caption)
