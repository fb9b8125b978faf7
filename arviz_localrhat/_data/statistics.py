"""What the sampler recorded beside the draws, under one set of names."""

import re
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from .group import Group

#: Stan's own columns. Other names that end alike, such as PyMC's ``tau_log__``, are parameters.
STAN_COLUMNS = frozenset(
    {
        *("lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__"),
        *("energy__", "int_time__", "log_p__", "log_g__", "log_q__", "lp_approx__", "path__"),
        *("chain__", "iter__", "draw__"),
    }
)
#: The group of statistics that belongs to each group of draws.
STATISTICS_GROUPS = {
    "posterior": "sample_stats",
    "unconstrained_posterior": "sample_stats",
    "warmup_posterior": "warmup_sample_stats",
    "prior": "sample_stats_prior",
}
_NAMES = {
    "lp": ("lp", "logp", "lp__"),
    "diverging": ("diverging", "divergent__"),
    "energy": ("energy", "energy__"),
    "tree_depth": ("tree_depth", "depth", "treedepth__"),
    "at_depth_limit": (
        "at_depth_limit",
        "reached_max_treedepth",
        "maxdepth_reached",
        "reached_max_tree_depth",
    ),
}
KNOWN_NAMES = frozenset(name for names in _NAMES.values() for name in names)
_LIMIT_ATTRS = ("max_depth", "max_treedepth", "max_tree_depth", "maxdepth")


def find_statistics(
    recorded: Group, draws: Group, core_dims: tuple[Hashable, Hashable]
) -> tuple[dict[str, np.ndarray], dict[Hashable, str]]:
    """Return the statistics at the chains and draws of `draws`, and why any cannot be used."""
    found = {}
    unusable: dict[Hashable, str] = {}
    chains, steps = (_places(recorded, draws, dim) for dim in core_dims)
    for name, aliases in _NAMES.items():
        alias = next((alias for alias in aliases if alias in recorded.variables), None)
        if alias is None:
            continue
        variable = recorded.variables[alias]
        if variable.dtype.kind not in "biuf":
            unusable[alias] = f"dtype {variable.dtype} is not a real number"
        elif chains is None or steps is None or not set(core_dims) <= set(variable.dims):
            unusable[alias] = "the sampler did not record it at these chains and draws"
        else:
            values = np.moveaxis(variable.values, variable.get_axis_num(core_dims), (0, 1))
            found[name] = _one_for_each_draw(name, values[chains][:, steps])
    attrs = {**draws.attrs, **recorded.attrs}
    if _has_potential_for_lp(found, attrs):
        found["lp"] = -found["lp"]
    if "tree_depth" in found and "at_depth_limit" not in found and (limit := _depth_limit(attrs)):
        found["at_depth_limit"] = found["tree_depth"] >= limit
    return found, unusable


def _places(recorded: Group, draws: Group, dim: Hashable) -> slice | np.ndarray | None:
    """Find the draws' chains or steps among those of the statistics, if all are there."""
    if dim not in recorded.sizes or dim not in draws.sizes:
        return None
    if dim not in recorded.coords or dim not in draws.coords:
        return slice(None) if recorded.sizes[dim] == draws.sizes[dim] else None
    held, wanted = recorded.coordinate(dim), draws.coordinate(dim)
    if np.array_equal(held, wanted):
        return slice(None)
    index = pd.Index(held)
    places = index.get_indexer(pd.Index(wanted)) if index.is_unique else None
    return None if places is None or (places < 0).any() else places


def _one_for_each_draw(name: str, values: np.ndarray) -> np.ndarray:
    """Reduce the axes of a model with several samplers. Each of those has an energy of its own."""
    if name in ("diverging", "at_depth_limit"):
        # Not a cast, which would count the NaN of a padded chain.
        values = values > 0
    if name == "energy" or values.ndim == 2:
        return values
    return np.fmax.reduce(values, axis=tuple(range(2, values.ndim)))


def _has_potential_for_lp(found: Mapping[str, np.ndarray], attrs: Mapping[str, object]) -> bool:
    """Whether ``lp`` is minus the log-density, as from ``pm.sample(nuts_sampler="numpyro")``.

    The energy is the potential plus a kinetic part, so it falls as the true ``lp`` rises.
    """
    if attrs.get("inference_library") != "numpyro" or not {"lp", "energy"} <= found.keys():
        return False
    lp, energy = found["lp"], found["energy"]
    if lp.shape != energy.shape or not lp.size:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        return bool(np.var(energy - lp) < np.var(energy + lp))


def _depth_limit(attrs: Mapping[str, object]) -> int | None:
    """Read the limit from attrs, where it may be text, and may be repeated for each chain."""
    for name in _LIMIT_ATTRS:
        texts = map(str, np.ravel(np.asarray(attrs.get(name, ()))))
        limits = {int(match[0]) for text in texts if (match := re.match(r"\d+", text))}
        if len(limits) == 1:
            return limits.pop()
    return None
