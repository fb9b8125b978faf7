"""One group of an input: which variables are parameters, and which are statistics."""

import contextlib
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from .._checks import listing, warn
from .group import Group
from .readers import open_source
from .readers.source import Layout, Source
from .sample_dims import find_sample_dims
from .selection import Coords, Names, Positions, as_list, choose, take_coords, take_rows
from .statistics import KNOWN_NAMES, STAN_COLUMNS, STATISTICS_GROUPS, find_statistics

#: The row labels of the log-density: the second is for fits with a variable called ``lp``.
LP_LABELS = ("lp", "lp (sample_stats)")


@dataclass(frozen=True)
class Reading:
    """One group of an input, with all its chains and draws."""

    source: Source
    name: str
    layout: Layout
    group: Group
    core_dims: tuple[Hashable, Hashable]
    unread: dict[Hashable, str]

    @classmethod
    def of(
        cls, data: object, name: str | None, sample_dims: Names, settled: bool = False
    ) -> "Reading":
        """Read a group. A bare array is `settled` if its first axis is known to count chains."""
        source, name = open_source(data), name or "posterior"
        dims = tuple(as_list(sample_dims)) or source.sample_dims
        if len(dims) > 2 or len(set(dims)) < len(dims):
            raise ValueError(f"sample_dims must name the chain dim and the draw dim; got {dims!r}.")
        layout = Layout(dims, settled)
        group = source.read(name, layout)
        if not group.variables:
            raise _nothing_to_check(group.unread)
        found, core_dims = find_sample_dims(group, dims)
        return cls(source, name, layout, found, core_dims, group.unread)

    def statistics(self) -> tuple[dict[str, np.ndarray], dict[Hashable, str]]:
        """Return the sampler's statistics, and why any of them cannot be used."""
        found: dict[str, np.ndarray] = {}
        unusable: dict[Hashable, str] = {}
        for recorded in self._records():
            statistics, reasons = find_statistics(recorded, self.group, self.core_dims)
            found |= statistics
            unusable |= reasons
        return found, unusable

    def select(
        self,
        var_names: Names,
        filter_vars: str | None,
        coords: Coords,
        no_parameters: Collection[Hashable] = (),
    ) -> tuple[Group, Positions, dict[Hashable, str]]:
        """Return the selected variables, where they lie in the group, and what was skipped why."""
        whole = self._with_log_density(as_list(var_names))
        names, hidden = self._candidates(whole, no_parameters)
        choice = choose([*names, *self.unread], var_names, filter_vars, hidden)
        skipped = self._unusable(whole, choice.names)
        asked = () if filter_vars else as_list(var_names)
        if named := {name: skipped[name] for name in asked if name in skipped}:
            raise ValueError(f"Cannot check {_with_reasons(named)}.")
        usable = [name for name in choice.names if name not in skipped]
        if not usable:
            raise _nothing_to_check(skipped)
        if skipped:
            warn(f"Skipped {_with_reasons(skipped)}.")

        group, positions = take_coords(whole, usable, coords)
        group = take_rows(group, choice, self.core_dims)
        if lone := [dim for dim in self.core_dims if dim not in group.sizes]:
            group = Group.of(group.dataset.expand_dims(lone))
        return group, positions, skipped

    def _records(self) -> Iterator[Group]:
        among_draws = self._stan_columns()
        # Any other name of a statistic, such as "energy", may well be that of a parameter.
        if "diverging" in self.group.variables and self.group.variables["diverging"].dtype == bool:
            among_draws.append("diverging")
        if among_draws:
            yield self.group.keep(among_draws)
        if (partner := STATISTICS_GROUPS.get(self.name, "")) in self.source.groups:
            recorded = self.source.read(partner, self.layout)
            recorded = recorded.keep(name for name in recorded.variables if name in KNOWN_NAMES)
            # Where this fails, each statistic is reported as not recorded at these draws.
            with contextlib.suppress(ValueError):
                recorded, _ = find_sample_dims(recorded, self.layout.dims)
            yield recorded

    def _stan_columns(self) -> list[Hashable]:
        return [name for name in self.group.variables if name in STAN_COLUMNS]

    def _candidates(
        self, whole: Group, no_parameters: Collection[Hashable]
    ) -> tuple[list[Hashable], list[Hashable]]:
        """Split the variables into those read by default, and those read only if named."""
        stan = set(self._stan_columns())
        others = [name for name in whole.variables if name not in stan]
        if stan and (self.name in STATISTICS_GROUPS.values() or not others):
            return self._stan_columns(), others
        # A table always has the log-density. Elsewhere the user put it among the variables.
        if not self.group.is_table:
            stan.discard("lp__")
        hidden = {*stan, *no_parameters, *(whole.variables.keys() - self.group.variables.keys())}
        return (
            [name for name in whole.variables if name not in hidden],
            [name for name in whole.variables if name in hidden],
        )

    def _with_log_density(self, wanted: list[Hashable]) -> Group:
        """Add the log-density if it is asked for by the label that `diagnose` gives it."""
        variables = self.group.variables
        labels = [label for label in LP_LABELS if label in wanted and label not in variables]
        if not labels or (values := self.statistics()[0].get("lp")) is None:
            return self.group
        return self.group.holding(variables | {labels[0]: xr.Variable(self.core_dims, values)})

    def _unusable(self, whole: Group, names: list[Hashable]) -> dict[Hashable, str]:
        # A dim that was reduced to a scalar coordinate is not needed.
        needed = {dim for dim in self.core_dims if dim in whole.sizes or _is_vector(whole, dim)}
        reasons = {}
        for name in names:
            if (variable := whole.variables.get(name)) is None:
                reasons[name] = self.unread[name]
            elif not isinstance(variable.dtype, np.dtype) or variable.dtype.kind not in "biuf":
                reasons[name] = f"dtype {variable.dtype} is not a real number"
            elif not needed.issubset(variable.dims):
                reasons[name] = f"it lacks the dims {listing(self.core_dims)}"
        return reasons


def _is_vector(group: Group, name: Hashable) -> bool:
    return name in group.coords and group.coords[name].ndim == 1


def _with_reasons(skipped: dict[Hashable, str]) -> str:
    return listing((f"{name!r} ({reason})" for name, reason in skipped.items()), quote=False)


def _nothing_to_check(skipped: dict[Hashable, str]) -> ValueError:
    causes = f": {_with_reasons(skipped)}" if skipped else ""
    return ValueError(f"There is no variable to check{causes}.")
