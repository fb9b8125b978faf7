"""Posterior estimates against the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._data.draws import Coords, Names
from .._docs import documented
from ._figure import Figure
from ._marks import ALARM, MAIN, broken, bulk_limits, frame, guide, line, off_axes, points
from ._sbc import shown_estimates


@documented
def plot_sbc_recovery(
    study: Any,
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
    study : DataTree or path
        The result of ``sbc.run``.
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
    shown, tables = shown_estimates(figure, study, var_names, filter_vars, coords)
    panels = []
    for label, table in zip(shown.labels, tables, strict=True):
        truth, median, low, high = (table[c] for c in ("truth", "median", "ci_low", "ci_high"))
        covers = (low <= truth) & (truth <= high)
        xlim, ylim = bulk_limits(truth), bulk_limits(np.concatenate([truth, low, high]))
        spans = np.column_stack([low, high]).clip(*ylim)
        title = (
            f"{label}\n{covers.mean():.0%} contain the truth{off_axes(truth, median, xlim, ylim)}"
        )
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
        "Dashed: the estimate equals the truth."
    )
    return figure.draw_parameters(shown.data, shown.rows, panels, caption)
