"""Studies of Stan models."""

import json
import logging

import numpy as np
import pytest
from scipy import stats

import arviz_localrhat as alr
from tests.integration.calibration import (
    MARKS,
    assert_caught,
    assert_passes,
    assert_same_study,
    pool,
)

pytestmark = MARKS
SHORT = {"chains": 1, "iter_warmup": 200, "iter_sampling": 200}
DATA = {"N": 6, "group": [1, 2, 3, 1, 2, 3], "scale": 1.0, "y": [0] * 6}
MODEL = """
data { int N; array[N] int group; real scale; array[N] int<lower=0> y; }
parameters { real mu; vector[3] raw; }
transformed parameters { vector[3] level = mu + 0.5 * raw; }
model { mu ~ normal(0, scale); raw ~ std_normal(); y ~ poisson_log(level[group]); }
generated quantities {
  vector[N] log_lik;
  for (n in 1:N) log_lik[n] = poisson_log_lpmf(y[n] | level[group[n]]);
}
"""
SIMULATOR = """
data { int N; array[N] int group; }
generated quantities {
  real mu = std_normal_rng();
  vector[3] level = to_vector(normal_rng(rep_vector(mu, 3), 0.5));
  array[N] int y = poisson_log_rng(level[group]);
  real log_lik = poisson_log_lpmf(y | level[group]);
}
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    import cmdstanpy

    folder = tmp_path_factory.mktemp("stan")
    (folder / "model.stan").write_text(MODEL)
    (folder / "simulator.stan").write_text(SIMULATOR)
    return cmdstanpy.CmdStanModel(stan_file=folder / "model.stan"), folder / "simulator.stan"


def simulate(rng):
    mu = rng.normal()
    level = rng.normal(mu, 0.5, 3)
    return {"mu": mu, "level": level}, {"y": rng.poisson(np.exp(np.tile(level, 2)))}


def test_a_right_model_passes_and_a_wrong_one_is_caught(programs, tmp_path, capfd, caplog):
    (tmp_path / "data.json").write_text(json.dumps(DATA))
    caplog.set_level(logging.DEBUG, "cmdstanpy")
    right = alr.sbc.from_cmdstanpy(*programs, data=tmp_path / "data.json", **SHORT)
    study = right.run(60, progressbar=False, rng=1)
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    assert list(study["ranks"].data_vars) == ["mu", "level", "log_lik"]
    assert_passes(study)
    again = right.replay(study, 3)
    rates = np.exp(np.tile(again.fit.posterior["level"], 2))
    expected = stats.poisson.logpmf(again.data["y"], rates).sum(axis=-1)
    np.testing.assert_allclose(again.fit.posterior["log_lik"], expected)
    assert not again.fit.sample_stats["diverging"].any()
    wrong = alr.sbc.from_cmdstanpy(programs[0], simulate, data=DATA | {"scale": 0.1}, **SHORT)
    assert_caught(wrong.run(40, rng=1), "mu", "too narrow")


@pytest.mark.parametrize("kind", ["threads", "spawn"])
def test_every_executor_gives_the_same_study(programs, kind):
    calibration = alr.sbc.from_cmdstanpy(*programs, data=DATA, **SHORT)
    with pool(kind) as executor:
        assert_same_study(calibration.run(4, executor=executor, rng=2), calibration.run(4, rng=2))


@pytest.mark.parametrize("method", ["advi", "pathfinder", "laplace"])
def test_approximations_are_one_chain(programs, method):
    calibration = alr.sbc.from_cmdstanpy(programs[0], simulate, data=DATA, method=method, draws=300)
    level = calibration.fit({"y": [3, 20, 60, 3, 20, 60]}, 0).posterior["level"]
    assert level.shape == (1, 300, 3)
    np.testing.assert_allclose(level.mean(("chain", "draw")), np.log([4.5, 20, 60]), atol=0.4)


def test_what_cannot_work_is_refused_by_name(programs):
    model = programs[0]
    for simulator, options, message in [
        (model, {}, "'mu' cannot be simulated.*parameter"),
        (lambda rng: ({"mu": 0}, {"y_sim": [0] * 6}), {}, "none of the model's data"),
        (lambda rng: ({"mu": 0}, {"N": 6, "y_sim": [0] * 6}), {}, "'y_sim'"),
        (lambda rng: ({"nu": 0}, {"y": [0] * 6}), {}, "'nu'"),
        (simulate, {"var_names": "raw"}, "'raw'"),
        (simulate, {"seed": 1}, "pass rng="),
        (simulate, {"draws": 1}, "no option 'draws'"),
        (3, {}, "simulator must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            alr.sbc.from_cmdstanpy(model, simulator, data=DATA, **options)
