"""One real fit gives the same answers in every form that can hold it."""

import shutil
import sys

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_localrhat as alr
from arviz_localrhat._data.fit import read_fit
from tests import definitions

pytestmark = [pytest.mark.samplers, pytest.mark.filterwarnings("default::UserWarning")]

FUNNEL = """
data { int<lower=0, upper=1> centered; }
parameters { real mu; real<lower=0> tau; vector[3] theta; }
model {
  mu ~ normal(0, 5);
  tau ~ normal(0, 2);
  theta ~ normal(mu, centered ? tau : 1);
}
generated quantities {
  matrix[2, 3] grid = [theta', 10 + 2 * theta'];
  vector[2] log_lik = -square(theta[1:2]);
  complex z = to_complex(mu, tau);
  tuple(real, vector[2]) pair = (mu + 1, theta[2:3]);
  array[2] tuple(real, tuple(real, vector[2])) deep =
    {(mu, (tau, theta[1:2])), (-mu, (-tau, theta[2:3]))};
}
"""
PLAIN = ["mu", "tau", "theta", "grid", "log_lik"]


def rhat_by_definition(draws):
    return definitions.each_parameter(definitions.rhat_inf, np.asarray(draws))


def csv_files(fit):
    # CmdStanPy 1 keeps them in its run set.
    return getattr(fit, "runset", fit).csv_files


def chain_first(fit, name):
    draws = read_fit(fit, var_names=name).draws
    return np.moveaxis(draws.core_last(name), (-2, -1), (0, 1))


@pytest.fixture(scope="module")
def stan_model(tmp_path_factory):
    import cmdstanpy

    program = tmp_path_factory.mktemp("model") / "funnel.stan"
    program.write_text(FUNNEL)
    return cmdstanpy.CmdStanModel(stan_file=program)


@pytest.fixture(scope="module")
def stan_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("output")


@pytest.fixture(scope="module")
def stan_fit(stan_model, stan_folder):
    options = {"iter_warmup": 200, "iter_sampling": 300, "save_warmup": True, "max_treedepth": 4}
    return stan_model.sample(
        {"centered": 1}, seed=3, output_dir=stan_folder, show_progress=False, **options
    )


@pytest.fixture(scope="module")
def stan_forms(stan_fit, stan_folder, tmp_path_factory):
    table = stan_fit.draws_pd()
    stores = tmp_path_factory.mktemp("stores")
    stats = stan_fit.draws_pd(["lp__", "divergent__", "energy__", "treedepth__"])
    stats.columns = ["lp", "diverging", "energy", "tree_depth"]
    tree = xr.DataTree.from_dict(
        {
            "posterior": stan_fit.draws_xr(PLAIN),
            "sample_stats": xr.Dataset(
                {
                    name: (("chain", "draw"), v.to_numpy().reshape(4, -1))
                    for name, v in stats.items()
                },
                attrs={"max_depth": 4},
            ),
        }
    )
    tree.to_netcdf(stores / "fit.nc")
    tree.to_zarr(stores / "fit.zarr")
    r_names = {"chain__": ".chain", "iter__": ".iteration", "draw__": ".draw"}
    return {
        "folder": stan_folder,
        "pattern": str(stan_folder / "*.csv"),
        "every file": stan_folder / "*",
        "list": csv_files(stan_fit)[::-1],
        "table": table,
        "shuffled": table.sample(frac=1, random_state=0),
        "R": table.rename(columns=r_names),
        "netCDF": stores / "fit.nc",
        "Zarr": stores / "fit.zarr",
    }


def test_a_stan_fit_is_the_same_in_every_form(stan_fit, stan_forms):
    fit, report = read_fit(stan_fit, var_names=PLAIN), alr.diagnose(stan_fit, var_names=PLAIN)
    columns = stan_fit.draws_pd()
    assert fit.stats["diverging"].sum() == columns["divergent__"].sum() > 0
    assert fit.stats["at_depth_limit"].sum() == (columns["treedepth__"] == 4).sum() > 0
    assert not report.ok
    raw = stan_fit.draws_xr(PLAIN)
    expected = np.sort(np.concatenate([np.ravel(rhat_by_definition(v)) for v in raw.values()]))
    for name, form in stan_forms.items():
        rhat = alr.rhat_inf(form, var_names=PLAIN)
        np.testing.assert_allclose(
            np.sort(np.hstack([np.ravel(v) for v in rhat.values()])), expected
        )
        stats = read_fit(form, var_names=PLAIN).stats
        # A table does not know the limit of the depth.
        assert fit.stats.keys() - stats.keys() == (
            {"at_depth_limit"} if isinstance(form, pd.DataFrame) else set()
        ), name
        for key, values in stats.items():
            np.testing.assert_array_equal(values, fit.stats[key], err_msg=f"{name}: {key}")
        other = alr.diagnose(form, var_names=PLAIN)
        assert other.ok == report.ok
        assert sorted(other.flagged["reason"]) == sorted(report.flagged["reason"]), name


def test_stan_tuples_are_read_and_complex_numbers_skipped(stan_fit):
    with pytest.warns(UserWarning, match="'z'.*complex"):
        fit = read_fit(stan_fit)
    assert list(fit.skipped) == ["z"]
    assert fit.draws.names == [*PLAIN, "pair.1", "pair.2", "deep.1", "deep.2.1", "deep.2.2"]
    raw = stan_fit.draws_xr(PLAIN)
    mu, tau, theta = (raw[name].values for name in ("mu", "tau", "theta"))
    expected = {
        "grid": raw["grid"].values,
        "pair.1": mu + 1,
        "pair.2": theta[..., 1:],
        "deep.1": np.stack([mu, -mu], -1),
        "deep.2.1": np.stack([tau, -tau], -1),
        "deep.2.2": np.stack([theta[..., :2], theta[..., 1:]], -2),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(chain_first(stan_fit, name), values, atol=1e-4, err_msg=name)


def test_stan_groups(stan_fit):
    found = alr.rhat_inf(stan_fit, group="log_likelihood")
    xr.testing.assert_identical(found, alr.rhat_inf(stan_fit, var_names="log_lik"))
    warmup = read_fit(stan_fit, "warmup_posterior", "mu")
    columns = stan_fit.draws(inc_warmup=True)[:200].T
    np.testing.assert_array_equal(warmup.draws.core_last("mu"), columns[7])
    np.testing.assert_array_equal(warmup.stats["lp"], columns[0])
    lp = alr.rhat_inf(stan_fit, group="sample_stats", var_names="lp")["lp"]
    assert lp == pytest.approx(rhat_by_definition(stan_fit.draws()[..., 0].T))


def test_some_of_the_csv_files(stan_fit):
    found = alr.rhat_inf(csv_files(stan_fit)[1:3], var_names="mu")["mu"]
    assert found == pytest.approx(rhat_by_definition(stan_fit.draws_xr("mu")["mu"][1:3]))


def test_chains_that_one_process_wrote(stan_model, tmp_path):
    options = {"iter_sampling": 50, "force_one_process_per_chain": False, "show_progress": False}
    fit = stan_model.sample({"centered": 0}, chains=3, seed=1, output_dir=tmp_path, **options)
    for form in (tmp_path, tmp_path / "*.csv", csv_files(fit)):
        np.testing.assert_array_equal(chain_first(form, "mu"), fit.draws_xr("mu")["mu"])


def test_damaged_stan_folders(stan_fit, stan_folder, tmp_path):
    folder = shutil.copytree(stan_folder, tmp_path / "copy")
    last = max(folder.glob("*.csv"))
    last.write_text("".join(last.read_text().splitlines(keepends=True)[:-100]))
    with pytest.raises(ValueError, match=r"(?s)Cannot read .* as one fit.*finished"):
        alr.diagnose(folder)
    if settings := sorted(folder.glob("*_config.json")):
        settings[-1].unlink()
        with pytest.raises(ValueError, match=f"{last.name}.*did not read it"):
            alr.diagnose(folder)


def test_a_header_with_spaces_is_refused(stan_fit, stan_folder, tmp_path):
    folder = shutil.copytree(stan_folder, tmp_path / "copy")
    for path in folder.glob("*.csv"):
        path.write_text(path.read_text().replace(",divergent__,", ",divergent__ ,"))
    with pytest.raises(ValueError, match="as CmdStan wrote them"):
        alr.diagnose(folder)


def test_the_advice_for_csv_files_without_settings_works(stan_model, tmp_path):
    fit = stan_model.sample({"centered": 0}, iter_sampling=50, seed=1, show_progress=False)
    tables = [pd.read_csv(path, comment="#") for path in csv_files(fit)]
    np.testing.assert_allclose(chain_first(tables, "mu"), fit.draws_xr("mu")["mu"])
    assert "diverging" in read_fit(tables).stats


@pytest.mark.parametrize("method", ["variational", "pathfinder", "laplace_sample"])
def test_stan_approximations_are_one_chain(stan_model, method, tmp_path):
    options = {"require_converged": False} if method == "variational" else {}
    run = getattr(stan_model, method)
    fit = run(data={"centered": 0}, seed=1, draws=200, output_dir=tmp_path, **options)
    theta = fit.stan_variable("theta", **({"mean": False} if options else {}))
    assert theta.shape == (200, 3)
    for form in (fit, tmp_path):
        np.testing.assert_array_equal(chain_first(form, "theta"), theta[None])
    truth = np.array([-1.0, 0.0, 2.0])
    study = alr.sbc.run(
        lambda rng: ({"theta": truth}, None), lambda *_: fit, 2, thin=1, progressbar=False
    )
    np.testing.assert_array_equal(study["ranks"]["theta"][0], (theta < truth).sum(0))


def test_the_optimizer_has_no_draws(stan_model):
    with pytest.raises(ValueError, match=r"optimizer.*no draws"):
        alr.diagnose(stan_model.optimize({"centered": 0}, seed=1, jacobian=True))


def test_csv_files_without_cmdstanpy(stan_fit, stan_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "cmdstanpy", None)
    with pytest.raises(ImportError, match="pip install cmdstanpy"):
        alr.diagnose(stan_folder)


def run_numpyro(kernel, fields=(), **options):
    import jax
    import numpyro

    sizes = {"num_warmup": 100, "num_samples": 120, "num_chains": 2, "chain_method": "vectorized"}
    mcmc = numpyro.infer.MCMC(kernel, progress_bar=False, **sizes)
    with pytest.raises(ValueError, match="no draws yet"):
        alr.diagnose(mcmc)
    mcmc.run(jax.random.key(0), extra_fields=fields, **options)
    return mcmc


def test_numpyro_plates_and_statistics():
    import numpyro
    from numpyro.distributions import Normal

    def model(y):
        with numpyro.plate("city", 3):
            level = numpyro.sample("level", Normal())
            numpyro.deterministic("total", level.sum())
            numpyro.deterministic("ends", level[::2])
            numpyro.sample("y", Normal(level), obs=y)

    y = np.arange(3.0)
    fields = ("potential_energy", "energy", "num_steps")
    mcmc = run_numpyro(numpyro.infer.NUTS(model, max_tree_depth=(10, 3)), fields, y=y)
    raw, extra = mcmc.get_samples(group_by_chain=True), mcmc.get_extra_fields(group_by_chain=True)
    found = alr.rhat_inf(mcmc)
    dims = {name: variable.dims for name, variable in found.items()}
    assert dims == {"level": ("city",), "total": (), "ends": ("ends_dim_0",)}
    for name, draws in raw.items():
        np.testing.assert_allclose(found[name], rhat_by_definition(draws))
    stats = read_fit(mcmc).stats
    terms = Normal(raw["level"]).log_prob(y)
    np.testing.assert_allclose(
        stats["lp"], (Normal().log_prob(raw["level"]) + terms).sum(-1), atol=1e-4
    )
    np.testing.assert_array_equal(stats["at_depth_limit"], extra["num_steps"] >= 4)
    assert 0 < stats["at_depth_limit"].mean() < 1
    assert set(stats) == {"lp", "diverging", "energy", "tree_depth", "at_depth_limit"}
    found = alr.rhat_inf(mcmc, group="log_likelihood")
    np.testing.assert_allclose(found["y"], rhat_by_definition(terms))


def test_numpyro_with_nested_parameters():
    import numpyro

    def potential(state):
        return (state["a"] ** 2 + (state["layer"]["w"] ** 2).sum()) / 2

    start = {"a": np.zeros(2), "layer": {"w": np.ones((2, 3))}}
    mcmc = run_numpyro(numpyro.infer.NUTS(potential_fn=potential), init_params=start)
    raw = mcmc.get_samples(group_by_chain=True)
    for form in (mcmc, raw):
        np.testing.assert_allclose(
            alr.rhat_inf(form)["layer.w"], rhat_by_definition(raw["layer"]["w"])
        )


def test_jax_arrays_of_half_precision(rng):
    import jax.numpy as jnp

    draws = jnp.asarray(rng.normal(size=(3, 40)), jnp.bfloat16)
    assert alr.rhat_inf(draws) == pytest.approx(rhat_by_definition(draws.astype(jnp.float32)))


def test_emcee_names_ragged_arguments_and_backends(rng, tmp_path):
    import emcee

    def log_prob(p, ragged):
        return -0.5 * (p["slope"] ** 2 + p["noise"] @ p["noise"])

    backend = emcee.backends.HDFBackend(tmp_path / "run.h5")
    options = {"args": [[[1], [2, 3]]], "parameter_names": {"noise": [0, 2], "slope": 1}}
    sampler = emcee.EnsembleSampler(40, 3, log_prob, backend=backend, **options)
    with pytest.raises(ValueError, match="no stored draws"):
        alr.diagnose(sampler)
    sampler.run_mcmc(rng.normal(size=(40, 3)), 30)
    expected = rhat_by_definition(sampler.get_chain().swapaxes(0, 1))
    found = alr.rhat_inf(sampler)
    np.testing.assert_allclose([found["noise"][0], found["slope"], found["noise"][1]], expected)
    reopened = emcee.backends.HDFBackend(tmp_path / "run.h5", read_only=True)
    np.testing.assert_allclose(alr.rhat_inf(reopened).to_dataarray(), expected)
    np.testing.assert_array_equal(read_fit(reopened).stats["lp"], sampler.get_log_prob().T)


@pytest.mark.parametrize("sampler", ["pymc", "nutpie", "numpyro"])
def test_the_statistics_of_each_pymc_sampler(sampler):
    import pymc as pm

    with pm.Model():
        pm.Normal("x", shape=3)
        fit = pm.sample(
            150, tune=100, chains=2, cores=1, random_seed=1, nuts_sampler=sampler, progressbar=False
        )
    stats = read_fit(fit).stats
    assert set(stats) | {"at_depth_limit"} == {
        *("lp", "diverging", "energy", "tree_depth", "at_depth_limit")
    }
    assert "at_depth_limit" in stats or sampler == "numpyro"
    lp = -0.5 * (fit.posterior["x"].values ** 2 + np.log(2 * np.pi)).sum(-1)
    np.testing.assert_allclose(stats["lp"], lp, atol=1e-4)


def test_two_nuts_steps():
    import pymc as pm

    with pm.Model():
        a, b = pm.Normal("a"), pm.Normal("b")
        steps = [pm.NUTS([a], max_treedepth=1), pm.NUTS([b])]
        fit = pm.sample(100, tune=100, chains=2, cores=1, random_seed=1, step=steps)
    stats = read_fit(fit).stats
    assert stats["energy"].shape == (2, 100, 2)
    np.testing.assert_array_equal(stats["tree_depth"], fit.sample_stats["tree_depth"].max(axis=2))
    assert stats["at_depth_limit"].any()
    assert stats["lp"].shape == stats["diverging"].shape == (2, 100)


def test_bambi(rng):
    import bambi

    data = pd.DataFrame({"y": rng.normal(size=30), "city": ["Oslo", "Lima", "Rome"] * 10})
    fit = bambi.Model("y ~ (1 | city)", data).fit(150, 150, chains=2, cores=1, random_seed=1)
    found = alr.rhat_inf(fit, var_names=["1|city[Oslo]", "sigma"])
    expected = rhat_by_definition(fit.posterior["1|city"].sel(city__factor_dim="Oslo"))
    assert found["1|city[Oslo]"] == pytest.approx(expected)
    assert read_fit(fit).stats["diverging"].sum() == fit.sample_stats["diverging"].sum()


@pytest.mark.skipif(not az.__version__.startswith("0."), reason="ArviZ 1 has no to_dataframe")
def test_the_table_of_an_inference_data(eight_schools):
    table = eight_schools.to_dataframe(groups=["posterior", "sample_stats"])
    fit = read_fit(table)
    assert fit.draws.n_parameters == 10
    np.testing.assert_array_equal(fit.stats["lp"], eight_schools.sample_stats["lp"])
