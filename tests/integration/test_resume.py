"""Checkpoints with real samplers: a changed prior, and a real Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr
from tests.examples import ROOT
from tests.integration import resumable
from tests.sbc.test_checkpoint import contents

pytestmark = [pytest.mark.samplers, pytest.mark.filterwarnings("default::UserWarning")]


def assert_refused(folder, resume):
    before = contents(folder)
    with pytest.raises(ValueError, match="other draws"):
        resume()
    assert contents(folder) == before


def test_a_changed_pymc_prior_is_refused(tmp_path):
    resumable.study(tmp_path, n_sims=2)
    assert_refused(tmp_path, lambda: resumable.study(tmp_path, slope_sd=1.1))
    xr.testing.assert_identical(resumable.study(tmp_path, in_a_pool=True), resumable.study())


def test_a_changed_stan_file_is_refused(tmp_path):
    import cmdstanpy

    folder, source = tmp_path / "study", tmp_path / "regression.stan"
    shutil.copy(ROOT / "docs" / "examples" / source.name, source)

    def fit(data, rng):
        model, seed = cmdstanpy.CmdStanModel(stan_file=source), int(rng.integers(2**31))
        options = {"chains": 2, "iter_warmup": 100, "iter_sampling": 100, "show_progress": False}
        stan_data = {"N": len(resumable.X), "x": resumable.X, "y": data[0], "slope_sd": 1}
        return model.sample(stan_data, seed=seed, **options)

    def run(n_sims, **options):
        return alr.sbc.run(resumable.simulate, fit, n_sims, rng=1, **options)

    run(2, checkpoint=folder)
    with ThreadPoolExecutor(2) as threads:
        xr.testing.assert_identical(run(4, checkpoint=folder, executor=threads), run(4))
    source.write_text(source.read_text().replace("normal(0, slope_sd)", "normal(0.1, slope_sd)"))
    assert_refused(folder, lambda: run(5, checkpoint=folder))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("where", "target"), [("here", "terminal"), ("pool", "terminal"), ("pool", "worker")]
)
def test_ctrl_c_inside_pm_sample(tmp_path, where, target):
    folder, ready = tmp_path / "study", tmp_path / "ready"
    with subprocess.Popen(
        [sys.executable, "-m", resumable.__name__, folder, where],
        cwd=ROOT,
        env=os.environ | {"READY_FILE": str(ready)},
        start_new_session=True,
    ) as process:
        try:
            saved = folder / f"sim_{resumable.INTERRUPTED_SIM - 1:06d}.npz"
            while not (ready.exists() and ready.read_text() and saved.exists()):
                assert process.poll() is None
                time.sleep(0.1)
            if target == "terminal":
                os.killpg(process.pid, signal.SIGINT)
            else:
                os.kill(int(ready.read_text()), signal.SIGINT)
            assert process.wait(120) == -signal.SIGINT
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert len(contents(folder)) == resumable.INTERRUPTED_SIM
    xr.testing.assert_identical(resumable.study(folder), resumable.study())


def test_the_simuk_recipe_for_numpyro():
    simuk = pytest.importorskip("simuk", reason="simuk needs Python 3.12")
    import numpyro

    def model(y=None):
        mu = numpyro.sample("mu", numpyro.distributions.Normal())
        numpyro.sample("y", numpyro.distributions.Normal(mu).expand([3]), obs=y)

    options = {"num_warmup": 50, "num_samples": 20, "num_chains": 2, "progress_bar": False}
    study = simuk.SBC(
        numpyro.infer.NUTS(model),
        data_dir={"y": np.zeros(3)},
        num_simulations=5,
        sample_kwargs=options | {"chain_method": "sequential"},
        seed=1,
    )
    study.run_simulations()
    # Ranks among both chains would pass 20, and be refused.
    assert alr.sbc.ranks_to_pit(study.simulations, max_rank=20)["mu"].max() > 0.5
