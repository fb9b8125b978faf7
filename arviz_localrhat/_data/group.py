"""Variables with their coordinates, held without the cost of building a Dataset."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr


class Group:
    """One group of a fit.

    A Dataset costs more per variable than the diagnostics do, so it is built only on demand.
    `coords` holds an xarray Variable, or plain labels for the dim of the same name.
    """

    def __init__(
        self,
        variables: dict[Hashable, xr.Variable],
        coords: Mapping[Hashable, Any],
        attrs: Mapping[Any, Any] | None = None,
        make_dataset: Callable[[], xr.Dataset] | None = None,
    ) -> None:
        self.variables = variables
        self.coords = coords
        self.attrs = attrs or {}
        #: Why a reader left out each variable that it did.
        self.unread: dict[Hashable, str] = {}
        self.is_table = False
        self._make_dataset = make_dataset

    @classmethod
    def of(cls, dataset: xr.Dataset) -> "Group":
        """Look into a Dataset, which is not copied."""
        variables = dict(dataset.variables)
        coords = {name: variables.pop(name) for name in dataset.coords}
        return cls(variables, coords, dataset.attrs, lambda: dataset)

    @functools.cached_property
    def dataset(self) -> xr.Dataset:
        """The same as a Dataset."""
        if self._make_dataset:
            return self._make_dataset()
        coords = {dim: labels for dim, labels in self.coords.items() if dim in self.sizes}
        return xr.Dataset(self.variables, coords)

    @functools.cached_property
    def sizes(self) -> dict[Hashable, int]:
        """The length of each dim of the variables."""
        layouts = dict.fromkeys((v.dims, v.shape) for v in self.variables.values())
        return {dim: n for dims, shape in layouts for dim, n in zip(dims, shape, strict=True)}

    def coordinate(self, dim: Hashable) -> np.ndarray:
        """Return the labels along `dim`, or positions if it has none."""
        if dim not in self.coords:
            return np.arange(self.sizes[dim])
        labels = self.coords[dim]
        return labels.values if isinstance(labels, xr.Variable) else labels

    def holding(self, variables: dict[Hashable, xr.Variable]) -> "Group":
        """Return a group of other variables, on the same coordinates."""
        if self._make_dataset is None:
            return Group(variables, self.coords, self.attrs)

        def make_dataset() -> xr.Dataset:
            new = {name: v for name, v in variables.items() if self.variables.get(name) is not v}
            return (self.dataset.assign(new) if new else self.dataset)[list(variables)]

        return Group(variables, self.coords, self.attrs, make_dataset)

    def keep(self, names: Iterable[Hashable]) -> "Group":
        """Return a group of the named variables, in that order."""
        names = list(names)
        if names == list(self.variables):
            return self
        return self.holding({name: self.variables[name] for name in names})
