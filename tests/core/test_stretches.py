"""The kernels behind the checks, against their definitions in plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy import stats

from arviz_localrhat._core.batch import Batch
from arviz_localrhat._core.differences import compare_groups
from arviz_localrhat._core.levels import SCORES, levels, memory, variance_of_sum
from arviz_localrhat._core.stays import surprise
from arviz_localrhat._core.stretches import EDGES, chain_stretches, deviance, normal_square
from arviz_localrhat._core.trends import find_trends
from tests.chains import autoregressive


def batch_of(rng, shape):
    draws = np.stack([autoregressive(rng, shape, rho) for rho in (0, 0.5, 0.8)])
    draws[1] = draws[1].round()
    draws[2, 0] += np.linspace(0, 1, shape[1])
    return Batch(draws)


def events_of(codes):
    below = codes[..., None] < EDGES[1:-1]
    return np.concatenate([below, below[..., 2:] & ~below[..., :-2]], axis=-1)


def test_levels_are_midranks(rng):
    batch = batch_of(rng, (3, 101))
    midranks = stats.rankdata(batch.values.reshape(3, -1), axis=1) - 0.5
    np.testing.assert_array_equal(levels(batch).reshape(3, -1), 256 * midranks // 303)


@pytest.mark.parametrize("shape", [(4, 2000), (512, 12), (2048, 4)])
def test_the_correlation_within_chains_is_unbiased(rng, shape):
    draws = np.stack([autoregressive(rng, shape, rho) for rho in (0, 0.3, 0.7, -0.7)])
    np.testing.assert_allclose(memory(Batch(draws)).correlation, [0, 0.3, 0.7, 0.47], atol=0.05)


def test_the_variance_of_a_sum():
    lags = np.abs(np.subtract.outer(np.arange(17), np.arange(17)))
    assert variance_of_sum(0.6, 17.0) == pytest.approx((0.6**lags).sum() / 17)


@pytest.mark.parametrize("shape", [(2, 7), (3, 203), (4, 1000), (40, 31), (150, 9)])
def test_the_table_equals_its_definition(rng, shape):
    batch, (n_chains, n_draws) = batch_of(rng, shape), shape
    table = chain_stretches(batch)
    for row, codes in enumerate(levels(batch)):
        n_parts = table.n_stretches[row]
        starts = np.arange(n_parts) * n_draws // n_parts
        lengths = np.diff(starts, append=n_draws)
        events = events_of(codes).astype(float)
        np.testing.assert_array_equal(table.counts[row], events.sum(axis=1))
        np.testing.assert_array_equal(
            table.early_counts[row], events[:, : n_draws // 2].sum(axis=1)
        )
        means = np.add.reduceat(events, starts, axis=1) / lengths[:, None]
        scatter = (lengths[:, None] * (means - events.mean(axis=1)[:, None]) ** 2).sum(axis=(0, 1))
        binomial = (n_parts - 1) * events.var(axis=1, ddof=1).sum(axis=0)
        ratio = np.divide(scatter, binomial, where=binomial > 0, out=np.zeros(64))
        np.testing.assert_allclose(table.dispersion[row], np.fmax(ratio * table.allowance[row], 1))

        powers = np.sqrt(lengths)[:, None] * np.arange(n_parts)[:, None] ** np.arange(3)
        basis = np.linalg.qr(powers)[0][:, : 3 if n_parts >= 8 else 1]
        for score in range(2):
            scaled = np.add.reduceat(SCORES[score, codes], starts, axis=1) / np.sqrt(lengths)
            residuals = scaled - scaled @ basis @ basis.T
            per_chain = n_parts - basis.shape[1]
            own = ((residuals - residuals.mean(axis=0)) ** 2).sum()
            cap = own / (n_chains - 1) * (1 + np.sqrt(8 / per_chain))
            df = n_chains * per_chain
            noise = (own + min((residuals**2).sum() - own, cap)) / df
            assert table.df[row] == df
            most = noise * table.allowance[row]
            assert (most if score else noise) - 1e-9 <= table.noise[row, score] <= most + 1e-9
            slopes = np.abs(table.trends[row, score, :, : basis.shape[1] - 1])
            np.testing.assert_allclose(slopes, np.abs(scaled @ basis[:, 1:]), atol=1e-9)


def test_the_tests_equal_their_definitions(rng):
    batch = batch_of(rng, (4, 1000))
    table, within = chain_stretches(batch), memory(batch)
    found = compare_groups(table, 1000, within.variance, within.time)
    trends = find_trends(table, 1000, within.variance)
    for row, codes in enumerate(levels(batch)):
        z, noise = SCORES[0, codes], table.noise[row, 0]
        between = 1000 * z.mean(axis=1).var(ddof=1)
        assert found.all_groups[row, 0] == pytest.approx(between / noise / table.allowance[row])
        counts = events_of(codes).sum(axis=1)
        each = [
            [deviance(float(own), 1000.0, float(column.sum()), 4000.0, -1.0) for own in column]
            for column in counts.T
        ] / table.dispersion[row][:, None]
        assert found.one_group[row, 2] == pytest.approx(normal_square(each.max(), table.df[row]))
        assert each[found.place[row, 1], found.place[row, 0]] == pytest.approx(each.max())
        inside = np.isin(np.arange(1000), np.arange(*trends.span[row]))
        shift = z[:, inside].mean() - z[:, ~inside].mean()
        t_square = shift**2 * 4000 * inside.var() / noise
        assert trends.window[row] == pytest.approx(normal_square(t_square, table.df[row]))
    assert trends.chain[2] == 0


def test_a_missing_event_has_the_likelihood_ratio():
    expected = stats.chi2_contingency([[0, 1000], [150, 2850]], False, "log-likelihood").statistic
    assert deviance(0.0, 1000.0, 150.0, 4000.0, 0.0) == pytest.approx(expected)


@pytest.mark.parametrize("df", [10, 40, 200])
def test_student_becomes_normal(df):
    t = stats.t.isf(1e-7, df)
    assert normal_square(t**2, float(df)) == pytest.approx(stats.norm.isf(1e-7) ** 2, rel=0.02)


def test_surprise_is_the_beta_geometric_tail():
    assert surprise(12, 3.5, 40.0) == pytest.approx(-stats.betabinom.logpmf(12, 12, 3.5, 40))
