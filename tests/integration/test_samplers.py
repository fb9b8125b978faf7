"""Real results go straight in. Each is compared with the sampler's own raw draws."""

import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr
from tests import definitions
from tests.examples import load_example

pytestmark = [pytest.mark.samplers, pytest.mark.filterwarnings("default::UserWarning")]


def assert_matches(data, raw, **options):
    found = alr.rhat_inf(data, **options)
    assert set(found) == set(raw)
    for name, draws in raw.items():
        expected = definitions.each_parameter(definitions.rhat_inf, np.asarray(draws))
        np.testing.assert_allclose(found[name], expected)


def assert_whole_fit_works(data, n_parameters, has_lp=True):
    assert len(alr.summary(data)) == n_parameters
    assert alr.diagnose(data).n_parameters == n_parameters + has_lp
    assert len(alr.plot_local_rhat(data).get_viz("figure").axes) >= n_parameters


@pytest.fixture(scope="module")
def stan_example(tmp_path_factory):
    example = load_example("sbc_cmdstanpy")
    return example, example.compile_model(tmp_path_factory.mktemp("stan"))


def test_pymc_and_its_stores(tmp_path):
    import pymc as pm

    with pm.Model(coords={"city": ["Oslo", "Lima"]}):
        pm.Normal("level", dims="city")
        pm.Poisson("count", 3)
        fit = pm.sample(
            200, tune=150, chains=2, cores=1, random_seed=1, discard_tuned_samples=False
        )
    raw = {name: fit.posterior[name].values for name in ("level", "count")}
    tree = fit if isinstance(fit, xr.DataTree) else fit.to_datatree()
    fit.to_netcdf(tmp_path / "fit.nc")
    tree.to_zarr(tmp_path / "fit.zarr")
    warmup = {name: fit.warmup_posterior[name].values for name in raw}
    lazy = xr.open_datatree(tmp_path / "fit.zarr", engine="zarr", chunks={})
    for data in (fit, tmp_path / "fit.nc", tmp_path / "fit.zarr", lazy):
        assert_matches(data, raw)
        assert_matches(data, warmup, group="warmup_posterior")
        assert_whole_fit_works(data, 3)
    assert "level[Lima]" in alr.summary(fit).index
    xr.testing.assert_identical(fit.posterior.localrhat.rhat_inf(), alr.rhat_inf(fit))


def test_cmdstanpy(stan_example, tmp_path):
    import cmdstanpy

    example, model = stan_example
    data = example.simulate(np.random.default_rng(0))[1] | {"slope_sd": 1}
    options = {"iter_warmup": 150, "iter_sampling": 200, "save_warmup": True, "seed": 1}
    fit = model.sample(data, chains=3, output_dir=tmp_path, show_progress=False, **options)
    columns = {name: fit.column_names.index(name) for name in ("slope", "sigma", "log_lik")}
    raw = {name: fit.draws()[..., column].T for name, column in columns.items()}
    for source in (fit, cmdstanpy.from_csv(tmp_path)):
        assert_matches(source, raw)
        assert_whole_fit_works(source, 3)
    warmup = {
        name: fit.draws(inc_warmup=True)[:150, :, column].T for name, column in columns.items()
    }
    assert_matches(fit, warmup, group="warmup_posterior")
    assert_matches(fit.draws_xr(), raw)
    assert (
        alr.rhat_inf_test(fit.draws_xr()).chain["slope"]
        == 1 + alr.rhat_inf_test(raw["slope"]).chain
    )
    with pytest.raises(ValueError, match="more chains than draws"):
        alr.rhat_inf(fit.draws())
    assert_matches(tmp_path, raw)


@pytest.mark.parametrize("extra_fields", [(), ("potential_energy",)])
def test_numpyro(extra_fields):
    import jax
    import numpyro

    def model():
        numpyro.sample("level", numpyro.distributions.Normal().expand([2, 3]))
        numpyro.sample("scale", numpyro.distributions.HalfNormal())

    options = {"num_warmup": 100, "num_samples": 150, "num_chains": 2, "chain_method": "vectorized"}
    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(model), progress_bar=False, **options)
    mcmc.run(jax.random.key(0), extra_fields=extra_fields)
    raw = mcmc.get_samples(group_by_chain=True)
    assert_matches(mcmc, raw)
    assert_matches(raw, raw)
    assert_whole_fit_works(mcmc, 7, has_lp=bool(extra_fields))
    with pytest.raises(ValueError, match="more chains than draws"):
        alr.rhat_inf(mcmc.get_samples())


def test_emcee(rng):
    import emcee

    sampler = emcee.EnsembleSampler(
        8, 2, lambda x, scale: -0.5 * (x / scale) @ x, args=[np.array([1, 9])]
    )
    sampler.run_mcmc(rng.normal(size=(8, 2)), 300)
    assert_matches(sampler, {f"var_{i}": sampler.get_chain()[..., i].T for i in range(2)})
    assert_whole_fit_works(sampler, 2)


def assert_catches_the_wrong_prior(right, wrong):
    assert set(alr.sbc.summary(right)["verdict"]) == {"ok"}
    assert "too narrow" in alr.sbc.summary(wrong).loc["slope", "verdict"]
    assert right["fits"].to_dataset().to_dataframe().drop(columns="error").notna().all(axis=None)


def test_the_pymc_example():
    example = load_example("sbc_pymc")
    assert_catches_the_wrong_prior(example.study(1.0), example.study(0.2))


def test_the_cmdstanpy_example(stan_example):
    example, model = stan_example
    assert_catches_the_wrong_prior(example.study(model, 1.0), example.study(model, 0.2))


def test_simuk_output():
    simuk = pytest.importorskip("simuk", reason="simuk needs Python 3.12")
    example = load_example("sbc_pymc")
    study = simuk.SBC(
        example.build_model(), num_simulations=4, sample_kwargs=dict(example.SETTINGS), seed=1
    )
    study.run_simulations()
    assert sorted(alr.sbc.summary(study.simulations, max_rank=400).index) == ["sigma", "slope"]
    ranks = study.simulations["prior_sbc"]["slope"].values[0]
    np.testing.assert_allclose(
        alr.sbc.ranks_to_pit(study.simulations, max_rank=400)["slope"], (1 + ranks) / 401
    )
