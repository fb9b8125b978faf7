import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_localrhat as alr
from tests import definitions
from tests.chains import as_fit, graded, labelled

ADDED = ["r_hat_inf", "r_hat_inf_q", "r_hat_inf_p"]
OLD_ARVIZ = az.__version__.startswith("0.")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": "diagnostics"},
        {"round_to": 1},
        {"round_to": "none"},
        {"var_names": ["tau", "theta"], "coords": {"school": ["Hotchkiss", "Choate"]}},
        {"hdi_prob": 0.5, "stat_focus": "median"}
        if OLD_ARVIZ
        else {"ci_prob": 0.5, "kind": "all_median"},
    ],
)
def test_arviz_table_is_kept(eight_schools, options):
    table, expected = alr.summary(eight_schools, **options), az.summary(eight_schools, **options)
    assert type(table) is type(expected)
    assert list(table.columns) == [*expected.columns, *ADDED]
    pd.testing.assert_frame_equal(pd.DataFrame(table[expected.columns]), pd.DataFrame(expected))
    for ours, theirs in zip(*(t.to_string().splitlines() for t in (table, expected)), strict=True):
        assert ours.split()[:-3] == theirs.split()
    exact = float(alr.rhat_inf(eight_schools)["tau"])
    assert table.loc["tau", "r_hat_inf"] == pytest.approx(exact, abs=5e-4)
    assert f"{exact:.3f}"[:4] in table.to_string()


def test_a_kind_without_diagnostics_gets_none(eight_schools):
    table = alr.summary(eight_schools, kind="stats")
    pd.testing.assert_frame_equal(table, az.summary(eight_schools, kind="stats"))


def test_the_xarray_format(eight_schools):
    table, expected = (
        f(eight_schools, fmt="xarray", round_to="none") for f in (alr.summary, az.summary)
    )
    dim = "metric" if OLD_ARVIZ else "summary"
    xr.testing.assert_equal(table.drop_sel({dim: ADDED}), expected)
    xr.testing.assert_allclose(
        table.sel({dim: "r_hat_inf"}, drop=True), alr.rhat_inf(eight_schools)
    )


def test_the_long_format(eight_schools):
    table, expected = (
        f(eight_schools, fmt="long", round_to="none") for f in (alr.summary, az.summary)
    )
    assert type(table) is type(expected)
    pd.testing.assert_frame_equal(table.drop(index=ADDED), expected)
    rows = table.loc["r_hat_inf"].set_index("school")["theta"]
    exact = alr.rhat_inf(eight_schools)["theta"].to_series()
    np.testing.assert_allclose(rows, exact[rows.index], atol=1e-5)


def test_every_column_is_on_the_right_row(rng):
    coords = {"z": [3, 1, 2], "a": ["x", "w"], "chain": [1, 2, 3, 4], "model": "scalar"}
    data = xr.Dataset(
        {
            "u": (("chain", "draw", "z", "a"), graded(rng, 3, 2)),
            "v": (("a", "draw", "chain", "z"), graded(rng, 2, 3).transpose(2, 1, 0, 3)),
            "flag": (("chain", "draw"), graded(rng) > 0),
            "none": (("chain", "draw", "empty"), graded(rng, 0)),
        },
        coords,
    )
    table, test = alr.summary(data, round_to="none"), alr.rhat_inf_test(data)
    assert len(table) == 13
    assert table.loc["flag", "mean"] == pytest.approx(float(data["flag"].mean()))
    for z in coords["z"]:
        for a in coords["a"]:
            for name, label in (("u", f"u[{z}, {a}]"), ("v", f"v[{a}, {z}]")):
                at = {"z": z, "a": a}
                values = data[name].sel(at).transpose("chain", "draw").values
                expected = [
                    values.mean(),
                    float(az.rhat(values)),
                    definitions.rhat_inf(values),
                    float(test.quantile[name].sel(at)),
                    float(test.pvalue_adjusted[name].sel(at)),
                ]
                assert table.loc[label, ["mean", "r_hat", *ADDED]].tolist() == pytest.approx(
                    expected
                )


def test_other_inputs_and_groups(rng):
    draws = graded(rng, 2)
    expected = alr.rhat_inf(draws).round(3)
    data = labelled(a=draws)
    tables = [
        alr.summary(draws),
        alr.summary(xr.DataTree.from_dict({"posterior": data})),
        alr.summary(as_fit(posterior=0 * data, prior=data), group="prior"),
        alr.summary(data.rename(chain="c", draw="d"), sample_dims=["c", "d"]),
    ]
    for table in tables:
        np.testing.assert_allclose(table["r_hat_inf"].round(3), expected)


def test_repeated_labels_are_refused(rng):
    with pytest.raises(ValueError, match="'a_dim_0' repeat"):
        alr.summary(labelled(a=graded(rng, 2)).assign_coords(a_dim_0=["u", "u"]))


def test_constant_and_separated_rows(rng):
    table = alr.summary({"fixed": np.ones((2, 50)), "apart": rng.random((2, 50)) + np.c_[[0, 2]]})
    np.testing.assert_array_equal(table["r_hat_inf"], [np.nan, np.inf])
    assert "inf" in table.to_string().splitlines()[-1]


@pytest.mark.skipif(not OLD_ARVIZ, reason="ArviZ 1.x's summary takes no labeller")
def test_a_labeller_sees_the_dims(rng):
    table = alr.summary(labelled(a=graded(rng, 2, 2)), labeller=az.labels.DimCoordLabeller())
    assert table.index[1] == "a[a_dim_0: 0, a_dim_1: 1]"
