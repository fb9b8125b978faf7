import itertools

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from arviz_localrhat import sbc
from tests.definitions import R_VALUES


def counts_of(band, n):
    return np.rint(band["lower"].values * n), np.rint(band["upper"].values * n)


def all_outcomes(n, z):
    """Every ECDF of n ranks as counts at z, with its probability."""
    inner = np.array([*itertools.combinations_with_replacement(range(n + 1), len(z) - 2)], int)
    counts = np.column_stack([np.zeros(len(inner), int), inner, np.full(len(inner), n)])
    return counts, stats.multinomial.pmf(np.diff(counts), n, np.diff(z))


def levels(counts, n, z):
    tails = np.minimum(stats.binom.cdf(counts, n, z), stats.binom.sf(counts - 1, n, z))
    return np.minimum(2 * tails, 1)


@pytest.mark.parametrize("case", R_VALUES["bands"])
def test_bands_equal_r(case):
    size = {"n_chains": case["n_chains"], "n_points": case["n_points"]}
    band = sbc.ecdf_band(case["n"], gamma=case["gamma"], **size)
    if "lower" in case:
        np.testing.assert_array_equal(counts_of(band, case["n"]), [case["lower"], case["upper"]])
    if "coverage" in case:
        assert band.attrs["coverage"] == pytest.approx(case["coverage"], abs=1e-9)
    gamma = sbc.adjust_gamma(case["n"], prob=case["prob"], **size)
    assert gamma == pytest.approx(case["gamma"], rel=0.2)


@pytest.mark.parametrize(
    ("n", "max_rank", "n_points"), [(1, 9, 10), (2, 1, 2), (5, 6, 4), (9, 4, 5), (12, 27, 5)]
)
@pytest.mark.parametrize("prob", [0.5, 0.8, 0.95, 0.999])
def test_the_band_is_the_tightest_by_enumeration(n, max_rank, n_points, prob):
    band = sbc.ecdf_band(n, max_rank=max_rank, n_points=n_points, prob=prob)
    z = band["z"].values
    counts, chance = all_outcomes(n, z)
    lower, upper = counts_of(band, n)
    exact = chance[((lower <= counts) & (counts <= upper)).all(axis=1)].sum()
    assert band.attrs["coverage"] == pytest.approx(exact, abs=1e-12)
    smallest = levels(counts, n, z).min(axis=1).round(12)
    coverages = [chance[smallest >= level].sum() for level in np.unique(smallest)]
    assert exact == pytest.approx(min(c for c in coverages if c >= prob - 1e-13))


@pytest.mark.parametrize("n", [1, 20, 333, 5000, 100_000])
@pytest.mark.parametrize("prob", [0.5, 0.95, 0.999])
def test_any_tighter_band_falls_short(n, prob):
    band = sbc.ecdf_band(n, prob=prob)
    z, gamma = band["z"].values, band.attrs["gamma"]
    assert band.attrs["coverage"] >= prob
    limits = np.array(counts_of(band, n))
    np.testing.assert_array_equal(limits, stats.binom.ppf([[gamma / 2], [1 - gamma / 2]], n, z))
    next_gamma = levels(limits, n, z).min() * (1 + 1e-7)
    assert next_gamma >= 1 or sbc.ecdf_band(n, gamma=next_gamma).attrs["coverage"] < prob


def test_pvalues_are_exact_by_enumeration():
    ranks = np.array([*itertools.product(range(4), repeat=6)]).T
    result = sbc.uniformity_test(ranks, max_rank=3)
    counts = (ranks[..., None] < np.arange(5)).sum(axis=0)
    gamma = levels(counts, 6, np.arange(5) / 4).min(axis=1)
    np.testing.assert_allclose(result[:, 0], gamma)
    np.testing.assert_allclose(result[:, 1], [(gamma <= g * (1 + 1e-9)).mean() for g in gamma])


@pytest.mark.parametrize("max_rank", [1, 6, 27, 99, 100, 3999])
@pytest.mark.parametrize("n_sims", [20, 300, 5000])
def test_level_and_agreement_with_the_band(rng, max_rank, n_sims):
    ranks = rng.integers(max_rank + 1, size=(n_sims, 1500), dtype=np.int16)
    pvalues, curves = (
        sbc.uniformity_test(ranks, max_rank=max_rank)[:, 1],
        sbc.ecdf(ranks, max_rank=max_rank),
    )
    for prob in (0.5, 0.95):
        band = sbc.ecdf_band(n_sims, max_rank=max_rank, prob=prob)
        leaves = ((curves < band["lower"].values) | (curves > band["upper"].values)).any(axis=1)
        np.testing.assert_array_equal(pvalues < 1 - prob, leaves)
    level = 1 - band.attrs["coverage"]
    assert 0.035 < level <= 0.05
    assert leaves.mean() == pytest.approx(level, abs=0.02)


def test_confined_ranks_fail_with_their_true_gamma(rng):
    ranks = rng.integers(50, size=200)
    gamma, pvalue, _ = sbc.uniformity_test(ranks, max_rank=99)
    z = np.arange(101) / 100
    assert gamma == pytest.approx(
        levels((ranks[:, None] < np.arange(101)).sum(axis=0), 200, z).min(), rel=1e-6, abs=0
    )
    assert gamma <= pvalue < 1e-50


def test_holm_spans_all_variables(rng):
    shifted = rng.integers(100, size=(80, 5)) * np.linspace(0.85, 1, 5) // 1
    ranks = xr.Dataset(
        {"a": ("sim", shifted[:, 0]), "b": (("k", "sim"), shifted[:, 1:].T)}, {"max_rank": 99}
    )
    result = sbc.uniformity_test(ranks)
    _, pvalues, adjusted = np.vstack([result["a"], result["b"]]).T
    steps = np.sort(pvalues) * [5, 4, 3, 2, 1]
    expected = [min(steps[np.sort(pvalues) <= p].max(), 1) for p in pvalues]
    np.testing.assert_allclose(adjusted, expected)


def test_the_ecdf_runs_from_0_to_1_on_exact_points():
    curve = sbc.ecdf(xr.DataArray([2, 3, 3, 4], {"max_rank": 6}, "sim"), n_points=3)
    np.testing.assert_allclose(curve["z"], [0, 2 / 7, 5 / 7, 1])
    np.testing.assert_array_equal(curve, [0, 0, 1, 1])
    np.testing.assert_array_equal(curve["z"], sbc.ecdf_band(4, max_rank=6, n_points=3)["z"])


@pytest.mark.parametrize(
    ("n", "n_chains", "prob"), [(250, 4, 0.95), (200, 2, 0.95), (33, 3, 0.8), (40, 20, 0.9)]
)
def test_the_multi_chain_band_holds_its_level(rng, n, n_chains, prob):
    band = sbc.ecdf_band(n, n_chains=n_chains, n_points=25, prob=prob)
    ranks = rng.random((4000, n_chains * n)).argsort().reshape(-1, n_chains, n)
    curves = np.stack(
        [(ranks < np.rint(z * n_chains * n)).mean(axis=-1) for z in band["z"].values], -1
    )
    inside = ((band["lower"].values <= curves) & (curves <= band["upper"].values)).all(axis=(1, 2))
    assert prob - 0.02 < inside.mean() < prob + 0.03


@pytest.mark.parametrize(
    "options",
    [
        {"n": 0},
        {"n": 10**9},
        {"prob": 1},
        {"gamma": 0},
        {"n_points": 0},
        {"n_points": 10**8},
        {"n_chains": 10**6},
        {"max_rank": 9, "n_chains": 2},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sbc.ecdf_band(**{"n": 50} | options)
