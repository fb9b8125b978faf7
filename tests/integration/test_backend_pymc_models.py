"""PyMC models as people write them: simulated as they are fitted, or refused. Nothing is fitted."""

import numpy as np
import pytest
from scipy import stats

import arviz_localrhat as alr
from tests.integration.calibration import MARKS, REAL, exact_fit

pytestmark = MARKS
X = np.linspace(-1, 1, 6)


@pytest.fixture(scope="module")
def pm():
    import pymc

    return pymc


def simulations(calibration, count=300):
    truths, data = zip(*map(calibration.simulate, range(count)), strict=True)
    pooled = {name: np.array([truth[name] for truth in truths]) for name in truths[0]}
    return pooled, {name: np.array([one[name] for one in data]) for name in data[0]}


def assert_follows(values, law):
    assert stats.kstest(np.ravel(values), law.cdf).pvalue > 0.001


def normal_mean(pm, scale=1, name=""):
    with pm.Model(name) as model:
        pm.Normal("y", pm.Normal("mu", 0, scale), observed=REAL)
    return model


def test_truth_data_and_log_likelihood_belong_together(pm):
    with pm.Model(coords={"kind": ["a", "b", "c"]}) as model:
        weights = pm.Dirichlet("weights", [1, 3])
        effect = pm.ZeroSumNormal("effect", dims="kind")
        scale = pm.Truncated("scale", pm.Gamma.dist(2, 1), upper=3)
        slope = pm.Uniform("slope", 1, 2, initval=1.1)
        pm.Deterministic("doubled", 2 * effect, dims="kind")
        pm.Deterministic("log_lik", -slope)
        line = pm.Deterministic("line", slope * pm.Data("x", np.linspace(-1, 1, 20)))
        pm.Normal("y", line, scale, observed=pm.Data("seen", np.zeros(20)))
        pm.NormalMixture("mixed", weights, effect[:2], 1, observed=X)
        pm.Poisson("count", scale, observed=np.ones(3))
        pm.CustomDist(
            "custom",
            slope,
            dist=lambda mu, size: pm.math.exp(pm.Normal.dist(mu, size=size)),
            observed=np.ones(2),
        )
    calibration = alr.sbc.from_pymc(model)
    truth, data = simulations(calibration)
    assert list(truth) == ["weights", "effect", "scale", "slope", "doubled", "log_lik"]
    assert list(calibration.simulate(0)[0]["doubled"]["kind"]) == ["a", "b", "c"]
    np.testing.assert_allclose(truth["doubled"], 2 * truth["effect"])
    assert_follows(truth["weights"][:, 0], stats.beta(1, 3))
    slope, scale = truth["slope"][:, None], truth["scale"][:, None]
    line = slope * np.linspace(-1, 1, 20)
    assert_follows((data["y"] - line) / scale, stats.norm)
    components = stats.norm.pdf(data["mixed"][..., None], truth["effect"][:, None, :2])
    terms = [
        stats.norm.logpdf(data["y"], line, scale),
        np.log((components * truth["weights"][:, None]).sum(axis=-1)),
        stats.poisson.logpmf(data["count"], scale),
        stats.lognorm.logpdf(data["custom"], 1, scale=np.exp(slope)),
    ]
    np.testing.assert_allclose(truth["log_lik"], np.hstack(terms).sum(axis=1), rtol=1e-6)


def test_var_names(pm):
    with pm.Model() as model:
        line = pm.Deterministic("line", pm.Normal("a") + pm.Normal("b") * X)
        pm.Normal("y", line, observed=X)
    for var_names, expected in [("line", ["line"]), (["~a"], ["b"]), (["b", "log_lik"], ["b"])]:
        truth, _ = alr.sbc.from_pymc(model, var_names=var_names).simulate(0)
        assert list(truth) == [*expected, "log_lik"]
    with pytest.raises(KeyError, match=r"'c'.*'a', 'b', 'line'"):
        alr.sbc.from_pymc(model, var_names="c")


def test_draws_outside_the_models_support_are_drawn_again(pm):
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("scale"), observed=X)
    assert_follows(simulations(alr.sbc.from_pymc(model))[0]["scale"], stats.halfnorm)


def test_data_rounded_to_the_end_of_its_range_is_drawn_again(pm):
    with pm.Model() as model:
        pm.Beta("y", 1, pm.Uniform("b", 0, 0.2), observed=[0.5, 0.5])
    truth, data = simulations(alr.sbc.from_pymc(model))
    assert data["y"].max() < np.nextafter(1, 0)
    assert np.isfinite(truth["log_lik"]).all()


def test_a_transform_that_rules_nothing_out_is_accepted(pm):
    with pm.Model() as model:
        softplus = pm.distributions.transforms.log_exp_m1
        pm.Normal("y", 0, pm.Exponential("scale", 1, default_transform=softplus), observed=X)
    assert_follows(simulations(alr.sbc.from_pymc(model))[0]["scale"], stats.expon)


def test_named_models_and_those_of_pymc_dims(pm):
    truth, data = alr.sbc.from_pymc(normal_mean(pm, name="inner")).simulate(0)
    assert (list(truth), list(data)) == (["inner::mu", "log_lik"], ["inner::y"])
    pmd = pytest.importorskip("pymc.dims")
    with pm.Model(coords={"row": range(6)}) as model:
        level = pmd.Deterministic("level", 2 * pmd.Normal("raw", dims=("row",)))
        pmd.Normal("y", level, 1, observed=pmd.as_xtensor(X, dims=("row",)))
    calibration = alr.sbc.from_pymc(model)
    truth, data = simulations(calibration, 50)
    assert_follows(data["y"] - truth["level"], stats.norm)
    np.testing.assert_array_equal(calibration.simulate(0)[1]["y"], data["y"][0])


def flat(pm):
    pm.Normal("y", pm.Normal("fine"), pm.HalfFlat("culprit"), observed=X)


def potential(pm):
    pm.Potential("culprit", -(pm.Normal("mu") ** 4))
    pm.Normal("y", observed=X)


def transformed(choose, **options):
    def build(pm):
        transform = choose(pm.distributions.transforms)
        pm.Normal("y", pm.Normal("culprit", transform=transform, **options).sum(), observed=X)

    return build


def no_sampler(pm):
    pm.CustomDist("culprit", pm.Normal("mu"), logp=lambda y, mu: -((y - mu) ** 2), observed=X)


def icar(pm):
    pm.Normal("y", pm.ICAR("culprit", W=1 - np.eye(6, dtype=int)), observed=X)


def minibatch(pm):
    pm.Normal("culprit", pm.Normal("mu"), observed=pm.Minibatch(X, batch_size=2), total_size=6)


def broadcast(pm):
    pm.Normal("culprit", pm.Normal("mu", shape=6), observed=X[:, None])


def overflow(pm):
    pm.Poisson("culprit", pm.math.exp(pm.Normal("mu", 100)), observed=[1, 2])
    pm.Normal("y", observed=X)


def rounded(pm):
    pm.Normal("y", observed=X)
    pm.Beta("culprit", 1, pm.Uniform("b", 0, 0.01), observed=np.full(6, 0.5))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (flat, "flat.*simulator="),
        (potential, "Potential.*simulator="),
        (transformed(lambda t: t.ordered, mu=[-9, 9]), "transform 'ordered'"),
        (transformed(lambda t: t.log, mu=1), "transform 'log'"),
        (transformed(lambda t: t.Interval(-1, 2)), "transform 'interval'"),
        (transformed(lambda t: t.ZeroSumTransform([-1]), shape=3), "transform 'zerosum'"),
        (no_sampler, "drawing it fails"),
        (icar, "drawing it fails"),
        (minibatch, "total_size"),
        (broadcast, r"\(6, 1\)"),
        (overflow, "too large"),
        (rounded, "range of the floats"),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(pm, build, cause):
    with pm.Model() as model:
        build(pm)
    with pytest.raises(ValueError, match=f"'culprit' cannot be simulated.*{cause}"):
        alr.sbc.from_pymc(model)


def test_a_simulator_is_the_way_out(pm):
    with pm.Model() as model:
        pair = pm.Normal(
            "pair", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1]
        )
        pm.Normal("y", pair, observed=[0, 0])

    def simulator(rng):
        pair = np.sort(rng.normal(size=2))
        return {"pair": pair}, {"y": rng.normal(pair)}

    truth, data = simulations(alr.sbc.from_pymc(model, simulator=simulator), 5)
    expected = stats.norm.logpdf(data["y"], truth["pair"]).sum(axis=1)
    np.testing.assert_allclose(truth["log_lik"], expected)
    for wrong, message in [
        (lambda rng: ({"pair": [0, 1]}, {"z": [0, 0]}), "needs 'y'"),
        (lambda rng: ({"pair": [0, 1]}, {"y": [0, 0, 0]}), r"'y' has shape \(3,\)"),
        (lambda rng: ({"pair": 0}, {"y": [0, 0]}), r"'pair' has shape \(\)"),
        (lambda rng: {"y": [0, 0]}, "must return"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            alr.sbc.from_pymc(model, simulator=wrong)


def test_the_truth_is_judged_by_the_fitted_models_likelihood(pm):
    with pm.Model() as model:
        scale = pm.HalfNormal("scale")
        pm.Normal("y", pm.Deterministic("level", scale * pm.Normal("raw")), 2, observed=X)
    with pm.Model() as centred:
        pm.Laplace("y", pm.Normal("level", 0, pm.HalfNormal("scale")), 1, shape=6)
    truth, data = simulations(alr.sbc.from_pymc(model, simulator=centred), 5)
    assert list(truth) == ["scale", "level", "log_lik"]
    expected = stats.norm.logpdf(data["y"], truth["level"][:, None], 2).sum(axis=1)
    np.testing.assert_allclose(truth["log_lik"], expected)
    with pytest.warns(UserWarning, match="log_lik is not ranked.*'raw'"):
        partial = alr.sbc.from_pymc(model, simulator=lambda rng: ({"scale": 1.0}, {"y": X}))
    assert list(partial.simulate(0)[0]) == ["scale"]


def test_a_posterior_must_belong_to_the_model(pm):
    import xarray as xr

    model = normal_mean(pm)
    draws = xr.Dataset({"mu": (("chain", "draw"), exact_fit()["mu"])})
    other = xr.DataTree.from_dict({"posterior": draws, "observed_data": xr.Dataset({"y": -REAL})})
    for posterior, message in [
        (other, "other values of 'y'"),
        ({"nu": np.ones((2, 50))}, "needs 'mu'"),
        ({"mu": np.ones((2, 50, 3))}, r"shape \(3,\)"),
        ({"mu": np.full((2, 50), np.nan)}, "not all finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            alr.sbc.from_pymc(model, posterior=posterior)
    with pytest.raises(ValueError, match="has only 20"):
        alr.sbc.from_pymc(model, posterior=exact_fit(10)).run(21)


def test_a_replicate_that_is_drawn_again_gets_a_new_truth(pm):
    with pm.Model() as model:
        pm.Poisson("y", pm.HalfFlat("rate"), observed=[1])
    calibration = alr.sbc.from_pymc(model, posterior={"rate": np.tile([1.0, 1e30], (2, 20))})
    assert set(simulations(calibration, 20)[0]["rate"]) == {1.0}


def test_a_posterior_needs_no_prior_and_is_matched_by_label(pm):
    import xarray as xr

    with pm.Model(coords={"side": ["left", "right"]}) as model:
        pm.Normal("y", pm.Flat("mu", dims="side"), observed=[5, -5])
    values = np.random.default_rng(0).normal([-5, 5], 1, (2, 50, 2))
    fit = xr.Dataset({"mu": (("chain", "draw", "side"), values)}, {"side": ["right", "left"]})
    truth, data = simulations(alr.sbc.from_pymc(model, posterior=fit), 50)
    assert (truth["mu"][:, 0] > 0).all()
    assert_follows(data["y"] - truth["mu"], stats.norm)
    both = stats.norm.logpdf(data["y"], truth["mu"]) + stats.norm.logpdf([5, -5], truth["mu"])
    np.testing.assert_allclose(truth["log_lik"], both.sum(axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"random_seed": 1}, "pass rng="),
        ({"drawz": 1}, "no option 'drawz'"),
        ({"draws": 0}, "draws must be"),
        ({"method": "magic"}, "method must be"),
        ({"step": "metropolis"}, "step must be"),
        ({"simulator": 3}, "simulator must be"),
    ],
)
def test_bad_options_are_refused_at_once(pm, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        alr.sbc.from_pymc(normal_mean(pm), **options)
