"""The report of `diagnose` as one figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._checks import Seed, check_count, listing
from .._data.draws import Coords, FitLike, Names, Superchains
from .._data.fit import read_fit
from .._docs import documented
from ..convergence.closeup import Closeup
from ..convergence.diagnose import ALPHA, MIN_ESS, examine
from ..convergence.places import most_telling
from ._faults import CHANCE, FAULT_VISUALS, fault_legend
from ._figure import Figure, Grid
from ._marks import (
    ALARM,
    CHAIN_COLOURS,
    INK,
    SECOND,
    Mark,
    Panel,
    frame,
    guide,
    heading,
    line,
    padded,
    points,
)
from ._rhat_curve import rhat_panel
from ._trace import trace_panel
from ._verdict import FLAGGED, Verdict, comparable, constant_remark

_GRID = Grid((670, 310, 310), 240)
_MOST_ROWS = 12
_OPTIONAL = (*FAULT_VISUALS, "stuck_draws", "suspect_draws", "range", "mean", "key")


@documented
def plot_diagnosis(
    data: FitLike,
    *,
    n_rows: int = 4,
    alpha: float = ALPHA,
    min_ess: float = MIN_ESS,
    max_divergences: int = 0,
    superchain_ids: Superchains = None,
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
    """Plot the report of `diagnose`: its likely cause, and a row for each of the worst parameters.

    A row has the trace, local R-hat and local ESS. The trace marks divergences, leftover warm-up,
    a stuck stretch, and the values on which the chains differ. Where chains drift or are shifted,
    thick lines give their means over tenths of the run. Of more than 32 chains, it draws 32 and
    the range of all.

    The visuals of the trace are ``trace``, ``mean``, ``range``, ``divergences``, ``warmup``,
    ``stuck``, ``stuck_draws``, ``suspect_draws`` and ``disputed``; those of local R-hat are as in
    `plot_local_rhat`; and the rest are ``ess``, ``low_ess``, ``min_ess``, ``key``, ``title``,
    ``xlabel``, ``ylabel`` and ``caption``.

    Parameters
    ----------
    {data}
    n_rows : int, default 4
        How many parameters to show, at most 12. The log-density counts as one.
    alpha, min_ess, max_divergences, rng : optional
        As in `diagnose`.
    {superchain_ids}
    {selection}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> plot = alr.plot_diagnosis(az.load_arviz_data("centered_eight"), n_rows=2)
    """
    n_rows = check_count("n_rows", n_rows, 1, _MOST_ROWS)
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs, _OPTIONAL)
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    examination = examine(
        comparable(fit), alpha=alpha, min_ess=min_ess, max_divergences=max_divergences, rng=rng
    )
    verdict = Verdict(figure, examination)
    rows = most_telling(examination)[: int(min(n_rows, max(figure.room / 3, 1)))]
    time = _time(fit.draws.coordinate(fit.draws.core_dims[1]))
    chains = fit.draws.coordinate(fit.draws.core_dims[0])
    group_of = verdict.comparison.group_of
    colours = [CHAIN_COLOURS[n] for n in group_of] if verdict.has_few_groups else None

    panels = []
    for row, label, closeup in zip(rows, verdict.labels(rows), verdict.closeups(rows), strict=True):
        names = [figure.literal(chains[chain], 14) for chain in closeup.faults.suspects]
        suspects = f"chain {listing(names, 3, quote=False)}" if names else ""
        title = verdict.title(row, label, constant_remark(closeup), first_line=80)
        panels += [
            trace_panel(closeup, time, colours, suspects, title),
            _rhat_panel(closeup, verdict.comparison.noun),
            _ess_panel(closeup, min_ess),
        ]

    paragraphs = []
    if verdict.errors:
        cause = verdict.errors[0].cause
        paragraphs += [f"Likely cause: {cause.meaning}", f"Try first: {cause.advice}"]
    if len(rows) < examination.draws.n_parameters:
        paragraphs += [f"Showing the worst {len(rows)} of {examination.draws.n_parameters:,}."]
    legend = [*verdict.group_legend(), CHANCE, *fault_legend(panels)]
    return figure.draw(panels, verdict.surroundings(legend, *paragraphs), grid=_GRID)


def _time(labels: np.ndarray) -> np.ndarray:
    """Place the draws by the labels that the findings use, if those are rising numbers."""
    if labels.dtype.kind in "iuf" and (labels[1:] > labels[:-1]).all():
        return labels.astype(float)
    return np.arange(len(labels), dtype=float)


def _title(words: str, is_bad: bool) -> Mark:
    return heading(words, size=9, color=FLAGGED if is_bad else INK)


def _rhat_panel(closeup: Closeup, noun: str) -> Panel:
    panel = rhat_panel(closeup, "", by_quantile=True)
    return panel | {"title": _rhat_title(closeup, noun, "outside" in panel)}


def _rhat_title(closeup: Closeup, noun: str, crosses: bool) -> Mark:
    if not closeup.varies:
        return _title("Nothing to compare", False)
    if crosses:
        return _title(f"The {noun}s differ where red", True)
    if closeup.faults.disputed:
        return _title(f"The {noun}s differ where shaded", True)
    if closeup.has_scarce_draws:
        return _title(f"Too few draws to compare {noun}s", True)
    return _title("Under the threshold", False)


def _ess_panel(closeup: Closeup, min_ess: float) -> Panel:
    quantiles, ess = closeup.ess
    is_low, xlim = ess < min_ess, padded([0, 1], 0.03)
    lacks_ess = closeup.faults.lacks_ess
    words = "No effective draws to count"
    if closeup.varies:
        words = f"{'Only' if is_low.any() else 'At least'} {int(ess.min()):,} effective draws"
    top = 1.1 * np.fmax.reduce([*ess, min_ess, 1])
    return {
        "min_ess": guide(xlim, min_ess),
        "ess": line(quantiles, ess),
        "low_ess": points(quantiles[is_low], ess[is_low], ALARM if lacks_ess else SECOND, size=16),
    } | frame(_title(words, lacks_ess), "Quantile of x", "Local ESS", xlim, (0, top))
