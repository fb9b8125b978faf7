"""Plots, built once on ArviZ's PlotCollection for matplotlib, plotly and bokeh."""

from .chain_ecdf import plot_chain_ecdf
from .diagnosis import plot_diagnosis
from .local_rhat import plot_local_rhat
from .multivariate_rhat import plot_multivariate_rhat
from .rhat_inf import plot_rhat_inf
from .sbc_contraction import plot_sbc_contraction
from .sbc_coverage import plot_sbc_coverage
from .sbc_ecdf import plot_sbc_ecdf
from .sbc_hist import plot_sbc_hist
from .sbc_recovery import plot_sbc_recovery

__all__ = [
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
]
