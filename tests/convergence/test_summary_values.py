"""The columns that `summary` shares with ArviZ, against the installed ``az.summary``."""

import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arviz_localrhat as alr
from arviz_localrhat._core.batch import Batch
from arviz_localrhat._core.rank_rhat import rank_rhat
from tests.chains import autoregressive, graded, labelled, metropolis

OLD_ARVIZ = az.__version__.startswith("0.")
PROB = "hdi_prob" if OLD_ARVIZ else "ci_prob"
HDI = {} if OLD_ARVIZ else {"ci_kind": "hdi"}


def stuck(rng, shape):
    draws = rng.standard_normal(shape)
    draws[-1, shape[1] // 3 :] = draws[-1, 0]
    return draws


def with_one(value):
    def make(rng, shape):
        draws = rng.standard_normal(shape)
        draws[rng.integers(shape[0]), rng.integers(shape[1])] = value
        return draws

    return make


KINDS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "slow": lambda rng, shape: autoregressive(rng, shape, 0.97),
    "antithetic": lambda rng, shape: autoregressive(rng, shape, -0.9),
    "apart": lambda rng, shape: rng.standard_normal(shape) + 3 * np.arange(shape[0])[:, None],
    "unequal scales": lambda rng, shape: rng.normal(0, 1 + np.arange(shape[0])[:, None], shape),
    "metropolis": metropolis,
    "stuck": stuck,
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "skewed": lambda rng, shape: np.exp(4 * rng.standard_normal(shape)),
    "offset": lambda rng, shape: 1e6 + rng.standard_normal(shape),
    "counts": lambda rng, shape: rng.poisson(3, shape),
    "sevenths": lambda rng, shape: rng.integers(-9, 9, shape) / 7,
    "booleans": lambda rng, shape: rng.random(shape) < 0.3,
    "rare": lambda rng, shape: rng.random(shape) < 0.02,
    "constant": lambda rng, shape: np.full(shape, 2.5),
    "nan": with_one(np.nan),
}


@pytest.fixture(autouse=True, scope="module")
def _arviz_without_numba():
    # With Numba, ArviZ 0.23 takes variances in one pass, and loses digits to an offset.
    with pytest.MonkeyPatch.context() as patch:
        if OLD_ARVIZ:
            patch.setattr(az.Numba, "numba_flag", False)
        yield


def arviz_summary(data, **options):
    # ArviZ 1.x cannot take the quantiles of booleans.
    data = data.map(lambda values: values.astype(float) if values.dtype == bool else values)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pd.DataFrame(az.summary(data, **{"round_to": "none"} | options))


def exact(data, **options):
    return pd.DataFrame(alr.summary(data, round_to="none", **options))


def assert_equals_arviz(data, **options):
    table, expected = exact(data, **options), arviz_summary(data, **options)
    assert list(table.columns[: expected.shape[1]]) == list(expected.columns)
    if "nan" in expected.index and not options.get("skipna"):
        # ArviZ sorts the NaN last, and reports a lower bound of its own making.
        expected.loc["nan", expected.columns.str.startswith("hdi")] = np.nan
    if "r_hat" in expected:
        # Half chains without variance: ArviZ divides by rounding noise.
        expected.loc[expected["r_hat"] > 1e12, "r_hat"] = np.inf
    pd.testing.assert_frame_equal(table[expected.columns], expected, rtol=1e-7, atol=1e-12)


def every_kind(rng, shape):
    return labelled(**{name: make(rng, shape) for name, make in KINDS.items()})


@pytest.mark.parametrize(
    "shape", [(4, 1000), (4, 251), (3, 101), (1, 200), (1, 33), (40, 14), (2, 5), (2, 4), (3, 3)]
)
def test_every_kind_of_draws(rng, shape):
    assert_equals_arviz(every_kind(rng, shape))


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    kinds=st.sets(st.sampled_from(list(KINDS)), min_size=1, max_size=3),
    shape=st.tuples(st.integers(1, 6), st.integers(4, 150)),
    prob=st.floats(0.01, 0.999),
    default_prob=st.sampled_from([0.5, 0.8, 0.89, 0.9, 0.94, 0.3]),
    interval=st.sampled_from([{}, HDI]),
    skipna=st.booleans(),
)
def test_any_draws_and_options(seed, kinds, shape, prob, default_prob, interval, skipna):
    rng = np.random.default_rng(seed)
    data = labelled(**{name: KINDS[name](rng, shape) for name in sorted(kinds)})
    with az.rc_context({"stats.ci_prob": default_prob}):
        assert_equals_arviz(data, skipna=skipna, **{PROB: prob}, **interval)


def test_chains_so_slow_that_the_fft_takes_over(rng):
    draws = autoregressive(rng, (2, 3001, 3), 0.5)
    draws[0, :, 1] += 5
    draws[..., 2] = draws[..., 2].cumsum(axis=1)
    assert_equals_arviz(labelled(a=draws))


def test_the_fft_takes_over_for_any_row_and_power(rng):
    slow = rng.normal(size=(2, 2400, 5)).cumsum(axis=1)
    draws = autoregressive(rng, slow.shape, 0.5)
    draws[..., 0], draws[..., 4] = slow[..., 0], slow[..., 4]
    draws[1, :, 2] *= 9
    assert_equals_arviz(labelled(a=draws))


def test_two_equally_frequent_values_have_an_exact_sd():
    draws = np.tile([0.1, 0.7, 0.7, 0.1], (2, 10))
    assert exact({"a": draws}).loc["a", "mcse_sd"] == pytest.approx(0, abs=1e-15)


def test_parameters_keep_their_rows_across_batches(rng):
    draws = autoregressive(rng, (4, 1000, 140), 0.5) * np.arange(1, 141)
    assert_equals_arviz(labelled(a=draws))


def test_variables_keep_their_rows(rng):
    assert_equals_arviz(labelled(a=graded(rng, 5, 9, n_draws=1000), b=graded(rng, n_draws=1000)))


@pytest.mark.parametrize("value", [np.inf, -np.inf])
@pytest.mark.parametrize("interval", [{}, HDI])
def test_an_infinite_draw(rng, value, interval):
    draws = with_one(value)(rng, (4, 100))
    first = rng.standard_normal((4, 100))
    first[0, 0] = value
    assert_equals_arviz(labelled(a=draws, first=first), **interval)


def test_an_infinite_tail_gives_an_infinite_bound(rng):
    draws = rng.standard_normal((4, 200))
    row = exact({"a": np.where(draws < -0.5, -np.inf, draws)}).loc["a"]
    capped = exact({"a": np.where(draws < -0.5, -(2.0**30), draws)}).loc["a"]
    assert row.iloc[2] == row["mean"] == -np.inf
    columns = ["ess_bulk", "ess_tail", "r_hat"]
    assert row[columns].tolist() == capped[columns].tolist()


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**-60, 2.0**-30, 2.0**300, 2.0**900])
def test_the_unit_of_measurement_does_not_matter(rng, unit):
    draws = autoregressive(rng, (4, 200, 2), 0.8)
    expected = arviz_summary(labelled(a=draws))
    with_unit = ~expected.columns.str.startswith(("ess", "r_hat"))
    table = exact(labelled(a=draws * unit))[expected.columns]
    np.testing.assert_allclose(table / np.where(with_unit, unit, 1), expected, rtol=1e-9)


def test_a_large_offset_costs_no_digits(rng):
    shifted = 1e13 + autoregressive(rng, (4, 500), 0.5)
    columns = ["sd", "mcse_mean", "mcse_sd", "ess_bulk"]
    expected = arviz_summary(labelled(a=shifted - 1e13))
    np.testing.assert_allclose(exact(labelled(a=shifted))[columns], expected[columns], rtol=1e-9)


def test_a_constant_has_no_spread_whatever_its_digits():
    row = exact({"a": np.full((3, 70), 0.1)}).loc["a"]
    assert row[["mean", "sd", "mcse_mean", "ess_bulk"]].tolist() == [0.1, 0, 0, 210]
    assert row["verdict"] == "constant"


def test_the_mean_of_whole_numbers_is_correctly_rounded(rng):
    draws = rng.random((4, 250, 50)) < 0.4
    assert exact({"a": draws}, kind="stats")["mean"].tolist() == draws.mean((0, 1)).tolist()


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "longdouble", "i1", "u8"])
@pytest.mark.parametrize("kind", ["all", "median"])
def test_every_dtype_is_summarised_as_float64(rng, dtype, kind):
    draws = np.abs(20 * graded(rng, 2, n_draws=201)).astype(dtype)
    options = {"stat_focus": kind} if OLD_ARVIZ else {"kind": "all_median"}
    options = options if kind == "median" else {}
    expected = arviz_summary(labelled(a=draws.astype(float)), **options)
    table = exact(labelled(a=draws), **options)
    pd.testing.assert_frame_equal(table[expected.columns], expected, rtol=1e-9)


def test_skipna_with_nothing_left():
    table = exact({"a": np.full((2, 10), np.nan)}, skipna=True)
    assert table.drop(columns="verdict").isna().all(axis=None)


def test_the_draws_are_not_changed(rng):
    draws = rng.standard_normal((4, 100))
    before = draws.copy()
    alr.summary(draws)
    np.testing.assert_array_equal(draws, before)


@pytest.mark.parametrize("shape", [(4, 100), (3, 51), (5, 6), (2, 4), (1, 50), (2, 3)])
def test_rank_rhat_alone(rng, shape):
    data = every_kind(rng, shape).astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = az.rhat(data).to_dataarray().values
    found = rank_rhat(Batch(data.to_dataarray().values))["r_hat"]
    np.testing.assert_allclose(found, expected, rtol=1e-9)
