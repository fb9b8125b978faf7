"""Simulation-based calibration."""

from .intervals import coverage
from .ranking import ranks
from .runner import run
from .table import summary
from .transforms import fractional_ranks, pit, ranks_to_pit
from .uniformity import adjust_gamma, ecdf, ecdf_band, uniformity_test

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
