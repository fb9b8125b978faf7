import numpy as np
import pytest
import xarray as xr
from scipy import stats

import arviz_localrhat as alr
from tests import definitions
from tests.chains import graded, labelled


@pytest.mark.parametrize(("n_chains", "published"), [(2, 1.012), (4, 1.020), (8, 1.031)])
def test_the_published_thresholds(n_chains, published):
    assert round(alr.rhat_inf_threshold(n_chains), 3) == published


@pytest.mark.parametrize(
    ("n_chains", "ess", "alpha"),
    [(3, None, 0.05), (5, 100, 0.2), (40, None, 0.1), (4, 12_000, 0.1)],
)
def test_the_threshold_holds_its_level(rng, n_chains, ess, alpha):
    n_draws = (ess or max(400, 20 * n_chains)) // n_chains
    draws = xr.DataArray(rng.random((2500, n_chains, n_draws)), dims=["run", "chain", "draw"])
    share = (alr.rhat_inf(draws) > alr.rhat_inf_threshold(n_chains, ess=ess, alpha=alpha)).mean()
    assert share == pytest.approx(alpha, abs=3.5 * np.sqrt(alpha * (1 - alpha) / 2500))


def test_thresholds_fall_with_ess():
    sizes = [8, 100, 400, 401.5, 2000, 1e4, 1e6, 1e12]
    thresholds = [alr.rhat_inf_threshold(4, ess=ess) for ess in sizes]
    assert thresholds == sorted(thresholds, reverse=True)
    assert thresholds[-1] > 1


@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.5])
def test_pvalue_and_threshold_agree(alpha):
    threshold = alr.rhat_inf_threshold(4, alpha=alpha)
    assert (
        alr.rhat_inf_pvalue(np.nextafter(threshold, 2), 4)
        <= alpha
        < alr.rhat_inf_pvalue(threshold, 4)
    )
    pointwise = alr.local_rhat_threshold(6, ess=900, alpha=alpha)
    assert 900 * (pointwise**2 - 1) == pytest.approx(stats.chi2.isf(alpha, 5))
    assert alr.local_rhat_pvalue(pointwise, 6, ess=900) == pytest.approx(alpha)


def test_pvalues_keep_labels_and_special_values(rng):
    data = labelled(a=graded(rng, 3))
    rhat, ess = alr.local_rhat(data, quantiles=[0.3]), alr.local_ess(data, quantiles=[0.3])
    expected = stats.chi2.sf(ess["a"] * (rhat["a"] ** 2 - 1), 3)
    np.testing.assert_allclose(alr.local_rhat_pvalue(rhat, 4, ess=ess)["a"], expected)
    assert alr.rhat_inf_pvalue(alr.rhat_inf(data), 4)["a"].dims == ("a_dim_0",)
    np.testing.assert_allclose(alr.rhat_inf_pvalue([1, np.nan, np.inf], 4), [1, np.nan, 1 / 40_000])
    np.testing.assert_allclose(alr.local_rhat_pvalue([1, np.nan, np.inf], 4), [1, np.nan, 0])


@pytest.mark.parametrize("function", [alr.rhat_inf_threshold, alr.local_rhat_threshold])
@pytest.mark.parametrize(
    "options",
    [
        {"n_chains": 1},
        {"n_chains": 2.5},
        {"alpha": 0},
        {"alpha": 1.5},
        {"ess": -1},
        {"ess": np.nan},
    ],
)
def test_options_out_of_range(function, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        function(**{"n_chains": 4} | options)


def test_an_alpha_beyond_the_simulation_is_refused():
    with pytest.raises(ValueError, match="resolution"):
        alr.rhat_inf_threshold(4, alpha=1e-7)


def test_the_population_curve(rng):
    dists = [stats.uniform(-0.75, 1.5)] * 3 + [stats.uniform(-1, 2)]
    x = np.linspace(-1.2, 1.2, 13)
    found = alr.population_local_rhat(dists, x)
    np.testing.assert_allclose(
        found, definitions.rhat_of_shares(np.transpose([d.cdf(x) for d in dists]))
    )
    draws = np.array([dist.rvs(100_000, random_state=rng) for dist in dists])
    np.testing.assert_allclose(alr.local_rhat(draws, x), found, atol=2e-3)
    assert alr.population_local_rhat([stats.uniform().cdf, stats.uniform(2).cdf], 1.5) == np.inf


def test_the_population_value_of_uniform_against_laplace():
    dists = [stats.uniform(-0.5, 1), stats.laplace(scale=0.25)]
    assert round(alr.population_local_rhat(dists, np.linspace(-2, 2, 401)).max(), 3) == 1.018


def test_the_population_value_in_two_dimensions():
    dists = [stats.multivariate_normal(cov=[[1, r], [r, 1]]) for r in (0, 0.9)]
    orthant_shares = np.array([0.25, 0.25 + np.arcsin(0.9) / (2 * np.pi)])
    found = alr.population_local_rhat(dists, [[0, 0], [9, 9]])
    np.testing.assert_allclose(found, [definitions.rhat_of_shares(orthant_shares), 1], atol=1e-4)


@pytest.mark.parametrize("dists", [[stats.norm()], [1, 2], stats.norm(), [np.exp, np.exp]])
def test_bad_distributions(dists):
    with pytest.raises(ValueError, match="dists"):
        alr.population_local_rhat(dists, 1.0)
