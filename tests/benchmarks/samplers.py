"""Benchmarks and studies that run real samplers: SBC beside simuk, and NumPyro's fits."""

import json
import os
import subprocess
import sys
import tempfile

from tests.benchmarks.timing import duration, ratio
from tests.examples import ROOT

N_SIMS, N_SIMUK_SIMS = 200, 5
# For each sampler: its title, the target and the aim.
SAMPLERS = {
    "nutpie": ("PyMC with nutpie", "30×", "100×"),
    "numpyro": ("NumPyro", "60×", "150×"),
    "pymc": ("PyMC's own NUTS", "4×", "–"),
}


def timed_study(tool, sampler, n_sims):
    """In a process of its own, with caches that have never seen the model."""
    with tempfile.TemporaryDirectory() as cache:
        result = subprocess.run(
            [sys.executable, "-m", "tests.benchmarks.eight_schools", tool, sampler, str(n_sims)],
            env=os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={cache}"},
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
    if result.returncode:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout.splitlines()[-1])


def runner_rows():
    yield (
        f"SBC of eight schools, {N_SIMS} simulations",
        "Time",
        "The first simulation",
        "Each later one",
        f"simuk, scaled up from {N_SIMUK_SIMS}",
        "Speed-up",
        "Target",
        "Aim",
    )
    for sampler, (title, *goals) in SAMPLERS.items():
        first, later = timed_study("ours", sampler, N_SIMS)
        their_first, their_later = timed_study("simuk", sampler, N_SIMUK_SIMS)
        ours, theirs = first + (N_SIMS - 1) * later, their_first + (N_SIMS - 1) * their_later
        yield title, *map(duration, (ours, first, later, theirs)), ratio(theirs / ours), *goals
