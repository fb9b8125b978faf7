import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import special, stats

from arviz_localrhat._core.midranks import doubled_midranks
from arviz_localrhat._core.ordering import drop_draws, order_draws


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


SPREADS = {
    "both signs": lambda rng, shape: rng.normal(size=shape),
    "zeros of both signs": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.5),
    "far from zero on both sides": lambda rng, shape: rng.normal(rng.choice([-9e9, 9e9], shape)),
    "counts of both signs": lambda rng, shape: rng.integers(-2, 3, shape) / 1,
    "hundreds of magnitudes": lambda rng, shape: -rng.gamma(0.01, size=shape),
    "two narrow modes": lambda rng, shape: rng.normal(rng.choice([1, 50], shape), 1e-6),
    "piled up at one": lambda rng, shape: special.expit(rng.normal(15, 8, shape)),
    "repeated neighbours": lambda rng, shape: rng.choice(np.r_[rng.normal(9, 1e-4, 99), 1], shape),
    "last digits": lambda rng, shape: rng.choice(np.r_[1 + np.arange(99) * 2e-16, -1e300], shape),
}


@pytest.mark.parametrize("n_draws", [40, 1000, 2048, 2049])
def test_rows_that_need_keys_of_any_width_sort_side_by_side(rng, n_draws):
    draws = np.stack([make(rng, (4, n_draws)) for make in SPREADS.values()])
    ordering = order_draws(draws)
    assert_sorted(draws, ordering)
    stable = np.argsort(draws.reshape(len(draws), -1), axis=1, kind="stable")
    np.testing.assert_array_equal(ordering.index, stable)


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


@given(st.lists(st.tuples(st.integers(0, 140), st.integers(1, 140)), min_size=1, max_size=5))
def test_midranks_wherever_ties_begin_and_end(runs):
    lengths = [length for n_single, tie in runs for length in [1] * n_single + [tie]]
    draws = np.random.default_rng(0).permutation(np.repeat(np.arange(len(lengths)), lengths))
    ranks = doubled_midranks(order_draws(draws[None, None]))[0]
    np.testing.assert_array_equal(ranks, 2 * stats.rankdata(draws) - 1)
