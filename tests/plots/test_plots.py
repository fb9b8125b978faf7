import arviz as az
import numpy as np
import pytest
import xarray as xr
from arviz_plots import PlotCollection
from scipy import stats

import arviz_localrhat as alr
from tests.chains import autoregressive, graded, labelled, one_correlated_chain
from tests.sbc import toy_model

MARKUP = "$a$ <b>b"
CHAIN_PLOTS = ["plot_local_rhat", "plot_rhat_inf", "plot_chain_ecdf"]
RANK_PLOTS = ["plot_sbc_ecdf", "plot_sbc_hist", "plot_sbc_coverage"]
STUDY_PLOTS = [*RANK_PLOTS, "plot_sbc_recovery", "plot_sbc_contraction"]


def drawn(plot, visual, name="x", **selection):
    """What a plot on the backend "none" was asked to draw."""
    return plot.get_viz(visual, name, selection)


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(4, 80))
    return labelled(
        apart=normal + np.c_[[0, 0, 9, 9]],
        fixed=np.ones((4, 80)),
        count=rng.poisson(2, (4, 80)),
        cauchy=rng.standard_cauchy((4, 80)),
        holed=np.where(normal > 2, np.nan, normal),
        infinite=np.where(normal > 1, np.inf, normal),
        huge=normal * 1e300,
        **{MARKUP: normal > 0, "long/" * 30: normal},
    )


@pytest.fixture(scope="module")
def study():
    def simulate(rng):
        return {MARKUP: rng.standard_cauchy(), "fixed": 1.0, "count": rng.poisson(2, 2)}, None

    def fit(_, rng):
        draws = {MARKUP: rng.standard_cauchy((2, 20)), "count": rng.poisson(2, (2, 20, 2))}
        return draws | {"fixed": np.ones((2, 20))}

    return alr.sbc.run(simulate, fit, 40, rng=0)


def words_of(plot):
    figure = plot.get_viz("figure")
    if plot.backend == "matplotlib":
        from matplotlib.text import Text

        figure.canvas.draw()
        return "\n".join(text.get_text() for text in figure.findobj(Text))
    if plot.backend == "plotly":
        return str(figure.to_dict()["layout"])
    from bokeh.embed import json_item

    return str(json_item(figure))


@pytest.mark.parametrize("backend", ["matplotlib", "plotly", "bokeh"])
@pytest.mark.parametrize("name", [*CHAIN_PLOTS, "plot_multivariate_rhat", *STUDY_PLOTS])
def test_every_plot_keeps_names_as_text_on_every_backend(name, backend, awkward, study):
    options = {"var_names": ["apart", MARKUP]} if "multivariate" in name else {}
    plot = getattr(alr, name)(study if "sbc" in name else awkward, backend=backend, **options)
    assert isinstance(plot, PlotCollection)
    literal = {"matplotlib": r"\$a\$ <b>b", "plotly": "&#36;a&#36; &lt;b&gt;b", "bokeh": MARKUP}
    assert literal[backend] in words_of(plot)


def test_the_local_rhat_plot_draws_the_function(rng):
    draws = graded(rng, 2)
    dists = [stats.norm(1), *[stats.norm()] * 3]
    plot = alr.plot_local_rhat(draws, backend="none", population=dists)
    for i in range(2):
        curve, population, peak = (
            drawn(plot, v, x_dim_0=i) for v in ("curve", "population", "peak")
        )
        x = np.sort(draws[..., i], axis=None)
        np.testing.assert_array_equal(curve["x"][::2], x)
        np.testing.assert_array_equal(curve["x"][1:-1:2], x[1:])
        np.testing.assert_array_equal(curve["y"][::2], alr.local_rhat(draws[..., i]))
        np.testing.assert_allclose(population["y"], alr.population_local_rhat(dists, x))
        test = alr.rhat_inf_test(draws[..., i])
        assert (peak["x"], peak["y"]) == (test.x, test.statistic)
    assert (drawn(plot, "threshold", x_dim_0=0)["y"] == alr.rhat_inf_threshold(4)).all()


def test_far_tails_switch_to_quantiles_and_long_curves_keep_their_peak(rng):
    draws = rng.standard_cauchy((2, 50_000))
    plot = alr.plot_local_rhat(draws, backend="none")
    assert drawn(plot, "xlabel")["string"] == "Quantile of x"
    assert len(drawn(plot, "curve")["y"]) < 15_000
    assert drawn(plot, "curve")["y"].max() == alr.rhat_inf(draws)
    assert drawn(alr.plot_local_rhat(draws, backend="none", axis="x"), "xlabel")["string"] == "x"


@pytest.mark.parametrize("name", ["plot_local_rhat", "plot_chain_ecdf", *RANK_PLOTS])
def test_of_many_parameters_the_worst_are_shown(rng, name):
    data = rng.normal(size=(4, 60, 500))
    data[0, :, 321] += 3
    options = {}
    if "sbc" in name:
        data, options = rng.integers(50, size=(60, 500)), {"max_rank": 49}
        data[:, 321] //= 3
    with az.rc_context({"plot.max_subplots": 3}):
        figure = getattr(alr, name)(data, backend="matplotlib", **options).get_viz("figure")
    assert len(figure.axes) == 3
    assert figure.axes[0].get_title().startswith("x[321]")
    assert "worst 3 of 500" in figure.get_suptitle()
    caption = figure.get_suptitle().replace("\n", " ")
    assert ("About 25 of 500 can leave" in caption) == name.endswith(("ecdf", "hist"))


def test_the_rhat_inf_plot_orders_and_names_rows(rng):
    data = labelled(a=graded(rng, 60))
    rhat, rank = alr.rhat_inf(data)["a"].values, az.rhat(data)["a"].values
    worst = np.argsort(-rhat)[:25]
    plot = alr.plot_rhat_inf(data, backend="none")
    ticks = drawn(plot, "yticks", "panels", panel=0)
    assert ticks["labels"] == [f"a[{i}]" for i in worst]
    for visual, values in (("rhat_inf", rhat), ("rank_rhat", rank)):
        marks = drawn(plot, visual, "panels", panel=0)
        np.testing.assert_allclose(1 + 0.01 * np.sinh(marks["x"]), values[worst])
        np.testing.assert_array_equal(marks["y"], ticks["ticks"])


def alarms(draws):
    """Whether each parameter's lines leave its band; the title must say the same."""
    plot, found = alr.plot_chain_ecdf(draws, backend="none"), []
    for i in range(draws.shape[-1]):
        band = drawn(plot, "band", x_dim_0=i)
        curves = np.array([drawn(plot, f"ecdf_{c}", x_dim_0=i)["y"] for c in range(len(draws))])
        found.append(((curves < band["y_bottom"]) | (curves > band["y_top"])).any())
        assert found[-1] == ("leave" in drawn(plot, "title", x_dim_0=i)["string"])
    return found


@pytest.mark.parametrize("kind", ["boolean", "autocorrelated"])
def test_well_mixed_chains_raise_no_alarm(rng, kind):
    draws = autoregressive(rng, (4, 1000, 200), 0.9 if kind == "autocorrelated" else 0.3)
    draws = draws > 0.5 if kind == "boolean" else draws
    assert np.mean([alarms(part) for part in np.split(draws, 5, axis=-1)]) < 0.1


def test_thinning_does_not_hide_chains_that_disagree(rng):
    draws = autoregressive(rng, (4, 1000, 3), 0.5)
    draws[0] += [0.6, 9, 0]
    draws[..., 2] = np.arange(4)[:, None]
    assert all(alarms(draws))


def test_the_surface_marks_its_peak(rng):
    draws = one_correlated_chain(rng, 2, 600, [[1, -0.95], [-0.95, 1]])
    plot = alr.plot_multivariate_rhat(draws, backend="none", direction=["<=", "<="])
    peak = drawn(plot, "peak", "panels", panel=0)
    x = [
        np.quantile(draws[..., i], peak[axis].item(), method="lower") for i, axis in enumerate("xy")
    ]
    rhat = alr.multivariate_local_rhat(draws, x)
    assert f"peak {rhat:.3f}" in drawn(plot, "title", "panels", panel=0)["string"]
    assert rhat == pytest.approx(alr.multivariate_rhat_inf(draws, direction="<="), abs=0.01)
    with pytest.raises(ValueError, match="exactly two"):
        alr.plot_multivariate_rhat(graded(rng, 3))


@pytest.mark.parametrize("diff", [False, True])
def test_sbc_plots_draw_the_functions(rng, diff):
    ranks = xr.DataArray(rng.integers(4, 20, 90), {"max_rank": 27}, "sim")
    plot = alr.plot_sbc_ecdf(ranks, diff=diff, prob=0.9, backend="none")
    band = alr.sbc.ecdf_band(90, max_rank=27, prob=0.9)
    np.testing.assert_allclose(drawn(plot, "ecdf")["y"], alr.sbc.ecdf(ranks) - diff * band["z"])
    np.testing.assert_allclose(drawn(plot, "band")["y_top"], band["upper"] - diff * band["z"])
    assert "leaves the band" in drawn(plot, "title")["string"]
    line = drawn(alr.plot_sbc_coverage(ranks, diff=diff, backend="none"), "coverage")
    expected = alr.sbc.coverage(ranks, line["x"], interpolate=True).sel(stat="estimate")
    np.testing.assert_allclose(line["y"], expected - diff * line["x"])


@pytest.mark.parametrize(("bins", "max_rank"), [(None, 27), (5, 22), (100, 22)])
def test_histograms_draw_empty_bins_and_own_bands(rng, bins, max_rank):
    ranks = rng.integers(12, size=90)
    plot = alr.plot_sbc_hist(ranks, max_rank=max_rank, bins=bins, backend="none")
    bars = drawn(plot, "hist")
    edges = np.unique(bars["x"])
    np.testing.assert_allclose(edges[[0, -1]], [-0.5, max_rank + 0.5])
    np.testing.assert_array_equal(bars["y_top"][::2], np.histogram(ranks, edges)[0])
    np.testing.assert_allclose(
        drawn(plot, "reference")["y"][::2], 90 * np.diff(edges) / (max_rank + 1)
    )
    assert bins or np.allclose(np.diff(edges), 4)


def test_study_plots_draw_the_estimates_and_count_failures():
    with pytest.warns(UserWarning, match="fits failed"):
        study = alr.sbc.run(toy_model.simulate, toy_model.fragile_fit, 40, rng=0)
    estimates = study["estimates"]["effects"].isel(effects_dim_0=1)
    prior = study["truth"]["effects"].isel(effects_dim_0=1)
    truth, sd = prior.sel(sim=estimates["sim"]), estimates.sel(stat="sd")
    marks = drawn(
        alr.plot_sbc_contraction(study, backend="none"), "points", "effects", effects_dim_0=1
    )
    np.testing.assert_allclose(marks["x"], 1 - sd**2 / prior.var(ddof=1))
    np.testing.assert_allclose(marks["y"], (estimates.sel(stat="mean") - truth) / sd)
    misses = (truth < estimates.sel(stat="ci_low")) | (truth > estimates.sel(stat="ci_high"))
    marks = drawn(
        alr.plot_sbc_recovery(study, backend="none"), "estimates_1", "effects", effects_dim_0=1
    )
    np.testing.assert_array_equal(
        [marks["x"], marks["y"]], [truth[misses], estimates.sel(stat="median")[misses]]
    )
    assert "of 40 fits failed" in words_of(alr.plot_sbc_ecdf(study, backend="matplotlib"))
    with pytest.raises(ValueError, match=r"sbc\.run"):
        alr.plot_sbc_recovery(study["ranks"])


def test_arviz_plot_arguments(eight_schools):
    labeller = az.labels.MapLabeller({"tau": r"$\tau$"})
    options = {"var_names": ["mu", "tau"], "backend": "matplotlib"}
    visuals = {"threshold": False, "curve": {"color": "green"}}
    plot = alr.plot_local_rhat(
        eight_schools,
        labeller=labeller,
        visuals=visuals,
        col_wrap=1,
        figure_kwargs={"figsize": (4, 6)},
        **options,
    )
    axes = plot.get_viz("plot", "tau")
    assert axes.get_title().startswith(r"$\tau$")
    assert plot.get_viz("curve", "tau").get_color() == "green"
    assert "threshold" not in plot.viz.children
    assert axes.figure.get_size_inches().tolist() == [4, 6]
    n_lines = len(axes.lines)
    assert alr.plot_local_rhat(eight_schools, split=True, plot_collection=plot, **options) is plot
    assert len(axes.lines) > n_lines
    with pytest.raises(ValueError, match=r"'curves'.*'curve'"):
        alr.plot_local_rhat(eight_schools, visuals={"curves": False})


@pytest.mark.parametrize("name", CHAIN_PLOTS)
def test_one_chain_is_refused(rng, name):
    with pytest.raises(ValueError, match="only one chain"):
        getattr(alr, name)(rng.normal(size=(1, 50)))


@pytest.mark.skipif(az.__version__.startswith("0."), reason="combine_plots needs ArviZ 1.x")
@pytest.mark.parametrize("backend", ["matplotlib", "plotly", "bokeh"])
def test_combine_plots(eight_schools, study, backend):
    plots = [(alr.plot_local_rhat, {}), (alr.plot_chain_ecdf, {}), (az.plot_dist, {})]
    selection = {"var_names": ["tau", "theta"], "coords": {"school": ["Choate", "Deerfield"]}}
    words = words_of(az.combine_plots(eight_schools, plots, backend=backend, **selection))
    assert f"peak {float(alr.rhat_inf(eight_schools)['tau']):.3f}" in words
    assert "theta[Deerfield]" in words
    plots = [(getattr(alr, name), {}) for name in STUDY_PLOTS]
    combined = az.combine_plots(
        study, plots, "count", group="ranks", sample_dims=["sim"], backend=backend
    )
    assert "count[1]" in words_of(combined)
