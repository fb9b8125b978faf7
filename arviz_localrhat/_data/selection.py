"""Select variables, single parameters and coordinates, with errors that list what there is."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from .._checks import SelectionError, check_choice, listing, warn
from .group import Group
from .labelled import Labelled

Names: TypeAlias = str | Sequence[str] | None
Coords: TypeAlias = Mapping[Any, Any] | None
#: For each dim that `coords` selected along, the positions that it kept.
Positions: TypeAlias = dict[Hashable, np.ndarray]


class Choice(NamedTuple):
    """What `var_names` asks for."""

    #: The variables, each followed by None for all of it, or by a row label of it.
    items: list[tuple[Hashable, str | None]]
    #: The row labels to leave out of each variable.
    without: dict[Hashable, list[str]]

    @property
    def names(self) -> list[Hashable]:
        """The variables that are needed."""
        return list(dict.fromkeys(name for name, _ in self.items))


def as_list(names: Names) -> list[Any]:
    """Return an option that is one name or several as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) or not np.iterable(names) else list(names)


def select(
    dataset: xr.Dataset,
    var_names: Names,
    filter_vars: str | None,
    coords: Coords,
    core_dims: Sequence[Hashable] = ("sim", "chain", "draw"),
) -> xr.Dataset:
    """Select from a Dataset. Its row labels name all dims but the `core_dims`."""
    group = Group.of(dataset)
    choice = choose(list(group.variables), var_names, filter_vars)
    group, _ = take_coords(group, choice.names, coords)
    return take_rows(group, choice, core_dims).dataset


def choose(
    names: list[Hashable],
    var_names: Names,
    filter_vars: str | None,
    hidden: Collection[Hashable] = (),
) -> Choice:
    """Read `var_names` as ArviZ does, and row labels too. The `hidden` must be named in full."""
    check_choice("filter_vars", filter_vars, (None, "like", "regex"))
    if var_names is None:
        return Choice([(name, None) for name in names], {})
    known = {*names, *hidden}
    wanted = as_list(var_names)
    negated = [entry[1:] for entry in wanted if str(entry)[:1] == "~" and entry not in known]
    found = {entry: _matches(entry, names, known, filter_vars) for entry in negated or wanted}
    unmatched = [entry for entry, items in found.items() if not items]
    items = list(dict.fromkeys(item for matches in found.values() for item in matches))
    without: dict[Hashable, list[str]] = {}
    if negated:
        if unmatched:
            warn(f"var_names leaves out {listing(unmatched)}, which matches no variable.")
        for name, label in items:
            if label is not None:
                without.setdefault(name, []).append(label)
        dropped = set(items)
        items = [(name, None) for name in names if (name, None) not in dropped]
        unmatched = []
    if not items or (unmatched and not filter_vars):
        raise SelectionError(
            f"No variable matches {listing(unmatched or wanted)}. "
            f"The variables are {listing([*names, *hidden])}."
        )
    return Choice(items, without)


def _matches(
    entry: Any, names: list[Hashable], known: set[Hashable], filter_vars: str | None
) -> list[tuple[Hashable, str | None]]:
    text = str(entry)
    if filter_vars:
        try:
            pattern = re.compile(text if filter_vars == "regex" else re.escape(text))
        except re.error as error:
            raise ValueError(f"var_names {text!r} is no regular expression: {error}.") from error
        if matching := [name for name in names if pattern.search(str(name))]:
            return [(name, None) for name in matching]
    if entry in known:
        return [(entry, None)]
    # The name of the variable may have brackets of its own.
    for bracket in reversed([*re.finditer(r"\[", text)] if text.endswith("]") else []):
        if (name := text[: bracket.start()]) in known:
            return [(name, text)]
    # A table has a column for each element of a variable, and a nested dict has dotted names.
    prefixes = (f"{text}[", f"{text}.")
    return [(name, None) for name in names if str(name) == text or str(name).startswith(prefixes)]


def take_coords(whole: Group, names: list[Hashable], coords: Coords) -> tuple[Group, Positions]:
    """Keep the named variables at the coordinates."""
    group = whole.keep(names)
    if not coords:
        return group, {}
    if unknown := [dim for dim in coords if dim not in whole.sizes and not _is_index(whole, dim)]:
        raise SelectionError(
            f"coords names {listing(unknown)}, but the dims are {listing(whole.sizes)}."
        )
    dataset = group.dataset
    keys = [key for key in coords if key in dataset.dims or key in dataset.xindexes]
    counters = {dim: f"position along {dim}" for key in keys for dim in dataset[key].dims}
    dataset = dataset.assign_coords(
        {counter: (dim, np.arange(dataset.sizes[dim])) for dim, counter in counters.items()}
    )
    for key in keys:
        try:
            dataset = dataset.sel({key: coords[key]})
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise SelectionError(
                f"coords asks for {coords[key]!r} along {key!r}, which has "
                f"{listing(group.dataset[key].values)}."
            ) from error
    positions = {dim: np.atleast_1d(dataset[counter]) for dim, counter in counters.items()}
    dataset = dataset.drop_vars(counters.values())
    # Without this, what is left of a dim with no labels would be numbered anew.
    unlabelled = [dim for dim in counters if dim in dataset.dims and dim not in dataset.coords]
    dataset = dataset.assign_coords({dim: positions[dim] for dim in unlabelled})
    return Group.of(dataset), positions


def _is_index(group: Group, name: Hashable) -> bool:
    return name in group.coords and name in group.dataset.xindexes


def take_rows(group: Group, choice: Choice, core_dims: Sequence[Hashable]) -> Group:
    """Make each parameter that was chosen by its row label a variable with that name."""
    in_part = {name for name, label in choice.items if label} | choice.without.keys()
    if not in_part:
        return group
    whole = {name for name, label in choice.items if label is None}
    rows = {name: _Rows(group, name, core_dims) for name in in_part if name in group.variables}
    variables: dict[Hashable, xr.Variable] = {}
    for name, label in choice.items:
        if name not in group.variables:
            continue
        if name in choice.without:
            dropped = {rows[name].find(text) for text in choice.without[name]}
            kept = (row for row in range(len(rows[name].labels)) if row not in dropped)
            variables.update(map(rows[name].take, kept))
        elif label is None:
            variables[name] = group.variables[name]
        else:
            row = rows[name].find(label)
            variables.update([] if name in whole else [rows[name].take(row)])
    if not variables:
        raise SelectionError("var_names leaves out every parameter.")
    return group.holding(variables)


class _Rows:
    """The parameters of one variable, by their row labels."""

    def __init__(self, group: Group, name: Hashable, core_dims: Sequence[Hashable]) -> None:
        self._variable = group.variables[name]
        held = tuple(dim for dim in core_dims if dim in self._variable.dims)
        self._data = Labelled(group.keep([name]), held, "dataset")
        self.labels = self._data.labels()
        self._rows: dict[str, list[int]] = {}
        for row, label in enumerate(self.labels):
            self._rows.setdefault(_without_spaces(label), []).append(row)

    def find(self, label: str) -> int:
        """Return the number of the row. The space after a comma may be left out."""
        rows = self._rows.get(_without_spaces(label), [])
        if len(rows) > 1:
            rows = [row for row in rows if self.labels[row] == label]
        if len(rows) != 1:
            raise SelectionError(
                f"{'More than one' if rows else 'No'} parameter has the label {label!r}. Those of "
                f"its variable are {listing(self.labels)}."
            )
        return rows[0]

    def take(self, row: int) -> tuple[Hashable, xr.Variable]:
        """Return the label and the values of a row."""
        return self.labels[row], self._variable.isel(self._data.locate(row)[1])


def _without_spaces(label: str) -> str:
    return label.replace(", ", ",")
