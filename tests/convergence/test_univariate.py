import arviz as az
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import arviz_localrhat as alr
from tests import definitions
from tests.chains import autoregressive, graded, labelled

SHAPES = st.tuples(st.integers(2, 5), st.integers(5, 25))
DRAWS = st.one_of(
    hnp.arrays(float, SHAPES, elements=st.floats(allow_nan=False), fill=st.nothing()),
    hnp.arrays(np.int64, SHAPES, elements=st.integers(-3, 3), fill=st.nothing()),
    hnp.arrays(np.int64, SHAPES),
)


@pytest.mark.parametrize("case", definitions.R_VALUES["univariate"], ids=lambda case: case["name"])
def test_values_equal_r(case):
    assert alr.rhat_inf(case["draws"]) == pytest.approx(case["rhat_inf"], abs=1e-9)
    assert alr.local_rhat(case["draws"], case["x"]) == pytest.approx(case["local_rhat"], abs=1e-9)


@given(DRAWS, st.booleans())
def test_rhat_inf_equals_the_definition(draws, split):
    expected = definitions.rhat_inf(definitions.halves(draws) if split else draws)
    np.testing.assert_allclose(alr.rhat_inf(draws, split=split), expected, rtol=1e-12)
    np.testing.assert_equal(
        alr.local_rhat(draws, split=split).max(), alr.rhat_inf(draws, split=split)
    )


@given(DRAWS, st.lists(st.floats(0, 1), min_size=1, max_size=5))
def test_local_rhat_equals_the_definition(draws, quantiles):
    x = np.quantile(draws, quantiles, method="lower")
    expected = definitions.local_rhat(draws, x) * (1 if draws.min() < draws.max() else np.nan)
    np.testing.assert_allclose(alr.local_rhat(draws, x), expected, rtol=1e-12)
    np.testing.assert_allclose(alr.local_rhat(draws, quantiles=quantiles), expected, rtol=1e-12)


@given(DRAWS, st.integers(0, 1000))
def test_increasing_transforms_and_reordering_change_nothing(draws, seed):
    rng = np.random.default_rng(seed)
    distinct, position = np.unique(draws, return_inverse=True)
    transformed = rng.uniform(0.1, 9, len(distinct)).cumsum()[position].reshape(draws.shape)
    for other in (transformed, rng.permutation(draws), rng.permuted(draws, axis=1)):
        np.testing.assert_equal(alr.rhat_inf(other), alr.rhat_inf(draws))


def test_new_dims_and_their_coordinates(rng):
    data = labelled(a=graded(rng, 3))
    curve = alr.local_rhat(data)["a"]
    assert curve.dims == ("a_dim_0", "quantile")
    np.testing.assert_array_equal(curve["quantile"], np.arange(1, 241) / 240)
    np.testing.assert_array_equal(alr.local_rhat(data, quantiles=curve["quantile"])["a"], curve)
    at = alr.local_rhat(data, [-np.inf, 0.5, 99])["a"]
    np.testing.assert_allclose(at.sel(x=0.5), alr.local_rhat(data, 0.5)["a"])
    assert (at.sel(x=[-np.inf, 99]) == 1).all()
    assert alr.local_rhat(data, 0.5)["a"].dims == ("a_dim_0",)


def test_a_variable_called_x_keeps_its_name(rng):
    draws = graded(rng)
    found = alr.local_rhat({"x": draws}, [0, 1])
    assert found["x"].dims == ("x_",)
    np.testing.assert_allclose(found["x"], definitions.local_rhat(draws, [0, 1]))
    assert alr.local_rhat(labelled(x=draws)["x"], [0, 1]).dims == ("x",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": 0, "quantiles": 0.5}, "not both"),
        ({"quantiles": [0.5, 1.2]}, "quantiles.*1.2"),
        ({"x": np.nan}, "x must"),
        ({"x": "low"}, "x must"),
        ({"x": [[1, 2]]}, "x must"),
    ],
)
def test_bad_points(rng, options, message):
    with pytest.raises(ValueError, match=message):
        alr.local_rhat(graded(rng), **options)


def arviz_ess(draws, quantiles):
    data = labelled(a=draws.astype(float))
    return np.stack([az.ess(data, method="quantile", prob=q)["a"] for q in quantiles], axis=-1)


@pytest.mark.parametrize("n_draws", [4, 5, 6, 8, 11, 127, 128, 130, 257, 668])
@pytest.mark.parametrize("n_chains", [2, 3])
def test_local_ess_equals_arviz(rng, n_chains, n_draws):
    kinds = [autoregressive(rng, (n_chains, n_draws), rho) for rho in (-0.7, 0, 0.6, 0.99)]
    draws = np.stack([*kinds, (3 * kinds[2]).round(), kinds[1] + np.arange(n_chains)[:, None]], -1)
    quantiles = [0.5, 0.05, 0.35, 0.9]
    found, expected = alr.local_ess(draws, quantiles=quantiles), arviz_ess(draws, quantiles)
    indicators = draws[..., None] <= np.quantile(draws, quantiles, axis=(0, 1)).T
    varies = np.ptp(definitions.halves(indicators).astype(int), axis=(0, 1)) > 0
    np.testing.assert_allclose(found, np.where(varies, expected, np.nan), rtol=1e-9)


def test_local_ess_where_a_quantile_falls_exactly_on_a_draw(rng):
    # ArviZ 0.23 can miss that draw by a rounding error, so the indicators are built here.
    draws = autoregressive(rng, (3, 667), 0.5)
    indicators = draws[..., None] <= np.sort(draws, axis=None)[100:2000:100]
    expected = az.ess(labelled(a=indicators.astype(float)), method="mean")["a"]
    np.testing.assert_allclose(alr.local_ess(draws), expected, rtol=1e-9)


def test_local_ess_of_long_chains_that_never_mix(rng):
    draws = rng.normal(size=(2, 20_001, 2)).cumsum(axis=1) + np.array([0, 150])[:, None, None]
    quantiles = [0.7, 0.2, 0.5]
    found = alr.local_ess(draws, quantiles=quantiles)
    np.testing.assert_allclose(found, arviz_ess(draws, quantiles), rtol=1e-9)


def test_local_ess_is_nan_where_the_indicator_never_varies(rng):
    found = alr.local_ess(rng.random((4, 200)) < 0.3, quantiles=[0.5, 0.9])
    assert np.isnan(found).tolist() == [False, True]
    with pytest.warns(UserWarning, match="4 draws"):
        assert np.isnan(alr.local_ess(rng.random((2, 3)))).all()
