"""A plot says of a study what its summary says."""

import numpy as np
import pytest

import arviz_localrhat as alr

PLOTS = ["ecdf", "hist", "coverage", "recovery", "contraction"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def simulate(rng):
        return {"sound": rng.normal(), "narrow": rng.normal(scale=4), "total": 1.0}, None

    def fit(_, rng):
        draws = {name: rng.normal(size=(1, 4)) for name in ("sound", "narrow")}
        draws["total"] = rng.dirichlet(np.ones(5), (1, 4)).astype(np.float32).sum(axis=-1)
        return {"posterior": draws, "sample_stats": {"diverging": rng.random((1, 4)) < 0.3}}

    path = tmp_path_factory.mktemp("study")
    alr.sbc.run(simulate, fit, 60, checkpoint=path, rng=0)
    return path


@pytest.mark.parametrize("name", PLOTS)
def test_verdicts_and_trouble(folder, name):
    table = alr.sbc.summary(folder)
    assert table["verdict"].tolist() == ["inconclusive", "too narrow", "constant"]
    figure = getattr(alr, f"plot_sbc_{name}")(folder, backend="matplotlib").get_viz("figure")
    titles = [axes.get_title().splitlines() for axes in figure.axes]
    assert [title[:2] for title in titles] == [list(row) for row in table["verdict"].items()]
    assert titles[2][2] == "not tested"
    caption = " ".join(" ".join(text.get_text() for text in figure.texts).split())
    assert f"{table['divergent_fits'].iloc[0]} of 60 fits had divergences" in caption


def test_coverage_among_four_draws(folder):
    share = alr.sbc.summary(folder).loc["sound", "coverage_90"]
    assert share == pytest.approx(0.9, abs=0.04)
    line = alr.plot_sbc_coverage(folder, diff=False, backend="none").get_viz("coverage", "sound")
    assert np.interp(0.9, line["x"], line["y"]) == pytest.approx(share)
    title = alr.plot_sbc_recovery(folder, backend="none").get_viz("title", "sound")["string"]
    assert f"cover {share:.0%}" in title
