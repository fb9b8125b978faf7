"""Time one SBC study: python -m tests.benchmarks.eight_schools TOOL SAMPLER N_SIMS.

Prints the seconds to the end of the first simulation, compilation included, and the mean of the
later ones. A study of another model runs first, so that no library's start-up is counted.
"""

import json
import logging
import sys
import time
import warnings

import numpy as np

import arviz_localrhat as alr

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
CHAINS, WARMUP, DRAWS = 2, 300, 300


def pymc_model(hierarchical):
    import pymc as pm

    with pm.Model() as model:
        mean = pm.Normal("mu", 0, 5)
        if hierarchical:
            mean += pm.HalfNormal("tau", 5) * pm.Normal("raw", shape=8)
        pm.Normal("y", mean, ERRORS, observed=EFFECTS)
    return model


def numpyro_model(hierarchical):
    from numpyro import distributions, plate, sample

    def model(y=None):
        mean = sample("mu", distributions.Normal(0, 5))
        tau = sample("tau", distributions.HalfNormal(5)) if hierarchical else None
        with plate("school", 8):
            if hierarchical:
                mean += tau * sample("raw", distributions.Normal())
            sample("y", distributions.Normal(mean, ERRORS), obs=y)

    return model


def settings(sampler):
    if sampler == "numpyro":
        return {"num_chains": CHAINS, "num_warmup": WARMUP, "num_samples": DRAWS}
    return {"chains": CHAINS, "tune": WARMUP, "draws": DRAWS, "cores": 1, "nuts_sampler": sampler}


def ours(sampler, hierarchical, n_sims, tick):
    if sampler == "numpyro":
        model = numpyro_model(hierarchical)
        calibration = alr.sbc.from_numpyro(model, model_args=(EFFECTS,), **settings(sampler))
    else:
        calibration = alr.sbc.from_pymc(pymc_model(hierarchical), **settings(sampler))
    calibration.fit = ticking(calibration.fit, tick)
    calibration.run(n_sims, progressbar=False, rng=1)


def theirs(sampler, hierarchical, n_sims, tick):
    import simuk

    options = {"sample_kwargs": settings(sampler), "progress_bar": False, "seed": 1}
    if sampler == "numpyro":
        from numpyro.infer import NUTS

        kernel = NUTS(numpyro_model(hierarchical))
        study = simuk.SBC(kernel, num_simulations=n_sims, data_dir={"y": EFFECTS}, **options)
        study._get_posterior_samples_numpyro = ticking(study._get_posterior_samples_numpyro, tick)
    else:
        study = simuk.SBC(pymc_model(hierarchical), num_simulations=n_sims, **options)
        study._get_posterior_samples = ticking(study._get_posterior_samples, tick)
    study.run_simulations()


def ticking(fit, tick):
    def timed(*arguments):
        result = fit(*arguments)
        tick(time.perf_counter())
        return result

    return timed


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    tool, sampler, n_sims = sys.argv[1], sys.argv[2], int(sys.argv[3])
    study, ticks = {"ours": ours, "simuk": theirs}[tool], []
    study(sampler, False, 1, lambda _: None)
    start = time.perf_counter()
    study(sampler, True, n_sims, ticks.append)
    print(json.dumps([ticks[0] - start, (time.perf_counter() - ticks[0]) / (n_sims - 1)]))
