"""Posterior z-scores against posterior contraction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._data.draws import Coords, Names
from .._docs import documented
from ..sbc.sources import StudyLike
from ._figure import Figure
from ._marks import band, bulk_limits, frame, guide, off_axes, points
from ._sbc import shown_estimates


@documented
def plot_sbc_contraction(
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
    """Plot each simulation's z-score against its contraction.

    The z-score is (posterior mean − truth) / posterior sd. The contraction is 1 − posterior
    variance / prior variance. ``sbc.recovery`` gives both. The visuals are ``band``,
    ``reference``, ``points``, ``title``, ``xlabel``, ``ylabel`` and ``caption``.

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
    >>> plot = alr.plot_sbc_contraction(alr.sbc.run(simulate, fit, 20, rng=0))
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    shown, estimates = shown_estimates(figure, study, (var_names, filter_vars, coords))
    panels = []
    scores, contractions = map(shown.blanked, (estimates.z_score(), estimates.contraction()))
    for panel, (score, contraction) in enumerate(zip(scores, contractions, strict=True)):
        xlim = (max(min(bulk_limits(contraction)[0], -0.05), -3), 1.05)
        reach = max(*np.abs(bulk_limits(score)), 3)
        ylim = (-reach, reach)
        hidden = off_axes(contraction, score, xlim, ylim)
        title = shown.title(panel, f"{np.mean(np.abs(score) <= 2):.0%} within ±2{hidden}")
        drawn = np.isfinite(score) & np.isfinite(contraction)
        panels.append(
            {
                "band": band(xlim, -2, 2),
                "reference": guide(xlim, 0),
                "points": points(contraction[drawn], score[drawn], size=12, alpha=0.6),
            }
            | frame(title, "Posterior contraction", "Posterior z-score", xlim, ylim)
        )
    caption = (
        f"{shown.preface} Contraction is 0 where the data teach nothing and 1 where they fix the "
        "value. Grey: z-scores within ±2, about 95% of them if calibrated."
    )
    return figure.draw_parameters(shown.data, shown.rows, panels, caption)
