"""Histograms of SBC ranks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._data.draws import Coords, Names
from .._data.ranks import RanksLike
from .._docs import documented
from ..sbc import histogram
from ._figure import Figure
from ._marks import ALARM, MAIN, band, frame, guide, line, padded, points
from ._sbc import shown_ranks


@documented
def plot_sbc_hist(
    ranks: RanksLike,
    *,
    bins: int | None = None,
    prob: float = 0.95,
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
    """Plot a histogram of each parameter's ranks, with the band of uniform ranks.

    ``sbc.histogram`` gives the numbers. The visuals are ``band``, ``hist``, ``outline``,
    ``reference``, ``outside``, ``title``, ``xlabel``, ``ylabel`` and ``caption``.

    Parameters
    ----------
    {ranks}
    bins : int, optional
        By default about one per ten simulations, up to 20, and of equal size if possible.
    prob : float, default 0.95
        At least this is the chance that all bins of a calibrated parameter end inside the band.
    {scale}
    {variables}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> ranks = np.random.default_rng(0).integers(100, size=(200, 2))
    >>> plot = alr.plot_sbc_hist(ranks, max_rank=99)
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    shown = shown_ranks(figure, ranks, max_rank, sim_dim, (var_names, filter_vars, coords))
    table = histogram(shown.ranks, bins=bins, prob=prob)
    expected, lower, upper = table.sel(stat=["expected", "lower", "upper"]).values[0].T
    edges = np.append(table["bin"], shown.data.max_rank + 1) - 0.5
    steps, centres = np.repeat(edges, 2)[1:-1], (edges[1:] + edges[:-1]) / 2
    panels = []
    for panel, columns in enumerate(shown.blanked(table.sel(stat=["count", "excess"]).values)):
        counts, outside = columns[:, 0], np.abs(columns[:, 1]) > 0
        top = np.fmax(counts, upper).max()
        title = shown.title(panel, f"ECDF test: {shown.pvalue_text(panel)}")
        bars = np.column_stack([0 * counts, counts, counts, 0 * counts]).ravel()
        panels.append(
            {
                "band": band(steps, np.repeat(lower, 2), np.repeat(upper, 2)),
                "hist": band(steps, 0, np.repeat(counts, 2), MAIN, 0.35),
                "outline": line(np.repeat(steps, 2), bars, width=1),
                "reference": guide(steps, np.repeat(expected, 2)),
                "outside": points(centres[outside], counts[outside], ALARM, size=16),
            }
            | frame(
                title, "Rank of the truth", "Simulations", padded(edges, 0.02), padded([0, top])
            )
        )
    caption = (
        f"{shown.preface} For a calibrated parameter, all bars end inside the grey band with "
        f"probability {100 * prob:g}% or more. Dashed: the expected count."
        f"{shown.chance_note(prob)}"
    )
    return figure.draw_parameters(shown.data, shown.rows, panels, caption)
