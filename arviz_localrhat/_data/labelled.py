"""Variables whose every element is one parameter: their labels, and results laid out like them."""

import bisect
import functools
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr

from .group import Group
from .lazy import compute

#: One NumPy or dask array per variable, with the variable's own dims first.
Field: TypeAlias = dict[Hashable, Any]
#: Values in the form that the user passed.
Result: TypeAlias = xr.Dataset | xr.DataArray | np.ndarray | float
#: What the user passed, and so gets back.
Form: TypeAlias = Literal["dataset", "dataarray", "unnamed", "array"]


class Labelled:
    """Variables that all have the `core_dims`, which the statistics reduce.

    Parameters are numbered as ArviZ lists its rows: by variable, then in C order.
    """

    def __init__(
        self, data: xr.Dataset | Group, core_dims: tuple[Hashable, ...], form: Form
    ) -> None:
        self.group = data if isinstance(data, Group) else Group.of(data)
        self.core_dims = core_dims
        self.form = form
        self.variables = self.group.variables
        self.names = list(self.variables)
        sizes = self.group.sizes
        self.core_shape = tuple(
            sizes[dim] if dim in sizes else self.dataset.sizes[dim] for dim in core_dims
        )
        # Worked out once for each order of dims, which thousands of variables may share.
        self._axes: dict[tuple[Hashable, ...], tuple[int, ...]] = {}
        own = {}
        for dims in {variable.dims for variable in self.variables.values()}:
            others = tuple(dim for dim in dims if dim not in core_dims)
            own[dims] = others, tuple(sizes[dim] for dim in others)
            self._axes[dims] = tuple(dims.index(dim) for dim in others + core_dims if dim in dims)
        self.dims = {name: own[v.dims][0] for name, v in self.variables.items()}
        self.shapes = {name: own[v.dims][1] for name, v in self.variables.items()}
        self._starts = [0, *itertools.accumulate(map(math.prod, self.shapes.values()))]
        self.n_parameters = self._starts[-1]

    @property
    def dataset(self) -> xr.Dataset:
        """The variables as a Dataset, which is slow to build if there are thousands."""
        return self.group.dataset

    @functools.cached_property
    def is_lazy(self) -> bool:
        """Whether any variable is a dask array."""
        return any(variable.chunks is not None for variable in self.variables.values())

    def core_last(self, name: Hashable) -> Any:
        """Return a variable's array with the core dims last."""
        variable = self.variables[name]
        return variable.data.transpose(self._axes[variable.dims])

    def has_labels(self, dim: Hashable) -> bool:
        """Whether `dim` has a coordinate."""
        return dim in self.group.coords

    def coordinate(self, dim: Hashable) -> np.ndarray:
        """Return the labels along `dim`, or positions if it has none."""
        return self.group.coordinate(dim)

    def locate(self, row: int) -> tuple[Hashable, dict[Hashable, int]]:
        """Return the variable of a parameter and its position along each dim."""
        number = bisect.bisect_right(self._starts, row) - 1
        name = self.names[number]
        position = np.unravel_index(row - self._starts[number], self.shapes[name])
        return name, dict(zip(self.dims[name], map(int, position), strict=True))

    def rows_of(self, name: Hashable) -> slice:
        """Return the parameters of a variable."""
        number = self.names.index(name)
        return slice(self._starts[number], self._starts[number + 1])

    def labels(self, rows: Iterable[int] | None = None, labeller: Any = None) -> list[str]:
        """Return ArviZ's row labels, such as ``theta[Choate]``."""
        if rows is None and labeller is None:
            return list(self._all_labels())
        coordinate = functools.cache(self.coordinate)
        labels = []
        for name, at in map(self.locate, range(self.n_parameters) if rows is None else rows):
            values = {dim: coordinate(dim)[position] for dim, position in at.items()}
            if labeller is None:
                labels.append(_label(name, [f"{value}" for value in values.values()]))
            else:
                labels.append(str(labeller.make_label_flat(name, values, at)))
        return labels

    def _all_labels(self) -> Iterator[str]:
        texts = functools.cache(lambda dim: [f"{value}" for value in self.coordinate(dim)])
        for name, dims in self.dims.items():
            for parts in itertools.product(*map(texts, dims)):
                yield _label(name, parts)

    def values_of(self, rows: Iterable[int]) -> list[np.ndarray]:
        """Load the values of a few parameters, each with the shape of the core dims."""
        picked: Field = {
            number: self.core_last(name)[tuple(position.values())]
            for number, (name, position) in enumerate(map(self.locate, rows))
        }
        return [np.asarray(values) for values in compute(picked).values()]

    def flatten(self, field: Field) -> np.ndarray:
        """Join a computed field into one (parameter, ...) array."""
        return np.concatenate(
            [
                np.reshape(field[name], (math.prod(shape), *np.shape(field[name])[len(shape) :]))
                for name, shape in self.shapes.items()
            ]
        )

    def unflatten(self, values: np.ndarray, names: Iterable[Hashable] | None = None) -> Field:
        """Undo `flatten`, for all variables or for `values` that join only the named ones."""
        field, start = {}, 0
        for name in self.names if names is None else names:
            stop = start + math.prod(self.shapes[name])
            field[name] = values[start:stop].reshape(self.shapes[name] + values.shape[1:])
            start = stop
        return field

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


def _label(name: Hashable, parts: Sequence[str]) -> str:
    return f"{name}[{', '.join(parts)}]" if parts else str(name)
