"""Which superchain each chain belongs to."""

import numpy as np
import pandas as pd
import xarray as xr

from .._checks import SelectionError, counted, listing
from .draws import Superchains
from .reading import Reading


def superchains_of(reading: Reading, given: Superchains, kept: np.ndarray | None) -> np.ndarray:
    """Return the id of each selected chain. `kept` holds their positions, unless all are."""
    n_all = reading.group.sizes.get(reading.core_dims[0], 1)
    n_kept = n_all if kept is None else len(kept)
    ids = _named(reading, given) if isinstance(given, str) else _listed(reading, given)
    if ids.shape not in ((n_all,), (n_kept,)):
        got = counted(len(ids), "id") if ids.ndim == 1 else f"the shape {ids.shape}"
        raise ValueError(
            f"superchain_ids needs one id for each of the {counted(n_all, 'chain')}, such as "
            f"[0, 0, 1, 1] for four; got {got}."
        )
    if kept is not None and len(ids) == n_all:
        ids = ids[kept]
    codes, labels = pd.factorize(ids)
    if (codes < 0).any():
        raise ValueError("superchain_ids has a missing value. Give each chain an id.")
    if len(labels) < 2:
        raise ValueError(
            f"superchain_ids must give at least 2 superchains to compare; got {len(labels)}."
        )
    sizes = np.bincount(codes)
    if sizes.min() < sizes.max():
        raise ValueError(
            "superchain_ids must give each superchain the same number of chains, but "
            f"{listing([labels[sizes.argmin()]])} has {sizes.min():,} and "
            f"{listing([labels[sizes.argmax()]])} has {sizes.max():,}."
        )
    return ids


def _listed(reading: Reading, given: Superchains) -> np.ndarray:
    chain = reading.core_dims[0]
    if (
        isinstance(given, xr.DataArray)
        and chain in given.xindexes
        and chain in reading.group.coords
    ):
        labels, held = pd.Index(reading.group.coordinate(chain)), given.get_index(chain)
        if held.is_unique and labels.isin(held).all():
            given = given.isel({chain: held.get_indexer(labels)})
    return np.asarray(given)


def _named(reading: Reading, name: str) -> np.ndarray:
    """Read a coordinate on the chain dim, or a table's column that is constant in each chain."""
    group, (chain, draw) = reading.group, reading.core_dims
    if name == chain:
        return group.coordinate(chain)
    variable = group.variables.get(name, group.coords.get(name))
    if not isinstance(variable, xr.Variable) or set(variable.dims) - {draw} != {chain}:
        on_chain = [key for key, v in group.coords.items() if getattr(v, "dims", ()) == (chain,)]
        raise SelectionError(
            f"superchain_ids names {name!r}, which is no coordinate on {chain!r}. Those are: "
            f"{listing(on_chain)}. Pass one id for each chain, such as [0, 0, 1, 1] for four."
        )
    values = variable.transpose(chain, ...).values.reshape(variable.sizes[chain], -1)
    if not ((values == values[:, :1]) | pd.isna(values[:, :1])).all():
        raise ValueError(f"superchain_ids names {name!r}, which varies within a chain.")
    return values[:, 0]
