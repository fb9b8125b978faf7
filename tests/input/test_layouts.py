import itertools

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_localrhat as alr
from tests import definitions
from tests.chains import as_fit, graded, labelled


def expected_for(values):
    return definitions.each_parameter(definitions.rhat_inf, np.asarray(values))


@pytest.fixture
def posterior(rng):
    return xr.Dataset(
        {
            "mu": (("chain", "draw"), graded(rng)),
            "theta": (("chain", "draw", "school"), graded(rng, 3)),
            "theta_raw": (("chain", "draw", "school", "year"), graded(rng, 3, 2)),
        },
        {
            "chain": [1, 2, 3, 4],
            "draw": np.arange(60),
            "school": ["c", "a", "b"],
            "year": [2001, 2000],
        },
    )


@pytest.fixture
def expected(posterior):
    variables = {name: (v.dims[2:], expected_for(v)) for name, v in posterior.items()}
    return xr.Dataset(variables, posterior.drop_dims(["chain", "draw"]).coords)


def test_fits_trees_and_nodes_give_a_dataset(posterior, expected):
    tree = xr.DataTree.from_dict({"posterior": posterior, "prior": -posterior})
    for data in (posterior, as_fit(posterior=posterior), tree, tree["posterior"]):
        xr.testing.assert_allclose(alr.rhat_inf(data), expected)
    found = alr.local_rhat(as_fit(posterior=-posterior, prior=posterior), 0.3, group="prior")
    xr.testing.assert_identical(found, alr.local_rhat(posterior, 0.3))


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.filterwarnings("ignore::UserWarning:zarr")
def test_saved_fits(posterior, expected, tmp_path, as_text):
    tree = xr.DataTree.from_dict({"posterior": posterior, "warmup_posterior": 0 * posterior})
    tree.to_netcdf(tmp_path / "fit.nc")
    tree.to_zarr(tmp_path / "store", zarr_format=2)
    for path in (tmp_path / "fit.nc", tmp_path / "store"):
        xr.testing.assert_allclose(alr.rhat_inf(str(path) if as_text else path), expected)


def test_a_saved_fit_is_not_left_open(posterior, tmp_path):
    for function in (alr.diagnose, alr.summary, alr.rhat_inf):
        xr.DataTree.from_dict({"posterior": posterior}).to_netcdf(tmp_path / "fit.nc")
        result = function(tmp_path / "fit.nc")
    posterior.isel(chain=[0, 1]).to_netcdf(tmp_path / "fit.nc")
    assert result["mu"] != alr.rhat_inf(tmp_path / "fit.nc")["mu"]


def test_dicts_arrays_and_dataarrays_keep_their_form(posterior, expected):
    found = alr.rhat_inf(
        {"mu": posterior["mu"].values.tolist(), "theta": posterior["theta"].values}
    )
    np.testing.assert_allclose(found["theta"], expected["theta"])
    assert found["theta"].dims == ("theta_dim_0",)
    xr.testing.assert_allclose(alr.rhat_inf(dict(posterior.items())), expected)
    assert type(alr.rhat_inf(posterior["mu"].values)) is float
    assert alr.local_rhat(posterior["theta_raw"].values, [0, 1, 2, 3]).shape == (3, 2, 4)
    assert alr.rhat_inf(posterior["theta"]).name == "theta"
    assert alr.rhat_inf(posterior["theta"].rename(None)).name is None


@pytest.mark.parametrize("order", [*itertools.permutations(["chain", "draw", "school", "year"])])
def test_dims_in_any_order_and_memory_layout(posterior, expected, order):
    view = posterior["theta_raw"].transpose(*order)
    for array in (view, view.copy(data=np.ascontiguousarray(view))):
        found = alr.rhat_inf(array).transpose("school", "year")
        xr.testing.assert_allclose(found, expected["theta_raw"])


def test_large_strided_and_reversed_views(rng):
    draws = graded(rng, 5, 40, 9, n_draws=400)[:, ::2, ::-2, 1:, :8]
    np.testing.assert_allclose(alr.rhat_inf(draws), expected_for(draws))


def test_many_small_variables_of_mixed_dtypes(rng):
    dtypes = itertools.cycle([float, np.float32, int])
    arrays = {
        f"v{i}": (9 * graded(rng, i % 4, n_draws=900)).astype(next(dtypes)) for i in range(330)
    }
    found = alr.rhat_inf(labelled(**arrays))
    assert list(found) == list(arrays)
    for name in list(arrays)[::7]:
        np.testing.assert_allclose(found[name], expected_for(arrays[name]))


def test_other_sample_dims_and_no_coords(posterior, expected):
    renamed = posterior.drop_vars(list(posterior.coords)).rename(chain="walker", draw="step")
    found = alr.rhat_inf(renamed, sample_dims=["walker", "step"])
    xr.testing.assert_allclose(found, expected.drop_vars(list(expected.coords)))


def test_scalar_auxiliary_and_stacked_coords_are_kept(posterior):
    data = posterior[["theta_raw"]].stack(cell=["school", "year"]).assign_coords(model="m1")
    data = data.assign_coords(size=("cell", np.arange(6)), time=("draw", np.arange(60.0)))
    found = alr.rhat_inf(data)
    assert set(found.coords) == {"cell", "school", "year", "model", "size"}
    assert isinstance(found.get_index("cell"), pd.MultiIndex)


def test_empty_extra_dims(rng):
    data = labelled(a=graded(rng, 0), b=graded(rng, 2))
    assert alr.local_ess(data)["a"].shape == (0, 19)
    assert alr.rhat_inf_test(data).pvalue_adjusted["a"].shape == (0,)
    assert alr.rhat_inf(graded(rng, 2, 0)).shape == (2, 0)


def test_a_stacked_sample_dim_is_unstacked(posterior, rng):
    stacked = az.extract(as_fit(posterior=posterior.copy()))
    shuffled = stacked.isel(sample=rng.permutation(240))
    for data, dims in [
        (stacked, None),
        (shuffled, "sample"),
        (stacked.reset_index("sample"), None),
    ]:
        xr.testing.assert_allclose(alr.local_ess(data, sample_dims=dims), alr.local_ess(posterior))
    with pytest.raises(ValueError, match="'sample' is incomplete"):
        alr.rhat_inf(stacked.isel(sample=slice(1, None)))


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"var_names": "theta"}, ["theta"]),
        ({"var_names": ["theta", "mu"]}, ["theta", "mu"]),
        ({"var_names": ["~theta"]}, ["mu", "theta_raw"]),
        ({"var_names": "theta", "filter_vars": "like"}, ["theta", "theta_raw"]),
        ({"var_names": "^m|w$", "filter_vars": "regex"}, ["mu", "theta_raw"]),
    ],
)
def test_selecting_variables(posterior, expected, options, names):
    found = alr.rhat_inf(posterior, **options)
    assert list(found) == names
    xr.testing.assert_allclose(found, expected[names])


def test_selecting_coords(posterior):
    found = alr.rhat_inf(posterior, coords={"school": "a", "chain": [1, 3]})
    assert found["theta"] == pytest.approx(expected_for(posterior["theta"][[0, 2], :, 1]))
    with pytest.warns(UserWarning, match="one chain"):
        assert np.isnan(alr.rhat_inf(posterior, coords={"chain": 2})["mu"])


def test_unusable_variables_are_skipped_unless_named(posterior, expected):
    data = posterior.assign(
        word=posterior["mu"].astype(str),
        day=posterior["mu"].astype(int).astype("datetime64[ns]"),
        size=("school", [1, 2, 3]),
    )
    with pytest.warns(UserWarning, match="'word'.*'day'.*'size'") as caught:
        xr.testing.assert_allclose(alr.rhat_inf(data), expected)
    assert len(caught) == 1
    for name in ("word", "day", "size"):
        with pytest.raises(ValueError, match=name):
            alr.rhat_inf(data, var_names=["mu", name])
    with pytest.warns(UserWarning, match="'n'"):
        assert list(alr.rhat_inf({"n": 3, "mu": posterior["mu"].values})) == ["mu"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "prior"}, "'prior'.*'posterior'"),
        ({"var_names": ["mu", "sigma"]}, "'sigma'.*'mu', 'theta'"),
        ({"var_names": "zz", "filter_vars": "like"}, "'zz'.*'mu'"),
        ({"var_names": "(", "filter_vars": "regex"}, "regular expression"),
        ({"filter_vars": "glob"}, "'like'.*'glob'"),
        ({"coords": {"county": 1}}, "'county'.*'school'"),
        ({"coords": {"school": "z"}}, "'z'.*'c', 'a', 'b'"),
        ({"sample_dims": ["walker", "draw"]}, "'walker'.*'chain'"),
        ({"sample_dims": ["chain", "draw", "school"]}, "sample_dims"),
    ],
)
def test_errors_name_the_cause_and_what_there_is(posterior, options, message):
    with pytest.raises(ValueError, match=message):
        alr.rhat_inf(as_fit(posterior=posterior), **options)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.zeros((100, 4, 3)), ValueError, r"\(chain, draw, \.\.\.\).*named dims"),
        ({"a": np.zeros((100, 4))}, ValueError, "'a'.*more chains than draws"),
        ({"a": np.zeros((2, 9)), "b": np.zeros((2, 8))}, ValueError, "same.*'a'.*'b'"),
        ([[1, 2, 3], [1, 2]], ValueError, "one length"),
        ({}, ValueError, "no variable"),
        (np.zeros((2, 5), complex), ValueError, "complex128"),
        (None, TypeError, "NoneType"),
        ("no/such/fit.nc", FileNotFoundError, "fit.nc"),
    ],
)
def test_unreadable_input(data, error, message):
    with pytest.raises(error, match=message):
        alr.rhat_inf(data)


def test_named_dims_allow_more_chains_than_draws(rng):
    draws = rng.normal(size=(30, 5))
    found = alr.rhat_inf(xr.DataArray(draws, dims=["chain", "draw"]))
    assert found == pytest.approx(definitions.rhat_inf(draws))


def test_input_is_never_modified(posterior):
    before = posterior.copy(deep=True)
    for variable in posterior.values():
        variable.values.setflags(write=False)
    for function in (alr.rhat_inf, alr.local_ess, alr.diagnose, alr.summary, alr.mpsrf):
        function(posterior, var_names=["~mu"])
    xr.testing.assert_identical(posterior, before)
