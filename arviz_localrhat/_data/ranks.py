"""The one door for SBC ranks, ours or made elsewhere."""

import functools
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .._checks import SelectionError, check_count, listing
from .draws import SAMPLE_DIMS, Coords, Names, to_dataset
from .fits import columns_of, groups_of, open_fit, read_group
from .group import Group
from .labelled import Field, Form, Labelled
from .readers.arrays import UNNAMED
from .selection import select

#: Ranks whose variables have names: also a study, its file or its checkpoint folder.
NamedRanks: TypeAlias = Mapping[Any, Any] | pd.DataFrame | str | os.PathLike[str]
RanksLike: TypeAlias = NamedRanks | ArrayLike

#: Coordinates along the simulations, which ranks without a study get if any fit had that trouble.
DIVERGENCES, UNCONVERGED = "fit_divergences", "fit_unconverged"
#: With a variable's name: the draws that its ranks rest on, unless that is ``max_rank``.
_N_DRAWS = "n_draws_of_"
_RANK_GROUPS = ("ranks", "prior_sbc", "posterior_sbc")


class Ranks(Labelled):
    """Whole numbers from 0 to `max_rank`, along one dim of simulations."""

    def __init__(
        self, dataset: xr.Dataset, sim_dim: Hashable, form: Form, max_rank: int, source: Any
    ) -> None:
        whole = Group.of(dataset)
        #: The coordinates that describe the ranks, and so belong in no result.
        self.annotations = {name: v for name, v in whole.coords.items() if _is_annotation(name)}
        coords = {name: v for name, v in whole.coords.items() if name not in self.annotations}
        plain = functools.partial(dataset.drop_vars, list(self.annotations))
        super().__init__(Group(whole.variables, coords, whole.attrs, plain), (sim_dim,), form)
        self.max_rank = max_rank
        (self.n_sims,) = self.core_shape
        #: How many draws each parameter's ranks rest on in the median fit; 0 for a constant.
        self.n_draws = np.full(self.n_parameters, max_rank)
        #: What the ranks were read from, which for a study has further groups.
        self.source = source

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The (parameter, sim) ranks."""
        return self.flatten({name: self.core_last(name) for name in self.names}).astype(np.int64)

    @property
    def sims(self) -> np.ndarray:
        """The label of each simulation."""
        return self.coordinate(self.core_dims[0])


def load_ranks(
    data: Any,
    max_rank: int | None = None,
    sim_dim: str | None = None,
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
) -> Ranks:
    """Read and check ranks. The scale is never guessed."""
    data = source = open_fit(data)
    if (groups := groups_of(data)) is not None:
        # A node, or a file without groups, counts as the group "posterior".
        lone = "posterior" if groups in ([], ["posterior"]) else "ranks"
        data = read_group(data, next((name for name in _RANK_GROUPS if name in groups), lone))
    data = columns_of(data)
    dataset, form = to_dataset(data, "ranks", [sim_dim or "sim"])
    # A table keeps coordinates as columns.
    if columns := [name for name in dataset.data_vars if _is_annotation(name)]:
        dataset = dataset.set_coords(columns)
    whole, selection = dataset, (var_names, filter_vars, coords)
    dataset = select_beside(whole, selection, sim_dim or "sim")
    if any(variable.chunks for variable in dataset.variables.values()):
        dataset = dataset.compute()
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
    ranks = Ranks(dataset, sim_dim, form, top, source)
    if not ranks.n_sims or not ranks.n_parameters:
        raise ValueError(f"The ranks of {listing(ranks.names)} are empty.")
    if any(str(name).startswith(_N_DRAWS) for name in whole.coords):
        n_draws = select_beside(_n_draws_like(whole, top), selection, sim_dim)
        ranks.n_draws = flat_values(n_draws, (sim_dim,)).max(axis=1).astype(np.int64)
    return ranks


def select_beside(
    dataset: xr.Dataset, selection: tuple[Names, str | None, Coords], *core_dims: Hashable
) -> xr.Dataset:
    """Apply ``var_names``, ``filter_vars`` and ``coords`` to ranks, or to a group beside them."""
    if all(option is None for option in selection):
        return dataset
    return select(dataset, *selection, (*core_dims, *SAMPLE_DIMS))


def flat_values(dataset: xr.Dataset, core_dims: tuple[Hashable, ...]) -> np.ndarray:
    """Return the values of all variables as (parameter, *core_dims)."""
    labelled = Labelled(dataset, core_dims, "dataset")
    return labelled.flatten({name: labelled.core_last(name) for name in labelled.names})


def at_sims(values: np.ndarray, group: xr.Dataset, sims: np.ndarray) -> np.ndarray:
    """Pick `sims` from (..., sim) values, whose simulations are those of a study's `group`."""
    held = group.variables["sim"].values
    if np.array_equal(held, sims):
        return values
    return values[..., group.get_index("sim").get_indexer(sims)]


def annotations(
    dims: Mapping[Hashable, tuple[Hashable, ...]], max_rank: int, n_draws: Field
) -> dict[Hashable, Any]:
    """Return the coordinates that give new ranks their scale, and the draws that they rest on."""
    coords: dict[Hashable, Any] = {"max_rank": max_rank}
    for name, counts in n_draws.items():
        if (counts != max_rank).any():
            coords[f"{_N_DRAWS}{name or UNNAMED}"] = (dims[name], counts)
    return coords


def _n_draws_like(ranks: xr.Dataset, max_rank: int) -> xr.Dataset:
    """Repeat each variable's count of draws in the shape of its ranks, to be selected like them."""
    counts = {}
    for name, variable in ranks.data_vars.variables.items():
        recorded = ranks.variables.get(f"{_N_DRAWS}{name}", xr.Variable((), max_rank))
        counts[name] = recorded.set_dims(variable.sizes).values
    return ranks.copy(deep=False, data=counts)


def check_names(names: Iterable[Hashable]) -> None:
    """Refuse variables that would be taken for the coordinates of their own ranks."""
    if taken := [name for name in names if name == "sim" or _is_annotation(name)]:
        raise ValueError(f"Ranks cannot hold a variable called {listing(taken)}: rename it.")


def _is_annotation(name: Hashable) -> bool:
    return name in ("max_rank", DIVERGENCES, UNCONVERGED) or str(name).startswith(_N_DRAWS)


def _max_rank(dataset: xr.Dataset, given: int | None) -> int:
    variables = dataset.data_vars.variables
    names, scale = listing(variables), dataset.variables.get("max_rank")
    found = set() if scale is None else set(scale.values.ravel().tolist())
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
