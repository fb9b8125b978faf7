"""Calibration of a Stan regression. Each fit is a process, so threads run them in parallel."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz as az
import cmdstanpy
import numpy as np

import arviz_localrhat as alr

X = np.linspace(-1, 1, 10)


def simulate(rng):
    truth = {"slope": rng.normal(), "sigma": abs(rng.normal())}
    return truth, {"N": len(X), "x": X, "y": rng.normal(truth["slope"] * X, truth["sigma"])}


def compile_model(folder):
    source = shutil.copy(Path(__file__).with_name("regression.stan"), folder)
    return cmdstanpy.CmdStanModel(stan_file=source)


def study(model, slope_sd, n_sims=100):
    def fit(data, rng):
        # A folder per fit, so that a long study does not fill the disk with CSV files.
        with tempfile.TemporaryDirectory() as folder:
            result = model.sample(
                data | {"slope_sd": slope_sd},
                chains=2,
                iter_warmup=300,
                iter_sampling=300,
                seed=int(rng.integers(2**31)),
                output_dir=folder,
                show_progress=False,
            )
            return az.from_cmdstanpy(result)

    with ThreadPoolExecutor(2) as executor:
        return alr.sbc.run(simulate, fit, n_sims, executor=executor, rng=1)


if __name__ == "__main__":
    cmdstanpy.disable_logging()
    with tempfile.TemporaryDirectory() as build:
        model = compile_model(build)
        print("The right prior:", alr.sbc.summary(study(model, slope_sd=1.0)), sep="\n")
        print("Too narrow a prior:", alr.sbc.summary(study(model, slope_sd=0.2)), sep="\n")
