"""What the report tells the user of each real sampler."""

import doctest
import re

import numpy as np
import pytest

import arviz_localrhat as alr
from tests.examples import ROOT
from tests.faults import reasons

pytestmark = [pytest.mark.samplers, pytest.mark.filterwarnings("default::UserWarning")]

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
_rng = np.random.default_rng(0)
CLUSTERS = _rng.normal(_rng.choice([-3, 3], 100))
#: Two chains start in each labelling of the mixture.
STARTS = [[-3.0, 3.0], [3.0, -3.0]] * 2

STAN_MODELS = """
data { int model_number; vector[8] effects; vector[8] errors; vector[100] clusters; }
transformed data { array[4] int sizes = {8, 2, 60, 2}; }
parameters { real mu; real<lower=0> tau; vector[sizes[model_number]] theta; }
model {
  mu ~ normal(0, 5);
  if (model_number == 1) {
    tau ~ cauchy(0, 5);
    theta ~ normal(mu, tau);
    effects ~ normal(theta, errors);
  } else {
    tau ~ lognormal(0, 1);
  }
  if (model_number == 2) {
    theta ~ normal(0, 5);
    for (y in clusters)
      target += log_sum_exp(normal_lpdf(y | theta[1], 1), normal_lpdf(y | theta[2], 1));
  }
  if (model_number == 3) theta ~ normal(0, tau);
  if (model_number == 4) theta ~ normal(0, 1);
}
"""
MODELS = ("funnel", "mixture", "wide_funnel", "normal")


def with_pymc(name, sampler, shallow):
    import pymc as pm

    options = {}
    with pm.Model():
        if name == "funnel":
            tau = pm.HalfCauchy("tau", 5)
            theta = pm.Normal("theta", pm.Normal("mu", 0, 5), tau, shape=8)
            pm.Normal("effects", theta, ERRORS, observed=EFFECTS)
        elif name == "mixture":
            theta = pm.Normal("theta", 0, 5, shape=2)
            pm.NormalMixture("clusters", w=[0.5, 0.5], mu=theta, sigma=1, observed=CLUSTERS)
        elif name == "wide_funnel":
            pm.Normal("theta", 0, pm.LogNormal("tau"), shape=60)
        else:
            pm.Normal("theta", shape=2)
        if shallow and sampler == "pymc":
            options = {"nuts": {"max_treedepth": 1}}
        elif shallow:
            options = {"nuts_sampler_kwargs" if pm.__version__ < "6" else "nuts": {"maxdepth": 1}}
        # PyMC starts its chains at random, so it takes many for both labellings to turn up.
        chains = 14 if name == "mixture" else 4
        options |= {"chains": chains, "cores": 1, "random_seed": 3, "progressbar": False}
        return pm.sample(2000 if shallow else 1000, tune=500, nuts_sampler=sampler, **options)


def numpyro_model(name):
    import numpyro
    import numpyro.distributions as dist

    if name == "funnel":
        tau = numpyro.sample("tau", dist.HalfCauchy(5))
        mu = numpyro.sample("mu", dist.Normal(0, 5))
        theta = numpyro.sample("theta", dist.Normal(mu, tau).expand([8]))
        numpyro.sample("effects", dist.Normal(theta, ERRORS), obs=EFFECTS)
    elif name == "mixture":
        theta = numpyro.sample("theta", dist.Normal(0, 5).expand([2]))
        mixture = dist.MixtureSameFamily(dist.Categorical(np.full(2, 0.5)), dist.Normal(theta))
        numpyro.sample("clusters", mixture, obs=CLUSTERS)
    elif name == "wide_funnel":
        numpyro.sample(
            "theta", dist.Normal(0, numpyro.sample("tau", dist.LogNormal())).expand([60])
        )
    elif name == "normal":
        numpyro.sample("theta", dist.Normal().expand([2]))
    else:
        # Far too narrow in one direction for 10 doublings of an unadapted step.
        numpyro.sample("theta", dist.Normal(0, np.array([1, 1.5e-3])))


def with_numpyro(name, shallow):
    import jax
    from numpyro.infer import MCMC, NUTS

    mcmc = MCMC(
        NUTS(numpyro_model, adapt_mass_matrix=not shallow),
        num_warmup=500,
        num_samples=2000 if shallow else 1000,
        num_chains=4,
        chain_method="vectorized",
        progress_bar=False,
    )
    starts = {"theta": np.array(STARTS)} if name == "mixture" else None
    fields = ["potential_energy", "energy", "num_steps"]
    mcmc.run(
        jax.random.key(3), "ridge" if shallow else name, extra_fields=fields, init_params=starts
    )
    return mcmc


@pytest.fixture(scope="module", params=["pymc", "nutpie", "numpyro", "cmdstan"])
def sample(request, tmp_path_factory):
    if request.param == "numpyro":
        return lambda name, shallow=False: with_numpyro(name, shallow)
    if request.param != "cmdstan":
        return lambda name, shallow=False: with_pymc(name, request.param, shallow)
    import cmdstanpy

    path = tmp_path_factory.mktemp("stan") / "models.stan"
    path.write_text(STAN_MODELS)
    model = cmdstanpy.CmdStanModel(stan_file=path)

    def with_stan(name, shallow=False):
        data = {"effects": EFFECTS, "errors": ERRORS, "clusters": CLUSTERS}
        return model.sample(
            data | {"model_number": MODELS.index(name) + 1},
            inits=[{"theta": start} for start in STARTS] if name == "mixture" else None,
            iter_sampling=2000 if shallow else 1000,
            max_treedepth=2 if shallow else 10,
            seed=3,
            show_progress=False,
        )

    return with_stan


def read(fit, **options):
    report = alr.diagnose(fit, **options)
    print(report)
    assert len(str(report).splitlines()) <= 25
    return report, " ".join(str(report).split())


def test_a_funnel_is_told_to_reparameterise_and_where_it_diverges(sample):
    report, text = read(sample("funnel"))
    assert report.findings["reason"][0] == "divergences"
    assert "of them have tau ≤" in text
    assert "Try first: Reparameterise" in text
    assert "longer warm-up" not in text


def test_a_mixture_is_told_about_label_switching(sample):
    report, text = read(sample("mixture"))
    assert not report.ok
    assert "Try first: In a mixture this is usually label switching" in text


def test_low_bfmi_fails(sample):
    assert "low_bfmi" in reasons(read(sample("wide_funnel"))[0])


def test_a_sound_fit_passes_with_its_log_density_checked(sample):
    report, text = read(sample("normal"))
    assert report.ok
    assert report.n_parameters in (3, 5)
    assert "divergences" not in text


def test_the_depth_limit_warns(sample):
    report, text = read(sample("normal", shallow=True))
    assert report.ok
    assert report.findings[["reason", "severity"]].values.tolist() == [["tree_depth", "warning"]]
    assert "Warning: NUTS had to cut trajectories short" in text


@pytest.mark.parametrize("n_warmup", [300, 3])
def test_short_chains_pass_once_their_superchains_forget_their_start(n_warmup):
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import HMC, MCMC

    def model():
        numpyro.sample("theta", dist.Normal(0, np.array([1.0, 2, 4])))

    # Short fixed trajectories, as on a GPU: each chain of 16 draws sees little of the posterior.
    kernel = HMC(
        model, step_size=0.25, trajectory_length=1.0, adapt_step_size=False, adapt_mass_matrix=False
    )
    options = {"num_chains": 512, "chain_method": "vectorized", "progress_bar": False}
    mcmc = MCMC(kernel, num_warmup=n_warmup, num_samples=16, **options)
    ids = np.arange(512) // 32
    starts = np.random.default_rng(1).normal(scale=6, size=(16, 3))[ids]
    mcmc.run(jax.random.key(0), init_params={"theta": starts})
    report, text = read(mcmc, superchain_ids=ids)
    assert report.ok == (n_warmup == 300)
    assert ("have not forgotten where they started" in text) == (n_warmup == 3)
    if n_warmup == 300:
        report, text = read(mcmc)
        assert reasons(report) == {"short_chains"}
        assert "pass superchain_ids" in text


class SameAdvice(doctest.OutputChecker):
    """Compare a report's verdict, cause and advice, but not the numbers of one run."""

    def check_output(self, want, got, optionflags):
        def gist(text):
            lead = re.search(r"Likely cause:.*?\[\w+\]", text, re.DOTALL)
            advice = re.search(r"Try first:.*?(\n\n|$)", text, re.DOTALL)
            parts = [
                re.sub(r"\d+ of", "", text.partition("\n")[0]),
                *(part[0] for part in (lead, advice) if part),
            ]
            return re.sub(r"[\d.,]+", "#", " ".join(parts)).split()

        return gist(want.replace("<BLANKLINE>", "")) == gist(got)


def test_the_tutorial():
    text = (ROOT / "docs" / "tutorial-convergence.md").read_text(encoding="utf-8")
    runner = doctest.DocTestRunner(SameAdvice())
    result = runner.run(doctest.DocTestParser().get_doctest(text, {}, "tutorial", None, 0))
    assert result.attempted > 10
    assert not result.failed
