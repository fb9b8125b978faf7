import numpy as np
import pytest
import xarray as xr

from arviz_localrhat import sbc
from tests.chains import labelled
from tests.definitions import DATA
from tests.sbc.toy_model import fit, fragile_fit, log_likelihood, prior_fit, simulate


def test_replay_gives_what_the_run_saw(tmp_path):
    seen = []

    def recorded_fit(y, rng):
        seen.append((y, fit(y, rng)))
        return seen[-1][1]

    study = sbc.run(simulate, recorded_fit, 5, quantities=log_likelihood, checkpoint=tmp_path / "c")
    study.to_netcdf(tmp_path / "study.nc")
    for source in (study, *tmp_path.iterdir()):
        again = sbc.replay(source, 3, simulate, fit)
        np.testing.assert_array_equal(again.truth["effects"], study["truth"]["effects"][3])
        np.testing.assert_equal((again.data, again.fit), seen[3])
        assert sbc.replay(source, 3, simulate).fit is None
        with pytest.warns(UserWarning, match="other draws"):
            sbc.replay(source, 3, simulate, prior_fit)
        with pytest.raises(ValueError, match="does not give simulation 3"):
            sbc.replay(source, 3, lambda rng: simulate(rng.spawn(1)[0]))
        with pytest.raises(ValueError, match="no simulation 5"):
            sbc.replay(source, 5, simulate)


@pytest.mark.parametrize("name", ["study_v1.nc", "checkpoint_v1", "checkpoint_v2"])
def test_a_failed_fit_is_replayed_with_its_error(name):
    with xr.open_datatree(DATA / "study_v1.nc") as study:
        sim = study["fits"]["failed"].values.argmax()
    assert sbc.replay(DATA / name, sim, simulate).data[0] > 1.5
    with pytest.raises(RuntimeError, match="bad initial values"):
        sbc.replay(DATA / name, sim, simulate, fragile_fit)


def test_from_draws_gives_the_study_that_run_gives():
    study = sbc.run(simulate, lambda y, rng: labelled(**fit(y, rng)), 6, rng=0)
    again = [sbc.replay(study, sim, simulate, fit) for sim in range(6)]
    truths, fits = [one.truth for one in again], [labelled(**one.fit) for one in again]
    for draws in (fits, xr.concat(fits, "sim")):
        xr.testing.assert_equal(sbc.from_draws(truths, draws), study)
    with pytest.raises(ValueError, match="from_draws"):
        sbc.replay(sbc.from_draws(truths, fits), 0, simulate)


def test_recovery_and_the_worst_simulations_follow_their_definitions(rng):
    coords = {"sim": [f"run {i}" for i in range(30)], "city": ["Oslo", "Lima"]}
    truth = xr.DataArray(rng.normal(size=(30, 2)) * [1, 3], coords, name="level")
    draws = truth + xr.DataArray(rng.normal(size=(30, 50, 2)), dims=["sim", "draw", "city"])
    draws[7, 0] += 5
    draws[12, 1] -= 9
    study = sbc.from_draws(truth, draws.rename("level"))
    found = sbc.recovery(study)["level"]
    sd = draws.std("draw", ddof=1)
    low, high = draws.quantile([0.05, 0.95], "draw")
    np.testing.assert_allclose(found.sel(stat="z_score"), (draws.mean("draw") - truth) / sd)
    np.testing.assert_allclose(found.sel(stat="contraction"), 1 - sd**2 / truth.var("sim", ddof=1))
    np.testing.assert_array_equal(found.sel(stat="covers"), (low <= truth) & (truth <= high))
    assert sbc.summary(study)["worst_sim"].tolist() == ["run 7", "run 12"]
    assert sbc.summary(study, var_names="level[Lima]")["worst_sim"].tolist() == ["run 12"]
    assert sbc.summary(study["ranks"].to_dataset())["worst_sim"].tolist() == ["run 7", "run 12"]
    with pytest.raises(ValueError, match="from_draws"):
        sbc.recovery(study["ranks"].to_dataset())
