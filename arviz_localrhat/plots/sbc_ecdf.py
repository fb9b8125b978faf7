"""The ECDF of SBC ranks in its simultaneous band."""

from collections.abc import Mapping
from typing import Any

from arviz_plots import PlotCollection

from .._data.draws import Coords, Names
from .._docs import documented
from ..sbc import ecdf, ecdf_band
from ._figure import Figure
from ._marks import ALARM, band, frame, guide, line, padded, points
from ._sbc import pvalue_text, shown_ranks
from ._sources import chance_note


@documented
def plot_sbc_ecdf(
    ranks: Any,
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
    shown = shown_ranks(figure, ranks, max_rank, sim_dim, var_names, filter_vars, coords, n_points)
    data = shown.data
    limits = ecdf_band(data.n_sims, n_points=n_points, max_rank=data.max_rank, prob=prob)
    z, lower, upper = (limits[name].values for name in ("z", "lower", "upper"))
    base = z * diff
    panels = []
    curves = ecdf(shown.ranks, n_points=n_points).values
    for label, pvalue, curve in zip(shown.labels, shown.pvalues, curves, strict=True):
        outside = (curve < lower) | (curve > upper)
        title = (
            f"{label}\n{'leaves' if outside.any() else 'inside'} the band, {pvalue_text(pvalue)}"
        )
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
        f"probability {100 * prob:g}%.{chance_note(data.n_parameters, prob)}"
    )
    return figure.draw_parameters(data, shown.rows, panels, caption)
