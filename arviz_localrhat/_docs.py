"""Docstring passages that several public functions share."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PASSAGES = {
    "data": """\
data : fit, Dataset, DataArray, DataFrame, dict, list of dicts, path or array_like
    The draws. A fit is an ``InferenceData``, a ``DataTree`` or a sampler's own result. A table
    has a chain column and a draw column. A path leads to netCDF, Zarr or CmdStan's CSV files.
    Bare arrays are (chain, draw, ...).""",
    "selection": """\
group : str, default "posterior"
    The group of a fit to read.
var_names : str or list of str, optional
    Variables, or row labels such as ``"theta[Choate]"``, to keep; a leading ``~`` leaves one out.
filter_vars : {None, "like", "regex"}
    Read `var_names` as substrings or as regular expressions.
coords : mapping, optional
    Coordinates to select, as in ``Dataset.sel``.
sample_dims : pair of str, default ("chain", "draw")
    The chain dim and the draw dim.""",
    "superchain_ids": """\
superchain_ids : sequence or str, optional
    The superchain of each chain, as in ``az.rhat_nested``, or the name of a coordinate that holds
    it. Superchains are then compared, with whole chains as the independent units.""",
    "ranks": """\
ranks : DataArray, Dataset, DataTree, path or array_like
    The result of ``sbc.ranks``, a study, or ranks made elsewhere. Bare arrays are (sim, ...).
    A path names a saved file or a checkpoint folder.""",
    "study": """\
study : DataTree or path
    The result of ``sbc.run`` or ``sbc.from_draws``, its saved file, or a checkpoint folder.""",
    "scale": """\
max_rank : int, optional
    The largest possible rank, which is the number of draws. Required unless the ranks have
    a ``max_rank`` coordinate.
sim_dim : str, optional
    The dim that counts simulations, if it is not ``sim``.""",
    "n_points": """\
n_points : int, optional
    The number of intervals between the points at which the ECDF is evaluated. By default the
    smallest of 100, the sample size and the number of possible ranks.""",
    "variables": """\
var_names, filter_vars, coords : optional
    Select variables and coordinates, as in ArviZ.""",
    "figure": """\
backend : {"matplotlib", "plotly", "bokeh"}, optional
    By default ArviZ's ``plot.backend`` setting.
labeller : labeller, optional
    An ArviZ labeller. Its labels reach the backend unescaped, so they may hold markup.
visuals : mapping, optional
    For each named visual, keyword arguments for the backend, or False to leave it out.
plot_collection : PlotCollection, optional
    Draw into the panels of an existing collection.
**pc_kwargs
    Passed to ``PlotCollection.wrap``, such as ``col_wrap`` and ``figure_kwargs``.""",
}


def documented(function: Function) -> Function:
    """Replace each line ``{name}`` of the docstring with the passage of that name."""
    text = inspect.cleandoc(function.__doc__ or "")
    function.__doc__ = re.sub(r"^\{(\w+)\}$", lambda match: _PASSAGES[match[1]], text, flags=re.M)
    return function
