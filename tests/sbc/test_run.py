import gc
import multiprocessing
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_localrhat as alr
from arviz_localrhat import sbc
from arviz_localrhat._data.fit import read_fit
from tests.chains import as_fit, autoregressive, labelled
from tests.clusters import local_cluster
from tests.sbc.toy_model import fit, fragile_fit, log_likelihood, prior_fit, simulate


def test_groups_hold_what_the_fits_gave():
    truths, fits = [], []

    def recorded_simulate(rng):
        truth, y = simulate(rng)
        truths.append(truth)
        return truth, y

    def recorded_fit(y, rng):
        fits.append(labelled(**fit(y, rng)))
        diverging = np.arange(100).reshape(2, 50) < len(fits)
        return as_fit(posterior=fits[-1], sample_stats=labelled(diverging=diverging))

    study = sbc.run(recorded_simulate, recorded_fit, 8, rng=0)
    xr.testing.assert_equal(study["ranks"].to_dataset().drop_vars("sim"), sbc.ranks(truths, fits))
    np.testing.assert_array_equal(study["truth"]["effects"], [truth["effects"] for truth in truths])
    effects = fits[3]["effects"].values.reshape(100, 2)
    expected = [
        effects.mean(0),
        effects.std(0, ddof=1),
        *np.quantile(effects, [0.05, 0.95], axis=0),
    ]
    found = study["estimates"]["effects"].sel(sim=3, stat=["mean", "sd", "ci_low", "ci_high"])
    np.testing.assert_allclose(found.T, expected)
    np.testing.assert_array_equal(study["fits"]["divergences"], np.arange(1, 9))
    assert study["fits"]["rhat_inf"][3] == max(v.max() for v in alr.rhat_inf(fits[3]).values())
    assert study["fits"]["min_ess"][3] == min(v.min() for v in alr.local_ess(fits[3]).values())


def test_every_executor_gives_the_same_study():
    options = {"quantities": log_likelihood, "rng": 3}
    expected = sbc.run(simulate, fit, 12, **options)
    assert not expected.equals(sbc.run(simulate, fit, 12, quantities=log_likelihood, rng=4))
    with (
        ThreadPoolExecutor(3) as threads,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes,
        local_cluster() as client,
    ):
        for executor in (threads, processes, client.get_executor()):
            xr.testing.assert_identical(
                sbc.run(simulate, fit, 12, executor=executor, **options), expected
            )


def test_returning_the_prior_fails_only_on_the_log_likelihood():
    verdicts = sbc.summary(sbc.run(simulate, prior_fit, 200, quantities=log_likelihood, rng=0))[
        "verdict"
    ]
    assert (verdicts != "ok").to_dict() == {
        "mu": False,
        "effects[0]": False,
        "effects[1]": False,
        "log_lik": True,
    }
    correct = sbc.run(simulate, fit, 200, quantities=log_likelihood, rng=0)
    assert set(sbc.summary(correct)["verdict"]) == {"ok"}


def test_ties_and_autocorrelation():
    def simulate_coin(rng):
        return {"coin": rng.random() < 0.3, "slow": rng.normal()}, None

    def fit_coin(_, rng):
        return {"coin": rng.random((2, 400)) < 0.3, "slow": autoregressive(rng, (2, 400), 0.9)}

    study = sbc.run(simulate_coin, fit_coin, 300, rng=0)
    table = sbc.summary(study)
    assert 15 < table.loc["slow", "n_draws"] < 80
    assert table.loc["coin", "n_draws"] == 800
    assert set(table["verdict"]) == {"ok"}
    assert sbc.run(simulate_coin, fit_coin, 2, thin=8)["ranks"]["max_rank"] == 100


@pytest.mark.parametrize("labelled_truth", [True, False])
def test_labels_are_matched_in_every_simulation(labelled_truth):
    values = xr.DataArray([10.0, 20.0], {"city": ["Oslo", "Lima"]})

    def simulate_cities(rng):
        order = rng.permutation(2)
        truth = xr.Dataset({"level": values[order]}) if labelled_truth else {"level": values.values}
        return truth, order

    def fit_cities(order, rng):
        draws = values + xr.DataArray([[-1.0, 1, 1, 1]] * 2, dims=["chain", "draw"])
        return (draws[order[::-1]] if labelled_truth else draws).to_dataset(name="level")

    def total(params, _):
        return {"total": params["level"].sum("city" if labelled_truth else -1)}

    study = sbc.run(simulate_cities, fit_cities, 6, quantities=total, rng=0, thin=1)
    assert (study["truth"]["level"] == values).all()
    assert (study["estimates"]["level"].sel(stat="mean") == values + 0.5).all()
    assert (study["ranks"].to_dataset().to_dataarray() == 2).all()


def test_failed_fits_are_recorded_and_counted(tmp_path):
    with pytest.warns(UserWarning, match="of 40 fits failed.*bad initial values"):
        study = sbc.run(simulate, lambda y, rng: labelled(**fragile_fit(y, rng)), 40, rng=0)
    failed = study["fits"]["failed"]
    assert 0 < failed.sum() == 40 - study["ranks"].sizes["sim"]
    assert set(study["fits"]["error"].values[failed]) == {"RuntimeError: bad initial values"}
    complete = sbc.run(simulate, fit, 40, rng=0)
    np.testing.assert_array_equal(study["ranks"]["effects"], complete["ranks"]["effects"][~failed])
    np.testing.assert_array_equal(study["truth"]["effects"], complete["truth"]["effects"])
    study.to_netcdf(tmp_path / "study.nc")
    with xr.open_datatree(tmp_path / "study.nc") as saved:
        xr.testing.assert_equal(saved, study)
    with pytest.warns(UserWarning, match=f"{int(failed.sum())} of 40 fits failed"):
        table = sbc.summary(tmp_path / "study.nc")
    assert table.columns[0] == "failed_fits"
    assert (table["failed_fits"] == int(failed.sum())).all()


def test_nan_draws_are_a_failed_fit():
    def fit_with_nan(y, rng):
        return fit(y, rng) | ({"mu": np.full((2, 50), np.nan)} if y[0] > 1.5 else {})

    with pytest.warns(UserWarning, match="NaN in the draws of 'mu'"):
        sbc.run(simulate, fit_with_nan, 40, rng=0)


@pytest.mark.parametrize(("n_sims", "n_tried"), [(100, 5), (2, 2)])
def test_a_run_of_early_failures_stops_the_study(n_sims, n_tried):
    calls = []

    def broken(y, rng):
        calls.append(y)
        raise KeyError("no such data")

    with pytest.raises(RuntimeError, match=r"(?s)all failed.*no such data.*in broken"):
        sbc.run(simulate, broken, n_sims)
    assert len(calls) == n_tried


def test_labels_that_change_stop_the_run_and_keep_the_rest():
    calls = []

    def relabelled(y, rng):
        calls.append(y)
        return labelled(**fit(y, rng)).assign_coords(effects_dim_0=[0, 1 + (len(calls) > 3)])

    with pytest.raises(ValueError, match=r"0 and 3 are labelled differently.*'effects'") as caught:
        sbc.run(simulate, relabelled, 50)
    assert len(calls) == 4
    assert caught.value.study["ranks"].sizes["sim"] == 3


def test_fits_are_not_kept():
    alive = []

    def tracked(y, rng):
        gc.collect()
        assert not any(reference() is not None for reference in alive)
        draws = fit(y, rng)
        alive.extend(weakref.ref(values) for values in draws.values())
        return draws

    assert not sbc.run(simulate, tracked, 4)["fits"]["failed"].any()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_sims": 0}, ValueError, "n_sims"),
        ({"thin": 0}, ValueError, "thin"),
        ({"simulate": lambda rng: ({"a/b": 0}, 0)}, ValueError, "'a/b'"),
        ({"simulate": lambda rng: ({"n_draws_of_a": 0}, 0)}, ValueError, "rename it"),
        ({"executor": 4}, TypeError, "Executor"),
        ({"simulate": lambda rng: {"mu": 0}}, TypeError, r"\(truth, data\)"),
        ({"simulate": lambda rng: ({"mu": np.nan}, 0)}, ValueError, "'mu' in simulation 0"),
        ({"fit": lambda y, rng: {"mu": np.zeros((2, 9))}}, ValueError, "no variable 'effects'"),
        ({"quantities": lambda params, y: {"mu": 0}}, ValueError, "'mu'"),
        ({"quantities": lambda params, y: {"q": params["mu"].sum()}}, ValueError, "vectorised"),
    ],
)
def test_mistakes_stop_the_run_at_once(options, error, message):
    with pytest.raises(error, match=message):
        sbc.run(**{"simulate": simulate, "fit": fit, "n_sims": 9} | options)


def test_a_truth_picked_from_draws_works_with_quantities():
    def simulate_picked(rng):
        prior = labelled(mu=rng.normal(size=(1, 1)), effects=rng.normal(size=(1, 1, 2)))
        prior = prior.assign_coords(chain=[0], draw=[0])
        return prior.isel(chain=0, draw=0), rng.normal(prior["mu"].item(), size=3)

    def total(params, _):
        return {"total": params["effects"].sum("effects_dim_0")}

    study = sbc.run(simulate_picked, fit, 5, quantities=total, rng=0)
    np.testing.assert_allclose(study["truth"]["total"], study["truth"]["effects"].sum(axis=1))
    assert not {"chain", "draw"} & set(study["ranks"].coords)


@pytest.mark.parametrize("kind", ["table", "chains", "groups", "fit"])
def test_every_kind_of_fit_gives_the_same_ranks(kind):
    def simulate_mu(rng):
        truth, y = simulate(rng)
        return {"mu": truth["mu"]}, y

    def converted(y, rng):
        mu = fit(y, rng)["mu"]
        chain, draw = np.indices(mu.shape).reshape(2, -1)
        groups = {"posterior": {"mu": mu}, "sample_stats": {"diverging": mu > 1}}
        columns = {
            "chain__": chain,
            "iter__": draw,
            "mu": mu.ravel(),
            "divergent__": mu.ravel() > 1,
        }
        return {
            "table": pd.DataFrame(columns)[::-1],
            "chains": [{"mu": values} for values in mu],
            "groups": groups,
            "fit": read_fit(groups),
        }[kind]

    study = sbc.run(simulate_mu, converted, 6, rng=0)
    xr.testing.assert_equal(study["ranks"], sbc.run(simulate_mu, fit, 6, rng=0)["ranks"])
    assert (study["fits"]["divergences"].sum() > 0) == (kind != "chains")


def test_nested_dicts_get_dotted_names():
    study = sbc.run(
        lambda rng: ({"layer": {"w": np.array([0.0, 9.0])}}, None),
        lambda _, rng: {"layer": {"w": rng.uniform(1, 2, (2, 10, 2))}},
        2,
    )
    np.testing.assert_array_equal(study["ranks"]["layer.w"], [[0, 20], [0, 20]])
