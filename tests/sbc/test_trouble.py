"""A pass counts only if the fits behind it were sound."""

import numpy as np
import pytest
import xarray as xr

from arviz_localrhat import sbc
from tests.chains import as_fit, autoregressive, labelled


def simulate(rng):
    return {"good": rng.normal(), "bad": rng.normal(scale=5)}, None


def diverging_fits(n_divergent, n_sims, rng):
    counts = np.where(np.arange(n_sims) < n_divergent, 1 + (np.arange(n_sims) == 4), 0)
    return [
        as_fit(
            posterior=labelled(good=rng.normal(size=(2, 30)), bad=rng.normal(size=(2, 30))),
            sample_stats=labelled(diverging=np.arange(60).reshape(2, 30) < count),
        )
        for count in counts
    ]


@pytest.mark.parametrize(("n_divergent", "verdict"), [(15, "ok"), (16, "inconclusive")])
def test_divergences_in_over_half_of_the_fits(rng, tmp_path, n_divergent, verdict):
    fits = diverging_fits(n_divergent, 30, rng)
    truths = [simulate(rng)[0] for _ in fits]
    stacked = xr.DataTree.from_dict(
        {
            group: xr.concat([xr.Dataset(fit[group].data_vars) for fit in fits], "sim")
            for group in ("posterior", "sample_stats")
        }
    )
    queue = iter(fits)
    study = sbc.run(simulate, lambda *_: next(queue), 30, checkpoint=tmp_path / "folder", rng=0)
    study.to_netcdf(tmp_path / "study.nc")
    made_elsewhere = [f(truths, x) for f in (sbc.ranks, sbc.from_draws) for x in (fits, stacked)]
    for source in (study, study["ranks"], *tmp_path.iterdir(), *made_elsewhere):
        table = sbc.summary(source, alpha=0.01)
        assert table["verdict"].tolist() == [verdict, "too narrow"]
        assert table["divergent_fits"].tolist() == [n_divergent] * 2
        assert table.attrs["worth_opening"][4].endswith("most divergences")
        assert f"{n_divergent} of 30 fits had divergences" in repr(table)


UNSOUND = {
    "one chain apart": lambda rng: rng.normal(size=(4, 500)) + np.array([[1], [0], [0], [0]]),
    "two short modes": lambda rng: rng.normal(size=(2, 50)) + np.array([[3], [-3]]),
    "one chain narrow": lambda rng: rng.normal(size=(2, 500)) * np.array([[0.2], [1]]),
    "frozen chains": lambda rng: rng.normal(size=(4, 1)) + np.zeros(100),
    "a lone random walk": lambda rng: rng.normal(size=(1, 500)).cumsum(axis=1),
}
SOUND = {
    "short, with many parameters": lambda rng: rng.normal(size=(2, 25, 500)),
    "one chain": lambda rng: rng.normal(size=(1, 40, 200)),
    "three draws": lambda rng: rng.normal(size=(1, 3, 50)),
    "rare events": lambda rng: rng.random((4, 50, 200)) < 0.02,
    "autocorrelated": lambda rng: autoregressive(rng, (2, 400, 10), 0.9),
    "short and slow": lambda rng: autoregressive(rng, (4, 100, 100), 0.9),
    "short and autocorrelated": lambda rng: autoregressive(rng, (2, 50, 100), 0.5),
}


@pytest.mark.parametrize("kind", [*UNSOUND, *SOUND])
@pytest.mark.filterwarnings("ignore:The fits mix so slowly")
def test_fits_that_do_not_converge_are_told_from_those_that_do(kind):
    draw = (UNSOUND | SOUND)[kind]

    def simulate_like(rng):
        return {"a": rng.permutation(np.concatenate(draw(rng)))[0]}, None

    study = sbc.run(simulate_like, lambda _, rng: {"a": draw(rng)}, 20, rng=0)
    n_unconverged = int((study["fits"]["unconverged"] > 0).sum())
    table = sbc.summary(study, alpha=1e-6)
    if kind in SOUND:
        assert n_unconverged <= 1
        assert "inconclusive" not in set(table["verdict"])
    else:
        assert table["unconverged_fits"].item() == n_unconverged >= 16
        assert table["verdict"].item() == "inconclusive"


def test_a_study_in_format_version_1_is_judged_by_what_it_recorded(rng):
    study = sbc.from_draws(rng.normal(size=20), rng.normal(size=(20, 2, 200)))
    fits = study["fits"].to_dataset().drop_vars("unconverged")
    study["fits"] = fits
    assert sbc.summary(study, alpha=1e-6)["verdict"].item() == "ok"
    study["fits"] = fits.assign(rhat_inf=fits["rhat_inf"] + 0.5, min_ess=0 * fits["min_ess"] + 4)
    assert sbc.summary(study, alpha=1e-6)["verdict"].item() == "inconclusive"


def test_failures_count_as_trouble():
    calls = iter(range(10))

    def fit(_, rng):
        assert next(calls) < 4
        return {"good": rng.normal(size=50), "bad": rng.normal(scale=5, size=50)}

    with pytest.warns(UserWarning, match="6 of 10 fits failed"):
        table = sbc.summary(sbc.run(simulate, fit, 10, rng=0))
    assert set(table["verdict"]) == {"inconclusive"}
    assert table.attrs["worth_opening"] == dict.fromkeys([4, 5, 6], "failed")


def test_names_in_the_notes_stay_text(rng):
    table = sbc.summary(sbc.ranks({"<b>": np.full(20, 9.0)}, {"<b>": rng.normal(size=(20, 30))}))
    assert "furthest out in &lt;b&gt;" in table._repr_html_()
    assert "<b>" not in table._repr_html_()
