"""The one door for MCMC draws: convert, select and check."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import arviz as az
import numpy as np
import xarray as xr

from .._checks import SelectionError, check_choice, counted, listing, warn
from .._core.ordering import MAX_DRAWS
from .fits import UNNAMED, from_array, from_mapping, groups_of, open_fit, read_group
from .labelled import Form, Labelled

Names: TypeAlias = str | Sequence[str] | None
Coords: TypeAlias = Mapping[Any, Any] | None
Superchains: TypeAlias = str | Sequence[Any] | np.ndarray | xr.DataArray | None
#: Samplers' own results share no base class, so any object may be a fit.
FitLike: TypeAlias = object

SAMPLE_DIMS = ("chain", "draw")


class Draws(Labelled):
    """Numeric variables with a chain dim and a draw dim."""

    core_shape: tuple[int, int]

    @property
    def n_chains(self) -> int:
        """The number of chains."""
        return self.core_shape[0]

    @property
    def n_draws(self) -> int:
        """The number of draws in each chain."""
        return self.core_shape[1]

    def with_variable(self, name: Hashable, values: np.ndarray) -> "Draws":
        """Return these draws with one more variable, last, from a (chain, draw) array."""
        return Draws(
            self.dataset.assign({name: (self.core_dims, values)}), self.core_dims, "dataset"
        )

    def why_incomparable(self, split: bool = False) -> str | None:
        """Say why there are no chains to compare, if there are none."""
        least = 4 if split else 2
        if self.n_draws < least:
            return (
                f"R-hat needs at least {least} draws per chain{' with split=True' * split}; "
                f"got {counted(self.n_chains, 'chain')} of {counted(self.n_draws, 'draw')}"
            )
        if self.n_chains < (1 if split else 2):
            only = "only one chain" if self.n_chains else "no chain"
            return f"R-hat compares at least 2 chains, and there is {only}"
        return None

    def comparable(self, split: bool = False) -> bool:
        """Whether there are chains to compare; warn if not."""
        if cause := self.why_incomparable(split):
            warn(f"{cause}. The result is NaN.")
        return cause is None


def load(
    data: Any,
    group: str | None = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> Draws:
    """Read any supported input. The data itself is neither copied nor changed."""
    group = group or "posterior"
    dims = named_sample_dims(sample_dims)
    if len(dims) > 2 or len(set(dims)) < len(dims):
        raise ValueError(f"sample_dims must name the chain dim and the draw dim; got {dims!r}.")
    dataset, form = to_dataset(open_fit(data, group), group, dims)
    if not dataset.data_vars:
        raise ValueError("There is no variable to check.")
    dataset, core_dims = with_sample_dims(dataset, dims)
    dataset = select(dataset, var_names, filter_vars, coords)
    dataset = keep_numeric(dataset, core_dims, None if filter_vars else var_names)
    if missing := [dim for dim in core_dims if dim not in dataset.dims]:
        dataset = dataset.expand_dims(missing)
    draws = Draws(dataset, core_dims, form)
    if draws.n_chains * draws.n_draws > MAX_DRAWS:
        raise ValueError(f"A parameter may have at most {MAX_DRAWS:,} draws over all chains.")
    return draws


def named_sample_dims(sample_dims: Names) -> tuple[str, ...]:
    """Return the option `sample_dims` as a tuple, or else its default."""
    return tuple(_as_list(sample_dims)) or SAMPLE_DIMS


def to_dataset(data: Any, group: str, leading_dims: Sequence[str]) -> tuple[xr.Dataset, Form]:
    """Return the data as a Dataset, naming the first axes of bare arrays `leading_dims`."""
    if isinstance(data, xr.Dataset):
        return data, "dataset"
    if isinstance(data, xr.DataArray):
        name = UNNAMED if data.name is None else data.name
        if name in data.coords or name in data.dims:
            return data.to_dataset(name=f"{name}_"), "unnamed"
        return data.to_dataset(name=name), "unnamed" if data.name is None else "dataarray"
    if groups_of(data) is not None:
        return read_group(data, group), "dataset"
    if isinstance(data, Mapping):
        return from_mapping(data, leading_dims), "dataset"
    return from_array(data, leading_dims), "array"


def select(
    dataset: xr.Dataset, var_names: Names, filter_vars: str | None, coords: Coords
) -> xr.Dataset:
    """Select variables and coordinates as ArviZ does, with errors that list what there is."""
    check_choice("filter_vars", filter_vars, (None, "like", "regex"))
    known = [*dataset.dims, *dataset.xindexes] if coords else []
    if unknown := [dim for dim in coords or () if dim not in known]:
        raise SelectionError(
            f"coords names {listing(unknown)}, but the dims are {listing(dataset.dims)}."
        )
    if var_names is not None:
        dataset = dataset[_matching_names(dataset, var_names, filter_vars)]
    for dim, labels in (coords or {}).items():
        if dim in dataset.dims or dim in dataset.xindexes:
            try:
                dataset = dataset.sel({dim: labels})
            except (KeyError, IndexError, TypeError) as error:
                raise SelectionError(
                    f"coords asks for {labels!r} along {dim!r}, which has "
                    f"{listing(dataset[dim].values)}."
                ) from error
    return dataset


def keep_numeric(dataset: xr.Dataset, core_dims: Sequence[Hashable], asked: Names) -> xr.Dataset:
    """Drop the variables that cannot be checked, with one warning, unless they were `asked` for."""
    # A dim that `coords` reduced to a scalar is not needed.
    needed = {dim for dim in core_dims if dim in dataset.dims}
    needed |= {core_dims[-1]} - dataset.coords.keys()
    skipped = {}
    for name, variable in dataset.data_vars.variables.items():
        if not isinstance(variable.dtype, np.dtype) or variable.dtype.kind not in "biuf":
            skipped[name] = f"{name!r} (dtype {variable.dtype} is not a real number)"
        elif not needed <= set(variable.dims):
            skipped[name] = f"{name!r} (it lacks the dims {listing(core_dims)})"
    if named := [skipped[name] for name in _as_list(asked) if name in skipped]:
        raise ValueError(f"Cannot check {listing(named, quote=False)}.")
    if len(skipped) == len(dataset.data_vars):
        raise ValueError(
            f"There is no variable to check: {listing(skipped.values(), quote=False)}."
        )
    if not skipped:
        return dataset
    warn(f"Skipped {listing(skipped.values(), quote=False)}.")
    return dataset[[name for name in dataset.data_vars if name not in skipped]]


def _as_list(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _matching_names(dataset: xr.Dataset, var_names: Names, filter_vars: str | None) -> list[Any]:
    wanted = _as_list(var_names)
    # ArviZ's rules need only the names, and `extract` writes to the attrs of what it is given.
    placeholder = xr.Variable(SAMPLE_DIMS, [[0]])
    attrs = {"sample_dims": list(SAMPLE_DIMS)}
    names_only: Any = xr.Dataset(dict.fromkeys(dataset.data_vars, placeholder), attrs=attrs)
    options: dict[str, Any] = {"var_names": wanted, "filter_vars": filter_vars}
    try:
        found = az.extract(names_only, combined=False, keep_dataset=True, **options)
    except KeyError:
        wanted = [name for name in wanted if name not in dataset.data_vars]
    except re.error as error:
        raise ValueError(f"var_names {wanted!r} is no regular expression: {error}.") from error
    else:
        if found.data_vars:
            return list(found.data_vars)
    raise SelectionError(
        f"No variable matches {listing(wanted)}. The variables are {listing(dataset.data_vars)}."
    )


def with_sample_dims(
    dataset: xr.Dataset, dims: tuple[str, ...]
) -> tuple[xr.Dataset, tuple[Hashable, Hashable]]:
    """Find the chain dim and the draw dim, unstacking them or adding a lone chain if need be."""
    if len(dims) == 1 and dims[0] in dataset.dims:
        levels = dataset.get_index(dims[0]).names
        if len(levels) == 1:
            chain = "chain" if "chain" not in dataset.dims else "_chain"
            sampled = [name for name, v in dataset.data_vars.variables.items() if dims[0] in v.dims]
            lone = dataset[sampled].expand_dims(chain)
            return dataset.drop_vars(chain, errors="ignore").assign(lone.data_vars), (
                chain,
                dims[0],
            )
        dims = SAMPLE_DIMS if set(levels) == set(SAMPLE_DIMS) else tuple(map(str, levels))
    if unknown := [dim for dim in dims if dim not in dataset.dims and dim not in dataset.coords]:
        raise SelectionError(
            f"The data has no dim {listing(unknown)}; its dims are {listing(dataset.dims)}. "
            "Name the chain dim and the draw dim with sample_dims."
        )
    if len(dims) != 2:
        raise ValueError(f"sample_dims must name the chain dim and the draw dim; got {dims!r}.")
    chain, draw = dims
    if draw not in dataset.dims and dataset[draw].ndim == 1:
        dataset = _unstack(dataset, chain, draw)
    return dataset, (chain, draw)


def _unstack(dataset: xr.Dataset, chain: str, draw: str) -> xr.Dataset:
    stacked: Any = dataset[draw].dims[0]
    if stacked not in dataset.xindexes:
        dataset = dataset.set_index({stacked: (chain, draw)})
    index = dataset.get_index(stacked)
    n_chains, n_draws = (index.get_level_values(dim).nunique() for dim in (chain, draw))
    if not index.is_unique or len(index) != n_chains * n_draws:
        raise ValueError(
            f"The stacked dim {stacked!r} is incomplete: its {len(index):,} samples are not each "
            f"of {n_chains} chains × {n_draws:,} draws once, so the chains cannot be rebuilt. "
            "Pass the fit itself, or az.extract(..., combined=False)."
        )
    dataset = dataset.unstack(stacked)
    return dataset if dataset.get_index(draw).is_monotonic_increasing else dataset.sortby(draw)
