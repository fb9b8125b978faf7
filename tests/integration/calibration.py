"""What the tests of the backends share."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr

MARKS = [
    pytest.mark.samplers,
    pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS"),
    pytest.mark.filterwarnings("ignore:Data in .* contains missing values"),
    pytest.mark.filterwarnings("ignore:Numba will use object mode"),
    pytest.mark.filterwarnings("ignore:.*fork.*deadlock"),
]

# A normal mean with a standard normal prior and unit noise.
REAL = np.array([2.1, 3.4, 1.7, 2.9])


def verdicts(study):
    """At a level that the many right models of these tests pass together."""
    assert not study["fits"]["failed"].any()
    return alr.sbc.summary(study, alpha=0.005)["verdict"]


def assert_passes(study):
    found = verdicts(study)
    assert found["log_lik"] == "ok"
    assert set(found) <= {"ok", "constant"}, found


def assert_caught(study, name, fault=""):
    found = verdicts(study)
    assert found[name] not in ("ok", "constant", "inconclusive"), found
    assert fault in found[name]


def study_of(simulating, fitting, n_sims):
    """Simulate with one calibration and fit with another, which is compiled already."""
    return alr.sbc.run(simulating.simulate, fitting.fit, n_sims, rng=1, progressbar=False)


def assert_same_study(study, expected):
    for group in ("ranks", "truth", "estimates"):
        xr.testing.assert_equal(study[group].to_dataset(), expected[group].to_dataset())


def pool(kind):
    if kind == "threads":
        return ThreadPoolExecutor(2)
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(kind))


def exact_fit(n_draws=500):
    """Draws of the exact posterior of the normal mean, given REAL."""
    precision = 1 + len(REAL)
    draws = np.random.default_rng(3).normal(REAL.sum() / precision, precision**-0.5, (2, n_draws))
    return {"mu": draws}


def assert_posterior_sbc_is_exact(calibration, n_sims=60):
    study = calibration.run(n_sims, rng=1, progressbar=False)
    assert_passes(study)
    truths = study["truth"]["mu"].values
    assert len(set(truths)) == n_sims
    assert np.isin(np.float32(truths), np.float32(exact_fit()["mu"])).all()
    precision = 1 + 2 * len(REAL)
    for sim in range(n_sims):
        replicate = calibration.replay(study, sim, refit=False).data["y"]
        estimates = study["estimates"]["mu"].sel(sim=sim)
        mean = (REAL.sum() + replicate.sum()) / precision
        assert float(estimates.sel(stat="mean")) == pytest.approx(mean, abs=0.08)
        assert float(estimates.sel(stat="sd")) == pytest.approx(precision**-0.5, rel=0.2)
