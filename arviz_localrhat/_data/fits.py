"""Turn whatever a sampler returned into a labelled Dataset."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import arviz as az
import arviz_base
import numpy as np
import pandas as pd
import xarray as xr

from .._checks import SelectionError, listing
from .lazy import is_lazy

#: What ArviZ calls the variable of an array without a name.
UNNAMED = "x"


class _SavedFit:
    """A file whose groups are loaded on demand. It is never left open, so it can be rewritten."""

    def __init__(self, path: Path) -> None:
        engine = "zarr" if path.is_dir() else None
        self._open = functools.partial(xr.open_datatree, path, engine=engine)
        with self._open() as tree:
            self.groups = list(tree.children) or ["posterior"]
        self._loaded: dict[str, xr.Dataset] = {}

    def __getitem__(self, group: str) -> xr.Dataset:
        if group not in self._loaded:
            with self._open() as tree:
                self._loaded[group] = tree.children.get(group, tree).to_dataset().load()
        return self._loaded[group]


def open_fit(data: Any, group: str = "posterior") -> Any:
    """Convert a path or a sampler's own result with ArviZ; return anything else as it is."""
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"There is no saved fit at {str(path)!r}.")
        if path.suffix == ".csv":
            raise ValueError(
                f"{str(path)!r} is a CSV file, but a saved fit is netCDF or Zarr. "
                "For Stan's CSV files, pass cmdstanpy.from_output_files(...), "
                "which is called from_csv before CmdStanPy 2."
            )
        return _SavedFit(path)
    if _is_a(data, "cmdstanpy", "CmdStanMCMC"):
        return az.from_cmdstanpy(data, save_warmup=group.startswith("warmup"))
    if _is_a(data, "numpyro", "MCMC"):
        return az.from_numpyro(data, log_likelihood=group == "log_likelihood")
    if _is_a(data, "emcee", "EnsembleSampler"):
        return az.from_emcee(data)
    return data


def groups_of(fit: Any) -> list[str] | None:
    """List the groups of an InferenceData, a DataTree or a file; None for anything else."""
    if isinstance(fit, xr.DataTree):
        return list(fit.children)
    if isinstance(fit, _SavedFit):
        return fit.groups
    # By name, because touching `az.InferenceData` warns in ArviZ 1.x.
    return fit.groups() if _is_a(fit, "arviz", "InferenceData") else None


def read_group(fit: Any, group: str) -> xr.Dataset:
    """Return a group of a fit. A node that holds variables itself counts as the posterior."""
    groups = groups_of(fit) or []
    if group in groups:
        node = fit[group]
        return node.to_dataset() if isinstance(node, xr.DataTree) else node
    if isinstance(fit, xr.DataTree) and fit.data_vars and group in ("posterior", fit.name):
        return fit.to_dataset()
    raise SelectionError(f"The fit has no group {group!r}. Its groups: {listing(groups)}.")


def sampler_statistic(fit: Any, name: str, group: str = "posterior") -> xr.DataArray | None:
    """Return what the sampler recorded under `name` beside `group`, if anything."""
    stats_group = {
        "posterior": "sample_stats",
        "warmup_posterior": "warmup_sample_stats",
        "prior": "sample_stats_prior",
    }.get(group)
    if stats_group is None or stats_group not in (groups_of(fit) or []):
        return None
    return read_group(fit, stats_group).get(name)


def columns_of(data: Any) -> Any:
    """Read a table with a row per simulation as a dict of its columns."""
    if isinstance(data, pd.DataFrame):
        return {name: column.to_numpy() for name, column in data.items()}
    return data


def as_array(values: Any, what: str = "The draws") -> Any:
    """Return a NumPy or dask array, with NaN for masked values."""
    if is_lazy(values):
        return values
    try:
        array = np.ma.asarray(values) if isinstance(values, list | tuple) else np.asanyarray(values)
    except ValueError as error:
        raise ValueError(
            f"{what} do not form a regular array. Cut all chains to one length."
        ) from error
    if np.ma.is_masked(array):
        return np.where(np.ma.getmaskarray(array), np.nan, np.ma.getdata(array))
    return np.asarray(array)


def from_array(values: Any, sample_dims: Sequence[str]) -> xr.Dataset:
    """Label a bare (chain, draw, ...) array. A vector is one chain."""
    array = as_array(values)
    if array.ndim == 0:
        raise TypeError(
            f"Cannot read draws from {type(values).__name__!r}. Pass a fit, a Dataset, "
            "a DataArray, a dict of arrays, a path or a (chain, draw, ...) array."
        )
    if array.ndim < len(sample_dims):
        array = array[None]
    if len(sample_dims) == 2:
        check_layout("The array", array.shape)
    extra = [f"{UNNAMED}_dim_{axis}" for axis in range(array.ndim - len(sample_dims))]
    return xr.Dataset({UNNAMED: ((*sample_dims, *extra), array)})


def from_mapping(data: Mapping[Any, Any], sample_dims: Sequence[str]) -> xr.Dataset:
    """Label a dict of bare (chain, draw, ...) arrays or of DataArrays."""
    labelled = {name: v for name, v in data.items() if isinstance(v, xr.DataArray)}
    arrays = {
        name: as_array(values, f"The draws of {name!r}")
        for name, values in data.items()
        if name not in labelled
    }
    if all(array.ndim < len(sample_dims) for array in arrays.values()):
        arrays = {name: array[None] if array.ndim else array for name, array in arrays.items()}
    sampled = {name: array for name, array in arrays.items() if array.ndim >= len(sample_dims)}
    shapes = {array.shape[: len(sample_dims)]: name for name, array in sampled.items()}
    for name in shapes.values() if len(sample_dims) == 2 else ():
        check_layout(f"Variable {name!r}", sampled[name].shape)
    if len(shapes) > 1:
        found = ", ".join(f"{name!r} has {shape}" for shape, name in shapes.items())
        raise ValueError(f"All variables need the same ({', '.join(sample_dims)}) sizes: {found}.")
    dataset = arviz_base.dict_to_dataset(
        sampled, sample_dims=list(sample_dims), check_conventions=False
    )
    # Entries without sample dims stay, as placeholders, to be reported as skipped.
    others = dict.fromkeys(arrays.keys() - sampled.keys(), 0)
    return xr.merge([dataset, labelled, others], join="exact", compat="override")[list(data)]


def check_layout(what: str, shape: tuple[int, ...]) -> None:
    """Refuse a bare array that is more likely (draw, chain, ...)."""
    if shape[0] > shape[1] > 1:
        raise ValueError(
            f"{what} has shape {shape}, which means more chains than draws: the expected "
            "layout is (chain, draw, ...). Swap the axes, or pass named dims in a DataArray or "
            "Dataset. With CmdStanPy or NumPyro, pass the fit itself."
        )


def _is_a(value: Any, package: str, class_name: str) -> bool:
    return any(
        cls.__name__ == class_name and cls.__module__.partition(".")[0] == package
        for cls in type(value).__mro__
    )
