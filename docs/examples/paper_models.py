"""The models that Moins, Arbel, Dutfoy and Girard fit, written for NumPyro."""

import jax
import numpy as np
import numpyro
import xarray as xr
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS

numpyro.enable_x64()

# Coaching effects and their standard errors in eight schools (Rubin, 1981).
EFFECT = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERROR = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

_rng = np.random.default_rng(0)
PREDICTORS = _rng.normal(size=(100, 4))
OUTCOME = _rng.logistic(size=100) < PREDICTORS @ np.array([0.8, 1.0, 0.4, 0.6])


def cauchy_nominal():
    numpyro.sample("x", dist.Cauchy().expand([50]))


def cauchy_mixture():
    normal = numpyro.sample("normal", dist.Normal().expand([50]))
    precision = numpyro.sample("precision", dist.Gamma(0.5, 0.5).expand([50]))
    numpyro.deterministic("x", normal / precision**0.5)


def schools(centered):
    def model():
        mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfCauchy(5))
        if centered:
            theta = numpyro.sample("theta", dist.Normal(mu, tau).expand([8]))
        else:
            theta = mu + tau * numpyro.sample("offset", dist.Normal().expand([8]))
        numpyro.sample("effect", dist.Normal(theta, ERROR), obs=EFFECT)

    return model


def logistic():
    beta = numpyro.sample("beta", dist.Normal(0, 0.35).expand([4]))
    numpyro.sample("outcome", dist.Bernoulli(logits=PREDICTORS @ beta), obs=OUTCOME)


UNIVARIATE = {
    "Cauchy, nominal": cauchy_nominal,
    "Cauchy, as a scale mixture": cauchy_mixture,
    "Eight schools, centered": schools(centered=True),
    "Eight schools, non-centered": schools(centered=False),
}


def replicate(model, n_runs, n_draws=1000):
    """Yield independent runs of 4 chains as Datasets, with the log-density as `lp`."""

    @jax.jit
    def chain(key):
        kernel = NUTS(model, target_accept_prob=0.95)
        mcmc = MCMC(kernel, num_warmup=n_draws, num_samples=n_draws, progress_bar=False)
        mcmc.run(key, extra_fields=["potential_energy"])
        return mcmc.get_samples() | {"lp": -mcmc.get_extra_fields()["potential_energy"]}

    for keys in jax.random.split(jax.random.key(0), (n_runs, 4)):
        chains = [chain(key) for key in keys]
        draws = {name: np.array([values[name] for values in chains]) for name in chains[0]}
        yield xr.Dataset(
            {name: (("chain", "draw", f"{name}_dim_0")[: v.ndim], v) for name, v in draws.items()},
            {"chain": np.arange(4), "draw": np.arange(n_draws)},
        )
