import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr
from tests import definitions
from tests.chains import graded, labelled


@pytest.fixture
def steps(rng):
    draws = rng.integers(0, 40, (4, 50))
    draws[0] += 9
    return draws


@pytest.mark.parametrize(
    "transform",
    [
        lambda k: k.astype(np.int8),
        lambda k: k.astype(np.float16),
        lambda k: k.astype(np.float32),
        lambda k: k.astype(">f8"),
        lambda k: k + 2**62,
        lambda k: k + -(2**63),
        lambda k: k.astype(np.uint64) + np.uint64(2**63 - 20),
        lambda k: 1 + k * 2.0**-52,
        lambda k: (k - 20) * 5e-324,
        lambda k: (k - 20) * 1e300,
        lambda k: 1e15 + k,
        lambda k: np.where(k == k.max(), np.inf, np.where(k == k.min(), -np.inf, k)),
    ],
)
def test_only_order_matters(steps, transform):
    values = transform(steps)
    assert alr.rhat_inf(values) == pytest.approx(definitions.rhat_inf(steps), rel=1e-12)
    np.testing.assert_array_equal(alr.local_ess(values), alr.local_ess(steps))
    at = steps[1, :5], values[1, :5]
    np.testing.assert_allclose(alr.local_rhat(values, at[1]), definitions.local_rhat(steps, at[0]))
    assert alr.rhat_inf_test(values).pvalue == alr.rhat_inf_test(steps).pvalue


def test_huge_integers_compare_exactly_with_a_float(steps):
    found = alr.local_rhat(steps - 20 + 2**60, float(2**60))
    assert found == pytest.approx(definitions.local_rhat(steps, 20))


def test_booleans(steps):
    assert alr.rhat_inf(steps > 25) == pytest.approx(definitions.local_rhat(steps, 25))


def test_the_two_zeros_tie():
    assert alr.rhat_inf([[-0.0, -0.0, 1.0], [0.0, 0.0, 1.0]]) == 1


@pytest.mark.parametrize("masked", [False, True])
def test_nan_affects_its_own_parameter_only(rng, masked):
    draws = graded(rng, 3)
    expected = definitions.each_parameter(definitions.rhat_inf, draws) * [1, np.nan, 1]
    hole = np.zeros(draws.shape, bool)
    hole[2, -4:, 1] = True
    holed = np.ma.masked_array(draws, hole) if masked else np.where(hole, np.nan, draws)
    np.testing.assert_allclose(alr.rhat_inf(holed), expected)
    np.testing.assert_allclose(alr.rhat_inf({"a": holed})["a"], expected)
    for values in (alr.local_rhat(holed, 0), alr.local_ess(holed, quantiles=0.5)):
        assert np.isnan(values).tolist() == [False, True, False]


@pytest.mark.parametrize("value", [0, 2.5, True, np.inf])
def test_a_constant_is_nan_without_a_warning(value):
    draws = np.full((4, 20), value)
    assert np.isnan(alr.rhat_inf(draws))
    assert np.isnan(alr.local_rhat(draws)).all()
    assert np.isnan(alr.local_ess(draws)).all()
    assert np.isnan(alr.rhat_inf_test(draws).pvalue_adjusted)


def test_one_constant_chain_gives_an_ordinary_value(rng):
    draws = rng.normal(size=(4, 50))
    draws[1] = 0
    assert 1.1 < alr.rhat_inf(draws) == pytest.approx(definitions.rhat_inf(draws))


def test_separated_chains_give_infinity(rng):
    assert alr.rhat_inf(np.arange(4.0)[:, None] + np.zeros((4, 30))) == np.inf
    assert alr.rhat_inf(rng.random((4, 30)) + np.array([[0], [0], [0], [2]])) == np.inf


@pytest.mark.parametrize("function", [alr.rhat_inf, alr.local_rhat, alr.mpsrf])
@pytest.mark.parametrize(
    ("shape", "cause"), [((1, 30), "one chain"), ((4, 1), "2 draws"), ((4, 0), "2 draws")]
)
def test_too_little_to_compare_warns_once(rng, function, shape, cause):
    data = labelled(a=rng.normal(size=shape), b=rng.normal(size=(*shape, 2)))
    with pytest.warns(UserWarning, match=cause) as caught:
        result = function(data)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isnan(result.to_dataarray() if isinstance(result, xr.Dataset) else result).all()


def test_one_chain_can_be_split(rng):
    draws = rng.normal(size=31)
    expected = definitions.rhat_inf(definitions.halves(draws[None]))
    assert alr.rhat_inf(draws, split=True) == pytest.approx(expected)
    named = xr.DataArray(draws, dims="step")
    assert alr.rhat_inf(named, split=True, sample_dims="step") == pytest.approx(expected)
