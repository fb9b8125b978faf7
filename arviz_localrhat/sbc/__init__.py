"""Simulation-based calibration."""

from .backends.bambi import from_bambi
from .backends.calibration import Calibration
from .backends.cmdstanpy import from_cmdstanpy
from .backends.numpyro import from_numpyro
from .backends.pymc import from_pymc
from .estimates import recovery
from .histograms import histogram
from .intervals import coverage
from .ranking import ranks
from .reopen import Replay, replay
from .runner import run
from .sources import from_checkpoint
from .study import from_draws
from .table import summary
from .transforms import fractional_ranks, pit, ranks_to_pit
from .uniformity import adjust_gamma, ecdf, ecdf_band, ecdf_excess, uniformity_test

__all__ = [
    "Calibration",
    "Replay",
    "adjust_gamma",
    "coverage",
    "ecdf",
    "ecdf_band",
    "ecdf_excess",
    "fractional_ranks",
    "from_bambi",
    "from_checkpoint",
    "from_cmdstanpy",
    "from_draws",
    "from_numpyro",
    "from_pymc",
    "histogram",
    "pit",
    "ranks",
    "ranks_to_pit",
    "recovery",
    "replay",
    "run",
    "summary",
    "uniformity_test",
]
