"""`diagnose` and `summary`, each with its display, beside their peers. Real fits need NumPyro."""

import functools
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import warnings

import arviz as az
import numpy as np

import arviz_localrhat as alr
from tests.benchmarks.targets import compare
from tests.chains import as_fit, autoregressive, labelled, metropolis

#: What most laptops have.
NO_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
HAS_NUMPYRO = importlib.util.find_spec("numpyro") is not None


def hierarchical_fit(centered, n_groups=1000):
    """NUTS on noisy group means. The centered form mixes badly."""
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    observed = np.random.default_rng(0).normal(1, 1.1, n_groups)

    def model():
        mu, tau = numpyro.sample("mu", dist.Normal()), numpyro.sample("tau", dist.HalfNormal())
        prior = dist.Normal(mu, tau) if centered else dist.Normal()
        effect = numpyro.sample("effect", prior.expand([n_groups]))
        numpyro.sample("y", dist.Normal(effect if centered else mu + tau * effect), obs=observed)

    options = {"num_chains": 4, "chain_method": "vectorized", "progress_bar": False}
    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=1000, **options)
    mcmc.run(jax.random.key(0), extra_fields=["energy"])
    groups = mcmc.get_samples(group_by_chain=True), mcmc.get_extra_fields(group_by_chain=True)
    posterior, stats = (labelled(**{k: np.array(v) for k, v in g.items()}) for g in groups)
    return as_fit(posterior=posterior.astype(float), sample_stats=stats)


def fits(rng):
    def draws(*shape, rho=0.3):
        return autoregressive(rng, (4, 1000, *shape), rho).copy()

    def fit(**variables):
        return as_fit(posterior=labelled(**variables))

    yield "1,000 parameters", fit(a=draws(1000))
    yield "10 parameters", fit(a=draws(10))
    yield "300 scalar variables", fit(**{f"v{i}": draws() for i in range(300)})
    yield "1,000 parameters, Metropolis", fit(a=metropolis(rng, (4, 1000, 1000)))
    yield "1,000 parameters, AR(0.99), all flagged", fit(a=draws(1000, rho=0.99))
    yield "Real: eight schools, 4 × 500, flagged", az.load_arviz_data("centered_eight")
    if HAS_NUMPYRO:
        yield "Real: 1,002 parameters, non-centered", hierarchical_fit(centered=False)
        yield "Real: the same, centered, flagged", hierarchical_fit(centered=True)


def shown(function, fit, **options):
    return repr(function(fit, **options))


def timings():
    """Return rows of the work, our time, the peer, its time and the speed-up."""
    table = []
    for name, fit in fits(np.random.default_rng(1)):
        ours = functools.partial(shown, alr.diagnose, fit, progressbar=False)
        peer = functools.partial(az.diagnose, fit, show_diagnostics=False)
        table.append(compare(f"`diagnose`: {name}", ours, "`az.diagnose`", peer))
        ours, peer = (functools.partial(shown, module.summary, fit) for module in (alr, az))
        table.append(compare(f"`summary`: {name}", ours, "`az.summary`", peer))
        if HAS_NUMPYRO and name == "1,000 parameters":
            from numpyro.diagnostics import summary

            peer = functools.partial(summary, {"a": fit.posterior["a"].values})
            table.append(compare(f"`summary`: {name}", ours, "NumPyro's `summary`", peer))
    return sorted(table, key=lambda row: row[0].partition(":")[0])


def apart(environment):
    command = [sys.executable, "-m", __spec__.name]
    return json.loads(
        subprocess.check_output(command, env=os.environ | environment).splitlines()[-1]
    )


def rows():
    yield "Work", "Time", "Peer", "Peer's time", "Speed-up", "Without AVX-512"
    with tempfile.TemporaryDirectory() as cache:
        tables = apart({}), apart(NO_AVX512 | {"NUMBA_CACHE_DIR": cache})
    for row, without in zip(*tables, strict=True):
        yield *row, without[-1]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(timings()))
