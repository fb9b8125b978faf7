"""The ``.localrhat`` accessor, and the plugin's names in the ``arviz`` namespace."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

import arviz
import xarray as xr

import arviz_localrhat as alr

Function = TypeVar("Function", bound=Callable[..., Any])

#: The public functions that are no methods, since their first argument is not the data.
_ON_NUMBERS = (
    "local_rhat_pvalue",
    "local_rhat_threshold",
    "population_local_rhat",
    "rhat_inf_pvalue",
    "rhat_inf_threshold",
)
#: Names that some supported ArviZ has. Its ``diagnose`` is true for a bad fit, ours for a good one.
_ARVIZ_NAMES = ("diagnose", "summary")


class _Method:
    """A public function as a method. It is looked up on first use, as the plots load late."""

    def __init__(self, find: Callable[[], Callable[..., Any]]) -> None:
        self._find = find

    @functools.cached_property
    def _function(self) -> Callable[..., Any]:
        function = self._find()

        @functools.wraps(function)
        def method(accessor: "LocalRhatAccessor", /, *args: Any, **options: Any) -> Any:
            return function(accessor._data, *args, **options)

        return method

    def __get__(self, accessor: object, owner: type | None = None) -> Callable[..., Any]:
        return self._function if accessor is None else types.MethodType(self._function, accessor)


def _method(find: Callable[[], Function]) -> Function:
    # Editors and type checkers see the function itself, with the accessor as its first argument.
    return cast(Function, _Method(find))


@xr.register_dataarray_accessor("localrhat")
@xr.register_dataset_accessor("localrhat")
@xr.register_datatree_accessor("localrhat")
class LocalRhatAccessor:
    """``.localrhat`` on a DataArray, Dataset or DataTree.

    Every diagnostic and plot that takes data first is a method, with its other arguments.
    Static type checkers know no accessor of xarray's, but do know ``LocalRhatAccessor(data)``.

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> fit.posterior["theta"].localrhat.rhat_inf().dims
    ('school',)
    """

    def __init__(self, data: xr.DataArray | xr.Dataset | xr.DataTree) -> None:
        self._data = data

    diagnose = _method(lambda: alr.diagnose)
    local_ess = _method(lambda: alr.local_ess)
    local_rhat = _method(lambda: alr.local_rhat)
    mpsrf = _method(lambda: alr.mpsrf)
    multivariate_local_rhat = _method(lambda: alr.multivariate_local_rhat)
    multivariate_rhat_inf = _method(lambda: alr.multivariate_rhat_inf)
    multivariate_rhat_inf_test = _method(lambda: alr.multivariate_rhat_inf_test)
    plot_chain_ecdf = _method(lambda: alr.plot_chain_ecdf)
    plot_diagnosis = _method(lambda: alr.plot_diagnosis)
    plot_local_rhat = _method(lambda: alr.plot_local_rhat)
    plot_multivariate_rhat = _method(lambda: alr.plot_multivariate_rhat)
    plot_rhat_inf = _method(lambda: alr.plot_rhat_inf)
    plot_sbc_contraction = _method(lambda: alr.plot_sbc_contraction)
    plot_sbc_coverage = _method(lambda: alr.plot_sbc_coverage)
    plot_sbc_ecdf = _method(lambda: alr.plot_sbc_ecdf)
    plot_sbc_hist = _method(lambda: alr.plot_sbc_hist)
    plot_sbc_recovery = _method(lambda: alr.plot_sbc_recovery)
    rhat_inf = _method(lambda: alr.rhat_inf)
    rhat_inf_test = _method(lambda: alr.rhat_inf_test)
    summary = _method(lambda: alr.summary)

    def __dir__(self) -> list[str]:
        return _method_names()


def _method_names() -> list[str]:
    return [name for name, value in vars(LocalRhatAccessor).items() if isinstance(value, _Method)]


def register() -> None:
    """Add the diagnostics and plots to the ``arviz`` namespace, as in ``az.rhat_inf``.

    No name is replaced. ``diagnose`` and ``summary`` are never added, since a supported ArviZ has
    functions of these names that mean something else.

    Examples
    --------
    >>> alr.register()
    >>> az.rhat_inf is alr.rhat_inf, az.summary is alr.summary
    (True, False)
    """
    for name in (*_method_names(), *_ON_NUMBERS):
        if name not in _ARVIZ_NAMES and not hasattr(arviz, name):
            setattr(arviz, name, getattr(alr, name))
