import dataclasses
import errno
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from arviz_localrhat import sbc
from tests.definitions import DATA
from tests.sbc.toy_model import fit, fragile_fit, log_likelihood, prior_fit, simulate, watched_fit


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, *arguments):
        self.calls += 1
        return self.function(*arguments)


@pytest.fixture
def folder(tmp_path):
    sbc.run(simulate, Counted(fit), 6, checkpoint=tmp_path / "study", rng=5)
    return tmp_path / "study"


@pytest.mark.parametrize(("n_sims", "seed"), [(6, 5), (10, 5), (10, None), (4, 5)])
def test_resuming_fits_only_what_is_missing(folder, n_sims, seed, capsys):
    counted = Counted(fit)
    study = sbc.run(simulate, counted, n_sims, checkpoint=folder, rng=seed)
    assert counted.calls == 1 + max(n_sims - 6, 0)
    assert f"Reused {min(n_sims, 6)} fits" in capsys.readouterr().err
    xr.testing.assert_identical(study, sbc.run(simulate, fit, n_sims, rng=5))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT"])
def test_a_killed_study_resumes(tmp_path, monkeypatch, signal):
    monkeypatch.setenv("FIT_LOG", str(tmp_path / "log"))
    monkeypatch.setenv("FIT_SIGNAL", signal)
    command = [sys.executable, "-m", "tests.sbc.toy_model", tmp_path / "study"]
    assert subprocess.run(command, cwd=DATA.parents[1], capture_output=True).returncode < 0
    study = sbc.run(simulate, watched_fit, 12, checkpoint=tmp_path / "study", rng=5)
    calls = (tmp_path / "log").read_text().splitlines()
    assert len(calls) == 14
    assert (calls[8], calls[9]) == (calls[0], calls[7])
    xr.testing.assert_identical(study, sbc.run(simulate, fit, 12, rng=5))


def test_a_dead_worker_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("FIT_LOG", str(tmp_path / "log"))
    monkeypatch.setenv("FIT_SIGNAL", "SIGTERM")
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        pytest.raises(BrokenExecutor, match="worker died") as caught,
    ):
        sbc.run(simulate, watched_fit, 12, executor=pool, checkpoint=tmp_path / "study", rng=5)
    assert len(contents(tmp_path / "study")) == 7
    xr.testing.assert_identical(caught.value.study, sbc.run(simulate, fit, 7, rng=5))


def test_a_full_disk_loses_nothing(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(folder)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"simulation 6.*No space left.*intact") as caught:
        sbc.run(simulate, Counted(fit), 9, checkpoint=folder)
    assert contents(folder) == before
    assert caught.value.study["ranks"].sizes["sim"] == 7
    with pytest.raises(OSError, match="No space left"):
        sbc.run(simulate, lambda y, rng: full(0), 9, checkpoint=folder, trust_checkpoint=True)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:200] + bytes([b[200] ^ 1]) + b[201:]],
    ids=["empty", "cut", "flipped"],
)
def test_a_damaged_file_is_redone_and_reported(folder, damage):
    path = folder / "sim_000002.npz"
    path.write_bytes(damage(path.read_bytes()))
    counted = Counted(fit)
    with pytest.warns(UserWarning, match="damaged.*sim_000002"):
        study = sbc.run(simulate, counted, 6, checkpoint=folder)
    assert counted.calls == 2
    assert len(contents(folder)) == 6
    xr.testing.assert_identical(study, sbc.run(simulate, fit, 6, rng=5))


def wider_prior(rng):
    truth, y = simulate(rng)
    return truth | {"mu": 2 * truth["mu"]}, y


def more_data(rng):
    truth, y = simulate(rng)
    return truth, np.append(y, rng.normal(truth["mu"]))


def extra_parameter(rng):
    truth, y = simulate(rng)
    return truth | {"sigma": 1.0}, y


def shorter_fit(y, rng):
    return {name: values[:, :49] for name, values in fit(y, rng).items()}


def nudged_fit(y, rng):
    draws = fit(y, rng)
    draws["effects"][..., 1] *= 1.0001
    return draws


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rng": 6}, "another seed"),
        ({"simulate": extra_parameter}, "variables.*sigma"),
        ({"simulate": wider_prior}, "model has changed"),
        ({"simulate": more_data, "trust_checkpoint": True}, "model has changed"),
        ({"fit": prior_fit}, "other draws"),
        ({"fit": prior_fit, "n_sims": 6, "quantities": log_likelihood}, "other draws"),
        ({"fit": shorter_fit}, "other draws"),
        ({"fit": nudged_fit}, "other draws"),
        ({"fit": lambda y, rng: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_another_study_is_refused_and_left_intact(folder, options, reason):
    before = contents(folder)
    with pytest.raises(ValueError, match=f"{reason}.*start afresh"):
        sbc.run(
            **{"simulate": simulate, "fit": Counted(fit), "n_sims": 9} | options, checkpoint=folder
        )
    assert contents(folder) == before


def test_a_later_format_is_refused(folder):
    with np.load(folder / "sim_000001.npz") as archive:
        header = json.loads(archive["header"].tobytes()) | {"version": 3}
    np.savez(folder / "sim_000001.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    with pytest.raises(ValueError, match="format version 3"):
        sbc.run(simulate, Counted(fit), 6, checkpoint=folder)


@dataclasses.dataclass
class Survey:
    y: np.ndarray
    design: object


@pytest.mark.parametrize(
    "designs",
    [
        (3, 4),
        ([1.0, 2.0], [2.0, 1.0]),
        (
            pd.DataFrame({"x": [1, 2], "g": ["a", "b"]}),
            pd.DataFrame({"x": [1, 3], "g": ["a", "b"]}),
        ),
        (
            pd.DataFrame({"x": [1, 2], "g": ["a", "b"]}),
            pd.DataFrame({"x": [1, 2], "g": ["a", "a"]}),
        ),
    ],
)
def test_other_data_is_refused_even_if_the_fit_is_trusted(tmp_path, designs):
    def run(design):
        def simulate_survey(rng):
            truth, y = simulate(rng)
            return truth, Survey(y, design)

        options = {"checkpoint": tmp_path, "trust_checkpoint": True}
        return sbc.run(simulate_survey, lambda data, rng: fit(data.y, rng), 2, **options)

    xr.testing.assert_identical(run(designs[0]), run(designs[0]))
    with pytest.raises(ValueError, match="model has changed"):
        run(designs[1])


def test_failed_fits_are_tried_again_on_each_resume(tmp_path):
    with pytest.raises(RuntimeError, match="all failed"):
        sbc.run(simulate, lambda y, rng: 1 / 0, 20, checkpoint=tmp_path, rng=0)
    for n_calls in (20, 3):
        counted = Counted(fragile_fit)
        with pytest.warns(UserWarning, match="2 of 20 fits failed"):
            sbc.run(simulate, counted, 20, checkpoint=tmp_path)
        assert counted.calls == n_calls
    study = sbc.run(simulate, fit, 20, checkpoint=tmp_path)
    xr.testing.assert_identical(study, sbc.run(simulate, fit, 20, rng=0))


@pytest.mark.parametrize("unseeded", ["simulate", "fit"])
def test_what_ignores_its_rng_resumes_only_on_trust(tmp_path, unseeded):
    own = np.random.default_rng(0)
    ignoring = {"simulate": lambda _: simulate(own), "fit": lambda y, _: fit(y, own)}
    options = {"simulate": simulate, "fit": fit, unseeded: ignoring[unseeded]}
    options |= {"checkpoint": tmp_path, "quantities": log_likelihood}
    first = sbc.run(n_sims=3, **options)
    with pytest.raises(ValueError, match=r"randomness from its rng.*trust_checkpoint=True"):
        sbc.run(n_sims=5, **options)
    study = sbc.run(n_sims=5, trust_checkpoint=True, **options)
    xr.testing.assert_equal(study.isel(sim=slice(3)), first)


def test_a_second_run_is_refused_but_the_folder_can_be_read(folder):
    seen = []

    def intruding_fit(y, rng):
        with pytest.raises(ValueError, match="Another run is using"):
            sbc.run(simulate, fit, 9, checkpoint=folder)
        seen.append(sbc.ranks_to_pit(folder).sizes["sim"])
        return fit(y, rng)

    study = sbc.run(simulate, intruding_fit, 8, checkpoint=folder)
    assert seen == [6, 6, 7]
    xr.testing.assert_identical(sbc.from_checkpoint(folder), study)
    pd.testing.assert_frame_equal(sbc.summary(str(folder)), sbc.summary(study))


@pytest.mark.parametrize("kind", ["archive", "objects", "text", "copy"])
def test_a_file_of_the_user_is_never_touched(folder, kind):
    path = folder / "sim_000007.npz"
    {
        "archive": lambda: np.savez(path, header=np.arange(3)),
        "objects": lambda: np.savez(path, results=np.array([{}])),
        "text": lambda: path.write_text("notes"),
        "copy": lambda: shutil.copy(folder / "sim_000000.npz", path),
    }[kind]()
    before = path.read_bytes()
    with pytest.warns(UserWarning, match="not a simulation.*sim_000007"):
        sbc.run(simulate, fit, 9, checkpoint=folder)
    counted = Counted(fit)
    study = sbc.run(simulate, counted, 9, checkpoint=folder)
    assert (counted.calls, path.read_bytes()) == (1, before)
    xr.testing.assert_identical(study, sbc.run(simulate, fit, 9, rng=5))


def doubled(params, y):
    return {"log_lik": 2 * log_likelihood(params, y)["log_lik"], "sign": params["effects"] > 0}


def test_quantities_come_change_and_go_without_refitting(folder):
    for quantities in (log_likelihood, doubled, None):
        counted = Counted(fit)
        study = sbc.run(simulate, counted, 6, checkpoint=folder, quantities=quantities)
        assert counted.calls == 1
        xr.testing.assert_identical(study, sbc.run(simulate, fit, 6, quantities=quantities, rng=5))
    assert list(sbc.from_checkpoint(folder)["ranks"]) == ["mu", "effects", "log_lik", "sign"]
    sbc.run(simulate, fit, 7, checkpoint=folder)
    assert list(sbc.from_checkpoint(folder)["ranks"]) == ["mu", "effects"]


def test_a_changed_quantity_changes_in_the_whole_folder(folder):
    sbc.run(simulate, fit, 6, checkpoint=folder, quantities=log_likelihood)
    sbc.run(simulate, fit, 2, checkpoint=folder, quantities=doubled)
    expected = sbc.run(simulate, fit, 6, quantities=doubled, rng=5)
    xr.testing.assert_identical(sbc.from_checkpoint(folder), expected)


def test_long_fits_are_thinned_on_disk_and_not_held_in_memory(tmp_path):
    def simulate_wide(rng):
        return {"a": rng.normal(size=100)}, None

    def fit_wide(_, rng):
        return {"a": rng.normal(size=(2, 1800, 100))}

    def first(params, _):
        return {"first": params["a"][..., 0]}

    def watched(data, rng):
        held.append(tracemalloc.get_traced_memory()[0])
        return fit_wide(data, rng)

    held = []
    sbc.run(simulate_wide, fit_wide, 1, checkpoint=tmp_path, rng=0)
    tracemalloc.start()
    try:
        sbc.run(simulate_wide, watched, 7, checkpoint=tmp_path)
    finally:
        tracemalloc.stop()
    assert held[-1] - held[2] < 1e6
    assert all(0.9e6 < len(content) < 1.2e6 for content in contents(tmp_path).values())
    study = sbc.run(simulate_wide, fit_wide, 7, checkpoint=tmp_path, quantities=first)
    assert sbc.summary(study).loc[["a[0]", "first"], "n_draws"].tolist() == [3600, 1200]
    ranks = sbc.from_checkpoint(tmp_path, thin=3)["ranks"]
    np.testing.assert_array_equal(ranks["first"], ranks["a"][:, 0])


@pytest.mark.parametrize("quantities", [doubled, lambda p, y: {"log_lik": p["mu"]}])
def test_other_quantities_need_the_draws(tmp_path, quantities):
    options = {"checkpoint": tmp_path, "keep_draws": False}
    sbc.run(simulate, fit, 3, quantities=log_likelihood, **options)
    before = contents(tmp_path)
    assert all(b"draws.npy" not in content for content in before.values())
    with pytest.raises(ValueError, match=r"'log_lik'.*keep_draws=False"):
        sbc.run(simulate, fit, 4, quantities=quantities, **options)
    assert contents(tmp_path) == before


def test_a_folder_with_no_fit_says_so(tmp_path):
    with pytest.raises(RuntimeError, match="all failed"):
        sbc.run(simulate, lambda y, rng: 1 / 0, 2, checkpoint=tmp_path)
    with pytest.raises(ValueError, match=r"no finished fit.*ZeroDivisionError"):
        sbc.summary(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.filterwarnings("ignore:1 of . fits failed")
def test_stored_formats_open_whole_and_extend(tmp_path, version):
    stored = DATA / f"checkpoint_v{version}"
    folder = shutil.copytree(stored, tmp_path / "study")
    options = {"quantities": log_likelihood, "checkpoint": folder}
    study = sbc.run(simulate, fragile_fit, 4, **options)
    assert contents(folder) == contents(stored)
    with xr.open_datatree(DATA / f"study_v{version}.nc") as saved:
        xr.testing.assert_equal(study, saved)
        xr.testing.assert_equal(sbc.from_checkpoint(stored), saved)
    table = sbc.summary(DATA / f"study_v{version}.nc")
    assert table[["failed_fits", "verdict"]].values.tolist() == [[1, "ok"]] * 4

    counted = Counted(fit)
    extended = sbc.run(simulate, counted, 7, **options)
    assert counted.calls == 1 + 1 + 3
    assert sum(contents(folder)[name] == content for name, content in contents(stored).items()) == 3
    fresh = sbc.run(simulate, fit, 7, quantities=log_likelihood, rng=2)
    for group in ("ranks", "truth", "estimates"):
        xr.testing.assert_allclose(extended[group].to_dataset(), fresh[group].to_dataset())
    with pytest.raises(ValueError, match="other draws"):
        sbc.run(simulate, prior_fit, 7, **options)
