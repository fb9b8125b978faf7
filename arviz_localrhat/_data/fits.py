"""Look into the groups of a whole fit or study."""

from typing import Any

import pandas as pd
import xarray as xr

from .readers import has_groups, open_source
from .readers.source import Layout, is_a


def open_fit(data: Any) -> Any:
    """Open a path or a sampler's own result, once for several uses. Return all else as it is."""
    in_memory = isinstance(data, xr.DataTree) or is_a(data, "arviz", "InferenceData")
    return data if in_memory or not has_groups(data) else open_source(data)


def groups_of(fit: Any) -> list[str] | None:
    """List the groups of an opened fit; None for anything else."""
    if isinstance(fit, xr.DataTree):
        return list(fit.children)
    return list(open_source(fit).groups) if has_groups(fit) else None


def read_group(fit: Any, group: str) -> xr.Dataset:
    """Return a group of a fit. A node that holds variables itself counts as the posterior."""
    return open_source(fit).read(group, Layout()).dataset


def columns_of(data: Any) -> Any:
    """Read a table with a row per simulation as a dict of its columns."""
    if isinstance(data, pd.DataFrame):
        return {name: column.to_numpy() for name, column in data.items()}
    return data
