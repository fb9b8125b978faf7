"""Calibration of a Stan regression. Each fit is a process, so threads run them in parallel."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cmdstanpy
import numpy as np
from scipy import stats

import arviz_localrhat as alr

X = np.linspace(-1, 1, 10)


def simulate(rng):
    slope, sigma = rng.normal(), rng.lognormal(0, 0.5)
    y = rng.normal(slope * X, sigma)
    log_lik = stats.norm.logpdf(y, slope * X, sigma).sum()
    return {"slope": slope, "sigma": sigma, "log_lik": log_lik}, {"N": len(X), "x": X, "y": y}


def compile_model(folder):
    source = shutil.copy(Path(__file__).with_name("regression.stan"), folder)
    return cmdstanpy.CmdStanModel(stan_file=source)


def study(model, slope_sd, n_sims=100):
    calibration = alr.sbc.from_cmdstanpy(
        model, simulate, data={"slope_sd": slope_sd}, chains=2, iter_warmup=300, iter_sampling=300
    )
    with ThreadPoolExecutor(2) as executor:
        return calibration.run(n_sims, executor=executor, rng=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as build:
        model = compile_model(build)
        print("The right prior:", alr.sbc.summary(study(model, slope_sd=1.0)), sep="\n")
        print("Too narrow a prior:", alr.sbc.summary(study(model, slope_sd=0.2)), sep="\n")
