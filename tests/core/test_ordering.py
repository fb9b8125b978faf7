import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import stats

from arviz_localrhat._core.ordering import doubled_midranks, drop_draws, order_draws


def assert_sorted(draws, ordering):
    for row, index, ends_tie in zip(draws, *ordering[:2], strict=True):
        ascending = row.ravel()[index]
        np.testing.assert_array_equal(np.sort(index), np.arange(row.size))
        np.testing.assert_array_equal(ascending, np.sort(row, axis=None))
        np.testing.assert_array_equal(ends_tie, np.append(ascending[1:] != ascending[:-1], True))


@given(
    st.one_of(
        hnp.floating_dtypes(), hnp.integer_dtypes(), hnp.unsigned_integer_dtypes(), st.just(bool)
    ).flatmap(
        lambda dtype: hnp.arrays(
            dtype,
            hnp.array_shapes(min_dims=3, max_dims=3, max_side=6),
            elements=hnp.from_dtype(np.dtype(dtype), allow_nan=False),
        )
    )
)
def test_any_dtype_and_byte_order_sorts_exactly(draws):
    assert_sorted(draws, order_draws(draws))


@pytest.mark.parametrize("n_draws", [3, 64, 1000, 40_000])
def test_neighbouring_floats_between_far_outliers(rng, n_draws):
    draws = 1 + rng.integers(0, 3 * n_draws, (3, 4, n_draws)) * np.finfo(float).eps
    draws[:, 0, :2] = -1e300, np.inf
    assert_sorted(draws, order_draws(draws))


def test_extended_precision_keeps_its_last_digits(rng):
    draws = 1 + rng.integers(0, 50, (2, 4, 30)) * np.finfo(np.longdouble).eps
    assert_sorted(draws, order_draws(draws))


def test_nan_of_either_sign_makes_one_tie(rng):
    draws = rng.normal(size=(3, 2, 5))
    draws[0, 1, 2], draws[2, 0, 0] = np.nan, -np.nan
    ordering = order_draws(draws)
    assert ordering.has_nan.tolist() == [True, False, True]
    assert ordering.varies().tolist() == [False, True, False]


def test_dropping_draws_equals_sorting_without_them(rng):
    draws = rng.integers(0, 6, (5, 1, 40))
    dropped = rng.random(40) < 0.5
    kept = drop_draws(order_draws(draws), dropped)
    expected = order_draws(draws[..., ~dropped])
    np.testing.assert_array_equal(kept.index, np.flatnonzero(~dropped)[expected.index])
    np.testing.assert_array_equal(kept.ends_tie, expected.ends_tie)


def test_midranks_equal_scipy(rng):
    draws = rng.integers(0, 9, (3, 2, 20))
    expected = 2 * stats.rankdata(draws.reshape(3, -1), axis=1) - 1
    np.testing.assert_array_equal(doubled_midranks(order_draws(draws)), expected)
