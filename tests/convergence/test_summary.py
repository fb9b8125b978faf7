"""The table of `summary`: its options, formats and display, and the verdict in it."""

import io
import pickle
import re

import arviz as az
import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import arviz_localrhat as alr
from arviz_localrhat.convergence.table.digits import _round_as_python
from tests import definitions
from tests.chains import as_fit, graded, labelled

ADDED = ["r_hat_inf", "r_hat_inf_q", "verdict"]
ADDED_ROWS = ["r_hat_inf", "r_hat_inf_q", "flagged"]
OLD_ARVIZ = az.__version__.startswith("0.")
DIM = "metric" if OLD_ARVIZ else "summary"
only_old = pytest.mark.skipif(not OLD_ARVIZ, reason="an option of ArviZ 0.23")
only_new = pytest.mark.skipif(OLD_ARVIZ, reason="the display of ArviZ 1.x")

OPTIONS = [
    {},
    {"kind": "diagnostics"},
    {"kind": "stats"},
    {"round_to": 1},
    {"round_to": -1},
    {"round_to": None},
    {"round_to": "none"},
    {"var_names": ["tau", "theta"], "coords": {"school": ["Hotchkiss", "Choate"]}},
]
if OLD_ARVIZ:
    OPTIONS += [
        {"hdi_prob": 0.57},
        {"hdi_prob": 0.5, "stat_focus": "median"},
        {"stat_funcs": {"largest": np.max, "mean": np.median}},
        {"stat_funcs": [np.min], "extend": False},
        {"circ_var_names": ["tau"]},
    ]
else:
    OPTIONS += [
        {"ci_prob": 0.57, "ci_kind": "hdi"},
        {"ci_prob": 1},
        {"round_to": "3g"},
        {"ci_prob": 0.5, "kind": "all_median"},
        {"kind": "stats_median"},
        {"kind": "mc_diagnostics"},
    ]


def without_addresses(options):
    """A test's id, which must be the same in every process."""
    return re.sub(r" at 0x\w+", "", str(options))


def added(options, names):
    return [] if options.get("kind", "all").startswith("stats") else names


def without_findings(table):
    table = table.copy()
    table.attrs = {}
    return table


def assert_looks_like_arviz(table, expected):
    shared = without_findings(table.iloc[:, : expected.shape[1]])
    assert repr(shared) == repr(expected)
    assert shared.to_string() == expected.to_string()
    assert shared.to_html() == expected.to_html()
    assert expected._repr_html_() in shared._repr_html_()


@pytest.fixture(scope="module")
def small_fit(eight_schools):
    return as_fit(posterior=xr.Dataset(eight_schools.posterior.data_vars).isel(school=[0, 1, 4]))


@pytest.fixture
def diverging_fit(rng):
    """Sound draws from a sampler that diverged."""
    stats = labelled(diverging=rng.random((4, 1000)) < 0.02)
    return as_fit(posterior=labelled(a=rng.standard_normal((4, 1000, 3))), sample_stats=stats)


@pytest.mark.parametrize("options", OPTIONS, ids=without_addresses)
def test_the_wide_format_is_that_of_arviz(small_fit, options):
    table, expected = alr.summary(small_fit, **options), az.summary(small_fit, **options)
    assert isinstance(table, type(expected))
    assert list(table.columns) == [*expected.columns, *added(options, ADDED)]
    shared = pd.DataFrame(table.iloc[:, : expected.shape[1]])
    pd.testing.assert_frame_equal(shared, pd.DataFrame(expected), rtol=1e-9)
    if options.get("round_to") != "none":
        assert_looks_like_arviz(table, expected)


@pytest.mark.parametrize("options", OPTIONS, ids=without_addresses)
def test_the_xarray_format_is_that_of_arviz(small_fit, options):
    table, expected = (f(small_fit, fmt="xarray", **options) for f in (alr.summary, az.summary))
    count = expected.sizes[DIM]
    assert table[DIM].values[count:].tolist() == added(options, ADDED_ROWS)
    xr.testing.assert_allclose(table.isel({DIM: slice(count)}), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "options", [{}, {"round_to": "none"}, {"round_to": 2}], ids=without_addresses
)
def test_the_long_format_is_that_of_arviz(rng, options):
    data = labelled(a=graded(rng, 2, 3), b=graded(rng), c=graded(rng, 2))
    table, expected = (f(data, fmt="long", **options) for f in (alr.summary, az.summary))
    assert isinstance(table, type(expected))
    shared = pd.DataFrame(table.drop(index=ADDED_ROWS))
    pd.testing.assert_frame_equal(shared, pd.DataFrame(expected), rtol=1e-9)
    rows = table.loc["r_hat_inf"].groupby("c_dim_0")["c"].first()
    np.testing.assert_allclose(rows, alr.rhat_inf(data)["c"], atol=5e-4)


@only_new
@pytest.mark.parametrize(
    "params",
    [{"stats.ci_kind": "hdi"}, {"stats.round_to": 3}, {"stats.round_to": "4g"}],
    ids=without_addresses,
)
def test_rcparams(small_fit, params):
    with az.rc_context(params):
        table, expected = alr.summary(small_fit), az.summary(small_fit)
    assert_looks_like_arviz(table, expected)


@only_new
@pytest.mark.parametrize("options", [{}, {"kind": "all_median"}], ids=without_addresses)
def test_the_order_of_the_default_sample_dims_does_not_matter(small_fit, options):
    expected = alr.summary(small_fit, **options)
    with az.rc_context({"data.sample_dims": ["draw", "chain"]}):
        pd.testing.assert_frame_equal(alr.summary(small_fit, **options), expected)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), power=st.integers(-6, 8), offset=st.sampled_from([0, 50]))
def test_any_scale_is_printed_as_arviz_prints_it(seed, power, offset):
    rng = np.random.default_rng(seed)
    draws = (graded(rng, 4) + offset) * 10.0**power
    draws[..., 2], draws[0, 0, 3] = 2, np.inf
    data = labelled(a=draws, counts=rng.poisson(2, (4, 60)))
    with np.errstate(all="ignore"):
        assert_looks_like_arviz(alr.summary(data), az.summary(data))


@given(
    st.floats(-1e300, 1e300) | st.integers(-9999, 9999).map(lambda k: k / 1000), st.integers(-3, 30)
)
def test_rounding_is_that_of_python(value, decimals):
    assert _round_as_python(np.array([value]), decimals)[0] == round(value, decimals)


@pytest.mark.parametrize(
    "use",
    [
        lambda table: table.loc[["tau", "mu"]],
        lambda table: table[["sd", "mean"]],
        lambda table: table.sort_values("ess_bulk").head(3),
        lambda table: table[table["r_hat"] > 9],
        lambda table: table.T,
        lambda table: table.T.T,
        lambda table: table.rename_axis("parameter"),
        lambda table: table.assign(width=table["sd"] * 2),
        lambda table: pickle.loads(pickle.dumps(table)),
    ],
)
def test_a_table_that_was_worked_on_still_prints_as_arviz(small_fit, use):
    expected = az.summary(small_fit)
    table = without_findings(alr.summary(small_fit)[expected.columns])
    assert repr(use(table)).replace("SummaryTable", "DataFrame") == repr(use(expected))


@only_new
def test_changed_values_are_shown_as_they_now_are(small_fit):
    table = alr.summary(small_fit)
    mean = table.loc["mu", "mean"]
    assert f"{mean:.4f}" in repr(table.round(4))
    assert f"{mean:.5f}" in table.to_string(float_format="{:.5f}".format)
    table["mean"] /= 1000
    assert f"{mean / 1000:.6f}" in repr(table)


@only_new
def test_each_row_of_the_long_format_shows_its_own_value(small_fit):
    wide, long = alr.summary(small_fit), alr.summary(small_fit, fmt="long")
    shown = [line.split()[-2] for line in repr(long.loc["ess_bulk"]).splitlines()[1:4]]
    assert shown == [str(int(ess)) for ess in wide.filter(like="theta", axis=0)["ess_bulk"]]


@pytest.mark.parametrize(
    "options",
    [{}, {"stat_focus": "median"} if OLD_ARVIZ else {"kind": "all_median"}],
    ids=without_addresses,
)
def test_every_column_is_on_the_right_row(rng, options):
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
    table = alr.summary(data, round_to="none", **options)
    dataset = alr.summary(data, round_to="none", fmt="xarray", **options)
    peaks = alr.rhat_inf_test(data).quantile
    centre, name = (np.median, "median") if options else (np.mean, "mean")
    columns = [name, "r_hat", "r_hat_inf", "r_hat_inf_q"]
    assert len(table) == 13
    assert table.loc["flag", name] == pytest.approx(centre(data["flag"].values * 1.0))
    for z in coords["z"]:
        for a in coords["a"]:
            for variable, label in (("u", f"u[{z}, {a}]"), ("v", f"v[{a}, {z}]")):
                at = {"z": z, "a": a}
                values = data[variable].sel(at).transpose("chain", "draw").values
                expected = pytest.approx(
                    [
                        centre(values),
                        float(az.rhat(values)),
                        definitions.rhat_inf(values),
                        float(peaks[variable].sel(at)),
                    ]
                )
                assert table.loc[label, columns].tolist() == expected
                assert dataset[variable].sel(at | {DIM: columns}).values.tolist() == expected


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


@pytest.mark.parametrize("fmt", ["wide", "long", "xarray"])
@pytest.mark.parametrize(
    "options",
    [{}, {"stat_focus": "median"} if OLD_ARVIZ else {"kind": "all_median"}],
    ids=without_addresses,
)
def test_names_that_arviz_or_pandas_use(rng, fmt, options):
    names = ["summary", "metric", "plot", "mean", "r_hat", "index", "variable", "label", "hdi"]
    data = {name: graded(rng) for name in names}
    table = alr.summary(data, fmt=fmt, round_to="none", **options)
    if fmt == "xarray":
        table = table.to_dataframe()
    rhat = table["r_hat"] if fmt == "wide" else table.loc["r_hat"]
    assert rhat.to_dict() == pytest.approx({name: float(az.rhat(data[name])) for name in names})
    assert "plot" in repr(alr.summary(data, fmt=fmt, **options))


def test_lazy_draws_are_read_once(rng):
    draws, reads = graded(rng, 6), []

    def read(chunk):
        reads.append(chunk.size)
        return chunk

    lazy = dask.array.from_array(draws, (-1, -1, 2)).map_blocks(read, meta=draws[:0])
    pd.testing.assert_frame_equal(alr.summary(labelled(a=lazy)), alr.summary(labelled(a=draws)))
    assert sum(reads) == draws.size


@only_old
def test_a_labeller_sees_the_dims(rng):
    table = alr.summary(labelled(a=graded(rng, 2, 2)), labeller=az.labels.DimCoordLabeller())
    assert table.index[1] == "a[a_dim_0: 0, a_dim_1: 1]"


def test_repeated_labels_are_refused(rng):
    with pytest.raises(ValueError, match="'a_dim_0' repeat"):
        alr.summary(labelled(a=graded(rng, 2)).assign_coords(a_dim_0=["u", "u"]))


@pytest.mark.parametrize(("shape", "message"), [((4, 0), "no draw"), ((4, 9, 0), "no parameter")])
def test_nothing_to_summarise(shape, message):
    with pytest.raises(ValueError, match=message):
        alr.summary(labelled(a=np.zeros(shape)))


def test_a_long_table_that_would_fill_the_memory_is_refused():
    data = labelled(**dict.fromkeys("abc", np.zeros((2, 4, 1000))))
    with pytest.raises(ValueError, match="each combination of all dims"):
        alr.summary(data, fmt="long")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"kind": "everything"}, ValueError, "kind must be one of"),
        ({"fmt": "tall"}, ValueError, "fmt must be one of"),
        ({"round_to": 0.5}, ValueError, "round_to must be"),
        ({"hdi_prob" if OLD_ARVIZ else "ci_prob": 94}, ValueError, "prob must be a number above"),
        ({"ci_prob" if OLD_ARVIZ else "hdi_prob": 0.9}, TypeError, "does not take. It takes"),
    ],
)
def test_bad_options(rng, options, error, message):
    with pytest.raises(error, match=message):
        alr.summary(graded(rng), **options)


def test_the_verdicts_are_those_of_diagnose(rng):
    draws = rng.standard_normal((4, 1000, 6))
    draws[0, :, 1] += 9
    draws[1, 300:420, 2] = 0.5
    draws[..., 3], draws[2, 7, 4] = 1, np.nan
    data = labelled(a=draws)
    table, report = alr.summary(data), alr.diagnose(data)
    reasons = report.flagged["reason"].filter(like="a[", axis=0).to_dict()
    assert {"a[1]", "a[2]", "a[4]"} == set(reasons)
    assert table["verdict"].to_dict() == reasons | {"a[0]": "ok", "a[3]": "constant", "a[5]": "ok"}
    assert table.loc["a[1]", "r_hat_inf"] == np.inf
    expected = [0, 1, 1, 0, 1, 0]
    assert alr.summary(data, fmt="long").loc["flagged", "a"].tolist() == expected
    assert alr.summary(data, fmt="xarray")["a"].sel({DIM: "flagged"}).values.tolist() == expected


def test_a_sound_fit_is_a_table_and_nothing_more(rng):
    table = alr.summary(rng.standard_normal((4, 1000, 3)))
    assert set(table["verdict"]) == {"ok"}
    assert table.attrs == {}
    assert len(table.to_string().splitlines()) == 4


@pytest.mark.parametrize("fmt", ["wide", "long", "xarray"])
def test_divergences_are_shown_in_every_format(diverging_fit, fmt):
    table = alr.summary(diverging_fit, fmt=fmt)
    for text in (repr(table), str(table), table._repr_html_()):
        assert "Do not trust this fit yet: flagged for divergences" in text


@pytest.mark.parametrize(
    "show",
    [
        lambda table: repr(table.iloc[:1, :2]),
        lambda table: repr(table.sort_values("mean").round(1)),
        lambda table: repr(table.query("verdict != 'ok'")),
        lambda table: repr(table.T),
        lambda table: repr(table.reset_index()),
        lambda table: repr(pd.concat([without_findings(table), table])),
        lambda table: repr(table.join(pd.DataFrame({"truth": 0}, table.index))),
        lambda table: repr(pickle.loads(pickle.dumps(table))),
        lambda table: table.to_string(columns=["mean"]),
        lambda table: table.to_html(),
        lambda table: table.style.to_html(),
    ],
)
def test_findings_stay_with_the_table(diverging_fit, show):
    assert "Do not trust this fit yet: flagged for divergences" in show(alr.summary(diverging_fit))


def test_exports(diverging_fit, tmp_path):
    table = alr.summary(diverging_fit)
    read = pd.read_csv(io.StringIO(table.to_csv()), index_col=0)
    pd.testing.assert_frame_equal(read, pd.DataFrame(table))
    table.to_string(tmp_path / "table.txt")
    assert (tmp_path / "table.txt").read_text(encoding="utf-8") == table.to_string()
    dataset = alr.summary(diverging_fit, fmt="xarray")
    dataset.to_netcdf(tmp_path / "table.nc")
    assert xr.load_dataset(tmp_path / "table.nc").attrs == table.attrs


@pytest.mark.parametrize("shape", [(1, 500), (4, 1)])
@pytest.mark.parametrize("fmt", ["wide", "long", "xarray"])
def test_what_could_not_be_checked_never_looks_fine(rng, shape, fmt):
    table = alr.summary({"a": rng.standard_normal(shape)}, fmt=fmt)
    assert "could not be checked" in repr(table)
    if fmt == "wide":
        assert table.loc["a", "verdict"] not in ("ok", "constant")
    else:
        assert table["a"].values[-1] == 1


def test_a_flagged_row_is_named_even_if_the_display_hides_it(rng):
    draws = rng.standard_normal((4, 500, 70))
    draws[0, :, 35] += 1
    table = alr.summary({"a": draws})
    assert "Worst first: a[35]." in repr(table.head())


def test_findings_about_what_has_no_row(rng):
    draws = rng.standard_normal((4, 1000, 2))
    lp = rng.standard_normal((4, 1000)) + np.c_[[0, 0, 0, 1]]
    stats = labelled(lp=lp, reached_max_treedepth=rng.random((4, 1000)) < 0.1)
    table = alr.summary(as_fit(posterior=labelled(a=draws), sample_stats=stats))
    assert table["verdict"].to_dict() == {"a[0]": "ok", "a[1]": "ok"}
    assert "[chains_differ] lp: chain 3" in repr(table)
    assert "[tree_depth]" in repr(table)

    draws[0, :, 1] = 0.95 * draws[0, :, 0] + np.sqrt(1 - 0.95**2) * draws[0, :, 1]
    assert "[dependence] joint(" in repr(alr.summary({"a": draws}))


def test_a_skipped_variable_is_named(rng):
    draws = rng.standard_normal((4, 1000))
    with pytest.warns(UserWarning, match="Skipped"):
        table = alr.summary({"a": draws, "z": draws * 1j})
    assert "Skipped, so not checked: z." in repr(table)


def test_superchains(rng):
    draws = rng.standard_normal((256, 20, 2))
    draws[:32, :, 1] += 1
    groups = np.repeat(np.arange(8), 32)
    table = alr.summary({"a": draws}, superchain_ids=groups)
    reasons = alr.diagnose({"a": draws}, superchain_ids=groups).flagged["reason"]
    assert table["verdict"].tolist() == ["ok", reasons["a[1]"]]


def test_names_stay_text(rng):
    name = "<script>$x$\t%s"
    table = alr.summary({name: graded(rng) + np.c_[[0, 0, 0, 9]]})
    for markup in (table._repr_html_(), table.to_html()):
        assert "<script>" not in markup
        assert markup.count("&lt;script&gt;") >= 2
    assert repr(table).splitlines()[1].startswith("<script>$x$\\t%s ")
