"""Let a checkpoint folder stand wherever a study or its ranks can."""

import os
from typing import TypeAlias, TypedDict

import xarray as xr

from .._data.draws import Coords, Names
from .._data.ranks import Ranks, RanksLike, load_ranks
from .checkpoint import Checkpoint, is_checkpoint
from .scale import Thin, check_thin
from .study import assemble

#: A study, the file that it was saved to, or its checkpoint folder.
StudyLike: TypeAlias = xr.DataTree | str | os.PathLike[str]


class ScaleOptions(TypedDict, total=False):
    """The options for ranks made elsewhere, as the overloads of several functions name them."""

    max_rank: int | None
    sim_dim: str | None


def from_checkpoint(folder: str | os.PathLike[str], *, thin: Thin = "auto") -> xr.DataTree:
    """Make a study from the simulations that a checkpoint holds, even while its run goes on.

    Every SBC function and plot does this itself when it is given the folder.

    Parameters
    ----------
    folder : path
    thin : int or "auto", default "auto"
        As in `ranks`.

    Returns
    -------
    DataTree
        As from `run`, with the variables that all the simulations have.

    Examples
    --------
    >>> import tempfile
    >>> def simulate(rng):
    ...     return {"mu": rng.normal()}, None
    >>> def fit(data, rng):
    ...     return {"mu": rng.normal(size=(2, 50))}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = alr.sbc.run(simulate, fit, 10, checkpoint=folder)
    ...     alr.sbc.from_checkpoint(folder)["ranks"].sizes["sim"]
    10
    """
    check_thin(thin)
    checkpoint = Checkpoint(folder)
    records = list(checkpoint.records.values())
    fitted = [record for record in records if not record.error]
    if checkpoint.seed is None or not fitted:
        cause = f" Simulation {records[0].sim} failed: {records[0].error}" if records else ""
        raise ValueError(f"The checkpoint {str(folder)!r} holds no finished fit yet.{cause}")
    schemas = [schema.shapes for schema in {record.schema for record in records}]
    shared = [
        name
        for name, shape in fitted[0].schema.shapes.items()
        if all(shapes.get(name) == shape for shapes in schemas)
    ]
    return assemble([record.keep(shared) for record in records], thin, checkpoint.seed)


def read_ranks(
    ranks: RanksLike,
    max_rank: int | None = None,
    sim_dim: str | None = None,
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
) -> Ranks:
    """Read ranks of any kind."""
    if isinstance(ranks, str | os.PathLike) and is_checkpoint(ranks):
        ranks = from_checkpoint(ranks)
    return load_ranks(ranks, max_rank, sim_dim, var_names, filter_vars, coords)
