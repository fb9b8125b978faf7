"""The table, the report and the plots say the same of a fit."""

import numpy as np
import pytest

import arviz_localrhat as alr
from tests.chains import as_fit, autoregressive, labelled, without_lowest
from tests.examples import ROOT
from tests.plots.marks import caption, marks, titles, verdicts

PANEL_PLOTS = [alr.plot_local_rhat, alr.plot_chain_ecdf]
PLOTS = [*PANEL_PLOTS, alr.plot_rhat_inf, alr.plot_diagnosis]


def assorted(rng):
    draws = np.moveaxis(autoregressive(rng, (4, 1000, 7), 0.3), -1, 0)
    fine, tail, stuck, early, drifting, holed, apart = draws
    tail[1] = without_lowest(tail[1], 0.07)
    stuck[2, 400:480] = 0.5
    early[3, :20] += np.linspace(10, 0, 20)
    drifting += np.linspace(0, 1, 1000)
    holed[0, 5] = np.nan
    apart[:2] += 20
    named = {"tail": tail, "stuck": stuck, "early": early, "drifting": drifting, "holed": holed}
    return labelled(fine=fine, fixed=np.ones((4, 1000)), apart=apart, **named), {}


def funnel(rng):
    with np.load(ROOT / "tests" / "data" / "stan_eight_cp.npz") as stored:
        return {name: stored[name] for name in ("mu", "tau", "theta")}, {}


def superchains(rng):
    draws = autoregressive(rng, (256, 20, 3), 0.8)
    draws[:32, :, 1] += 1
    return labelled(x=draws), {"superchain_ids": np.arange(256) // 32}


def selection(rng):
    return assorted(rng)[0], {"var_names": ["early", "tail"], "coords": {"draw": slice(60, None)}}


@pytest.mark.parametrize("case", [assorted, funnel, superchains, selection])
def test_all_give_each_parameter_the_same_verdict(rng, case):
    data, options = case(rng)
    report = alr.diagnose(data, **options)
    expected = alr.summary(data, **options)["verdict"].to_dict()
    flagged = {label: words for label, words in expected.items() if words not in ("ok", "constant")}
    assert flagged == report.flagged["reason"].to_dict() != {}

    for plot in PANEL_PLOTS:
        assert verdicts(plot(data, backend="none", **options)) == expected
    rows = alr.plot_diagnosis(data, backend="none", n_rows=12, **options)
    assert verdicts(rows) == expected
    assert caption(rows).startswith(report.headline)

    dots = alr.plot_rhat_inf(data, backend="none", **options)
    (ticks,) = marks(dots, "yticks")
    label_at = dict(zip(ticks["ticks"], ticks["labels"], strict=True))
    written = {
        label_at[y]: words
        for mark in filter(None, marks(dots, "verdict_0") + marks(dots, "verdict_1"))
        for y, words in zip(mark["y"], mark["string"], strict=True)
    }
    assert written == expected
    assert {label_at[y] for y in marks(dots, "flagged")[0]["y"]} == flagged.keys()


@pytest.fixture
def diverging(rng):
    """A fit whose parameters are all fine."""
    statistics = labelled(diverging=rng.random((4, 500)) < 0.02)
    return as_fit(posterior=labelled(x=rng.normal(size=(4, 500, 2))), sample_stats=statistics)


@pytest.mark.parametrize("plot", [*PLOTS, alr.plot_multivariate_rhat])
def test_a_finding_about_the_whole_fit_is_in_the_figure(diverging, plot):
    report = alr.diagnose(diverging)
    assert report.findings["reason"].tolist() == ["divergences"]
    words = caption(plot(diverging, backend="none"))
    assert report.headline in words
    assert report.findings.loc[0, "text"] in words


@pytest.mark.parametrize("plot", PANEL_PLOTS)
def test_panels_for_another_figure_carry_that_finding_in_their_titles(diverging, plot):
    replayed = plot(diverging, backend="none", sample_dims=["chain", "draw"])
    assert all("ok but the fit is flagged for divergences" in title for title in titles(replayed))


@pytest.mark.parametrize("plot", PLOTS)
def test_a_flagged_log_density_is_named(rng, plot):
    lp = rng.normal(size=(4, 500)) + np.c_[[0, 0, 0, 1]]
    fit = as_fit(posterior=labelled(x=rng.normal(size=(4, 500))), sample_stats=labelled(lp=lp))
    assert "[chains_differ] lp: chain 3" in caption(plot(fit, backend="none"))


def test_the_surface_reports_the_joint_test(rng):
    draws = rng.normal(size=(4, 500, 2))
    draws[0, :, 1] = 0.95 * draws[0, :, 0] + 0.31 * draws[0, :, 1]
    assert "[dependence] joint(x[0], x[1])" in caption(
        alr.plot_multivariate_rhat(draws, backend="none")
    )
