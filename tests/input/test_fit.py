"""Sampler statistics and superchains, at the selected chains and draws."""

import arviz as az
import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr
from arviz_localrhat._data.fit import read_fit
from tests.chains import as_fit, graded, labelled
from tests.input.forms import as_table, assert_holds


@pytest.fixture
def posterior(rng):
    return labelled(a=graded(rng, 2))


@pytest.fixture
def stats(rng):
    lp, depth = -rng.exponential(size=(4, 60)), rng.integers(1, 6, (4, 60))
    return {
        "lp": lp,
        "diverging": rng.random((4, 60)) < 0.2,
        "energy": rng.exponential(size=(4, 60)) - lp,
        "tree_depth": depth,
        "at_depth_limit": depth == 5,
    }


def assert_stats(fit, expected):
    assert fit.stats.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(fit.stats[name], values, strict=True)


@pytest.mark.parametrize(
    "names",
    [
        ["lp", "diverging", "energy", "tree_depth", "reached_max_treedepth"],
        ["logp", "diverging", "energy", "depth", "maxdepth_reached"],
        ["lp", "diverging", "energy", "tree_depth", "reached_max_tree_depth"],
        ["lp__", "divergent__", "energy__", "treedepth__"],
        ["lp"],
    ],
)
def test_statistics_are_found_under_every_name(posterior, stats, names):
    recorded = labelled(**dict(zip(names, stats.values(), strict=False)))
    fit = read_fit(as_fit(posterior=posterior, sample_stats=recorded.transpose("draw", "chain")))
    assert_stats(fit, dict(list(stats.items())[: len(names)]))
    assert_stats(read_fit(fit), fit.stats)


def test_each_group_has_its_own_statistics(posterior, stats):
    lp = labelled(lp=stats["lp"])
    groups = dict.fromkeys(["posterior", "warmup_posterior", "prior"], posterior)
    data = as_fit(**groups, sample_stats=lp, warmup_sample_stats=2 * lp)
    assert_stats(read_fit(data, "warmup_posterior"), {"lp": 2 * stats["lp"]})
    assert_stats(read_fit(data, "prior"), {})


def test_stan_columns_among_the_variables(posterior, stats):
    columns = labelled(lp__=stats["lp"], divergent__=1.0 * stats["diverging"])
    data = posterior.merge(columns)
    fit = read_fit(data)
    assert_stats(fit, {name: stats[name] for name in ("lp", "diverging")})
    assert fit.draws.names == fit.with_log_density().names == ["a", "lp__"]
    assert list(alr.rhat_inf(data, var_names="divergent__")) == ["divergent__"]
    xr.testing.assert_identical(alr.rhat_inf(data, group="sample_stats"), alr.rhat_inf(columns))


def test_divergences_that_were_merged_with_the_draws_count(stats):
    table = as_table({name: stats[name] for name in ("energy", "diverging")})
    assert_stats(read_fit(table), {"diverging": stats["diverging"]})
    assert "divergences" in set(alr.diagnose(table).findings["reason"])


def test_the_log_density_is_added_once(posterior, stats):
    recorded = labelled(lp=stats["lp"])
    data = as_fit(posterior=posterior, sample_stats=recorded)
    draws = read_fit(data).with_log_density()
    assert draws.labels() == ["a[0]", "a[1]", "lp"]
    xr.testing.assert_identical(draws.dataset, posterior.merge(recorded))
    assert read_fit(data, var_names="lp").with_log_density().names == ["lp"]
    data = as_fit(posterior=-recorded, sample_stats=recorded)
    assert read_fit(data).with_log_density().names == ["lp", "lp (sample_stats)"]
    assert_holds(data, {"lp (sample_stats)": stats["lp"]}, var_names="lp (sample_stats)")


def test_several_samplers_and_padded_chains(posterior, stats):
    both = {name: np.stack([v, v[::-1]], -1) for name, v in stats.items()}
    padded = both["diverging"].astype(float)
    padded[0, -5:], both["diverging"][0, -5:] = np.nan, False
    recorded = labelled(**both | {"diverging": padded})
    expected = {name: v.max(-1) for name, v in both.items()} | {"energy": both["energy"]}
    assert_stats(read_fit(as_fit(posterior=posterior, sample_stats=recorded)), expected)


@pytest.mark.parametrize("limit", [5, "5", ["5"] * 4])
def test_the_depth_limit_is_read_from_attrs(posterior, stats, limit, tmp_path):
    recorded = labelled(tree_depth=stats["tree_depth"]).assign_attrs(max_depth=limit)
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": recorded})
    tree.to_netcdf(tmp_path / "fit.nc")
    for data in (tree, tmp_path / "fit.nc"):
        assert_stats(read_fit(data), {name: stats[name] for name in list(stats)[3:]})


@pytest.mark.parametrize("sign", [1, -1])
def test_the_sign_of_lp_from_numpyro(posterior, stats, sign):
    recorded = labelled(lp=sign * stats["lp"], energy=stats["energy"])
    data = as_fit(
        posterior=posterior.assign_attrs(inference_library="numpyro"), sample_stats=recorded
    )
    np.testing.assert_array_equal(read_fit(data).stats["lp"], stats["lp"])


@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.parametrize("chains", [[3, 0], 2])
def test_statistics_follow_a_selection(posterior, stats, has_labels, chains):
    groups = {"posterior": posterior, "sample_stats": labelled(**stats)}
    if not has_labels:
        groups = {name: group.drop_vars(["chain", "draw"]) for name, group in groups.items()}
    fit = read_fit(as_fit(**groups), coords={"chain": chains, "draw": slice(20, None)})
    assert_stats(fit, {name: v[np.atleast_1d(chains), 20:] for name, v in stats.items()})
    assert fit.draws.coordinate("draw")[0] == 20


def test_statistics_follow_a_cut_or_stacked_posterior(posterior, stats):
    recorded = labelled(**stats)
    cut = posterior.isel(chain=[2, 1], draw=slice(10, None, 2))
    expected = {name: v[[2, 1], 10::2] for name, v in stats.items()}
    assert_stats(read_fit(as_fit(posterior=cut, sample_stats=recorded)), expected)
    stacked = az.extract(as_fit(posterior=posterior), keep_dataset=True)
    assert_stats(read_fit(as_fit(posterior=stacked, sample_stats=recorded)), stats)


def test_statistics_of_other_draws_are_named_as_skipped(posterior, stats):
    recorded = labelled(diverging=stats["diverging"][:, :30])
    fit = read_fit(as_fit(posterior=posterior, sample_stats=recorded))
    assert fit.stats == {}
    assert "not record it at these chains and draws" in fit.skipped["diverging"]


def test_superchains_in_every_form(rng):
    draws, ids = rng.normal(size=(6, 20)), np.array(list("uvwuvw"))
    data = labelled(a=draws).assign_coords(start=("chain", ids))
    table = as_table({"a": draws, "start": np.tile(ids[:, None], 20)})
    for form, given in [
        (data, list(ids)),
        (data, "start"),
        (data, data["start"][::-1]),
        (table[::-1], "start"),
    ]:
        assert list(assert_holds(form, {"a": draws}, superchain_ids=given).superchains) == list(ids)
        fit = read_fit(form, coords={"chain": [5, 0, 2, 3]}, superchain_ids=given)
        assert list(fit.superchains) == list(read_fit(fit).superchains) == list("wuwu")
    fit = read_fit(data, coords={"chain": [0, 1, 2, 3]}, superchain_ids=[0, 0, 1, 1])
    assert list(fit.superchains) == [0, 0, 1, 1]
    assert read_fit(data).superchains is None


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([0, 0, 1], "each of the 4 chains.*3 ids"),
        (2, r"each of the 4 chains.*shape \(\)"),
        ([7, 7, 7, 7], "at least 2 superchains"),
        ([5, 5, 5, 8], "'8' has 1 and '5' has 3"),
        ([0, 0, np.nan, np.nan], "missing value"),
        ("start", "'start', which is no coordinate on 'chain'"),
        ("b", "'b', which varies within a chain"),
    ],
)
def test_superchains_that_are_refused(posterior, ids, cause):
    with pytest.raises(ValueError, match=cause):
        read_fit(posterior.assign(b=posterior["a"][..., 0]), superchain_ids=ids)
