"""ArviZ's summary table, from the pass that checks the fit, with the verdict beside it."""

import functools
from typing import Any, Literal, overload

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from .._checks import SelectionError, listing, shorten
from .._core.batch import Batch, Columns
from .._core.estimates import estimates
from .._core.precision import precision
from .._data.bridge import measure
from .._data.draws import SAMPLE_DIMS, Coords, Draws, FitLike, Names, Superchains
from .._data.fit import read_fit
from .._docs import documented
from .diagnose import Examination, examine
from .table.digits import stored
from .table.formats import Statistics, as_dataset, as_long, as_wide, check_layout
from .table.frame import FINDINGS
from .table.options import LEGACY, Options, read_options

# The checks of `diagnose` name their own columns in the same pass.
_PREFIX = "summary."
_MOST_NAMED = 5


@overload
def summary(
    data: FitLike,
    var_names: Names = ...,
    *,
    group: str | None = ...,
    filter_vars: str | None = ...,
    coords: Coords = ...,
    sample_dims: Names = ...,
    superchain_ids: Superchains = ...,
    fmt: Literal["wide", "long"] = ...,
    **options: Any,
) -> pd.DataFrame: ...


@overload
def summary(
    data: FitLike,
    var_names: Names = ...,
    *,
    group: str | None = ...,
    filter_vars: str | None = ...,
    coords: Coords = ...,
    sample_dims: Names = ...,
    superchain_ids: Superchains = ...,
    fmt: Literal["xarray"],
    **options: Any,
) -> xr.Dataset: ...


@documented
def summary(
    data: FitLike,
    var_names: Names = None,
    *,
    group: str | None = "posterior",
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
    superchain_ids: Superchains = None,
    fmt: str = "wide",
    **options: Any,
) -> pd.DataFrame | xr.Dataset:
    """Return the table of ``az.summary``, with the verdict of `diagnose` for each parameter.

    ``r_hat_inf`` is R-hat-infinity, ``r_hat_inf_q`` is the pooled quantile of its peak, and
    ``verdict`` is ``"ok"``, ``"constant"`` or the reasons why `diagnose` flags the parameter.
    What is wrong with the fit as a whole, such as divergences, is shown with the table and kept
    in its ``attrs["findings"]``. A `kind` that asks for no diagnostics gets none of this.

    Parameters
    ----------
    {data}
    {selection}
    {superchain_ids}
    fmt : {"wide", "long", "xarray"}
        The layout. The last two hold only numbers, so they have ``flagged``, 0 or 1, in place
        of ``verdict``.
    **options
        Any other option of the installed ``az.summary``, such as ``kind`` and ``round_to``.

    Returns
    -------
    DataFrame or Dataset
        A Dataset if `fmt` is "xarray".

    Examples
    --------
    >>> table = alr.summary(az.load_arviz_data("centered_eight"))
    >>> list(table.columns[-3:]), table["r_hat_inf"].idxmax()
    (['r_hat_inf', 'r_hat_inf_q', 'verdict'], 'tau')
    >>> print(table.attrs["findings"])
    Do not trust this fit yet: ...
    Worst first: tau, ...
    [divergences] ...
    """
    asked = read_options({"fmt": fmt, **options})
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    draws = fit.draws
    check_layout(draws, asked)
    delegated = _from_arviz(draws, asked.delegated) if asked.delegated else []
    functions = [functools.partial(_arviz_columns, options=asked)] if asked.titles else []

    verdicts, findings, own = None, [], []
    if asked.diagnostics:
        examination = examine(fit, extra=functions, progressbar=False)
        # The log-density may follow the parameters.
        rows = slice(draws.n_parameters)
        columns = {name: column[rows] for name, column in examination.columns.items()}
        verdicts = examination.verdicts[rows]
        flagged = examination.is_flagged[rows]
        findings = _findings(examination, flagged)
        own = [("r_hat_inf", columns["r_hat_inf"]), ("r_hat_inf_q", columns["quantile"])]
        if asked.fmt != "wide":
            own.append(("flagged", flagged.astype(float)))
    else:
        columns = measure(draws, functions) if functions else {}

    computed = [(title, columns[_PREFIX + name]) for name, title in asked.titles.items()]
    exact = [*computed, *delegated, *own]
    statistics = [(title, stored(title, values, asked)) for title, values in exact]
    table: pd.DataFrame | xr.Dataset
    if asked.fmt == "wide":
        table = as_wide(draws, statistics, verdicts, asked)
    elif asked.fmt == "long":
        table = as_long(draws, statistics, asked)
    else:
        table = as_dataset(draws, statistics)
    if findings:
        table.attrs[FINDINGS] = "\n".join(findings)
    return table


def _arviz_columns(batch: Batch, options: Options) -> Columns:
    columns: Columns = {}
    if "mean" in options.titles:
        columns |= estimates(batch, options.interval, options.skipna)
    if "r_hat" in options.titles:
        columns |= precision(batch, options.conventions)
    return {_PREFIX + name: values for name, values in columns.items()}


def _from_arviz(draws: Draws, options: dict[str, Any]) -> Statistics:
    """Let ArviZ compute what has no kernel here, on flat variables with names that cannot clash."""
    aliases = {name: f"v{n}" for n, name in enumerate(draws.names) if 0 not in draws.shapes[name]}
    variables = {}
    for name, alias in aliases.items():
        values = np.asarray(draws.core_last(name)).reshape(-1, *draws.core_shape)
        if values.dtype.kind not in "iu":
            values = values.astype(float, copy=False)
        variables[alias] = ((*SAMPLE_DIMS, f"{alias}_element"), np.moveaxis(values, 0, -1))
    if circular := options.get("circ_var_names"):
        circular = [circular] if isinstance(circular, str) else circular
        if unknown := [name for name in circular if name not in aliases]:
            raise SelectionError(
                f"circ_var_names has {listing(unknown)}, but the variables are {listing(aliases)}."
            )
        options = options | {"circ_var_names": [aliases[name] for name in circular]}
    if not LEGACY:
        options = options | {"sample_dims": list(SAMPLE_DIMS)}
    table = az.summary(xr.Dataset(variables), fmt="xarray", round_to="none", **options)
    dim = "metric" if LEGACY else "summary"
    rows = [table[alias].transpose(dim, ...).values for alias in variables]
    return list(zip(table[dim].values.tolist(), np.hstack(rows).astype(float), strict=True))


def _findings(examination: Examination, flagged: np.ndarray) -> list[str]:
    """Return the report's headline and what the rows may not show, or nothing if all is well."""
    report, case = examination.report, examination.case
    if not case.findings and not case.fit.skipped:
        return []
    lines, n_rows = [report.headline], len(flagged)
    if flagged.any() and not report.obstacle:
        rows = examination.worst_first[examination.worst_first < n_rows][: flagged.sum()]
        labels = case.draws.labels(rows[:_MOST_NAMED].tolist())
        rest = f" and {len(rows) - len(labels):,} more" if len(rows) > len(labels) else ""
        lines.append(f"Worst first: {', '.join(map(shorten, labels))}{rest}.")
    for finding in case.findings:
        has_no_row = finding.row is None or finding.row >= n_rows
        if finding.is_of_sampler or (has_no_row and not report.obstacle):
            lines.append(f"{finding.tag} {finding.statement}")
    if case.fit.skipped:
        names = listing(map(shorten, case.fit.skipped), _MOST_NAMED, quote=False)
        lines.append(f"Skipped, so not checked: {names}.")
    if case.findings:
        lines.append("Call diagnose for the likely cause and what to try.")
    return lines
