"""Studies of Bambi models."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import arviz_localrhat as alr
from tests.integration.calibration import MARKS, assert_caught, assert_passes, study_of

pytestmark = MARKS
GROUP = np.arange(18) % 3
DATA = pd.DataFrame(
    {
        "age": np.linspace(40, 60, 18),
        "clinic": np.array(["north", "south", "west"])[GROUP],
        "kind": np.repeat(["a", "b", "c"], 6),
        "y": np.random.default_rng(0).normal(size=18),
        "count": np.arange(18) % 4,
        "trials": 5,
        "exposure": np.linspace(0, 1, 18),
    }
)


@pytest.fixture(scope="module")
def bmb():
    import bambi

    return bambi


def clinics(bmb, slope=0.0):
    priors = {
        "age": bmb.Prior("Normal", mu=slope, sigma=0.05),
        "sigma": bmb.Prior("LogNormal", mu=0.5, sigma=0.2),
        "1|clinic": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("LogNormal", mu=-1, sigma=0.3)),
    }
    return bmb.Model("y ~ age + (1|clinic)", DATA, priors=priors)


def assert_log_lik_is_that_of_the_reported_parameters(values, *responses):
    line = values["Intercept"].item() + values["age"].item() * DATA["age"]
    line += values["1|clinic"].values[GROUP]
    expected = stats.norm.logpdf(responses, line, values["sigma"].item()).sum()
    assert values["log_lik"].item() == pytest.approx(expected)


def test_group_effects_and_an_uncentred_predictor(bmb):
    model = clinics(bmb)
    right = alr.sbc.from_bambi(model, draws=200, tune=200, chains=1, inference_method="nutpie")
    assert not model.built
    truth, data = right.simulate(0)
    assert set(truth) == {"Intercept", "age", "sigma", "1|clinic", "1|clinic_sigma", "log_lik"}
    assert_log_lik_is_that_of_the_reported_parameters(truth, data["y"])
    draw = right.fit(data, 0).posterior.isel(chain=0, draw=7)
    assert_log_lik_is_that_of_the_reported_parameters(draw, data["y"])
    study = study_of(right, right, 60)
    assert_passes(study)
    assert "1|clinic[north]" in alr.sbc.summary(study).index
    wrong = alr.sbc.from_bambi(model, simulator=clinics(bmb, slope=0.15))
    assert_caught(study_of(wrong, right, 40), "age", "too low")

    function = alr.sbc.from_bambi(model, simulator=lambda rng: (truth, data))
    assert_log_lik_is_that_of_the_reported_parameters(function.simulate(0)[0], data["y"])


def test_truths_come_from_bambis_own_fit(bmb):
    model = clinics(bmb)
    model.set_alias({"sigma": "noise"})
    fit = model.fit(30, 30, chains=1, random_seed=0, progressbar=False)
    truth, data = alr.sbc.from_bambi(model, posterior=fit).simulate(0)
    [index] = set(np.flatnonzero(np.isclose(fit.posterior["age"], truth["age"], rtol=1e-12))[:1])
    for name in ("Intercept", "1|clinic", "noise"):
        np.testing.assert_allclose(truth[name], fit.posterior[name][0, index])
    assert_log_lik_is_that_of_the_reported_parameters(
        truth.rename(noise="sigma"), data["y"], DATA["y"]
    )
    assert "Intercept_centered" not in model.backend.model.named_vars


def test_families_and_offsets(bmb):
    def simulate(formula, family):
        truth, data = alr.sbc.from_bambi(bmb.Model(formula, DATA, family=family)).simulate(3)
        [response] = data.values()
        return {name: truth[name].values for name in truth}, response

    truth, counts = simulate("count ~ age + kind + offset(exposure)", "poisson")
    line = truth["Intercept"] + truth["age"] * DATA["age"] + np.repeat([0, *truth["kind"]], 6)
    expected = stats.poisson.logpmf(counts, np.exp(line + DATA["exposure"])).sum()
    assert truth["log_lik"] == pytest.approx(expected)

    truth, counts = simulate("p(count, trials) ~ I(age * 0.1)", "binomial")
    chance = special.expit(truth["Intercept"] + truth["I(age * 0.1)"] * DATA["age"] / 10)
    assert truth["log_lik"] == pytest.approx(stats.binom.logpmf(counts, 5, chance).sum())

    truth, choices = simulate("clinic ~ age + kind", "categorical")
    lines = truth["Intercept"] + np.outer(DATA["age"], truth["age"])
    lines += np.repeat([[0, 0], *truth["kind"]], 6, axis=0)
    chances = special.log_softmax(np.column_stack([np.zeros(18), lines]), axis=1)
    assert truth["log_lik"] == pytest.approx(chances[np.arange(18), choices].sum())

    truth, y = simulate(bmb.Formula("y ~ age", "sigma ~ exposure"), "gaussian")
    scale = np.exp(truth["sigma_Intercept"] + truth["sigma_exposure"] * DATA["exposure"])
    expected = stats.norm.logpdf(y, truth["Intercept"] + truth["age"] * DATA["age"], scale).sum()
    assert truth["log_lik"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:The intercept is omitted")
def test_what_cannot_be_simulated_is_refused_by_name(bmb):
    for model, message in [
        (bmb.Model("weighted(y, trials) ~ age", DATA), r"'weighted\(y, trials\)' cannot.*weights"),
        (bmb.Model("kind ~ age", DATA, family="cumulative"), "'threshold' cannot.*ordered"),
        (bmb.Model("y ~ age", DATA, priors={"age": bmb.Prior("Flat")}), "'age' cannot.*flat"),
        (bmb.Model("y ~ age", DATA, potentials=[("age", lambda b: -b * b)]), "'pot_0' cannot"),
    ]:
        with pytest.raises(ValueError, match=message):
            alr.sbc.from_bambi(model)
