"""The curve of local R-hat."""

from collections.abc import Mapping, Sequence
from typing import Any

from arviz_plots import PlotCollection

from .._checks import check_choice
from .._data.draws import Coords, FitLike, Names, Superchains
from .._data.fit import read_fit
from .._docs import documented
from ..convergence.diagnose import examine
from ._faults import CHANCE, FAULT_VISUALS, fault_legend
from ._figure import Figure
from ._marks import GUIDE, MAIN, SECOND, entry, has_far_tails
from ._rhat_curve import rhat_panel
from ._verdict import Threshold, Verdict, comparable, constant_remark, fixed_threshold


@documented
def plot_local_rhat(
    data: FitLike,
    *,
    axis: str = "auto",
    split: bool = False,
    threshold: Threshold = None,
    population: Sequence[Any] | None = None,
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
    """Plot R-hat(x) for each parameter, against the threshold that its draws warrant.

    Each title gives the verdict of `diagnose`. Of more than 12 parameters, the worst are shown.
    Marks show the values at which draws are scarce, a chain is stuck, or the sampler diverged.
    Infinity is drawn at the top of a panel.

    The visuals are ``band``, ``threshold``, ``curve``, ``outside``, ``population``, ``peak``,
    ``peak_label``, ``scarce``, ``stuck``, ``disputed``, ``divergences``, ``key``, ``title``,
    ``xlabel``, ``ylabel`` and ``caption``.

    Parameters
    ----------
    {data}
    axis : {"auto", "x", "quantile"}
        What runs along the horizontal axis. ``"auto"`` takes the value, or for all panels the
        quantile if far tails would hide a curve.
    split : bool, default False
        Halve each chain first.
    threshold : float or "paper", optional
        By default a curve that allows for the autocorrelation at each quantile and for the number
        of parameters: a converged fit crosses it in about 1% of runs. ``"paper"`` is
        `rhat_inf_threshold` for this number of chains.
    population : sequence, optional
        One distribution per chain, as in `population_local_rhat`, whose curve is added.
    {superchain_ids}
    {selection}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> plot = alr.plot_local_rhat(az.load_arviz_data("centered_eight"), var_names=["mu", "tau"])
    """
    check_choice("axis", axis, ("auto", "x", "quantile"))
    optional = ("band", "population", "key", *FAULT_VISUALS)
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs, optional, sample_dims)
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    verdict = Verdict(figure, examine(comparable(fit, split)))
    n_groups = len(verdict.comparison.labels) * (1 + bool(split))
    fixed = None if threshold is None else fixed_threshold(threshold, n_groups)
    rows = verdict.panel_rows()
    closeups = verdict.closeups(rows, split)
    by_quantile = axis == "quantile" or (
        axis == "auto" and any(one.varies and has_far_tails(one.curve.x) for one in closeups)
    )
    panels = []
    for row, label, closeup in zip(rows, verdict.labels(rows), closeups, strict=True):
        title = verdict.title(row, label, constant_remark(closeup))
        panels.append(rhat_panel(closeup, title, by_quantile, fixed, population))

    legend = [entry(f"disagreement between {verdict.comparison.noun}s", MAIN)]
    if fixed is None:
        legend += [CHANCE]
    else:
        whose = "the paper's" if threshold == "paper" else "given"
        legend += [entry(f"{whose} threshold, {fixed:.3f}", GUIDE, 1, linestyle="C1")]
    if population is not None:
        legend += [entry("population curve", SECOND)]
    legend += fault_legend(panels)
    return figure.draw_parameters(fit.draws, rows, panels, verdict.surroundings(legend))
