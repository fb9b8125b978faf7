import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import stats

import arviz_localrhat as alr
from tests import definitions
from tests.chains import autoregressive, graded, labelled, one_correlated_chain, wishart_correlation

SHAPES = st.tuples(st.integers(2, 4), st.integers(4, 40), st.integers(1, 4))
DRAWS = st.one_of(
    hnp.arrays(float, SHAPES, elements=st.floats(allow_nan=False), fill=st.nothing()),
    hnp.arrays(np.int64, SHAPES, elements=st.integers(0, 3), fill=st.nothing()),
).filter(lambda draws: (draws != draws[0, 0]).any())


@pytest.mark.parametrize(
    "case", definitions.R_VALUES["multivariate"], ids=lambda case: case["name"]
)
def test_values_equal_r(case):
    for code, expected in zip(case["directions"], case["rhat_inf_by_direction"], strict=True):
        found = alr.multivariate_rhat_inf(case["draws"], direction=[("<=", ">=")[c] for c in code])
        assert found == pytest.approx(expected, abs=1e-9)
    assert alr.multivariate_rhat_inf(case["draws"]) == pytest.approx(case["rhat_inf_max"], abs=1e-9)
    if "mpsrf" in case:
        assert alr.mpsrf(case["draws"]) == pytest.approx(case["mpsrf"], abs=1e-9)


@given(DRAWS, st.data())
def test_values_equal_the_definition(draws, data):
    d = draws.shape[-1]
    np.testing.assert_allclose(
        alr.multivariate_rhat_inf(draws), definitions.multivariate_rhat_inf(draws)
    )
    direction = data.draw(st.lists(st.sampled_from(["<=", ">="]), min_size=d, max_size=d))
    others = data.draw(hnp.arrays(float, (3, d), elements=st.floats(-1, 4)))
    points = np.concatenate([draws[0, :3], others])
    found = alr.multivariate_local_rhat(draws, points, direction=direction)
    np.testing.assert_allclose(found, definitions.orthant_rhat(draws, points, direction))


def test_many_directions_go_in_batches(rng):
    draws = rng.normal(size=(2, 12, 15))
    draws[0] += rng.normal(size=(12, 1)) * rng.choice([-3, 3], 15)
    assert alr.multivariate_rhat_inf(draws) == pytest.approx(
        definitions.multivariate_rhat_inf(draws)
    )


def test_one_coordinate_gives_rhat_inf(rng):
    draws = graded(rng, n_draws=300).round(1)
    assert (
        alr.multivariate_rhat_inf(draws)
        == alr.multivariate_rhat_inf(draws[..., None])
        == alr.rhat_inf(draws)
    )
    np.testing.assert_array_equal(
        alr.multivariate_local_rhat(draws, [0, 1]), alr.local_rhat(draws, [0, 1])
    )


def test_coordinates_follow_var_names(rng):
    data = labelled(a=graded(rng), b=graded(rng, 2), c=graded(rng))
    draws = np.concatenate([data["b"], data["a"].values[..., None]], axis=-1)
    direction, x = [">=", "<=", ">="], [-0.5, 1, 0.2]
    found = alr.multivariate_local_rhat(data, x, direction=direction, var_names=["b", "a"])
    assert found == pytest.approx(definitions.orthant_rhat(draws, [x], direction).item())
    points = xr.DataArray([x, x], {"at": ["p", "q"]}, ["at", "coordinate"])
    labelled_result = alr.multivariate_local_rhat(
        data, points, direction=direction, var_names=["b", "a"]
    )
    assert labelled_result.sel(at="q") == found


def test_the_test_reports_its_peak(rng):
    draws = graded(rng, 3, n_draws=150)
    for options in ({}, {"max_points": 40, "n_directions": 2}):
        result = alr.multivariate_rhat_inf_test(draws, **options)
        assert result.statistic == alr.multivariate_rhat_inf(draws, **options)
        assert result.statistic == alr.multivariate_local_rhat(
            draws, result.x, direction=result.direction
        )
        assert result.direction[-1] == "<="


def test_subsets_never_exceed_the_whole(rng):
    draws = graded(rng, 5)
    whole = alr.multivariate_rhat_inf(draws)
    parts = {
        alr.multivariate_rhat_inf(draws, n_directions=2, max_points=30, rng=i) for i in range(9)
    }
    assert len(parts) > 1
    assert (
        max(parts) <= whole == alr.multivariate_rhat_inf(draws, n_directions=99, max_points=10**6)
    )


def test_one_correlated_chain_is_found_where_mpsrf_is_blind(rng):
    runs = [one_correlated_chain(rng, 2, 200, [[1, 0.9], [0.9, 1]]) for _ in range(200)]
    assert np.mean([alr.multivariate_rhat_inf_test(run).pvalue <= 0.05 for run in runs]) >= 0.95
    assert np.median([alr.mpsrf(run) for run in runs]) < 1.01


@pytest.mark.parametrize("rho", [-0.9, 0.5, 0.9])
def test_the_estimate_follows_the_population_value(rng, rho):
    correlation = [[1, rho], [rho, 1]]
    dists = [stats.multivariate_normal(cov=cov) for cov in (np.eye(2), correlation)]
    diagonal = np.repeat(np.linspace(-2, 2, 81)[:, None], 2, axis=1)
    found = alr.multivariate_rhat_inf(
        one_correlated_chain(rng, 2, 10_000, correlation), direction="<="
    )
    assert found == pytest.approx(alr.population_local_rhat(dists, diagonal).max(), abs=0.006)


def test_all_directions_keep_their_power_as_d_grows(rng):
    def power(d, direction):
        runs = (one_correlated_chain(rng, 4, 100, wishart_correlation(rng, d)) for _ in range(200))
        tests = (alr.multivariate_rhat_inf_test(run, direction=direction) for run in runs)
        return np.mean([test.pvalue <= 0.05 for test in tests])

    assert power(6, "all") > power(2, "all") > power(6, "<=") + 0.15


def test_level_under_the_null(rng):
    runs = [autoregressive(rng, (4, 100, 3), 0.5) for _ in range(1000)]
    pvalues = [alr.multivariate_rhat_inf_test(run, n_permutations=99).pvalue for run in runs]
    assert 0.03 <= np.mean(np.array(pvalues) <= 0.05) <= 0.07


def test_degenerate_coordinates(rng):
    draws = graded(rng, 2)
    simplex = np.dstack([draws, 1 - draws.sum(axis=-1)])
    with_constant = np.dstack([np.ones((4, 60)), draws])
    for data in (simplex, with_constant):
        assert alr.multivariate_rhat_inf(data) == pytest.approx(
            definitions.multivariate_rhat_inf(data)
        )
        assert alr.mpsrf(data) == pytest.approx(alr.mpsrf(draws))
    assert alr.mpsrf(draws * [1e300, 1e-300]) == pytest.approx(alr.mpsrf(draws))
    stuck = np.dstack([draws, np.arange(4)[:, None] + np.zeros((4, 60))])
    assert alr.mpsrf(stuck) == alr.multivariate_rhat_inf(stuck[..., [2, 2]]) == np.inf
    draws[0, 0, 1] = np.nan
    for data in (draws, np.ones((4, 60, 2))):
        result = alr.multivariate_rhat_inf_test(data)
        values = [
            result.statistic,
            result.pvalue,
            alr.mpsrf(data),
            alr.multivariate_local_rhat(data, [1, 1]),
        ]
        assert np.isnan(values).all()


def test_mpsrf_equals_its_formula(rng):
    draws = graded(rng, 2, n_chains=5)
    within = np.mean([np.cov(chain.T) for chain in draws], axis=0)
    largest = np.linalg.eigvals(np.linalg.solve(within, np.cov(draws.mean(axis=1).T))).real.max()
    assert alr.mpsrf(draws) == pytest.approx(np.sqrt(59 / 60 + 6 / 5 * largest))
    draws[0, 0, 1] = np.inf
    with pytest.raises(ValueError, match=r"x\[1\].*infinite"):
        alr.mpsrf(draws)
    with pytest.raises(ValueError, match="covariance of 20 coordinates"):
        alr.mpsrf(rng.normal(size=(2, 5, 20)))


@pytest.mark.parametrize("function", [alr.multivariate_rhat_inf, alr.multivariate_rhat_inf_test])
@pytest.mark.parametrize("shape", [(4, 100, 50), (4, 250_000, 2), (4, 100, 50_000)])
def test_large_requests_are_refused_with_ways_forward(function, shape):
    with pytest.raises(ValueError, match=r"max_points.*n_directions.*log-density"):
        function(np.broadcast_to(0.0, shape))


def test_the_ways_forward_work(rng):
    assert 1 < alr.multivariate_rhat_inf(rng.normal(size=(4, 100, 70)), n_directions=8) < 1.1
    assert 1 < alr.multivariate_rhat_inf(rng.normal(size=(4, 250_000, 2)), max_points=50) < 1.001


def test_memory_stays_bounded(rng):
    draws = rng.normal(size=(4, 10_000, 3))
    alr.multivariate_rhat_inf(draws[:, :9])
    tracemalloc.start()
    alr.multivariate_rhat_inf(draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize(
    "options",
    [
        {"direction": ["<="]},
        {"direction": ["<", ">"]},
        {"n_directions": 0},
        {"max_points": 0},
        {"n_directions": 1, "direction": "<="},
    ],
)
def test_bad_options(rng, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        alr.multivariate_rhat_inf(graded(rng, 2), **options)


def test_a_point_of_the_wrong_length(rng):
    with pytest.raises(ValueError, match="2 coordinates"):
        alr.multivariate_local_rhat(graded(rng, 2), [0, 0, 0])
