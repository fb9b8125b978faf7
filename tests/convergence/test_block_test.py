import dataclasses

import dask
import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr
from tests import definitions
from tests.chains import CONVERGED, autoregressive, graded, labelled, without_lowest


def test_fields_describe_the_peak(rng):
    draws = graded(rng, 6, n_draws=83)
    draws[..., 5] = draws[..., 5].round()
    result = alr.rhat_inf_test(draws)
    np.testing.assert_array_equal(result.statistic, alr.rhat_inf(draws))
    for i, values in enumerate(np.moveaxis(draws, -1, 0)):
        shares = (values <= result.x[i]).mean(axis=1)
        assert definitions.rhat_of_shares(shares) == pytest.approx(result.statistic[i])
        assert result.quantile[i] == pytest.approx(shares.mean())
        distance = np.abs(shares - shares.mean())
        assert distance[result.chain[i]] == pytest.approx(distance.max())
    assert (result.pvalue <= result.pvalue_adjusted).all()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0


@pytest.mark.parametrize("chains", [[1, 2, 3, 4], ["a", "b", "c", "d"]])
def test_chains_are_named_by_label(rng, chains):
    data = labelled(a=rng.normal(size=(4, 200, 3))).assign_coords(chain=chains)
    data["a"][2, :, 0] += 2
    data["a"][0, :, 1] -= 2
    data["a"][..., 2] = 1
    found = alr.rhat_inf_test(data).chain["a"]
    assert found.values[:2].tolist() == [chains[2], chains[0]]
    assert found.isnull().values.tolist() == [False, False, True]


def test_seeds_and_the_parameters_beside_one(rng):
    draws = rng.normal(size=(4, 200, 40))
    pvalues = alr.rhat_inf_test(draws).pvalue
    np.testing.assert_array_equal(
        alr.rhat_inf_test(draws, rng=np.random.default_rng(0)).pvalue, pvalues
    )
    assert (alr.rhat_inf_test(draws, rng=1).pvalue != pvalues).any()
    alone = alr.rhat_inf_test(draws[..., 7])
    assert alone.pvalue == alone.pvalue_adjusted == pvalues[7]


def test_the_family_spans_variables_and_ignores_copies(rng):
    draws = graded(rng, 30, n_draws=200)
    adjusted = alr.rhat_inf_test(draws).pvalue_adjusted
    split = alr.rhat_inf_test({"a": draws[..., :9], "b": draws[..., 9:], "copy": np.exp(draws)})
    np.testing.assert_array_equal(
        np.append(split.pvalue_adjusted["a"], split.pvalue_adjusted["b"]), adjusted
    )


@pytest.mark.parametrize("kind", CONVERGED)
def test_level_on_converged_chains(rng, kind):
    pvalues = alr.rhat_inf_test(CONVERGED[kind](rng, (4, 997, 2000)), n_permutations=199).pvalue
    assert 0.03 <= np.mean(pvalues <= 0.05) <= 0.07


@pytest.mark.parametrize("shape", [(2, 200), (3, 333), (16, 250), (64, 100)])
def test_level_for_other_numbers_of_chains(rng, shape):
    pvalues = alr.rhat_inf_test(autoregressive(rng, (*shape, 2000), 0.7), n_permutations=99).pvalue
    assert 0.03 <= np.mean(pvalues <= 0.05) <= 0.07


def test_family_wise_level(rng):
    runs = [autoregressive(rng, (4, 200, 20), 0.5) for _ in range(1000)]
    smallest = [alr.rhat_inf_test(run, n_permutations=99).pvalue_adjusted.min() for run in runs]
    assert 0.03 <= np.mean(np.array(smallest) <= 0.05) <= 0.07


def test_one_missed_tail_among_200_parameters(rng):
    found = []
    for _ in range(30):
        draws = rng.normal(size=(4, 1000, 200))
        draws[2, :, 50] = without_lowest(draws[2, :, 50])
        draws[..., 0], draws[0, 0, 1] = 1, np.nan
        draws[..., 2] = np.arange(4)[:, None]
        draws[..., 3] = np.where(draws[..., 3] > 1, np.inf, draws[..., 3])
        draws[..., 4:24] = draws[..., 4:24] > 3
        result = alr.rhat_inf_test(draws)
        named = result.chain[50] == 2 and result.quantile[50] < 0.1
        found.append(named and result.pvalue_adjusted[50] <= 0.05)
        assert result.pvalue_adjusted[2] <= 0.01
    assert np.mean(found) >= 0.9


@pytest.mark.parametrize("shape", [(2, 50), (4, 100), (16, 100), (64, 100), (300, 40)])
def test_one_stray_chain_is_significant(rng, shape):
    draws = rng.normal(size=shape)
    draws[1] += 4
    result = alr.rhat_inf_test(xr.DataArray(draws, dims=["chain", "draw"]))
    assert result.pvalue <= 0.01


def test_one_chain_gives_nan_with_one_warning(rng):
    with pytest.warns(UserWarning, match="one chain") as caught:
        result = alr.rhat_inf_test(rng.normal(size=(1, 50, 2)))
    assert len(caught) == 1
    assert all(np.isnan(values).all() for values in vars(result).values())


@pytest.mark.parametrize("n_permutations", [0, 18, 10**6, 99.5])
def test_bad_numbers_of_permutations(rng, n_permutations):
    with pytest.raises(ValueError, match="n_permutations"):
        alr.rhat_inf_test(graded(rng), n_permutations=n_permutations)


def test_too_many_chains_for_the_permutations():
    draws = xr.DataArray(np.broadcast_to(0.0, (10_000, 50)), dims=["chain", "draw"])
    with pytest.raises(ValueError, match="10,000 chains allow at most 5,000 permutations"):
        alr.rhat_inf_test(draws, n_permutations=9999)


@pytest.mark.parametrize("kind", ["AR(0.8)", "Metropolis"])
def test_no_pvalue_is_given_where_the_level_fails(rng, kind):
    slow = CONVERGED[kind](rng, (256, 30, 3))
    data = labelled(slow=slow, quick=rng.normal(size=(256, 30, 2)))
    for source in (data, data.chunk(slow_dim_0=1)):
        with pytest.warns(UserWarning, match="too short") as caught:
            (result,) = dask.compute(alr.rhat_inf_test(source, n_permutations=19))
        assert len(caught) == 1
        for pvalues in (result.pvalue, result.pvalue_adjusted):
            assert pvalues["slow"].isnull().all()
            assert pvalues["quick"].notnull().all()
        xr.testing.assert_equal(result.statistic, alr.rhat_inf(data))
    with pytest.warns(UserWarning, match="too short"):
        joint = alr.multivariate_rhat_inf_test(data, var_names="slow", max_points=20)
    assert np.isnan(joint.pvalue)
    assert joint.statistic > 1


def test_superchains_are_compared_with_whole_chains_as_units(rng):
    ids = rng.permutation(np.repeat(list("pqrs"), 32))
    draws = autoregressive(rng, (128, 12, 1000), 0.95)
    draws[ids == "r", :, 0] += 2
    result = alr.rhat_inf_test(draws, superchain_ids=ids, n_permutations=199)
    joined = np.stack([draws[ids == name, :, 0].ravel() for name in "pqrs"])
    assert result.statistic[0] == pytest.approx(definitions.rhat_inf(joined))
    assert (result.chain[0], result.pvalue[0]) == ("r", 0.005)
    assert 0.03 <= np.mean(result.pvalue[1:] <= 0.05) <= 0.07
