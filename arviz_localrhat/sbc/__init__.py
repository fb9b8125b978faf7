"""Simulation-based calibration."""

from ._bands import adjust_gamma, ecdf, ecdf_band, uniformity_test
from ._coverage import coverage
from ._pit import fractional_ranks, pit, ranks_to_pit
from ._ranks import ranks
from ._runner import run
from ._summary import summary

__all__ = [
    "adjust_gamma",
    "coverage",
    "ecdf",
    "ecdf_band",
    "fractional_ranks",
    "pit",
    "ranks",
    "ranks_to_pit",
    "run",
    "summary",
    "uniformity_test",
]
