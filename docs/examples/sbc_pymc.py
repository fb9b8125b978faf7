"""Calibration of a PyMC regression: against itself, and against data from a wider prior."""

import numpy as np
import pymc as pm

import arviz_localrhat as alr

X = np.linspace(-1, 1, 10)
SETTINGS = {"draws": 200, "tune": 200, "chains": 2, "cores": 1, "progressbar": False}


def build_model(slope_sd=1.0):
    with pm.Model() as model:
        slope, sigma = pm.Normal("slope", 0, slope_sd), pm.LogNormal("sigma", 0, 0.5)
        pm.Normal("y", slope * X, sigma, observed=np.zeros_like(X))
    return model


def study(slope_sd, n_sims=60):
    calibration = alr.sbc.from_pymc(build_model(slope_sd), simulator=build_model(), **SETTINGS)
    return calibration.run(n_sims, rng=1)


if __name__ == "__main__":
    print("The right prior:", alr.sbc.summary(study(slope_sd=1.0)), sep="\n")
    print("Too narrow a prior:", alr.sbc.summary(study(slope_sd=0.2)), sep="\n")
