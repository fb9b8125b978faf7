"""Local R-hat, a calibrated convergence test and simulation-based calibration for ArviZ."""

import importlib
from typing import TYPE_CHECKING, Any

from . import sbc
from ._core.threads import get_num_threads, set_num_threads
from .accessors import LocalRhatAccessor, register
from .convergence.block_test import RhatInfTestResult, rhat_inf_test
from .convergence.diagnose import diagnose
from .convergence.mpsrf import mpsrf
from .convergence.multivariate import (
    MultivariateTestResult,
    multivariate_local_rhat,
    multivariate_rhat_inf,
    multivariate_rhat_inf_test,
)
from .convergence.population import population_local_rhat
from .convergence.report import DiagnosisReport
from .convergence.summary import summary
from .convergence.thresholds import (
    local_rhat_pvalue,
    local_rhat_threshold,
    rhat_inf_pvalue,
    rhat_inf_threshold,
)
from .convergence.univariate import local_ess, local_rhat, rhat_inf

if TYPE_CHECKING:
    from .plots import (
        plot_chain_ecdf,
        plot_diagnosis,
        plot_local_rhat,
        plot_multivariate_rhat,
        plot_rhat_inf,
        plot_sbc_contraction,
        plot_sbc_coverage,
        plot_sbc_ecdf,
        plot_sbc_hist,
        plot_sbc_recovery,
    )

__version__ = "0.2.0"

__all__ = [
    "DiagnosisReport",
    "LocalRhatAccessor",
    "MultivariateTestResult",
    "RhatInfTestResult",
    "diagnose",
    "get_num_threads",
    "local_ess",
    "local_rhat",
    "local_rhat_pvalue",
    "local_rhat_threshold",
    "mpsrf",
    "multivariate_local_rhat",
    "multivariate_rhat_inf",
    "multivariate_rhat_inf_test",
    "plot_chain_ecdf",
    "plot_diagnosis",
    "plot_local_rhat",
    "plot_multivariate_rhat",
    "plot_rhat_inf",
    "plot_sbc_contraction",
    "plot_sbc_coverage",
    "plot_sbc_ecdf",
    "plot_sbc_hist",
    "plot_sbc_recovery",
    "population_local_rhat",
    "register",
    "rhat_inf",
    "rhat_inf_pvalue",
    "rhat_inf_test",
    "rhat_inf_threshold",
    "sbc",
    "set_num_threads",
    "summary",
]


def __getattr__(name: str) -> Any:
    # The plots are imported on first use.
    if name in __all__:
        return getattr(importlib.import_module(".plots", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
