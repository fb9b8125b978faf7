"""The coverage of posterior intervals against their width."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._data.draws import Coords, Names
from .._data.ranks import RanksLike
from .._docs import documented
from ..sbc import coverage
from ._figure import Figure
from ._marks import MAIN, band, frame, guide, line, padded
from ._sbc import shown_ranks


@documented
def plot_sbc_coverage(
    ranks: RanksLike,
    *,
    diff: bool = True,
    prob: float = 0.95,
    interval: str = "central",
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
    """Plot how often intervals of each width contain the truth.

    The visuals are ``band``, ``reference``, ``coverage``, ``title``, ``xlabel``, ``ylabel`` and
    ``caption``.

    Parameters
    ----------
    {ranks}
    diff : bool, default True
        Subtract the nominal coverage.
    prob : float, default 0.95
        The level of the pointwise band around the estimate.
    interval : {"central", "leftmost"}
    {scale}
    {variables}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> ranks = np.random.default_rng(0).integers(100, size=(200, 2))
    >>> plot = alr.plot_sbc_coverage(ranks, max_rank=99)
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    shown = shown_ranks(figure, ranks, max_rank, sim_dim, (var_names, filter_vars, coords))
    width = np.linspace(0, 1, 101)
    table = coverage(shown.ranks, width, prob=prob, interval=interval, interpolate=True)
    base = width * diff
    panels = []
    for panel, columns in enumerate(shown.blanked(table.values)):
        estimate, low, high = columns.T - base
        panels.append(
            {
                "band": band(width, low, high, MAIN),
                "reference": guide([0, 1], [0, 1 - diff]),
                "coverage": line(width, estimate),
            }
            | frame(
                shown.title(panel, f"ECDF test: {shown.pvalue_text(panel)}"),
                f"Width of the {interval} interval",
                "Coverage − width" if diff else "Coverage",
                padded(width, 0.02),
                padded([low, high, estimate, width - base]),
            )
        )
    caption = (
        f"{shown.preface} Dashed: exact coverage; below it, intervals miss the truth too often. "
        f"Shaded: the {100 * prob:g}% uncertainty at each width on its own."
    )
    return figure.draw_parameters(shown.data, shown.rows, panels, caption)
