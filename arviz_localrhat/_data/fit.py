"""A fit: the selected draws, with what the sampler recorded beside them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from .draws import Coords, Draws, FitLike, Names, Superchains
from .group import Group
from .readers.source import Layout, Source
from .reading import LP_LABELS, Reading
from .superchains import superchains_of


@dataclass(frozen=True)
class Fit:
    """The selected draws, with what the sampler recorded beside them."""

    draws: Draws
    #: Those of ``lp``, ``diverging``, ``energy``, ``tree_depth`` and ``at_depth_limit`` that were
    #: recorded, each (chain, draw) like the draws. ``energy`` has a last axis for several samplers.
    stats: Mapping[str, np.ndarray]
    #: Why each variable that was not read was not.
    skipped: Mapping[Hashable, str]
    #: The user's label of each chain's superchain.
    superchains: np.ndarray | None

    def with_log_density(self) -> Draws:
        """Return the draws with the log-density as one more parameter, unless it is one already."""
        variables, lp = self.draws.variables, self.stats.get("lp")
        if lp is None or "lp__" in variables or LP_LABELS[1] in variables:
            return self.draws
        if "lp" not in variables:
            return self.draws.with_variable(LP_LABELS[0], lp)
        if np.array_equal(self.draws.core_last("lp"), lp):
            return self.draws
        return self.draws.with_variable(LP_LABELS[1], lp)

    def as_source(self) -> Source:
        """Offer this fit as input, so that one function can hand it to another."""
        draws = self.draws

        def read_statistics(_: Layout) -> Group:
            variables: dict[Hashable, xr.Variable] = {
                name: xr.Variable((*draws.core_dims, *range(values.ndim - 2)), values)
                for name, values in self.stats.items()
            }
            return Group(variables, {})

        posterior = draws.group.holding(draws.variables)
        groups = {"posterior": lambda _: posterior, "sample_stats": read_statistics}
        return Source(groups, None, draws.form, draws.core_dims)


def read_fit(
    data: FitLike,
    group: str | None = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
    superchain_ids: Superchains = None,
) -> Fit:
    """Read any supported input. The data itself is not changed."""
    skipped_before: Mapping[Hashable, str] = {}
    if isinstance(data, Fit):
        skipped_before = data.skipped
        superchain_ids = data.superchains if superchain_ids is None else superchain_ids
    reading = Reading.of(data, group, sample_dims, settled=superchain_ids is not None)
    id_column = [superchain_ids] if isinstance(superchain_ids, str) else []
    selected, positions, skipped = reading.select(var_names, filter_vars, coords, id_column)
    chains, steps = map(positions.get, reading.core_dims)
    stats, unusable = reading.statistics()
    if chains is not None:
        stats = {name: values[chains] for name, values in stats.items()}
    if steps is not None:
        stats = {name: values[:, steps] for name, values in stats.items()}
    superchains = None
    if superchain_ids is not None:
        superchains = superchains_of(reading, superchain_ids, chains)
    skipped = {**skipped_before, **skipped, **unusable}
    return Fit(Draws.of(reading, selected), stats, skipped, superchains)
