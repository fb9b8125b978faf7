"""The names, dims and labels that give a simulation's flat rows their meaning."""

import functools
import json
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .._data.labelled import Labelled
from .._data.matching import Truth, pair


@dataclass(frozen=True)
class Schema:
    """Held as JSON text, so that it is small, and quick to compare, store and look up."""

    text: str

    @classmethod
    def of(cls, variables: Mapping[Hashable, Truth]) -> "Schema":
        """Describe labelled variables."""
        return cls.from_entries(_entry(name, truth) for name, truth in variables.items())

    @classmethod
    def from_entries(cls, entries: Iterable[dict[str, Any]]) -> "Schema":
        """Undo `entries`."""
        return cls(json.dumps(list(entries)))

    @property
    def entries(self) -> list[dict[str, Any]]:
        """For each variable: its name, dims, shape, and the labels and their dtype by dim."""
        return json.loads(self.text)

    @property
    def labelled(self) -> Labelled:
        """Stand-ins for the variables, which number and label the rows."""
        return _labelled(self)

    @property
    def shapes(self) -> dict[Hashable, tuple[int, ...]]:
        """The shape of each variable."""
        return self.labelled.shapes

    def rows_of(self, names: Iterable[Hashable]) -> np.ndarray:
        """Return the rows of some variables."""
        rows = self.labelled.unflatten(np.arange(self.labelled.n_parameters))
        return np.concatenate([rows[name].ravel() for name in names])

    def keep(self, names: Collection[Hashable]) -> "Schema":
        """Describe some variables, in the order of `names`."""
        return _kept(self, tuple(names))

    def rows_like(self, wanted: "Schema", *, fitted: bool = True) -> np.ndarray | slice:
        """Index these rows in the order of `wanted`, matching names and labels.

        Until it is `fitted`, a bare truth lacks the dims that others took from their draws.
        """
        return slice(None) if self == wanted else _matching_rows(self, wanted, fitted)


def label_rows(
    labelled: Labelled, values: np.ndarray, sims: Any, **new_dim: np.ndarray
) -> xr.Dataset:
    """Give (sim, parameter, ...) values the variables and the labels of `labelled`."""
    new = {labelled.free_name(dim): labels for dim, labels in new_dim.items()}
    variables = {}
    for name, part in labelled.unflatten(np.swapaxes(values, 0, 1)).items():
        dims = labelled.dims[name]
        variables[name] = (("sim", *dims, *new), np.moveaxis(part, len(dims), 0))
    return xr.Dataset(variables, {**labelled.group.coords, "sim": sims, **new})


@functools.lru_cache(maxsize=128)
def _labelled(schema: Schema) -> Labelled:
    variables, coords = {}, {}
    for entry in schema.entries:
        variables[entry["name"]] = (entry["dims"], np.broadcast_to(0, entry["shape"]))
        for dim, labels in entry["coords"].items():
            coords[dim] = np.array(labels["values"], labels["dtype"])
    return Labelled(xr.Dataset(variables, coords), (), "dataset")


@functools.lru_cache(maxsize=128)
def _kept(schema: Schema, names: tuple[Hashable, ...]) -> Schema:
    entries = {entry["name"]: entry for entry in schema.entries}
    return Schema.from_entries(entries[name] for name in names)


@functools.lru_cache(maxsize=128)
def _matching_rows(own: Schema, wanted: Schema, fitted: bool) -> np.ndarray:
    # The row numbers pose as the draws of `wanted`, so that they are matched as draws are.
    numbers = np.arange(own.labelled.n_parameters)[None]
    numbered = label_rows(own.labelled, numbers, [0]).rename(sim="draw")
    rows: dict[Hashable, Any] = dict(numbered.items())
    for entry in own.entries:
        if not fitted and not entry["coords"]:
            rows[entry["name"]] = rows[entry["name"]].values
    pairs = pair(dict(wanted.labelled.dataset.items()), rows, [])
    return np.concatenate([matched.ravel() for _, matched in pairs.values()])


def _entry(name: Hashable, truth: Truth) -> dict[str, Any]:
    labelled = [dim for dim in truth.dims if dim in truth.labels]
    return {
        "name": name,
        "dims": list(map(str, truth.dims)),
        "shape": list(truth.values.shape),
        "coords": {str(dim): _labels(truth.labels[dim]) for dim in labelled},
    }


def _labels(values: np.ndarray) -> dict[str, Any]:
    if values.dtype.kind in "biuf":
        return {"dtype": str(values.dtype), "values": values.tolist()}
    dtype = str(values.dtype) if values.dtype.kind == "M" else "str"
    return {"dtype": dtype, "values": [str(value) for value in values]}
