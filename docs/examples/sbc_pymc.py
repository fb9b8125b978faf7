"""Calibration of a PyMC regression. The model is compiled once; each fit swaps in new data."""

import logging

import numpy as np
import pymc as pm

import arviz_localrhat as alr

X = np.linspace(-1, 1, 10)
SETTINGS = {"draws": 200, "tune": 200, "chains": 2, "cores": 1, "progressbar": False}


def simulate(rng):
    truth = {"slope": rng.normal(), "sigma": abs(rng.normal())}
    return truth, rng.normal(truth["slope"] * X, truth["sigma"])


def log_likelihood(params, y):
    slope, sigma = params["slope"][..., None], params["sigma"][..., None]
    return {"log_lik": (-np.log(sigma) - 0.5 * ((y - slope * X) / sigma) ** 2).sum(axis=-1)}


def build_model(slope_sd=1.0):
    with pm.Model() as model:
        slope, sigma = pm.Normal("slope", 0, slope_sd), pm.HalfNormal("sigma")
        pm.Normal("y", slope * X, sigma, observed=pm.Data("observed", np.zeros_like(X)))
    return model


def make_fit(model):
    """Return a `fit` for one worker at a time: threads would share the model's data."""
    step = pm.NUTS(model=model)

    def fit(y, rng):
        pm.set_data({"observed": y}, model=model)
        return pm.sample(
            model=model, step=step, random_seed=rng, compute_convergence_checks=False, **SETTINGS
        )

    return fit


def study(slope_sd, n_sims=60):
    fit = make_fit(build_model(slope_sd))
    return alr.sbc.run(simulate, fit, n_sims, quantities=log_likelihood, rng=1)


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    print("The right prior:", alr.sbc.summary(study(slope_sd=1.0)), sep="\n")
    print("Too narrow a prior:", alr.sbc.summary(study(slope_sd=0.2)), sep="\n")
