"""Studies of NumPyro models. The models are local functions, as a notebook's are."""

import numpy as np
import pytest
from scipy import stats

import arviz_localrhat as alr
from tests.integration.calibration import (
    MARKS,
    REAL,
    assert_caught,
    assert_passes,
    assert_posterior_sbc_is_exact,
    assert_same_study,
    exact_fit,
    pool,
    study_of,
)

pytestmark = MARKS
X = np.linspace(-1, 1, 12)
SHORT = {"num_warmup": 200, "num_samples": 300}


@pytest.fixture(scope="module", autouse=True)
def _import_numpyro():
    global jax, jnp, numpyro, dist, handlers, infer, plate, sample
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist
    from numpyro import handlers, infer, plate, sample


def normal_mean():
    import numpyro

    def model(y):
        mu = numpyro.sample("mu", numpyro.distributions.Normal())
        numpyro.sample("y", numpyro.distributions.Normal(mu), obs=y)

    return model


def hierarchical_glm(wrong=False):
    """With plates, a reparameterisation, a mask, missing data and several observed sites."""
    seen = X < 0.7

    def model(y):
        spread = sample("spread", dist.LogNormal(-0.5, 0.3))
        with (
            plate("school", 3),
            handlers.reparam(config={"level": infer.reparam.LocScaleReparam(0)}),
        ):
            level = sample("level", dist.Normal(0, spread))
        slope = sample("slope", dist.Normal(0, 4 if wrong else 1))
        with plate("pupil", 12):
            x = sample("x", dist.Normal(), obs=np.where(seen, X, np.nan), obs_mask=seen)
            line = numpyro.deterministic("line", level[np.arange(12) % 3] + slope * x)
            with handlers.mask(mask=X > -0.7):
                sample("passed", dist.Bernoulli(logits=line), obs=(y > 0).astype(int))

    return model


def lkj(wrong=False):
    def model(y):
        factor = sample("factor", dist.LKJCholesky(2, 0.3 if wrong else 6.0))
        sample(
            "y", dist.MultivariateNormal(np.zeros(2), scale_tril=factor), obs=y[:6].reshape(3, 2)
        )

    return model


def mixture(wrong=False):
    def model(y):
        weight = sample("weight", dist.Beta(12 if wrong else 3, 3))
        with plate("row", 12):
            side = sample("side", dist.Bernoulli(weight), infer={"enumerate": "parallel"})
            sample("y", dist.Normal(2.0 * side), obs=y)

    return model


def switch(wrong=False):
    def model(y):
        on = sample("on", dist.Bernoulli(0.95 if wrong else 0.3))
        sample("y", dist.Normal(0.3 * on, sample("scale", dist.LogNormal(0, 0.3))), obs=y)

    return model


def gibbs(model):
    return infer.DiscreteHMCGibbs(infer.NUTS(model))


@pytest.mark.parametrize(
    ("build", "options", "ranked", "culprit"),
    [
        (
            hierarchical_glm,
            {"max_tree_depth": 5},
            {"spread", "level_decentered", "level", "slope", "x_unobserved"},
            "slope",
        ),
        (lkj, {"num_chains": 2, "chain_method": "vectorized"}, {"factor"}, "factor[1, 0]"),
        (mixture, {}, {"weight"}, "weight"),
        (switch, {"kernel": gibbs}, {"on", "scale"}, "on"),
    ],
)
def test_a_right_model_passes_and_a_wrong_one_is_caught(build, options, ranked, culprit):
    options = options | SHORT | {"model_args": (X,)}
    right = alr.sbc.from_numpyro(build(), **options)
    study = study_of(right, right, 150)
    assert set(study["ranks"].data_vars) - {"line"} == {*ranked, "log_lik"}
    assert_passes(study)
    wrong = alr.sbc.from_numpyro(build(), simulator=build(wrong=True), **options)
    assert_caught(study_of(wrong, right, 60), culprit)


def test_the_log_likelihood_follows_masks_and_sums_over_enumerated_sites():
    truth, data = alr.sbc.from_numpyro(
        hierarchical_glm(), model_args=(X,), var_names=["line", "level", "x_unobserved"]
    ).simulate(0)
    assert (truth["level"].dims, truth["x_unobserved"].shape) == (("school",), (2,))
    passing = stats.bernoulli.logpmf(data["passed"], stats.logistic.cdf(truth["line"]))
    expected = passing[X > -0.7].sum() + stats.norm.logpdf(data["x_observed"][X < 0.7]).sum()
    assert float(truth["log_lik"]) == pytest.approx(expected, rel=1e-5)

    truth, data = alr.sbc.from_numpyro(mixture(), model_args=(X,)).simulate(0)
    weight, y = float(truth["weight"]), data["y"]
    expected = np.log((1 - weight) * stats.norm.pdf(y) + weight * stats.norm.pdf(y, 2)).sum()
    assert float(truth["log_lik"]) == pytest.approx(expected, rel=1e-5)


def test_data_clipped_to_the_end_of_its_range_does_not_fail_a_right_model():
    def model(y):
        sample("y", dist.Beta(1, sample("b", dist.LogNormal(-2.5, 1))), obs=y)

    calibration = alr.sbc.from_numpyro(model, model_args=(np.full(2, 0.5),), **SHORT)
    assert_passes(calibration.run(300, rng=1))


def test_a_scanned_series_is_simulated_from_its_own_past():
    from numpyro.contrib.control_flow import scan

    def model(y):
        rho = sample("rho", dist.Uniform(0.8, 0.9))

        def step(last, _):
            return sample("y", dist.Normal(rho * last)), None

        with handlers.condition(data={"y": jnp.asarray(y)}):
            scan(step, 0.0, None, length=len(y))

    truth, data = alr.sbc.from_numpyro(model, model_args=(np.zeros(500),)).simulate(0)
    noise = data["y"] - float(truth["rho"]) * np.append(0, data["y"][:-1])
    assert stats.kstest(noise, "norm").pvalue > 0.001
    assert float(truth["log_lik"]) == pytest.approx(stats.norm.logpdf(noise).sum(), rel=1e-4)


def test_a_simulator_reaches_the_argument_that_a_factor_reads():
    def model(y):
        numpyro.factor("likelihood", dist.Normal(sample("mu", dist.Normal())).log_prob(y).sum())

    calibration = alr.sbc.from_numpyro(model, model_args=(REAL,), simulator=normal_mean(), **SHORT)
    mean = calibration.fit({"y": np.full(4, 10.0)}, 0).posterior["mu"].mean()
    assert float(mean) == pytest.approx(8, abs=0.2)


def test_a_centred_simulator_gives_the_log_likelihood_of_a_non_centred_model():
    def centred(y):
        sample(
            "y", dist.Normal(sample("level", dist.Normal(0, sample("s", dist.HalfNormal())))), obs=y
        )

    model = handlers.reparam(centred, config={"level": infer.reparam.LocScaleReparam(0)})
    truth, data = alr.sbc.from_numpyro(model, model_args=(X,), simulator=centred).simulate(0)
    expected = stats.norm.logpdf(data["y"], float(truth["level"])).sum()
    assert float(truth["log_lik"]) == pytest.approx(expected, rel=1e-5)

    def partial(y):
        sample("y", dist.Normal(0, sample("s", dist.HalfNormal())), obs=y)

    with pytest.warns(UserWarning, match="log_lik is not ranked.*'level_decentered'"):
        alr.sbc.from_numpyro(model, model_args=(X,), simulator=partial)


def test_mean_field_svi_is_too_narrow_on_a_correlated_posterior():
    def model(y):
        sample(
            "y", dist.Normal(sample("a", dist.Normal()) + sample("b", dist.Normal()), 0.5), obs=y
        )

    calibration = alr.sbc.from_numpyro(model, model_kwargs={"y": np.zeros(5)}, method="svi")
    assert_caught(calibration.run(40, rng=1), "a", "too narrow")


def test_posterior_sbc_refits_the_exact_posterior():
    options = {"model_args": (REAL,), "posterior": exact_fit()}
    assert_posterior_sbc_is_exact(alr.sbc.from_numpyro(normal_mean(), **options))


def test_posterior_sbc_of_an_enumerated_model():
    y = np.linspace(-1, 2, 12)
    grid = np.linspace(0.0005, 0.9995, 1000)[:, None]
    density = stats.beta.pdf(grid[:, 0], 3, 3)
    density *= ((1 - grid) * stats.norm.pdf(y) + grid * stats.norm.pdf(y, 2)).prod(axis=1)
    draws = np.random.default_rng(0).choice(grid[:, 0], (2, 500), p=density / density.sum())
    options = {"model_args": (y,), "posterior": {"weight": draws}}
    assert_passes(alr.sbc.from_numpyro(mixture(), **options, **SHORT).run(150, rng=1))


def test_a_fit_is_the_users_own_call():
    options = {"num_warmup": 10, "num_samples": 10, "num_chains": 2, "chain_method": "sequential"}
    with jax.enable_x64(True):
        calibration = alr.sbc.from_numpyro(
            normal_mean(), model_args=(REAL,), max_tree_depth=2, **options
        )
        own = infer.MCMC(infer.NUTS(normal_mean(), max_tree_depth=2), progress_bar=False, **options)
        key = jax.random.PRNGKey(np.random.default_rng(1).integers(2**32))
        own.run(key, -REAL, extra_fields=["num_steps"])
    fit = calibration.fit({"y": -REAL}, 1)
    np.testing.assert_allclose(fit.posterior["mu"], own.get_samples(True)["mu"], rtol=1e-8)
    n_steps = np.asarray(own.get_extra_fields(True)["num_steps"])
    np.testing.assert_array_equal(fit.sample_stats["tree_depth"], np.where(n_steps > 1, 2, 1))
    np.testing.assert_array_equal(fit.sample_stats["reached_max_treedepth"], n_steps == 3)
    with jax.enable_x64(True):
        around = alr.sbc.from_numpyro(normal_mean(), model_args=(-REAL,), posterior=own)
    assert float(around.simulate(0)[0]["mu"]) in np.asarray(own.get_samples()["mu"])
    with pytest.raises(RuntimeError, match="no valid starting point"):
        calibration.fit({"y": REAL * np.nan}, 1)


@pytest.fixture(scope="module")
def serial():
    calibration = alr.sbc.from_numpyro(normal_mean(), model_args=(REAL,), **SHORT)
    return calibration, calibration.run(6, rng=2)


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_every_executor_gives_the_same_study(serial, kind):
    calibration, expected = serial
    with pool(kind) as executor:
        assert_same_study(calibration.run(6, executor=executor, rng=2), expected)


def factor(mu):
    numpyro.factor("culprit", -(mu**4))


def flat(mu):
    sample("culprit", dist.ImproperUniform(dist.constraints.positive, (), ()))


def masked_prior(mu):
    sample("culprit", dist.Normal().expand([2]).mask(False).to_event(1))


def subsampled(mu):
    with plate("row", 12, subsample_size=3) as rows:
        sample("culprit", dist.Normal(mu), obs=jnp.asarray(X)[rows])


def residuals(mu):
    sample("culprit", dist.Normal(), obs=X - mu)


def moving_mask(mu):
    sample("culprit", dist.Normal().mask(mu > 0), obs=1.0)


def broadcast(mu):
    sample("culprit", dist.Normal(mu * X), obs=X[:, None])


def no_sampler(mu):
    class Density(dist.Distribution):
        support = dist.constraints.real

        def log_prob(self, value):
            return -((value - mu) ** 2)

    sample("culprit", Density(), obs=X)


def invalid(mu):
    sample("culprit", dist.Normal(0, -jnp.exp(mu)), obs=X)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (factor, "factor.*simulator="),
        (flat, "flat.*simulator="),
        (masked_prior, "mask makes its prior flat"),
        (subsampled, "subsampling"),
        (residuals, "value depends on the parameters"),
        (moving_mask, "mask depends on the parameters"),
        (broadcast, r"\(12, 1\)"),
        (no_sampler, "no sampler"),
        (invalid, "invalid parameters"),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(part, cause):
    def model():
        mu = sample("mu", dist.Normal())
        part(mu)
        sample("y", dist.Normal(mu), obs=X)

    with pytest.raises(ValueError, match=f"'culprit' cannot be simulated.*{cause}"):
        alr.sbc.from_numpyro(model)


def test_bad_arguments_are_refused_at_once():
    model = normal_mean()
    for given, options, message in [
        (model, {"model_args": (None,)}, "no observed site"),
        (model, {"model_args": REAL}, "must be a tuple"),
        (model, {"model_args": (REAL,), "draws": 5}, "'draws'"),
        (model, {"model_args": (REAL,), "rng_key": 5}, "pass rng="),
        (infer.NUTS(model), {}, "kernel="),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            alr.sbc.from_numpyro(given, **options)
