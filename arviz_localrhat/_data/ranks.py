"""The one door for SBC ranks, ours or made elsewhere."""

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from .._checks import SelectionError, check_count, listing
from .draws import Coords, Names, select, to_dataset
from .fits import columns_of, groups_of, open_fit, read_group
from .labelled import Form, Labelled

_RANK_GROUPS = ("ranks", "prior_sbc", "posterior_sbc")


class Ranks(Labelled):
    """Whole numbers from 0 to `max_rank`, along one dim of simulations."""

    def __init__(self, dataset: xr.Dataset, sim_dim: Hashable, form: Form, max_rank: int) -> None:
        super().__init__(dataset, (sim_dim,), form)
        self.max_rank = max_rank
        (self.n_sims,) = self.core_shape

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The (parameter, sim) ranks."""
        return self.flatten({name: self.core_last(name) for name in self.names}).astype(np.int64)


def load_ranks(
    data: Any,
    max_rank: int | None = None,
    sim_dim: str | None = None,
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
) -> Ranks:
    """Read and check ranks. The scale is never guessed."""
    data = open_fit(data)
    if (groups := groups_of(data)) is not None:
        # A node, or a file without groups, counts as the group "posterior".
        lone = "posterior" if groups in ([], ["posterior"]) else "ranks"
        data = read_group(data, next((name for name in _RANK_GROUPS if name in groups), lone))
    data = columns_of(data)
    dataset, form = to_dataset(data, "ranks", [sim_dim or "sim"])
    if "max_rank" in dataset.data_vars:
        dataset = dataset.set_coords("max_rank")
    dataset = select(dataset, var_names, filter_vars, coords).compute()
    if not dataset.data_vars:
        raise ValueError("There is no variable in the ranks.")
    # simuk keeps its simulations along `draw`, in a single chain.
    if dataset.sizes.get("chain") == 1 and sim_dim != "chain":
        dataset = dataset.squeeze("chain", drop=True)
        sim_dim = sim_dim or ("sim" if "sim" in dataset.dims else "draw")
    sim_dim = sim_dim or "sim"
    top = _max_rank(dataset, max_rank)
    for name, variable in dataset.data_vars.variables.items():
        if sim_dim not in variable.dims:
            raise SelectionError(
                f"The ranks of {name!r} have no dim {sim_dim!r}, only {listing(variable.dims)}. "
                "Name the dim of simulations with sim_dim."
            )
        _check_values(name, variable, sim_dim, top)
    ranks = Ranks(dataset.drop_vars("max_rank", errors="ignore"), sim_dim, form, top)
    if not ranks.n_sims or not ranks.n_parameters:
        raise ValueError(f"The ranks of {listing(ranks.names)} are empty.")
    return ranks


def with_max_rank(ranks: xr.Dataset, max_rank: int) -> xr.Dataset:
    """Record the scale on newly made ranks."""
    for variable in ranks.data_vars.variables.values():
        variable.attrs = {"max_rank": max_rank}
    return ranks.assign_coords(max_rank=max_rank)


def failures_of(data: Any) -> tuple[int, int]:
    """Return how many fits of a study failed and how many it has; plain ranks have none."""
    if "fits" not in (groups_of(data) or []):
        return 0, 0
    failed = read_group(data, "fits")["failed"]
    return int(failed.sum()), failed.size


def _max_rank(dataset: xr.Dataset, given: int | None) -> int:
    variables = dataset.data_vars.variables
    names = listing(variables)
    found = set(np.unique(dataset["max_rank"]).tolist()) if "max_rank" in dataset.coords else set()
    # A merge may keep the coordinate of just one variable; the attrs of each survive it.
    recorded = {v.attrs["max_rank"] for v in variables.values() if "max_rank" in v.attrs}
    found |= recorded if len(recorded) > 1 else set()
    if given is not None:
        found.add(check_count("max_rank", given, 1))
    if not found:
        raise ValueError(
            f"The ranks of {names} have no max_rank coordinate. Pass max_rank, the number of "
            "draws that each truth was ranked among."
        )
    if len(found) > 1:
        raise ValueError(
            f"The ranks of {names} mix the max_rank values {listing(sorted(found), quote=False)}. "
            "Rank all simulations together with sbc.ranks, which gives them one scale."
        )
    return check_count("max_rank", found.pop(), 1, 2**40)


def _check_values(name: Hashable, variable: xr.Variable, sim_dim: str, max_rank: int) -> None:
    values = variable.values
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The ranks of {name!r} have dtype {values.dtype}, which is no number.")
    faults = {f"outside 0 to max_rank = {max_rank}": (values < 0) | (values > max_rank)}
    if values.dtype.kind == "f":
        faults = {"NaN": np.isnan(values), "fractional": values != np.floor(values)} | faults
    for fault, where in faults.items():
        if where.any():
            first = np.unravel_index(where.argmax(), values.shape)
            raise ValueError(
                f"A rank of {name!r} is {fault}: {values[first]} at position "
                f"{first[variable.dims.index(sim_dim)]} of {sim_dim!r}."
            )
