"""The ``.localrhat`` accessor, and the plugin's names in the ``arviz`` namespace."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import arviz
import xarray as xr

#: The public functions whose first argument is the data.
_ON_DATA = (
    "diagnose",
    "local_ess",
    "local_rhat",
    "mpsrf",
    "multivariate_local_rhat",
    "multivariate_rhat_inf",
    "multivariate_rhat_inf_test",
    "plot_chain_ecdf",
    "plot_local_rhat",
    "plot_multivariate_rhat",
    "plot_rhat_inf",
    "plot_sbc_contraction",
    "plot_sbc_coverage",
    "plot_sbc_ecdf",
    "plot_sbc_hist",
    "plot_sbc_recovery",
    "rhat_inf",
    "rhat_inf_test",
    "summary",
)
_ON_NUMBERS = (
    "local_rhat_pvalue",
    "local_rhat_threshold",
    "population_local_rhat",
    "rhat_inf_pvalue",
    "rhat_inf_threshold",
)


def _public(name: str) -> Callable[..., Any]:
    return getattr(importlib.import_module("arviz_localrhat"), name)


@xr.register_dataarray_accessor("localrhat")
@xr.register_dataset_accessor("localrhat")
@xr.register_datatree_accessor("localrhat")
class LocalRhatAccessor:
    """``.localrhat`` on a DataArray, Dataset or DataTree.

    Every diagnostic and plot that takes data first is a method, with its other arguments.

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> fit.posterior["theta"].localrhat.rhat_inf().dims
    ('school',)
    """

    def __init__(self, data: xr.DataArray | xr.Dataset | xr.DataTree) -> None:
        self._data = data

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _ON_DATA:
            raise AttributeError(f"The localrhat accessor has no {name!r}; it has {_ON_DATA}.")
        method = functools.partial(_public(name), self._data)
        method.__doc__ = method.func.__doc__
        return method

    def __dir__(self) -> list[str]:
        return list(_ON_DATA)


def register() -> None:
    """Add the diagnostics and plots to the ``arviz`` namespace, as in ``az.rhat_inf``.

    A name that ArviZ has already, such as ``summary``, is never replaced.

    Examples
    --------
    >>> alr.register()
    >>> az.rhat_inf is alr.rhat_inf, az.summary is alr.summary
    (True, False)
    """
    for name in (*_ON_DATA, *_ON_NUMBERS):
        if not hasattr(arviz, name):
            setattr(arviz, name, _public(name))
