"""A fit: the selected draws, with what the sampler recorded beside them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .draws import Coords, Draws, FitLike, Names, Superchains, load
from .fits import open_fit, sampler_statistic

_ALIASES = {
    "lp": ("lp", "logp", "lp__"),
    "diverging": ("diverging", "divergent__"),
    "energy": ("energy", "energy__"),
    "tree_depth": ("tree_depth", "depth", "treedepth__"),
    "at_depth_limit": ("reached_max_treedepth", "maxdepth_reached", "reached_max_tree_depth"),
}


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
    group = group or "posterior"
    opened = open_fit(data, group)
    draws = load(opened, group, var_names, filter_vars, coords, sample_dims)
    stats = {}
    for name, aliases in _ALIASES.items():
        for alias in aliases:
            if (values := _beside(draws, opened, alias, group)) is not None:
                stats[name] = _canonical(name, values)
                break
    if isinstance(superchain_ids, str):
        superchain_ids = draws.dataset[superchain_ids].values
    superchains = None if superchain_ids is None else np.asarray(superchain_ids)
    return Fit(draws, stats, {}, superchains)


def _canonical(name: str, values: np.ndarray) -> np.ndarray:
    if name in ("diverging", "at_depth_limit"):
        values = values.astype(bool)
    return values if name == "energy" else values.max(axis=tuple(range(2, values.ndim)))


def _beside(draws: Draws, fit: Any, name: str, group: str) -> np.ndarray | None:
    statistic = sampler_statistic(fit, name, group)
    if statistic is None or not set(draws.core_dims) <= set(statistic.dims):
        return None
    for dim in draws.core_dims:
        wanted, held = draws.dataset.get_index(dim), statistic.get_index(dim)
        if not held.equals(wanted):
            if not held.is_unique or not wanted.isin(held).all():
                return None
            statistic = statistic.isel({dim: held.get_indexer(wanted)})
    return statistic.variable.transpose(*draws.core_dims, ...).values
