import arviz as az
import numpy as np
import pytest
import xarray as xr
from arviz_plots import PlotCollection

import arviz_localrhat as alr
from tests.chains import labelled
from tests.sbc import toy_model

MARKUP = "$a$ <b>b"
CHAIN_PLOTS = ["plot_local_rhat", "plot_rhat_inf", "plot_chain_ecdf", "plot_diagnosis"]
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
        texts = [(trace.name, trace.text) for trace in figure.data]
        return str(figure.to_dict()["layout"]) + str(texts)
    from bokeh.embed import json_item

    return str(json_item(figure))


@pytest.mark.parametrize("backend", ["matplotlib", "plotly", "bokeh"])
@pytest.mark.parametrize("name", [*CHAIN_PLOTS, "plot_multivariate_rhat", *STUDY_PLOTS])
def test_every_plot_keeps_names_as_text_on_every_backend(name, backend, awkward, study):
    options = {"var_names": ["apart", MARKUP]} if "multivariate" in name else {}
    options |= {"n_rows": 12} if name == "plot_diagnosis" else {}
    plot = getattr(alr, name)(study if "sbc" in name else awkward, backend=backend, **options)
    assert isinstance(plot, PlotCollection)
    literal = {"matplotlib": r"\$a\$ <b>b", "plotly": "&#36;a&#36; &lt;b&gt;b", "bokeh": MARKUP}
    assert literal[backend] in words_of(plot)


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
    assert ("About 25 of 500 can leave" in caption) == name.endswith(("sbc_ecdf", "hist"))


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
