"""ArviZ's summary table with the local diagnostics added."""

import itertools
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from .._data.draws import SAMPLE_DIMS, Coords, Draws, Names, load
from .._docs import documented
from .block_test import rhat_inf_test

# Each added column: the field of the test that it shows, and its decimals.
_COLUMNS = {
    "r_hat_inf": ("statistic", 3),
    "r_hat_inf_q": ("quantile", 4),
    "r_hat_inf_p": ("pvalue_adjusted", 4),
}


@documented
def summary(
    data: Any,
    var_names: Names = None,
    *,
    group: str | None = "posterior",
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
    **options: Any,
) -> Any:
    """Return ``az.summary`` with three more columns.

    ``r_hat_inf`` is R-hat-infinity, ``r_hat_inf_q`` is the pooled quantile of its peak, and
    ``r_hat_inf_p`` is the p-value of `rhat_inf_test`, adjusted over the rows of the table. They
    keep at least 3 decimals. A `kind` that asks for no diagnostics gets none of them.

    Parameters
    ----------
    {data}
    {selection}
    **options
        Any option of the installed ``az.summary``, such as ``kind``, ``fmt`` and ``round_to``.

    Returns
    -------
    DataFrame or Dataset
        The type that ``az.summary`` returns.

    Examples
    --------
    >>> table = alr.summary(az.load_arviz_data("centered_eight"))
    >>> list(table.columns[-3:]), table["r_hat_inf"].idxmax()
    (['r_hat_inf', 'r_hat_inf_q', 'r_hat_inf_p'], 'tau')
    """
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    if not draws.n_parameters:
        raise ValueError("There is no parameter to summarise: every variable is empty.")
    for dim in {dim for dims in draws.dims.values() for dim in dims}:
        if not draws.dataset.get_index(dim).is_unique:
            raise ValueError(f"The labels along {dim!r} repeat, so ArviZ cannot name the rows.")
    # ArviZ's table needs all draws in memory, so they are read once for both.
    kept = draws.dataset[[name for name in draws.names if 0 not in draws.shapes[name]]]
    draws = Draws(kept.compute(), draws.core_dims, "dataset")
    wide = str(options.get("fmt", "wide")).lower() == "wide"
    table = az.summary(_for_arviz(draws, flat=wide and not options.get("labeller")), **options)
    if options.get("kind", "all").startswith("stats"):
        return table

    fields = vars(rhat_inf_test(draws.dataset, sample_dims=list(map(str, draws.core_dims))))
    # ArviZ 1.x can keep exact values and round only their display.
    display = getattr(table, "_fmt_map", None)
    round_to = options.get("round_to")
    by_default = isinstance(table, xr.Dataset) and "metric" in table.dims and round_to is None
    exact = display is not None or by_default or round_to in ("none", "None")
    columns, shown = {}, {}
    for column, (field, least) in _COLUMNS.items():
        decimals = max(least, round_to if isinstance(round_to, int) else 0)
        values = draws.flatten(fields[field])
        columns[column] = values if exact else values.round(decimals)
        shown[column] = [f"{value:.{decimals}f}" for value in values] if display else []

    if not wide:
        return _with_rows(table, draws, columns)
    for column, values in columns.items():
        table[column] = values
        if display:
            display[column] = dict(zip(table.index, shown[column], strict=True))
    return table


def _for_arviz(draws: Draws, *, flat: bool) -> xr.Dataset:
    """Lay the draws out in the one way that both generations of ArviZ get right.

    With `flat`, each variable has a single dim of ready-made labels. ArviZ 1.x puts values on the
    wrong rows of its wide table when variables order their shared dims differently.
    """
    coords: dict[Any, Any] = {
        dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, draws.core_shape, strict=True)
    }
    variables = {}
    for name, dims in draws.dims.items():
        values = np.moveaxis(draws.core_last(name), (-2, -1), (0, 1))
        labels = {dim: draws.coordinate(dim) for dim in dims}
        if flat and len(dims) > 1:
            texts = ([f"{label}" for label in along] for along in labels.values())
            labels = {f"{name} element": np.array([*map(", ".join, itertools.product(*texts))])}
            values = values.reshape(*draws.core_shape, -1)
        variables[name] = (
            (*SAMPLE_DIMS, *labels),
            values.astype(float if values.dtype.kind == "b" else values.dtype, copy=False),
        )
        coords |= labels
    return xr.Dataset(variables, coords)


def _with_rows(table: Any, draws: Draws, columns: dict[str, np.ndarray]) -> Any:
    """Append the statistics to the "xarray" and "long" formats, where each is a row."""
    dim = "summary" if "summary" in getattr(table, "dims", ()) else "metric"
    field = draws.unflatten(np.column_stack(list(columns.values())))
    added = xr.Dataset(
        {name: ((*dims, dim), field[name]) for name, dims in draws.dims.items()},
        {dim: list(columns)} | {d: draws.coordinate(d) for ds in draws.dims.values() for d in ds},
    )
    if isinstance(table, xr.Dataset):
        return xr.concat([table, added], dim, data_vars="all", join="exact")
    others = [column for column in table.columns if column in added.dims]
    rows = added.to_dataframe([dim, *others]).reset_index().set_index(dim).rename_axis(None)
    return type(table)(pd.concat([table, rows[table.columns]])).__finalize__(table)
