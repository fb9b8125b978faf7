import os
import subprocess
import sys

import pytest

from tests.examples import ROOT

SCRIPT = """
import sys, numpy as np, pymc as pm, arviz_localrhat as alr
with pm.Model() as model:
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    pm.Normal("y", theta, 10, observed=np.arange(8.0))
calibration = alr.sbc.from_pymc(model, draws=200, tune=300, chains=1, nuts_sampler="nutpie")
calibration.run(int(sys.argv[1]), checkpoint=sys.argv[2], rng=1)
"""


@pytest.mark.samplers
def test_a_study_begun_with_an_empty_compile_cache_resumes_in_a_new_process(tmp_path):
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'cache'}"}
    for n_sims in ("2", "3"):
        command = [sys.executable, "-c", SCRIPT, n_sims, str(tmp_path / "study")]
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    assert "Reused 2 fits" in result.stderr
