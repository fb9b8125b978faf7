"""Studies of PyMC models, on PyMC's own samplers and on nutpie."""

import importlib.util
import logging
import pickle

import arviz as az
import numpy as np
import pytest

import arviz_localrhat as alr
from tests.clusters import local_cluster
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
SHORT = {"draws": 150, "tune": 150, "chains": 1}


@pytest.fixture(scope="module")
def pm():
    import pymc

    return pymc


def normal_mean(pm):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=pm.Data("seen", REAL))
    return model


def hierarchical_glm(pm, wrong=False):
    """With coords, a covariate and two observed variables."""
    with pm.Model(coords={"school": ["Choate", "Deerfield", "Exeter"]}) as model:
        spread = pm.LogNormal("spread", -0.5, 0.3)
        level = pm.Deterministic("level", spread * pm.Normal("raw", dims="school"), dims="school")
        slope = pm.Normal("slope", 0, 4 if wrong else 1)
        line = level[np.arange(12) % 3] + slope * pm.Data("x", X)
        pm.Bernoulli("passed", logit_p=line, observed=X > 0)
        pm.Normal("score", level, 1, observed=np.zeros(3), dims="school")
    return model


def lkj(pm, wrong=False):
    with pm.Model() as model:
        scales = pm.LogNormal.dist(0, 0.3, size=2)
        factor, _, _ = pm.LKJCholeskyCov("cov", n=2, eta=0.3 if wrong else 6, sd_dist=scales)
        pm.MvNormal("y", np.zeros(2), chol=factor, observed=np.ones((3, 2)))
    return model


def discrete_and_missing(pm, wrong=False):
    with pm.Model() as model:
        count = pm.Binomial("count", 4, 0.85 if wrong else 0.4)
        x = pm.Normal("x", pm.Normal("centre"), observed=[0.5, np.nan, 1])
        pm.Normal("y", x + count, 2, observed=np.zeros(3))
    return model


@pytest.mark.parametrize(
    ("build", "sampler", "culprit"),
    [
        (hierarchical_glm, "pymc", "slope"),
        (hierarchical_glm, "nutpie", "slope"),
        (lkj, "nutpie", "cov_corr[0, 1]"),
        (discrete_and_missing, None, "count"),
    ],
)
def test_a_right_model_passes_and_a_wrong_one_is_caught(pm, build, sampler, culprit):
    right = alr.sbc.from_pymc(build(pm), nuts_sampler=sampler, **SHORT)
    assert_passes(study_of(right, right, 60))
    wrong = alr.sbc.from_pymc(build(pm), simulator=build(pm, wrong=True))
    assert_caught(study_of(wrong, right, 40), culprit)


def test_a_discrete_log_likelihood_ties_with_its_draws(pm):
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("on", 0.5) * 3.3 * X, 0.7, observed=X)
    calibration = alr.sbc.from_pymc(model, **SHORT)
    for seed in range(10):
        truth, data = calibration.simulate(seed)
        assert float(truth["log_lik"]) in calibration.fit(data, seed).posterior["log_lik"].values


def test_mean_field_advi_is_too_narrow_on_a_correlated_posterior(pm):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b"), 0.5, observed=np.zeros(5))
    optimiser = pm.adam(learning_rate=0.02)
    calibration = alr.sbc.from_pymc(
        model, method="advi", n=1500, obj_optimizer=optimiser, draws=200
    )
    study = calibration.run(40, rng=1)
    assert_caught(study, "a", "too narrow")
    # The exact sd is 0.72; the best mean-field one is that of `a` given `b`.
    assert float(study["estimates"]["a"].sel(stat="sd").mean()) == pytest.approx(21**-0.5, rel=0.15)
    assert_same_study(calibration.run(2, rng=1), calibration.run(2, rng=1))


@pytest.mark.parametrize("sampler", ["pymc", "nutpie"])
def test_posterior_sbc_refits_the_exact_posterior(pm, sampler):
    options = {"draws": 700, "tune": 150, "chains": 1, "nuts_sampler": sampler}
    calibration = alr.sbc.from_pymc(normal_mean(pm), posterior=exact_fit(), **options)
    assert_posterior_sbc_is_exact(calibration, 40)


@pytest.mark.parametrize(
    "choose",
    [
        lambda pm: {},
        lambda pm: {"nuts_sampler": "pymc", "target_accept": 0.9, "initvals": {"mu": 1.0}},
        lambda pm: {"step": pm.Metropolis(scaling=0.3, tune_interval=10)},
        lambda pm: {"nuts_sampler": "pymc", "init": "jitter+adapt_diag_grad"},
    ],
    ids=["default", "nuts", "step", "rare-init"],
)
def test_a_fit_is_the_users_own_call_whatever_ran_before(pm, choose):
    with normal_mean(pm) as model:
        options = {"draws": 30, "tune": 40, "chains": 2, "cores": 1} | choose(pm)
        calibration = alr.sbc.from_pymc(model, **options)
        calibration.fit({"y": REAL * 9}, 0)
        fit = calibration.fit({"y": -REAL}, 1)
        np.testing.assert_array_equal(model["seen"].get_value(), REAL)
        assert list(model.named_vars) == ["mu", "seen", "y"]
        pm.set_data({"seen": -REAL})
        seed = int(np.random.default_rng(1).integers(2**30))
        own = pm.sample(random_seed=seed, compute_convergence_checks=False, **options)
    np.testing.assert_allclose(fit.posterior["mu"], own.posterior["mu"], rtol=1e-6)


def test_without_nutpie_pymcs_own_nuts_runs(pm, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *a: None if name == "nutpie" else find_spec(name, *a),
    )
    default, own = (
        alr.sbc.from_pymc(normal_mean(pm), nuts_sampler=sampler, **SHORT).fit({"y": REAL}, 0)
        for sampler in (None, "pymc")
    )
    np.testing.assert_array_equal(default.posterior["mu"], own.posterior["mu"])


def test_a_simulator_reaches_the_data_of_a_potential(pm):
    with pm.Model() as model:
        mu, seen = pm.Normal("mu"), pm.Data("seen", np.zeros(4))
        pm.Normal("y", mu, observed=seen)
        pm.Potential("again", pm.logp(pm.Normal.dist(mu), seen))
    calibration = alr.sbc.from_pymc(model, simulator=normal_mean(pm), **SHORT)
    mean = calibration.fit({"y": np.full(4, 9.0)}, 0).posterior["mu"].mean()
    assert float(mean) == pytest.approx(8, abs=0.2)


@pytest.fixture(scope="module", params=["pymc", "nutpie"])
def serial(request, pm):
    calibration = alr.sbc.from_pymc(normal_mean(pm), nuts_sampler=request.param, **SHORT)
    return calibration, calibration.run(6, rng=2)


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_every_executor_gives_the_same_study(serial, kind):
    calibration, expected = serial
    with pool(kind) as executor:
        assert_same_study(calibration.run(6, executor=executor, rng=2), expected)


def test_a_dask_cluster_gives_the_same_study(serial):

    calibration, expected = serial
    with local_cluster() as client:
        assert_same_study(calibration.run(6, executor=client.get_executor(), rng=2), expected)


def test_a_study_resumes_replays_and_says_nothing(serial, tmp_path, capfd, caplog):
    calibration, expected = serial
    caplog.set_level(logging.DEBUG, "pymc")
    calibration.run(3, checkpoint=tmp_path, progressbar=False, rng=2)
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    copy = pickle.loads(pickle.dumps(calibration))
    assert_same_study(copy.run(6, checkpoint=tmp_path), expected)
    again = calibration.replay(expected, 4)
    assert float(again.truth["mu"]) == float(expected["truth"]["mu"][4])
    mean = float(expected["estimates"]["mu"].sel(sim=4, stat="mean"))
    assert az.summary(again.fit, kind="stats").loc["mu", "mean"] == pytest.approx(mean, abs=0.01)
    assert alr.diagnose(again.fit).n_draws == SHORT["draws"]
    assert (expected["fits"]["divergences"] == 0).all()
