"""What the SBC plots share: the parameters to show, and the words for their results."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .._checks import counted
from .._data.draws import Coords, Names, select
from .._data.fits import groups_of, open_fit, read_group
from .._data.labelled import Labelled
from .._data.ranks import Ranks, load_ranks
from ..sbc.table import failure_note
from ..sbc.uniformity import uniformity_table
from ._figure import Figure


class ShownRanks(NamedTuple):
    """The ranks of the parameters that a plot has room for."""

    data: Ranks
    rows: np.ndarray
    #: (parameter, sim), with the coordinate ``max_rank``.
    ranks: xr.DataArray
    labels: list[str]
    pvalues: np.ndarray
    #: The size of the study and its failed fits, to open a caption with.
    preface: str


def shown_ranks(
    figure: Figure,
    ranks: Any,
    max_rank: int | None,
    sim_dim: str | None,
    var_names: Names,
    filter_vars: str | None,
    coords: Coords,
    n_points: int | None = None,
) -> ShownRanks:
    """Load ranks and choose the least uniform."""
    study = open_fit(ranks)
    sim_dim = figure.sim_dim or sim_dim
    data = load_ranks(study, max_rank, sim_dim, var_names, filter_vars, coords)
    pvalues = uniformity_table(data, n_points)[:, 1]
    rows = figure.worst(-pvalues)
    shown = xr.DataArray(data.values[rows], {"max_rank": data.max_rank}, ("panel", "sim"))
    labels = figure.labels(data, rows)
    return ShownRanks(data, rows, shown, labels, pvalues[rows], _preface(study, data.n_sims))


def shown_estimates(
    figure: Figure, study: Any, var_names: Names, filter_vars: str | None, coords: Coords
) -> tuple[ShownRanks, list[dict[str, np.ndarray]]]:
    """Also return, for each parameter, its estimates, its truth, and the truth of all fits."""
    study = open_fit(study)
    if not {"ranks", "truth", "estimates"} <= set(groups_of(study) or ()):
        raise ValueError("This plot needs the result of sbc.run, with its truth and estimates.")
    shown = shown_ranks(figure, study, None, None, var_names, filter_vars, coords)
    prior, estimates = (
        select(read_group(study, group), var_names, filter_vars, coords)
        for group in ("truth", "estimates")
    )
    (stat,) = set(estimates.dims) - set(prior.dims)
    truth = prior.sel(sim=estimates["sim"])
    columns = zip(
        Labelled(estimates, (stat, "sim"), "dataset").values_of(shown.rows),
        Labelled(truth, ("sim",), "dataset").values_of(shown.rows),
        Labelled(prior, ("sim",), "dataset").values_of(shown.rows),
        strict=True,
    )
    return shown, [
        dict(zip(estimates[stat].values, table, strict=True)) | {"truth": true, "prior": every}
        for table, true, every in columns
    ]


def pvalue_text(pvalue: float) -> str:
    """Format a p-value for a title."""
    return f"p = {pvalue:.2g}" if pvalue >= 1e-4 else "p below 0.0001"


def _preface(study: Any, n_sims: int) -> str:
    return " ".join(filter(None, [f"{counted(n_sims, 'simulation')}.", failure_note(study)]))
