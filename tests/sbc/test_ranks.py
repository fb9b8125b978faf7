import arviz as az
import numpy as np
import pytest
import xarray as xr

from arviz_localrhat import sbc
from tests.chains import as_fit, autoregressive
from tests.definitions import stored_fit


@pytest.fixture
def truth(rng):
    coords = {"sim": np.arange(10, 16), "row": ["a", "b"], "col": [5, 7]}
    variables = {"mu": ("sim", rng.normal(size=6)), "w": (list(coords), rng.normal(size=(6, 2, 2)))}
    return xr.Dataset(variables, coords)


@pytest.fixture
def draws(rng, truth):
    return xr.Dataset(
        {
            name: ((*v.dims, "chain", "draw"), rng.normal(size=(*v.shape, 2, 30)))
            for name, v in truth.items()
        },
        {**truth.coords, "chain": [0, 1], "draw": np.arange(30)},
    ).transpose("sim", "chain", "draw", ...)


@pytest.fixture
def expected(truth, draws):
    return (draws < truth).sum(["chain", "draw"]).assign_coords(max_rank=60)


def rejected(ranks):
    return float((sbc.uniformity_test(ranks).sel(stat="pvalue") < 0.05).mean())


def test_matching_is_by_name_and_coordinate(truth, draws, expected):
    shuffled = draws[["w", "mu"]].isel(sim=[3, 1, 0, 2, 5, 4], row=[1, 0]).transpose()
    xr.testing.assert_equal(sbc.ranks(truth, shuffled.assign(extra=draws["mu"]), thin=1), expected)
    xr.testing.assert_equal(
        sbc.ranks(truth["w"].T, draws["w"], thin=1), expected["w"].transpose("sim", "col", "row")
    )


def test_bare_arrays_and_dicts(truth, draws, expected):
    for values in (draws["w"].values, draws["w"].values.reshape(6, 60, 2, 2)):
        found = sbc.ranks(truth["w"].values, values, thin=1)
        np.testing.assert_array_equal(found, expected["w"])
        assert (found.dims[0], found["max_rank"], found.dtype.kind) == ("sim", 60, "i")
    bare_truth = {name: values.values for name, values in truth.items()}
    xr.testing.assert_equal(sbc.ranks(bare_truth, draws, thin=1), expected)
    found = sbc.ranks(truth, {name: values.values for name, values in draws.items()}, thin=1)
    xr.testing.assert_equal(found, expected)


def test_tables_are_read_by_column(truth, draws, expected):
    found = sbc.ranks(truth[["mu"]].to_dataframe(), draws, thin=1)
    xr.testing.assert_equal(found, expected[["mu"]])
    assert sbc.summary(found.drop_vars("max_rank").to_dataframe(), max_rank=60).index == ["mu"]


def test_lists_of_fits(truth, draws, expected):
    fits = [
        as_fit(posterior=draws.isel(sim=i, drop=True).isel(col=[i % 2, 1 - i % 2]))
        for i in range(6)
    ]
    xr.testing.assert_equal(sbc.ranks(truth, fits, thin=1), expected)
    xr.testing.assert_equal(sbc.ranks(truth, [az.extract(fit) for fit in fits], thin=1), expected)
    truths = [{name: v.values[i] for name, v in truth.items()} for i in range(6)]
    xr.testing.assert_equal(sbc.ranks(truths, fits, thin=1), expected.drop_vars("sim"))


@pytest.mark.parametrize(("thin", "max_rank"), [("auto", 297), (1, 50)])
def test_fits_of_unequal_length_share_one_scale(rng, thin, max_rank):
    fits = [{"a": rng.normal(size=(1 + i % 3, 99 if i % 2 else 50, 100))} for i in range(60)]
    truth = rng.normal(size=(60, 100))
    ranks = sbc.ranks({"a": truth}, fits, thin=thin, rng=0)
    assert ranks["max_rank"] == max_rank == ranks["a"].max()
    assert rejected(ranks["a"]) < 0.12
    whole = 5 if thin == "auto" else 0
    np.testing.assert_array_equal(ranks["a"][whole], (fits[whole]["a"] < truth[whole]).sum((0, 1)))


def test_a_given_step_keeps_every_kth_draw(truth, draws):
    expected = (draws.isel(draw=slice(None, None, 4)) < truth).sum(["chain", "draw"])
    xr.testing.assert_equal(sbc.ranks(truth, draws, thin=4), expected.assign_coords(max_rank=16))


@pytest.mark.parametrize(
    "shape",
    [
        (3, 4, 50, 100),
        (100, 4, 50, 5),
        (200, 1, 20, 3),
        (50, 1, 99, 300),
        (500, 1, 9, 3),
        (20, 4, 1000, 20),
    ],
)
def test_independent_draws_are_not_thinned(rng, shape):
    ranks = sbc.ranks(rng.normal(size=(shape[0], shape[3])), rng.normal(size=shape))
    assert ranks["max_rank"] == shape[1] * shape[2]


def test_autocorrelated_draws_pass_by_default(rng):
    draws = np.moveaxis(autoregressive(rng, (2, 150, 300, 150), 0.9), 2, 0)
    truth = rng.normal(size=(300, 150))
    assert rejected(sbc.ranks(truth, draws, rng=0)) < 0.1
    assert rejected(sbc.ranks(truth, draws, thin=1)) > 0.2


def test_fits_that_never_mix_draw_a_warning(rng):
    with pytest.warns(UserWarning, match="mix so slowly"):
        sbc.ranks(rng.normal(size=30), rng.normal(size=(30, 2, 400)).cumsum(axis=-1))


def test_a_correct_bernoulli_model_passes(rng):
    truth = rng.random((300, 200)) < 0.3
    observed = truth ^ (rng.random(truth.shape) < 0.2)
    chance = np.where(observed, 0.24 / 0.38, 0.06 / 0.62)
    assert rejected(sbc.ranks(truth, rng.random((300, 50, 200)) < chance[:, None], rng=1)) < 0.1


def test_equal_infinities_tie():
    draws = np.tile([0, np.inf, np.inf, np.inf], (4000, 1))
    ranks = sbc.ranks(np.full(4000, np.inf), draws, thin=1, rng=0)
    np.testing.assert_allclose(np.bincount(ranks) / 4000, [0, 0.25, 0.25, 0.25, 0.25], atol=0.03)
    xr.testing.assert_equal(ranks, sbc.ranks(np.full(4000, np.inf), draws, thin=1, rng=0))


@pytest.mark.parametrize("thin", [1, 2, "auto"])
def test_nan_names_the_variable_and_simulation(truth, draws, thin):
    holed = draws.copy(deep=True)
    holed["w"][3, 1, 5, 0, 1] = np.nan
    with pytest.raises(ValueError, match="'w' has NaN in the draws of simulation 13"):
        sbc.ranks(truth, holed, thin=thin)
    truth["mu"][4] = np.nan
    with pytest.raises(ValueError, match="'mu' has NaN in the truth of simulation 14"):
        sbc.ranks(truth, draws, thin=thin)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.rename(w="v"), "no variable 'w'"),
        (lambda d: d.assign_coords(row=["a", "z"]), "'w' differ along 'row'"),
        (lambda d: d.isel(sim=slice(5)), "'mu' differ along 'sim'"),
        (lambda d: d.rename(col="column"), "'w' has the dims"),
        (lambda d: d.rename(draw="step"), "'mu' have no dim"),
        (lambda d: {"mu": d["mu"].values, "w": d["w"].values[..., :1]}, "'w' has shape"),
        (lambda d: [d.isel(sim=0)], "1 fits.*'mu' has 6"),
        (
            lambda d: [d.isel(sim=i, row=[0] if i == 2 else [0, 1]) for i in range(6)],
            "Simulation 2.*'w'",
        ),
    ],
)
def test_mismatches_name_the_variable(truth, draws, change, message):
    with pytest.raises(ValueError, match=message):
        sbc.ranks(truth, change(draws))


def test_ranks_survive_selection_and_netcdf(truth, draws, tmp_path):
    ranks = sbc.ranks(truth, draws)
    ranks.to_netcdf(tmp_path / "ranks.nc")
    xr.testing.assert_equal(sbc.ecdf(tmp_path / "ranks.nc"), sbc.ecdf(ranks))
    with xr.open_dataset(tmp_path / "ranks.nc") as saved:
        xr.testing.assert_equal(
            sbc.ecdf(saved["w"].sel(row="b")), sbc.ecdf(ranks)["w"].sel(row="b")
        )


def test_a_merge_of_two_scales_is_refused(truth, draws):
    parts = [sbc.ranks(truth[name], draws[name], thin=k) for name, k in (("mu", 1), ("w", 2))]
    with pytest.raises(ValueError, match="'mu', 'w' mix the max_rank values 30, 60"):
        sbc.summary(xr.merge(parts, compat="override"))


def test_ranks_made_elsewhere(rng):
    values = rng.integers(100, size=(40, 3))
    expected = sbc.uniformity_test(values, max_rank=99)
    simuk = xr.DataTree.from_dict(
        {"prior_sbc": xr.Dataset({"a": (("chain", "draw", "k"), values[None])})}
    )
    for data in (simuk, simuk["prior_sbc"]):
        for sim_dim in (None, "draw"):
            np.testing.assert_array_equal(
                sbc.uniformity_test(data, max_rank=99, sim_dim=sim_dim)["a"], expected
            )
    other = xr.DataArray(values.T.astype(float), dims=["k", "rep"])
    np.testing.assert_array_equal(sbc.uniformity_test(other, max_rank=99, sim_dim="rep"), expected)


@pytest.mark.parametrize(
    ("values", "coords", "options", "message"),
    [
        ([0, 1], {}, {}, "'beta' have no max_rank"),
        ([0, 1], {"max_rank": ("sim", [5, 6])}, {}, "'beta' mix"),
        ([0, 1], {"max_rank": 5}, {"max_rank": 6}, "'beta' mix"),
        ([0, 6], {"max_rank": 5}, {}, "'beta' is outside"),
        ([0, -1], {"max_rank": 5}, {}, "'beta' is outside"),
        ([0, 0.5], {"max_rank": 5}, {}, "'beta' is fractional"),
        ([0, np.nan], {"max_rank": 5}, {}, "'beta' is NaN"),
        ([0, 1], {"max_rank": 5}, {"sim_dim": "rep"}, "'beta' have no dim 'rep'"),
    ],
)
def test_bad_ranks_name_the_variable(values, coords, options, message):
    with pytest.raises(ValueError, match=message):
        sbc.summary(xr.DataArray(values, coords, "sim", name="beta"), **options)


@pytest.mark.parametrize(("name", "verdict"), [("sbc_correct", "ok"), ("sbc_wrong", "too narrow")])
def test_real_studies(name, verdict):
    stored = stored_fit(name)
    truth, draws = (
        {v: stored[f"{part}_{v}"] for v in ("alpha", "beta")} for part in ("truth", "draws")
    )
    table = sbc.summary(sbc.ranks(truth, draws, rng=0))
    assert table["verdict"].to_dict() == {"alpha": "ok", "beta[0]": verdict, "beta[1]": verdict}
