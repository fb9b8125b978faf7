import numpy as np
import pytest
from scipy import stats

from arviz_localrhat._core.chain_ranks import chain_band, chain_ecdfs
from arviz_localrhat._core.local_threshold import Dispersion, local_threshold
from arviz_localrhat._data.fit import read_fit
from arviz_localrhat.convergence.closeup import Closeup
from arviz_localrhat.convergence.diagnose import examine
from tests.benchmarks.crossings import crossings
from tests.chains import CONVERGED, autoregressive
from tests.faults import faulty_run


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("AR(0.8)", (4, 1000, 60)),
        ("Poisson", (4, 500, 12)),
        ("Metropolis", (2, 1000, 12)),
        ("AR(0.5)", (128, 50, 8)),
    ],
)
def test_sound_fits_stay_within_the_limits(rng, kind, shape):
    results = [crossings(CONVERGED[kind](rng, shape)) for _ in range(10)]
    assert np.sum(results, axis=0).max() <= 1


def test_a_missed_tail_crosses_them(rng):
    runs = [faulty_run(rng, "One chain misses a 5% tail", 20, 1000) for _ in range(20)]
    results = [crossings(draws, [row]) for draws, row in runs]
    assert np.sum(results, axis=0).min() >= 18


def test_in_a_long_run_the_threshold_is_that_of_the_pointwise_test():
    size, dispersion = 10**7, Dispersion(np.array([0.2, 0.8]), np.array([2.0, 6.0]), 1e9)
    rhat = local_threshold(np.array([0.2, 0.5]), dispersion, 4, size, level=0.02)
    expected = np.array([2, 4]) * stats.chi2.isf(0.02 / 20, 3)
    np.testing.assert_allclose(size * (1 - rhat**-2), expected, rtol=1e-3)


@pytest.mark.parametrize(("n_chains", "n_draws"), [(2, 200), (4, 250), (30, 100)])
def test_the_band_of_independent_draws_holds_its_level(rng, n_chains, n_draws):
    z, lower, upper = chain_band(n_chains, n_draws, 0.2)
    curves = [chain_ecdfs(draws, z, rng) for draws in rng.random((400, n_chains, n_draws))]
    assert 0.08 < ((curves < lower) | (curves > upper)).any(axis=(1, 2)).mean() < 0.24


def test_the_ess_of_superchains_is_the_one_that_is_judged(rng):
    draws = autoregressive(rng, (64, 6), 0.99)
    examination = examine(read_fit(draws, superchain_ids=np.arange(64) % 4))
    assert Closeup(examination, 0, draws).ess[1].min() == examination.columns["ess"][0]
