"""Variables whose every element is one parameter: their labels, and results laid out like them."""

import functools
import math
from collections.abc import Hashable, Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr
from arviz_base.labels import BaseLabeller

#: One NumPy or dask array per variable, with the variable's own dims first.
Field: TypeAlias = dict[Hashable, Any]
#: What the user passed, and so gets back.
Form: TypeAlias = Literal["dataset", "dataarray", "unnamed", "array"]


class Labelled:
    """A Dataset whose variables all have the `core_dims`, which the statistics reduce.

    Parameters are numbered as ArviZ lists its rows: by variable, then in C order.
    """

    def __init__(self, dataset: xr.Dataset, core_dims: tuple[Hashable, ...], form: Form) -> None:
        self.dataset = dataset
        self.core_dims = core_dims
        self.form = form
        self.variables = dict(dataset.data_vars.variables)
        self.dims = {
            name: tuple(dim for dim in variable.dims if dim not in core_dims)
            for name, variable in self.variables.items()
        }
        sizes = dict(dataset.sizes)
        self.core_shape = tuple(sizes[dim] for dim in core_dims)
        self.shapes = {name: tuple(sizes[d] for d in dims) for name, dims in self.dims.items()}
        self.names = list(self.variables)
        self._starts = np.cumsum([0, *map(math.prod, self.shapes.values())])
        self.n_parameters = int(self._starts[-1])

    def core_last(self, name: Hashable) -> Any:
        """Return a variable's array with the core dims last."""
        variable = self.variables[name]
        return variable.data.transpose(variable.get_axis_num(self.dims[name] + self.core_dims))

    def coordinate(self, dim: Hashable) -> np.ndarray:
        """Return the labels along `dim`, or positions if it has none."""
        if dim not in self.dataset.coords:
            return np.arange(self.dataset.sizes[dim])
        return self.dataset.variables[dim].values

    def locate(self, row: int) -> tuple[Hashable, dict[Hashable, int]]:
        """Return the variable of a parameter and its position along each dim."""
        number = int(self._starts.searchsorted(row, side="right")) - 1
        name = self.names[number]
        position = np.unravel_index(row - self._starts[number], self.shapes[name])
        return name, dict(zip(self.dims[name], map(int, position), strict=True))

    def labels(self, rows: Iterable[int] | None = None, labeller: Any = None) -> list[str]:
        """Return ArviZ's row labels, such as ``theta[Choate]``."""
        labeller = labeller or BaseLabeller()
        coordinate = functools.cache(self.coordinate)
        located = map(self.locate, range(self.n_parameters) if rows is None else rows)
        return [
            str(labeller.make_label_flat(name, {d: coordinate(d)[i] for d, i in at.items()}, at))
            for name, at in located
        ]

    def values_of(self, rows: Iterable[int]) -> list[np.ndarray]:
        """Load the values of a few parameters, each with the shape of the core dims."""
        picked = {
            str(number): self.variables[name].isel(position).transpose(*self.core_dims)
            for number, (name, position) in enumerate(map(self.locate, rows))
        }
        return [variable.values for variable in xr.Dataset(picked).compute().variables.values()]

    def flatten(self, field: Field) -> np.ndarray:
        """Join a computed field into one (parameter, ...) array."""
        return np.concatenate(
            [
                np.reshape(field[name], (math.prod(shape), *np.shape(field[name])[len(shape) :]))
                for name, shape in self.shapes.items()
            ]
        )

    def unflatten(self, values: np.ndarray) -> Field:
        """Undo `flatten`."""
        return {
            name: values[start:stop].reshape(shape + values.shape[1:])
            for (name, shape), start, stop in zip(
                self.shapes.items(), self._starts, self._starts[1:], strict=False
            )
        }

    def free_name(self, name: str) -> str:
        """Add underscores to the name of a new dim until it clashes with nothing in the result."""
        taken = {*self.dataset.coords, *self.dataset.dims}
        if self.form == "dataset":
            taken.update(self.names)
        while name in taken:
            name += "_"
        return name

    def wrap(self, field: Field, **new_dims: np.ndarray) -> Any:
        """Give a field the form that the user passed. A scalar coordinate adds no dim."""
        if self.form == "array":
            values = np.asarray(field[self.names[0]])
            return values if values.ndim else values.item()
        named = {self.free_name(dim): labels for dim, labels in new_dims.items()}
        added = tuple(dim for dim, labels in named.items() if np.ndim(labels))
        variables = {
            name: xr.Variable(dims + added, field[name]) for name, dims in self.dims.items()
        }
        result = xr.Dataset(variables, coords=self._kept_coords)
        return self.as_given(result.assign_coords(named) if named else result)

    def as_given(self, dataset: xr.Dataset) -> Any:
        """Unwrap a Dataset of the same variables to the form that the user passed."""
        if self.form == "dataset":
            return dataset
        array = dataset[self.names[0]]
        if self.form == "array":
            return array.values
        return array.rename(None) if self.form == "unnamed" else array

    @functools.cached_property
    def _kept_coords(self) -> xr.Coordinates | None:
        kept = self.dataset.drop_dims(self.core_dims).coords
        return kept if len(kept) else None
