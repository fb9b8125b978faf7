"""Rounding alone must fail no model, and must excuse none."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arviz_localrhat import sbc
from arviz_localrhat._core.ties import mark_sides


def six_digits(values):
    distinct, inverse = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.6g}") for value in distinct])[inverse]


ROUNDINGS = {
    "float32": lambda values: values.astype(np.float32),
    "float32 as float64": lambda values: values.astype(np.float32).astype(float),
    "float16": lambda values: values.astype(np.float16),
    "6 digits": six_digits,
    "6 digits as float32": lambda values: six_digits(values).astype(np.float32),
    "6 decimals": lambda values: values.round(6),
    "another formula": lambda values: (values + 0.3) - 0.3,
}


def run_on(truth, draws):
    """Rank (sim, ...) arrays through the runner."""
    sims = iter(range(len(truth)))

    def simulate(_):
        sim = next(sims)
        return {"x": truth[sim]}, sim

    return sbc.run(simulate, lambda sim, _: {"x": draws[sim]}, len(truth), rng=0)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("unit", [1 / 7, -1000 / 7, 1 / 70])
def test_a_rounded_grid_ranks_as_the_exact_one(rng, rounding, unit):
    truth, draws = unit * rng.integers(12, size=(20, 2)), unit * rng.integers(12, size=(20, 40, 2))
    rounded = ROUNDINGS[rounding](draws)
    expected = sbc.ranks(truth, draws, rng=0)
    np.testing.assert_array_equal(sbc.ranks(truth, rounded, rng=0), expected)
    if unit > 0.1:
        studies = [run_on(truth, values)["ranks"]["x"] for values in (draws, rounded)]
        np.testing.assert_array_equal(*studies)


def test_a_rounded_truth_ties_too(rng):
    truth, draws = rng.integers(12, size=30) / 7, rng.integers(12, size=(30, 40)) / 7
    for rounded in (truth.astype(np.float32), six_digits(truth)):
        np.testing.assert_array_equal(
            sbc.ranks(rounded, draws, rng=0), sbc.ranks(truth, draws, rng=0)
        )


@given(st.floats(1e-30, 1e30), st.integers(6, 15))
def test_any_value_ties_with_its_rounding_and_with_nothing_else(value, digits):
    draws = np.array([[value * 0.9999, float(f"{value:.{digits}g}"), value * 1.0001]])
    below, tied = mark_sides(np.array([value]), draws)
    assert (below.tolist(), tied.tolist()) == ([[True, False, False]], [[False, True, False]])


@pytest.mark.parametrize(
    ("centre", "sd", "rounding"),
    [(1, 1e-9, None), (0, 1e-20, None), (1, 1e-6, "float32"), (1000, 0.02, "6 digits")],
)
def test_a_small_but_real_spread_is_judged(rng, centre, sd, rounding):
    truth = centre + sd * rng.normal(size=(300, 2))
    draws = centre + sd * rng.normal(size=(300, 99, 2)) * [1, 0.6]
    draws = ROUNDINGS[rounding](draws) if rounding else draws
    table = sbc.summary(sbc.ranks(truth, draws, rng=0), alpha=0.01)
    assert table["verdict"].tolist() == ["ok", "too narrow"]


def test_close_values_that_are_no_rounding_stay_plain_counts(rng):
    truth, draws = 1 + 1e-7 * rng.normal(size=200), 1 + 1e-7 * rng.normal(size=(200, 50))
    np.testing.assert_array_equal(sbc.ranks(truth, draws), (draws < truth[:, None]).sum(axis=1))
    assert sbc.ranks([10**7], [[10**7 - 1] * 9]).item() == 9


@pytest.mark.parametrize("rounding", [None, "float32", "float32 as float64", "6 digits"])
def test_constants_take_no_share_of_alpha(rng, rounding):
    def scalars(shape, rounded):
        simplex, free = rng.dirichlet(np.ones(5), shape), rng.normal(size=(*shape, 5))
        centred = free - free.mean(axis=-1, keepdims=True)
        unit = free / np.linalg.norm(free, axis=-1, keepdims=True)
        if rounded:
            simplex, centred, unit = map(ROUNDINGS[rounded], (simplex, centred, unit))
        parts = [
            simplex.sum(-1),
            (unit**2).sum(-1),
            centred.sum(-1),
            0 * free[..., 0],
            free[..., 0],
        ]
        return np.stack(parts, axis=-1, dtype=simplex.dtype)

    truth, draws = scalars((30,), None), scalars((30, 40), rounding)
    for ranks in (sbc.ranks(truth, draws, rng=0), run_on(truth, draws)):
        table = sbc.summary(ranks, alpha=0.001)
        assert table["verdict"].tolist() == ["constant"] * 4 + ["ok"]
        assert table["pvalue"].isna().sum() == 4
        assert table["pvalue_adjusted"].iloc[-1] == table["pvalue"].iloc[-1]


def test_a_constant_truth_with_other_draws_fails(rng):
    draws = np.stack([rng.normal(1, 0.01, (50, 40)), np.full((50, 40), 1.01)], axis=-1)
    table = sbc.summary(sbc.ranks(np.ones((50, 2)), draws))
    assert table["verdict"].tolist() == ["too wide", "too high"]


def test_a_study_of_constants_alone():
    table = sbc.summary(sbc.ranks(np.ones(9), np.ones((9, 20))))
    assert table["verdict"].tolist() == ["constant"]
