"""Lay the summary's columns out in ArviZ's three formats."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ..._checks import counted
from ..._data.draws import Draws
from .digits import rounds_display_only
from .frame import Digits, SummaryTable
from .options import LEGACY, Options

#: Each statistic's title and its value for every parameter. Titles from `stat_funcs` may repeat.
Statistics: TypeAlias = Sequence[tuple[str, np.ndarray]]

MAX_LONG_CELLS = 10**7


def check_layout(draws: Draws, options: Options) -> None:
    """Refuse draws that the format cannot hold, before any work is done."""
    if not draws.n_parameters:
        raise ValueError("There is no parameter to summarise: every variable is empty.")
    if not draws.n_chains * draws.n_draws:
        raise ValueError(
            f"There is no draw to summarise: got {counted(draws.n_chains, 'chain')} of "
            f"{counted(draws.n_draws, 'draw')}."
        )
    dims = _dims(draws)
    for dim in dims:
        if not pd.Index(draws.coordinate(dim), dtype=object, tupleize_cols=False).is_unique:
            raise ValueError(f"The labels along {dim!r} repeat, so they cannot name the rows.")
    cells = math.prod(dims.values()) * (len(draws.names) + len(dims))
    if options.fmt == "long" and cells > MAX_LONG_CELLS:
        raise ValueError(
            f"fmt='long' has a row for each combination of all dims, which makes {cells:,} cells "
            f"per statistic; the limit is {MAX_LONG_CELLS:,}. Select variables that share their "
            "dims with var_names, or use fmt='wide'."
        )


def as_wide(
    draws: Draws, statistics: Statistics, verdicts: np.ndarray | None, options: Options
) -> SummaryTable:
    """Return one row per parameter."""
    numbers = _frame(statistics, draws.labels(labeller=options.labeller))
    table = SummaryTable(numbers.copy())
    if verdicts is not None:
        table.insert(len(statistics), "verdict", verdicts.tolist(), allow_duplicates=True)
    if rounds_display_only(options):
        table._digits = Digits(numbers, options.rounding)
    return table


def as_long(draws: Draws, statistics: Statistics, options: Options) -> SummaryTable:
    """Return one column per variable, and a row per statistic and combination of coordinates."""
    dim = _statistic_dim(draws)
    rows = as_dataset(draws, statistics).to_dataframe().reset_index().set_index(dim)
    table = SummaryTable(rows.set_axis(rows.index.tolist()))
    if rounds_display_only(options):
        coordinates = tuple(table.columns.difference(draws.names, sort=False))
        exact = _frame(statistics)
        table._digits = Digits(exact, options.rounding, in_rows=True, coordinates=coordinates)
    return table


def as_dataset(draws: Draws, statistics: Statistics) -> xr.Dataset:
    """Return each variable with its own dims, after one that lists the statistics."""
    dim, dims = _statistic_dim(draws), _dims(draws)
    titles, columns = zip(*statistics, strict=True)
    field = draws.unflatten(np.column_stack(columns))
    variables = {
        name: ((dim, *draws.dims[name]), np.moveaxis(values, -1, 0))
        for name, values in field.items()
        if values.size
    }
    coords: dict = {dim: list(titles)} | {own: draws.coordinate(own) for own in dims}
    if not LEGACY:
        # ArviZ 1.x also keeps the coordinates that label no dim.
        for name, labels in draws.group.coords.items():
            fits = isinstance(labels, xr.Variable) and set(labels.dims) <= dims.keys()
            if fits and name not in draws.core_dims:
                coords.setdefault(name, xr.Variable(labels.dims, labels.values))
    return xr.Dataset(variables, coords)


def _frame(statistics: Statistics, labels: list[str] | None = None) -> pd.DataFrame:
    titles, columns = zip(*statistics, strict=True)
    return pd.DataFrame(np.column_stack(columns), labels, list(titles))


def _dims(draws: Draws) -> dict:
    """Return the sizes of the dims of the variables that are not empty."""
    return {
        dim: size
        for name, shape in draws.shapes.items()
        if 0 not in shape
        for dim, size in zip(draws.dims[name], shape, strict=True)
    }


def _statistic_dim(draws: Draws) -> str:
    dim = "metric" if LEGACY else "summary"
    taken = {*draws.names, *draws.group.sizes, *draws.group.coords}
    while dim in taken:
        dim += "_"
    return dim
