"""The table of readers. A new kind of input is one entry."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import xarray as xr

from . import arrays, dicts, emcee, files, numpyro, stan, tables, trees
from .source import Source, is_a

_Test = Callable[[Any], bool]
_Opener = Callable[[Any], Source]


def _instance(cls: type) -> _Test:
    return lambda data: isinstance(data, cls)


def _named(package: str, *class_names: str) -> _Test:
    return lambda data: is_a(data, package, *class_names)


def _is_list_of_fits(data: object) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else None
    return isinstance(first, xr.Dataset) or has_groups(first)


def _refuse(what: str, line: str) -> _Opener:
    def refuse(_: object) -> NoReturn:
        raise TypeError(f"Cannot read draws from {what}. Pass {line}.")

    return refuse


#: Input that has groups, such as a posterior and sampler statistics.
_WITH_GROUPS: list[tuple[_Test, _Opener]] = [
    (_instance(Source), lambda source: source),
    (_instance(xr.DataTree), trees.open_tree),
    # By name, because touching `az.InferenceData` warns in ArviZ 1.x.
    (_named("arviz", "InferenceData"), trees.open_inference_data),
    (_named("arviz_localrhat", "Fit"), lambda fit: fit.as_source()),
    (files.is_path, files.open_path),
    (files.is_list_of_paths, files.open_paths),
    (stan.is_stan_fit, stan.open_stan_fit),
    (_named("numpyro", "MCMC"), numpyro.open_numpyro),
    (_named("emcee", "EnsembleSampler", "Backend", "HDFBackend"), emcee.open_emcee),
]
#: The first entry whose test passes opens the input. What passes none is an array.
READERS: list[tuple[_Test, _Opener]] = [
    *_WITH_GROUPS,
    (_named("pymc", "MultiTrace"), _refuse("a MultiTrace", "pm.to_inference_data(trace)")),
    (_named("stan", "Fit"), _refuse("a fit of PyStan", "az.from_pystan(fit)")),
    (_instance(xr.Dataset), trees.open_dataset),
    (_instance(xr.DataArray), trees.open_dataarray),
    (tables.is_table, tables.open_table),
    (dicts.is_dict, dicts.open_dict),
    (_instance(Iterator), lambda items: open_source(list(items))),
    (_is_list_of_fits, _refuse("a list of fits", 'one fit, or xr.concat(posteriors, "chain")')),
    (tables.is_list_of_tables, tables.open_tables),
    (dicts.is_list_of_dicts, dicts.open_chains),
]


def open_source(data: object) -> Source:
    """Open any supported input."""
    opener = next((opener for accepts, opener in READERS if accepts(data)), arrays.open_array)
    return opener(data)


def has_groups(data: object) -> bool:
    """Whether `data` is a whole fit, a sampler's result or a path."""
    return any(accepts(data) for accepts, _ in _WITH_GROUPS)
