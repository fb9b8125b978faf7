import errno
import functools
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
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
def test_resuming_fits_only_what_is_missing(folder, n_sims, seed):
    counted = Counted(fit)
    study = sbc.run(simulate, counted, n_sims, checkpoint=folder, rng=seed)
    assert counted.calls == max(n_sims - 6, 0)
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
    assert len(calls) == 13
    assert calls[7] == calls[8]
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
        sbc.run(simulate, Counted(lambda y, rng: full(0)), 9, checkpoint=folder)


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
    assert counted.calls == 1
    xr.testing.assert_identical(study, sbc.run(simulate, fit, 6, rng=5))


def wider_prior(rng):
    truth, y = simulate(rng)
    return truth | {"mu": 2 * truth["mu"]}, y


def more_data(rng):
    truth, y = simulate(rng)
    return truth, np.append(y, rng.normal(truth["mu"]))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rng": 6}, "another seed"),
        ({"quantities": log_likelihood}, "variables.*log_lik"),
        ({"simulate": wider_prior}, "model has changed"),
        ({"simulate": more_data}, "model has changed"),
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
        header = json.loads(archive["header"].tobytes()) | {"version": 2}
    np.savez(folder / "sim_000001.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    with pytest.raises(ValueError, match="format version 2"):
        sbc.run(simulate, Counted(fit), 6, checkpoint=folder)


def test_changed_fitting_code_is_reported(tmp_path):
    def scaled(y, rng, scale):
        return {name: scale * values for name, values in fit(y, rng).items()}

    sbc.run(simulate, functools.partial(scaled, scale=1.0), 3, checkpoint=tmp_path)
    for changed in (prior_fit, functools.partial(scaled, scale=2.0)):
        with pytest.warns(UserWarning, match="has changed since 3 simulations"):
            sbc.run(simulate, changed, 3, checkpoint=tmp_path)


def test_failures_are_retried_only_after_a_change(tmp_path):
    with pytest.raises(RuntimeError, match="all failed"):
        sbc.run(simulate, Counted(lambda y, rng: 1 / 0), 20, checkpoint=tmp_path, rng=0)
    for n_calls in (20, 0):
        counted = Counted(fragile_fit)
        with pytest.warns(UserWarning, match="fits failed"):
            sbc.run(simulate, counted, 20, checkpoint=tmp_path)
        assert counted.calls == n_calls


def test_a_simulator_that_ignores_its_rng_can_resume(tmp_path):
    own = np.random.default_rng(0)
    sbc.run(lambda _: simulate(own), fit, 3, checkpoint=tmp_path)
    with pytest.warns(UserWarning, match="does not draw all its randomness"):
        assert (
            sbc.run(lambda _: simulate(own), fit, 5, checkpoint=tmp_path)["ranks"].sizes["sim"] == 5
        )


def test_format_version_1_still_opens(tmp_path):
    folder = shutil.copytree(DATA / "checkpoint_v1", tmp_path / "study")
    with pytest.warns(UserWarning, match="1 of 4 fits failed"):
        study = sbc.run(simulate, fragile_fit, 4, quantities=log_likelihood, checkpoint=folder)
    assert contents(folder) == contents(DATA / "checkpoint_v1")
    with xr.open_datatree(DATA / "study_v1.nc") as saved:
        xr.testing.assert_equal(study, saved)
    with pytest.warns(UserWarning, match="1 of 4 fits failed"):
        assert len(sbc.summary(DATA / "study_v1.nc")) == 4
