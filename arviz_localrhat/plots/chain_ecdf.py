"""Each chain's rank ECDF in the simultaneous band."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from .._checks import Seed, check_level
from .._data.draws import Coords, FitLike, Names, Superchains
from .._data.fit import read_fit
from .._docs import documented
from ..convergence.closeup import Ecdfs
from ..convergence.diagnose import examine
from ..sbc.scale import Thin, check_thin
from ._figure import Figure
from ._marks import (
    ALARM,
    CHAIN_COLOURS,
    GUIDE,
    MAIN,
    PALE,
    Mark,
    Panel,
    band,
    broken,
    entry,
    frame,
    key,
    line,
    padded,
    points,
)
from ._verdict import Verdict, comparable, constant_remark

_WORST_NAMED, _MOST_LINES = 3, 200


@documented
def plot_chain_ecdf(
    data: FitLike,
    *,
    prob: float | None = None,
    thin: Thin = "auto",
    rng: Seed = 0,
    superchain_ids: Superchains = None,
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

    A line above zero has too many of its draws up to that rank. Each title gives the verdict of
    `diagnose`. Of more than 12 parameters, the worst are shown. Of more than eight chains, the 200
    furthest out are drawn, and the first three of them named. The visuals are ``band``, ``ecdf``,
    ``others``, ``outside``, ``key``, ``title``, ``xlabel``, ``ylabel`` and ``caption``.

    Parameters
    ----------
    {data}
    prob : float, optional
        The chance that all well-mixed chains of one parameter stay inside the whole band. By
        default the bands of all parameters hold together with a chance of 99%.
    thin : int or "auto", default "auto"
        ``"auto"`` draws the ECDF of all draws, and widens the band by their autocorrelation within
        chains; chains that mix too slowly get no band. A number keeps every `thin`-th draw, and
        takes those to be independent.
    rng : int or Generator, default 0
        Breaks ties.
    {superchain_ids}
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
    step = None if thin == "auto" else int(thin)
    level = None if prob is None else 1 - check_level("prob", prob)
    optional = ("others", "outside", "key")
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs, optional, sample_dims)
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    verdict = Verdict(figure, examine(comparable(fit)))
    rows, generator = verdict.panel_rows(), np.random.default_rng(rng)
    panels, has_band = [], False
    for row, label, closeup in zip(rows, verdict.labels(rows), verdict.closeups(rows), strict=True):
        ecdfs = closeup.ecdfs(level or closeup.level, step, generator)
        has_band |= ecdfs.band is not None
        remark = _remark(ecdfs, verdict, row) if closeup.varies else constant_remark(closeup)
        panels.append(_panel(ecdfs, verdict, verdict.title(row, label, remark), figure.is_guest))
    meaning = "explained by chance" if prob is None else f"{100 * prob:g}% band of one parameter"
    legend = [] if verdict.has_few_groups else [entry("the furthest out, named above", MAIN)]
    legend += verdict.group_legend() + [entry(meaning, PALE, 9)] * has_band
    return figure.draw_parameters(fit.draws, rows, panels, verdict.surroundings(legend))


def _remark(ecdfs: Ecdfs, verdict: Verdict, row: int) -> str:
    noun = verdict.comparison.noun
    if ecdfs.band is None:
        return f"the {noun}s mix too slowly for a band"
    outside = np.flatnonzero(ecdfs.is_outside.any(axis=1)).tolist()
    if len(outside) == 1:
        return f"{noun} {verdict.group_name(outside[0])} leaves the band"
    if len(outside):
        return f"{len(outside):,} {noun}s leave the band"
    # Beside a fault of another kind, this would read as an all-clear.
    return "" if verdict.is_flagged[row] else "inside the band"


def _panel(ecdfs: Ecdfs, verdict: Verdict, title: Mark, lacks_legend: bool) -> Panel:
    z, differences = ecdfs.z, ecdfs.curves - ecdfs.z
    _, lower, upper = ecdfs.band or (z,) * 3
    low, high = padded([lower - z, upper - z, *differences])
    panel = {"band": band(z, lower - z, upper - z, alpha=0.2)}
    named = furthest = np.arange(len(differences))
    if not verdict.has_few_groups:
        furthest = ecdfs.furthest_first[:_MOST_LINES]
        named, others = furthest[:_WORST_NAMED], differences[furthest[_WORST_NAMED:]]
        panel["others"] = line(broken(others * 0 + z), broken(others), GUIDE, width=0.5, alpha=0.5)
    entries = [(f"{verdict.comparison.noun}:", "B1")]
    for number, (group, colour) in enumerate(zip(named, CHAIN_COLOURS, strict=False)):
        panel[f"ecdf:{number}"] = line(z, differences[group], colour, width=1.3)
        entries.append((verdict.group_name(int(group), max(32 // len(named), 6)), colour))
    is_outside = ecdfs.is_outside
    if len(leaving := furthest[is_outside[furthest].any(axis=1)]):
        # One dot for each chain, so that its line keeps its colour.
        cuts = np.abs(differences * is_outside)[leaving].argmax(axis=1)
        panel["outside"] = points(z[cuts], differences[leaving, cuts], ALARM, size=30)
    if lacks_legend or not verdict.has_few_groups:
        panel |= key(entries, (0, 1), high + 0.06 * (high - low))
        high += 0.14 * (high - low)
    xlabel = "Fractional rank among all draws"
    return panel | frame(title, xlabel, "ECDF − uniform", padded(z, 0.02), (low, high))
