"""Posterior estimates against the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._data.draws import Coords, Names
from .._docs import documented
from ..sbc import coverage
from ..sbc.sources import StudyLike
from ._figure import Figure
from ._marks import ALARM, MAIN, broken, bulk_limits, frame, guide, line, off_axes, padded, points
from ._sbc import shown_estimates


@documented
def plot_sbc_recovery(
    study: StudyLike,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    backend: str | None = None,
    labeller: Any = None,
    visuals: Mapping[str, Any] | None = None,
    plot_collection: PlotCollection | None = None,
    **pc_kwargs: Any,
) -> PlotCollection:
    """Plot each simulation's posterior median and 90% interval against its truth.

    The visuals are ``reference``, ``intervals``, ``estimates``, ``title``, ``xlabel``,
    ``ylabel`` and ``caption``.

    Parameters
    ----------
    {study}
    {variables}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> def simulate(rng):
    ...     mu = rng.normal()
    ...     return {"mu": mu}, rng.normal(mu)
    >>> def fit(y, rng):
    ...     return {"mu": rng.normal(y / 2, 0.5**0.5, size=(2, 100))}
    >>> plot = alr.plot_sbc_recovery(alr.sbc.run(simulate, fit, 20, rng=0))
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    shown, estimates = shown_estimates(figure, study, (var_names, filter_vars, coords))
    panels = []
    shares = coverage(shown.ranks, 0.9, interpolate=True).sel(stat="estimate").values[:, 0]
    for place, covers in enumerate(estimates.covers()):
        truth, median = estimates.truth[place], estimates.median[place]
        low, high = estimates.ci_low[place], estimates.ci_high[place]
        xlim, ylim = bulk_limits(truth), bulk_limits(np.concatenate([truth, low, high]))
        if shown.verdicts[place] == "constant":
            covers, xlim = np.ones_like(covers), padded(truth[:1])
            ylim = xlim
        spans = np.column_stack([low, high]).clip(*ylim)
        hidden = off_axes(truth, median, xlim, ylim)
        title = shown.title(place, f"90% intervals cover {shares[place]:.0%}{hidden}")
        panel = {"reference": guide(xlim, xlim)}
        for number, (sims, colour) in enumerate([(covers, MAIN), (~covers, ALARM)]):
            x = broken(np.column_stack([truth, truth])[sims])
            panel[f"intervals:{number}"] = line(
                x, broken(spans[sims]), colour, width=0.8, alpha=0.4
            )
            panel[f"estimates:{number}"] = points(truth[sims], median[sims], colour, size=9)
        panels.append(panel | frame(title, "Truth", "Posterior median", xlim, ylim))
    caption = (
        f"{shown.preface} Bars are 90% intervals, red where they miss the truth. "
        "Coverage comes from the ranks, which allow for ties and for few draws. "
        "Dashed: the estimate equals the truth."
    )
    return figure.draw_parameters(shown.data, shown.rows, panels, caption)
