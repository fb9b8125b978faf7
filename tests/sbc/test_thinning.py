"""No thinning, however it is chosen, may hide a failure or make one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arviz_localrhat import sbc
from arviz_localrhat._core.ranks import spread_ranks
from tests.chains import autoregressive
from tests.definitions import DATA


def pvalues(ranks):
    return sbc.uniformity_test(ranks).sel(stat="pvalue").values


def chains(rng, n_sims, shape, correlation):
    return np.moveaxis(autoregressive(rng, (*shape[:2], n_sims, *shape[2:]), correlation), 2, 0)


@given(st.integers(1, 12), st.integers(1, 12))
def test_spread_ranks_are_exactly_uniform(count, max_rank):
    uniform = (np.arange(max_rank + 1) + 0.5) / (max_rank + 1)
    ranks = spread_ranks(np.arange(count + 1)[:, None], 0, count, max_rank, uniform)
    assert np.bincount(ranks.ravel()).tolist() == [count + 1] * (max_rank + 1)


def test_centered_eight_schools_fails(rng):
    stored = np.load(DATA / "sbc_eight_centered.npz")
    truth, draws = stored["truth"], stored["draws"]
    subsets = [rng.choice(len(truth), 100, replace=False) for _ in range(60)]
    found = [pvalues(sbc.ranks(truth[sims], draws[sims], rng=rng)) for sims in subsets]
    assert np.mean(np.less(found, 0.005)) >= 0.75


def test_a_slow_parameter_costs_the_others_nothing(rng):
    truth, draws = rng.normal(size=(80, 3)), rng.normal(size=(80, 2, 300, 3))
    draws[..., 1] = chains(rng, 80, (2, 300), 0.9)
    ranks = sbc.ranks(truth, draws, rng=0)
    counts = (draws < truth[:, None, None]).sum(axis=(1, 2))
    np.testing.assert_array_equal(ranks[:, [0, 2]], counts[:, [0, 2]])
    n_draws = sbc.summary(ranks)["n_draws"]
    assert n_draws.iloc[0] == n_draws.iloc[2] == 600 > 100 > n_draws.iloc[1]
    step = -(-600 // n_draws.iloc[1])
    thinned = (draws[:, :, ::step, 1] < truth[:, None, None, 1]).sum(axis=(1, 2))
    assert np.mean(ranks[:, 1] * (n_draws.iloc[1] + 1) // 601 == thinned) > 0.85


@pytest.mark.parametrize("thin", ["auto", 1])
@pytest.mark.parametrize("length", [1, 5])
def test_a_short_fit_costs_one_simulation(rng, length, thin):
    truth = rng.normal(size=200)
    fits = list(rng.normal(scale=0.7, size=(200, 2, 50)))
    fits[7] = fits[7][:1, :length]
    ranks = sbc.ranks(truth, fits, thin=thin, rng=0)
    counts = [(draws < true).sum() for true, draws in zip(truth, fits, strict=True)]
    np.testing.assert_array_equal(np.delete(ranks.values, 7), np.delete(counts, 7))
    assert sbc.summary(ranks)[["n_draws", "verdict"]].values.tolist() == [[100, "too narrow"]]


def test_short_fits_do_not_hide_the_autocorrelation_of_long_ones(rng):
    draws = chains(rng, 300, (1, 400, 20), 0.6)
    fits = [fit[:, : 400 if sim % 3 == 0 else 3] for sim, fit in enumerate(draws)]
    ranks = sbc.ranks(rng.normal(size=(300, 20)), fits, rng=0)
    assert ranks["max_rank"] <= 200
    assert np.count_nonzero(pvalues(ranks) < 0.05) <= 3


def test_a_minority_of_slow_fits_is_thinned_by_itself(rng):
    draws = rng.normal(size=(400, 2, 300, 20))
    draws[:160] = chains(rng, 160, (2, 300, 20), 0.95)
    truth = rng.normal(size=(400, 20))
    ranks = sbc.ranks(truth, draws, rng=0)
    counts = (draws < truth[:, None, None]).sum(axis=(1, 2))
    np.testing.assert_array_equal(ranks[160:], counts[160:])
    on_an_end = [np.isin(values[:160], (0, 600)).sum() for values in (ranks, counts)]
    assert on_an_end[0] < 22 < on_an_end[1]


def test_a_minority_of_stuck_fits_is_not_thinned_away(rng):
    truth, draws = rng.normal(size=100), rng.normal(size=(100, 2, 300))
    draws[:15] = 0.01 * draws[:15].cumsum(axis=-1)
    table = sbc.summary(sbc.ranks(truth, draws, rng=0))
    assert "too narrow" in table["verdict"].item()
    assert table["unconverged_fits"].item() > 0


def test_the_count_of_draws_follows_selection_and_storage(rng, tmp_path):
    draws = rng.normal(size=(30, 2, 200, 3))
    draws[..., 1], draws[..., 2] = chains(rng, 30, (2, 200), 0.8), 1
    truth = np.column_stack([rng.normal(size=(30, 2)), np.ones(30)])
    ranks = sbc.ranks({"a": truth, "b": truth[:, 1]}, {"a": draws, "b": draws[..., 1]})
    ranks.to_netcdf(tmp_path / "ranks.nc")
    slow = sbc.summary(ranks).loc["b", "n_draws"]
    assert 0 < slow < 400
    for found, expected in [
        (sbc.summary(tmp_path / "ranks.nc"), [400, slow, 0, slow]),
        (sbc.summary(ranks["a"][:, ::-1]), [0, slow, 400]),
        (sbc.summary(ranks, var_names=["b", "a[2]"]), [slow, 0]),
        (sbc.summary(ranks[["b"]].to_dataframe()), [slow]),
    ]:
        assert found["n_draws"].tolist() == expected
    assert set(sbc.ecdf(ranks).coords) == {"z"}
