import arviz as az
import arviz_base
import numpy as np
import pytest
from scipy import stats

import arviz_localrhat as alr
from tests.chains import (
    as_fit,
    autoregressive,
    graded,
    labelled,
    one_correlated_chain,
    without_lowest,
)
from tests.examples import ROOT
from tests.faults import faulty_run
from tests.plots.marks import caption, marks, titles, verdicts


def test_the_local_rhat_plot_draws_the_function(rng):
    draws = graded(rng, 2)
    dists = [stats.norm(1), *[stats.norm()] * 3]
    plot = alr.plot_local_rhat(draws, backend="none", population=dists)
    for i in range(2):
        curve, population, peak = (
            plot.get_viz(visual, "x", x_dim_0=i) for visual in ("curve", "population", "peak")
        )
        x = np.sort(draws[..., i], axis=None)
        np.testing.assert_array_equal(curve["x"][::2], x)
        np.testing.assert_array_equal(curve["x"][1:-1:2], x[1:])
        np.testing.assert_array_equal(curve["y"][::2], alr.local_rhat(draws[..., i]))
        np.testing.assert_allclose(population["y"], alr.population_local_rhat(dists, x))
        test = alr.rhat_inf_test(draws[..., i])
        assert (peak["x"], peak["y"]) == (test.x, test.statistic)


def test_a_missed_tail_crosses_the_threshold_but_not_the_papers(rng):
    draws = autoregressive(rng, (4, 1000, 2), 0.3)
    draws[2, :, 1] = without_lowest(draws[2, :, 1])
    sound, faulty = marks(alr.plot_local_rhat(draws, backend="none"), "outside")
    crossing = faulty["x"][~np.isnan(faulty["y"])]
    assert sound is None
    assert crossing.min() < stats.norm.ppf(0.05) < crossing.max() < -1
    for given, drawn in (("paper", alr.rhat_inf_threshold(4)), (1.05, 1.05)):
        plot = alr.plot_local_rhat(draws, backend="none", threshold=given)
        assert marks(plot, "outside") == [None, None]
        assert (marks(plot, "threshold")[1]["y"] == drawn).all()
    with pytest.raises(ValueError, match='"paper" or a finite number'):
        alr.plot_local_rhat(draws, threshold="papers")


@pytest.mark.parametrize("n_chains", [1, 3])
def test_split_halves_the_chains(rng, n_chains):
    draws = rng.normal(size=(n_chains, 101)) + np.linspace(0, 2, 101)
    (curve,) = marks(alr.plot_local_rhat(draws, backend="none", split=True), "curve")
    np.testing.assert_array_equal(curve["y"][::2], alr.local_rhat(draws, split=True))
    (dot,) = marks(alr.plot_rhat_inf(draws, backend="none", split=True), "rhat_inf")
    np.testing.assert_allclose(1 + 0.01 * np.sinh(dot["x"]), alr.rhat_inf(draws, split=True))


@pytest.mark.parametrize("split", [False, True])
def test_superchains_are_compared(rng, split):
    draws, ids = graded(rng, n_chains=12, n_draws=20), np.tile(["b", "c", "a"], 4)
    parts = np.split(draws, 1 + split, axis=1)
    joined = np.array([part[ids == name].ravel() for name in "abc" for part in parts])
    options = {"backend": "none", "superchain_ids": ids, "split": split}
    (curve,) = marks(alr.plot_local_rhat(draws, **options), "curve")
    np.testing.assert_allclose(curve["y"][::2], alr.local_rhat(joined))
    (dot,) = marks(alr.plot_rhat_inf(draws, **options), "rhat_inf")
    np.testing.assert_allclose(1 + 0.01 * np.sinh(dot["x"]), alr.rhat_inf(joined))


def test_far_tails_switch_all_panels_to_quantiles_and_long_curves_keep_their_peak(rng):
    draws = np.stack([rng.standard_cauchy((2, 20_000)), rng.normal(size=(2, 20_000))], axis=-1)
    plot = alr.plot_local_rhat(draws, backend="none")
    assert [label["string"] for label in marks(plot, "xlabel")] == ["Quantile of x"] * 2
    assert len(marks(plot, "curve")[0]["y"]) < 15_000
    assert marks(plot, "curve")[0]["y"].max() == alr.rhat_inf(draws)[0]
    for plot in (
        alr.plot_local_rhat(draws, backend="none", axis="x"),
        alr.plot_local_rhat(draws[..., 1], backend="none"),
    ):
        assert marks(plot, "xlabel")[0]["string"] == "x"


@pytest.mark.parametrize("plot", [alr.plot_local_rhat, alr.plot_chain_ecdf])
def test_of_many_parameters_a_dozen_are_shown_the_flagged_first(rng, plot):
    draws = autoregressive(rng, (4, 1000, 30), 0.6)
    # This fault has a lower R-hat-infinity than many sound parameters.
    draws[..., 21] = rng.normal(size=(4, 1000))
    draws[1, 500:530, 21] = 0
    shown = verdicts(plot(draws, backend="none"))
    assert next(iter(shown.items())) == ("x[21]", "stuck")
    assert len(shown) == 12
    # What `az.combine_plots` asks for: it has a panel for each.
    assert len(verdicts(plot(draws, backend="none", sample_dims=["chain", "draw"]))) == 30


def test_the_rhat_inf_plot_orders_and_names_rows(rng):
    data = labelled(a=graded(rng, 60))
    rhat, rank = alr.rhat_inf(data)["a"].values, az.rhat(data)["a"].values
    plot = alr.plot_rhat_inf(data, backend="none")
    ticks = marks(plot, "yticks")[0]
    worst = [int(label[2:-1]) for label in ticks["labels"]]
    assert worst[:24] == np.argsort(-rhat)[:24].tolist()
    for visual, values in (("rhat_inf", rhat), ("rank_rhat", rank)):
        dots, shares = marks(plot, visual)
        np.testing.assert_allclose(1 + 0.01 * np.sinh(dots["x"]), values[worst])
        np.testing.assert_array_equal(dots["y"], ticks["ticks"])
        np.testing.assert_allclose(1 + 0.01 * np.sinh(shares["x"][::2]), np.sort(values))


@pytest.mark.parametrize("thin", ["auto", 3])
def test_chain_ecdfs_count_pooled_ranks(rng, thin):
    draws = graded(rng, n_draws=300)
    plot = alr.plot_chain_ecdf(draws, backend="none", thin=thin)
    kept = draws[:, :: 1 if thin == "auto" else thin]
    ranks = stats.rankdata(kept).reshape(kept.shape)
    for chain, own in enumerate(ranks):
        (curve,) = marks(plot, f"ecdf_{chain}")
        below = own[:, None] <= np.rint(curve["x"] * kept.size)
        np.testing.assert_allclose(curve["y"], below.mean(axis=0) - curve["x"], atol=1e-12)


def test_the_title_says_who_leaves_the_band(rng):
    draws = autoregressive(rng, (4, 1000, 4), 0.5)
    draws[0, :, :2] += [0.45, 9]
    draws[..., 2] = np.arange(4)[:, None]
    plot = alr.plot_chain_ecdf(draws, backend="none")
    curves = np.array([[mark["y"] for mark in marks(plot, f"ecdf_{chain}")] for chain in range(4)])
    lower, upper = ([mark[side] for mark in marks(plot, "band")] for side in ("y_bottom", "y_top"))
    assert ((curves < lower) | (curves > upper)).any(axis=2).sum(axis=0).tolist() == [1, 4, 4, 0]
    ends = ["chain 0 leaves the band", *["4 chains leave the band"] * 2, "ok inside the band"]
    assert all(title.endswith(end) for title, end in zip(titles(plot), ends, strict=True))


def test_slow_chains_show_their_differences_and_get_no_band():
    with np.load(ROOT / "tests" / "data" / "stan_eight_cp.npz") as stored:
        plot = alr.plot_chain_ecdf({"tau": stored["tau"]}, backend="none")
    assert titles(plot)[0].endswith("the chains mix too slowly for a band")
    assert not marks(plot, "band")[0]["y_top"].any()
    assert marks(plot, "ecdf_0")[0]["y"].max() > 0.2


def test_one_odd_chain_of_thousands_is_named(rng):
    draws = rng.normal(size=(2048, 40))
    draws[1234] += 2
    data = labelled(x=draws)
    assert titles(alr.plot_chain_ecdf(data, backend="none"))[0].endswith("1234 leaves the band")
    plot = alr.plot_diagnosis(data, backend="none")
    assert marks(plot, "key")[0]["string"] == "chain 1234"
    np.testing.assert_array_equal(marks(plot, "trace_suspects")[0]["y"][:-1], draws[1234])


def test_the_trace_marks_a_stay_warm_up_and_divergences(rng):
    stuck, early = rng.normal(size=(2, 4, 600))
    stuck[2, 300:380] = 0.7
    early[1, :20] += np.linspace(12, 4, 20)
    diverging = np.zeros((4, 600), bool)
    diverging[[0, 3], [50, 77]] = True
    groups = {"posterior": labelled(stuck=stuck, early=early)}
    groups["sample_stats"] = labelled(diverging=diverging)
    numbered = {name: g.assign_coords(draw=np.arange(1000, 1600)) for name, g in groups.items()}
    plot = alr.plot_diagnosis(as_fit(**numbered), backend="none")
    panel = {label: 3 * row for row, label in enumerate(verdicts(plot))}

    stay = marks(plot, "stuck_draws")[panel["stuck"]]
    np.testing.assert_allclose(stay["x"][[0, -2]], [1300, 1379], atol=2)
    assert np.nanmedian(stay["y"]) == 0.7
    assert marks(plot, "warmup")[panel["early"]]["x"][1] == pytest.approx(1020, abs=3)
    assert marks(plot, "warmup")[panel["stuck"]] is None
    dots = marks(plot, "divergences")[panel["stuck"]]
    np.testing.assert_array_equal([dots["x"], dots["y"]], [[1050, 1077], stuck[diverging]])
    ess = marks(plot, "ess")[panel["stuck"] + 2]
    np.testing.assert_allclose(ess["y"], alr.local_ess(stuck, quantiles=ess["x"]))
    cause, advice = caption(plot).splitlines()[-2:]
    report = " ".join(repr(alr.diagnose(as_fit(**numbered))).split())
    assert cause.startswith("Likely cause:")
    assert cause in report
    assert advice in report


@pytest.mark.parametrize("fault", ["One chain misses a 5% tail", "One chain skips a middle 10%"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_trace_shades_the_values_that_the_finding_names(fault, sign):
    draws, _ = faulty_run(np.random.default_rng(5), fault, 1, 1000)
    draws = sign * stats.norm.ppf((stats.rankdata(draws).reshape(4, 1000) - 0.5) / draws.size)
    plot = alr.plot_diagnosis(draws, backend="none")
    shade, limits = marks(plot, "disputed")[0], marks(plot, "ylim")[0]["lims"]
    low, high = shade["y_bottom"][0], shade["y_top"][0]
    place = f"from {low:.3g} to {high:.3g}"
    place = f"at or below {high:.3g}" if low == limits[0] else place
    place = f"above {low:.3g}" if high == limits[1] else place
    shown = marks(plot, "suspect_draws")[0]["y"]
    (chain,) = np.flatnonzero((draws == shown).all(axis=1))
    assert f"chain {chain} has" in titles(plot)[0]
    assert place in titles(plot)[0]


def test_the_diagnosis_leads_with_the_tail_that_diverges(rng):
    draws = rng.normal(size=(4, 500, 8))
    draws[0, :, 2] += 1
    statistics = labelled(diverging=(draws[..., 5] < -1.5) & (rng.random((4, 500)) < 0.5))
    fit = as_fit(posterior=labelled(x=draws), sample_stats=statistics)
    assert list(verdicts(alr.plot_diagnosis(fit, backend="none", n_rows=2))) == ["x[5]", "x[2]"]


def test_the_diagnosis_takes_the_options_of_diagnose(rng):
    draws = rng.normal(size=(4, 200))
    assert verdicts(alr.plot_diagnosis(draws, backend="none")) == {"x": "ok"}
    assert verdicts(alr.plot_diagnosis(draws, backend="none", min_ess=2000)) == {"x": "low_ess"}
    for name, value in (("n_rows", 0), ("alpha", 2), ("min_ess", -1), ("max_divergences", 0.5)):
        with pytest.raises(ValueError, match=name):
            alr.plot_diagnosis(draws, **{name: value})


def test_the_surface_marks_its_peak(rng):
    draws = one_correlated_chain(rng, 2, 600, [[1, -0.95], [-0.95, 1]])
    plot = alr.plot_multivariate_rhat(draws, backend="none", direction=["<=", "<="])
    (peak,) = marks(plot, "peak")
    x = [
        np.quantile(draws[..., i], peak[axis].item(), method="lower") for i, axis in enumerate("xy")
    ]
    rhat = alr.multivariate_local_rhat(draws, x)
    assert f"peak {rhat:.3f}" in titles(plot)[0]
    assert rhat == pytest.approx(alr.multivariate_rhat_inf(draws, direction="<="), abs=0.01)
    with pytest.raises(ValueError, match="exactly two"):
        alr.plot_multivariate_rhat(graded(rng, 3))


@pytest.mark.parametrize("settings", [az, arviz_base])
def test_the_backend_setting_is_honoured(rng, settings):
    with settings.rc_context({"plot.backend": "bokeh"}):
        assert alr.plot_local_rhat(rng.normal(size=(2, 20))).backend == "bokeh"


def test_no_words_overlap_and_dollars_stay_text(rng):
    name = r"$\nosuchcommand$ and a very long name indeed, "
    draws = (
        rng.normal(size=(4, 300, 3))
        + np.linspace(0, 2, 300)[:, None]
        + np.c_[[0, 0, 0, 3]][..., None]
    )
    data = labelled(**{name + str(i): draws[..., i] for i in range(3)})
    data = data.assign_coords(chain=[f"$\\x{chain}$" for chain in range(4)])
    statistics = labelled(diverging=draws[..., 0] > 5).assign_coords(chain=data["chain"])
    figure = alr.plot_chain_ecdf(
        as_fit(posterior=data, sample_stats=statistics), backend="matplotlib"
    ).get_viz("figure")
    figure.draw_without_rendering()
    assert "nosuchcommand" in figure.get_suptitle()
    artists = [*figure.texts, *figure.legends, *(axes.title for axes in figure.axes)]
    boxes = [artist.get_window_extent() for artist in artists]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)


def test_peaks_far_from_zero_are_written_with_the_digits_that_place_them(rng):
    draws = 1e6 + rng.normal(size=(4, 500, 2)) / 100
    (title,) = titles(alr.plot_multivariate_rhat(draws, backend="none", direction=["<=", "<="]))
    written = np.array(title.rpartition("(")[2].rstrip(")").split(", "), float)
    assert np.abs(draws - written).min(axis=(0, 1)).max() < 1e-4
    plot = alr.plot_local_rhat(draws[..., 0], backend="none")
    (label,), (peak,) = marks(plot, "peak_label"), marks(plot, "peak")
    assert float(label["string"].split()[-1]) == pytest.approx(peak["x"].item(), abs=1e-4)


def test_the_figure_gives_the_reports_advice_without_pointing_to_itself(rng):
    draws = rng.normal(size=(4, 2000)) * np.array([1, 1, 1, 1.3])[:, None]
    advice = "Reparameterise a tail that a chain avoids"
    assert f"Try first: Look at plot_diagnosis. {advice}" in str(alr.diagnose(draws))
    assert f"Try first: {advice}" in caption(alr.plot_diagnosis(draws, backend="none"))
