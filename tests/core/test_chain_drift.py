import numpy as np
import pytest
from scipy import stats

from arviz_localrhat._core.chain_drift import chain_drift
from arviz_localrhat._core.ordering import order_draws


def by_definition(draws, n_batches):
    """The nested analysis of variance of each indicator's batch means."""
    n_chains, n_draws = draws.shape
    length = n_draws // 2 // n_batches
    halves = np.stack([draws[:, : n_batches * length], draws[:, -n_batches * length :]], axis=1)
    rows = []
    for x in np.quantile(draws, np.arange(1, 20) / 20, method="lower"):
        if (share := np.mean(draws <= x)) == 1:
            continue
        batches = (halves <= x).reshape(n_chains, 2, n_batches, length).mean(axis=3)
        ecdfs = batches.mean(axis=2)
        between = n_batches * ecdfs.var(axis=1, ddof=1).mean()
        within = max(batches.var(axis=2, ddof=1).mean(), share * (1 - share) / length)
        tail = stats.f.sf(between / within / 1.2, n_chains, 2 * n_chains * (n_batches - 1))
        chain = np.abs(np.diff(ecdfs)).round(9).argmax()
        rows.append((19 * tail, x, chain, *ecdfs[chain]))
    return min(rows)


@pytest.mark.parametrize(
    ("shape", "n_batches"), [((2, 200), 2), ((3, 777), 7), ((4, 1000), 10), ((9, 2345), 10)]
)
@pytest.mark.parametrize("tied", [False, True])
def test_it_equals_the_definition(rng, shape, n_batches, tied):
    draws = rng.normal(size=(6, *shape))
    for row, values in enumerate(draws):
        values[row % shape[0]] += np.linspace(0, row / 3, shape[1])
    draws = draws.round().astype(int) if tied else draws
    expected = [by_definition(values, n_batches) for values in draws]
    np.testing.assert_allclose(chain_drift(draws, order_draws(draws)), expected, rtol=1e-9)


def test_constants_nan_and_short_chains_are_not_tested(rng):
    draws = rng.normal(size=(3, 2, 200))
    draws[0], draws[1, 1, 7] = 5, np.nan
    assert np.isnan(chain_drift(draws, order_draws(draws))[:, 0]).tolist() == [True, True, False]
    short = draws[..., :199]
    assert np.isnan(chain_drift(short, order_draws(short))).all()
