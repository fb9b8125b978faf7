"""A PyMC study that worker processes can import, and that runs as a script to be interrupted."""

import functools
import logging
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import arviz_localrhat as alr
from tests.sbc.toy_model import handle_interrupts

N_SIMS, INTERRUPTED_SIM = 5, 2
X = np.linspace(-1, 1, 10)
SETTINGS = {"draws": 50, "tune": 50, "chains": 2, "cores": 1, "progressbar": False}


@functools.cache
def compiled(slope_sd):
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    with pm.Model() as model:
        slope, sigma = pm.Normal("slope", 0, slope_sd), pm.HalfNormal("sigma")
        pm.Normal("y", slope * X, sigma, observed=pm.Data("observed", np.zeros_like(X)))
    return model, pm.NUTS(model=model)


def simulate(rng):
    truth = {"slope": rng.normal(), "sigma": abs(rng.normal())}
    y = rng.normal(truth["slope"] * X, truth["sigma"])
    return truth, (y, rng.bit_generator.seed_seq.spawn_key[0])


def fit(data, rng, slope_sd=1.0):
    import pymc as pm

    y, sim = data
    model, step = compiled(slope_sd)

    def wait_for_the_signal(trace, draw):
        """In the middle of the second chain, where pm.sample returns what it has."""
        ready = os.environ.get("READY_FILE")
        if ready and (sim, draw.chain, draw.draw_idx) == (INTERRUPTED_SIM, 1, 70):
            Path(ready).write_text(str(os.getpid()))
            time.sleep(600)

    pm.set_data({"observed": y}, model=model)
    options = {"callback": wait_for_the_signal, "compute_convergence_checks": False}
    return pm.sample(model=model, step=step, random_seed=rng, **options, **SETTINGS)


def study(folder=None, in_a_pool=False, slope_sd=1.0, n_sims=N_SIMS):
    options = {"checkpoint": folder, "rng": 1, "progressbar": False}
    fit_model = functools.partial(fit, slope_sd=slope_sd)
    if not in_a_pool:
        return alr.sbc.run(simulate, fit_model, n_sims, **options)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return alr.sbc.run(simulate, fit_model, n_sims, executor=pool, **options)


if __name__ == "__main__":
    handle_interrupts()
    study(sys.argv[1], sys.argv[2] == "pool")
