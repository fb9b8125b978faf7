import numpy as np
import pytest
import xarray as xr
from scipy import stats

from arviz_localrhat import sbc
from tests.chains import as_fit, labelled
from tests.definitions import R_VALUES


@pytest.mark.parametrize("case", R_VALUES["coverage"], ids=lambda case: str(case["max_rank"]))
@pytest.mark.parametrize("interval", ["central", "leftmost"])
def test_coverage_equals_r(case, interval):
    ranks = xr.DataArray(case["ranks"], {"max_rank": case["max_rank"]}, "sim")
    found = sbc.coverage(ranks, case["width"], interval=interval)
    assert found.dims == ("width", "stat")
    for name, expected in case[interval].items():
        values = found[name] if name in found.coords else found.sel(stat=name)
        np.testing.assert_allclose(values, expected, atol=1e-9)


def test_pooling_counts_elements_as_simulations(rng):
    values = rng.integers(50, size=(30, 2, 3))
    ranks = xr.Dataset(
        {"a": (("sim", "i", "j"), values), "b": ("sim", values[:, 0, 0])},
        {"max_rank": 49, "i": [7, 8]},
    )
    pooled = sbc.coverage(ranks, [0.5, 0.8], pool="i")
    assert pooled["a"].dims == ("j", "width", "stat")
    np.testing.assert_allclose(
        pooled["a"], sbc.coverage(values.reshape(60, 3), [0.5, 0.8], max_rank=49)
    )
    xr.testing.assert_equal(pooled["b"], sbc.coverage(ranks, [0.5, 0.8])["b"])


@pytest.mark.parametrize(
    "options", [{"width": 1.1}, {"prob": 0}, {"interval": "hdi"}, {"pool": "k"}]
)
def test_bad_coverage_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sbc.coverage([0, 1], **{"width": 0.5, "max_rank": 1} | options)


def test_variables_named_like_the_new_dims(rng):
    ranks = xr.Dataset(
        {name: ("sim", rng.integers(9, size=20)) for name in ("z", "width", "stat")},
        {"max_rank": 8},
    )
    assert sbc.ecdf(ranks)["z"].dims == ("z_",)
    assert sbc.coverage(ranks, 0.5)["z"].dims == ("width_", "stat_")
    assert list(sbc.summary(ranks).index) == ["z", "width", "stat"]


def test_the_summary_says_how_a_posterior_is_off(rng):
    faults = {
        "ok": (0, 1),
        "too narrow": (0, 0.6),
        "too wide": (0, 1.7),
        "too high": (0.5, 1),
        "too low": (-0.5, 1),
    }
    truth = {name: rng.normal(size=400) for name in [*faults, "far"]}
    draws = {
        name: rng.normal(*fault, (400, 99)) for name, fault in (faults | {"far": (9, 1)}).items()
    }
    table = sbc.summary(sbc.ranks(truth, draws))
    assert table["verdict"].tolist() == [*faults, "too high"]
    assert table.loc["ok", ["coverage_50", "coverage_90"]].tolist() == pytest.approx(
        [0.5, 0.9], abs=0.07
    )
    assert table.loc["too narrow", "coverage_90"] < 0.75


def test_pit_per_observation(rng):
    y, y_rep = rng.poisson(3, 5), rng.poisson(3, (2, 20, 5))
    expected = (1 + (y_rep <= y).sum(axis=(0, 1))) / 41
    for replicates in (y_rep, y_rep.reshape(40, 5)):
        np.testing.assert_allclose(sbc.pit(y, replicates), expected)
    predictive = labelled(y=y_rep)
    observed = xr.Dataset({"y": ("y_dim_0", y[::-1])}, {"y_dim_0": np.arange(5)[::-1]})
    fit = as_fit(observed_data=observed, posterior_predictive=predictive)
    np.testing.assert_allclose(sbc.pit(fit, fit)["y"], expected[::-1])
    np.testing.assert_allclose(sbc.pit(observed["y"], predictive["y"]), expected[::-1])
    with pytest.raises(ValueError, match="shape"):
        sbc.pit(y, y_rep[0].T)


def test_pit_against_one_shared_sample(rng):
    y, y_rep = np.array([-0.3, np.nan, 0.8]), rng.normal(size=(4, 25))
    expected = (1 + (y_rep.ravel()[:, None] <= y).sum(axis=0)) / 101 + 0 * y
    for replicates in (y_rep, y_rep.ravel()):
        np.testing.assert_allclose(sbc.pit(y, replicates), expected)
    assert sbc.pit(0.8, y_rep.ravel()) == expected[2]


def test_ranks_to_pit():
    ranks = xr.DataArray(
        np.uint8([[0, 255], [127, 63]]), {"max_rank": 255, "k": ["a", "b"]}, ["k", "sim"]
    )
    found = sbc.ranks_to_pit(ranks)
    np.testing.assert_array_equal(found, [[1 / 256, 1], [0.5, 0.25]])
    assert found.dims == ("k", "sim")


def test_fractional_ranks_equal_scipy(rng):
    draws = rng.integers(9, size=(3, 20, 2)).astype(float)
    draws[0, 0, 1] = np.nan
    expected = stats.rankdata(draws.reshape(60, 2), axis=0).reshape(draws.shape) / 60
    np.testing.assert_allclose(sbc.fractional_ranks(draws), expected)
    data = labelled(a=draws).transpose()
    xr.testing.assert_allclose(sbc.fractional_ranks(data), data.copy(data={"a": expected.T}))
    np.testing.assert_array_equal(sbc.fractional_ranks([3, 1, 2, 2]), [1, 0.25, 0.625, 0.625])


@pytest.mark.parametrize("max_rank", [1, 4, 7, 99])
def test_uniform_ranks_have_nominal_coverage_on_any_scale(max_rank):
    ranks = xr.DataArray(np.arange(800) % (max_rank + 1), {"max_rank": max_rank}, "sim")
    table = sbc.summary(ranks)
    np.testing.assert_allclose(table[["coverage_50", "coverage_90"]], [[0.5, 0.9]])
    found = sbc.coverage(ranks, [0.13, 0.9], interval="leftmost", interpolate=True)
    np.testing.assert_allclose(found.sel(stat="estimate"), [0.13, 0.9])


def test_a_rank_on_the_end_of_an_interval_counts_in_part():
    assert sbc.summary([0, 2, 2, 4], max_rank=4)["coverage_90"].item() == (0.75 + 2 + 0.75) / 4


def test_the_histogram_and_the_excess_follow_their_definitions(rng):
    ranks = np.column_stack([rng.integers(20, size=200), rng.integers(12, size=200)])
    counts, expected, lower, upper, excess = sbc.histogram(ranks, bins=4, max_rank=19).T
    np.testing.assert_array_equal(counts.T, [np.bincount(r // 5, minlength=4) for r in ranks.T])
    np.testing.assert_array_equal(expected, 50)
    assert (lower[0, 0], upper[0, 0]) == stats.binom.interval(1 - 0.05 / 4, 200, 0.25)
    assert not excess[:, 0].any()
    assert excess[3, 1] == -lower[3, 1]
    band, curves = sbc.ecdf_band(200, max_rank=19), sbc.ecdf(ranks, max_rank=19)
    beyond = curves - curves.clip(band["lower"].values, band["upper"].values)
    np.testing.assert_allclose(sbc.ecdf_excess(ranks, max_rank=19), beyond, atol=1e-12)
    assert beyond[1].max() > 0.2
