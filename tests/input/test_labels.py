"""Row labels: how they are made, and selecting by them."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_base.labels import BaseLabeller

import arviz_localrhat as alr
from arviz_localrhat._data.draws import load
from tests import definitions
from tests.chains import graded
from tests.input.forms import assert_holds


@pytest.fixture
def posterior(rng):
    return xr.Dataset(
        {
            "mu": (("chain", "draw"), graded(rng)),
            "theta": (("chain", "draw", "school"), graded(rng, 3)),
            "cov[0]": (("chain", "draw", "dose", "day", "plain"), graded(rng, 2, 2, 1)),
        },
        {
            "school": ["Choate", "St. Paul's, [NH]", "a"],
            "dose": np.float32([0.1, 2]),
            "day": pd.date_range("2020-01-01", periods=2),
        },
    )


def test_labels_are_those_of_arviz(posterior):
    draws = load(posterior)
    expected = draws.labels(labeller=BaseLabeller())
    assert draws.labels() == expected
    assert draws.labels([7, 0, 2]) == [expected[7], "mu", "theta[St. Paul's, [NH]]"]


def test_every_row_label_selects_its_parameter(posterior):
    labels = load(posterior).labels()
    columns = np.concatenate([v.values.reshape(4, 60, -1) for v in posterior.values()], -1)
    expected = {label: columns[..., row] for row, label in enumerate(labels)}
    assert_holds(posterior, dict(reversed(expected.items())), var_names=pd.Index(labels[::-1]))
    found = alr.rhat_inf(posterior, var_names="theta[Choate]")
    assert found["theta[Choate]"] == pytest.approx(definitions.rhat_inf(columns[..., 1]))
    chosen = ["theta[a]", "mu"]
    assert list(alr.summary(posterior, var_names=chosen).index) == chosen


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"var_names": ["m[1,0]", "m[1, 0]"]}, ["m[1, 0]"]),
        ({"var_names": ["v[1]", "v"]}, ["v[0]", "v[1]", "v[2]"]),
        ({"var_names": ["~m", "~v[1]"]}, ["v[0]", "v[2]"]),
        ({"var_names": "v[2]", "filter_vars": "like"}, ["v[2]"]),
        ({"var_names": "v[2]", "coords": {"v_dim_0": [1, 2]}}, ["v[2]"]),
    ],
)
def test_row_labels_with_other_options(rng, options, labels):
    assert load({"v": graded(rng, 3), "m": graded(rng, 2, 2)}, **options).labels() == labels


def test_an_array_keeps_its_labels_and_form(rng):
    draws = graded(rng, 4)
    assert load(draws, coords={"x_dim_0": [3, 1]}).labels() == ["x[3]", "x[1]"]
    assert alr.rhat_inf(draws, var_names="x[2]") == alr.rhat_inf(draws)[2]
    assert list(alr.rhat_inf(draws, var_names=["x[2]", "x[0]"])) == ["x[2]", "x[0]"]


def test_unknown_and_ambiguous_labels(posterior):
    with pytest.raises(ValueError, match=r"No parameter.*'theta\[Eton\]'.*'theta\[Choate\]'"):
        load(posterior, var_names="theta[Eton]")
    with pytest.raises(ValueError, match=r"More than one parameter.*'theta\[a\]'"):
        load(posterior.assign_coords(school=list("aab")), var_names="theta[a]")
    with pytest.warns(UserWarning, match="leaves out 'sigma'"):
        assert load(posterior, var_names=["~sigma", "~theta"]).names == ["mu", "cov[0]"]


def test_the_index_origin_numbers_what_has_no_labels(rng):
    draws = graded(rng, 2)
    with az.rc_context({"data.index_origin": 1}):
        for data in (draws, {"x": draws}, [{"x": chain} for chain in draws]):
            assert load(data).labels() == ["x[1]", "x[2]"]
            assert_holds(data, {"x[1]": draws[..., 0]}, var_names="x[1]")


def test_the_order_of_chain_and_draw_never_swaps_their_roles(posterior):
    import arviz_base

    expected = alr.rhat_inf(posterior)
    xr.testing.assert_identical(alr.rhat_inf(posterior, sample_dims=["draw", "chain"]), expected)
    with arviz_base.rc_context({"data.sample_dims": ["draw", "chain"]}):
        assert alr.rhat_inf({"mu": posterior["mu"].values})["mu"] == expected["mu"]
