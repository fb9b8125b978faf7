import numpy as np
import pytest

from arviz_localrhat._core.dealing import autocorrelation, deal_to_chains, deal_to_superchains
from arviz_localrhat._core.midranks import doubled_midranks
from arviz_localrhat._core.ordering import order_draws
from arviz_localrhat._core.orthants import rank_coordinates, scan_orthants
from arviz_localrhat._core.permutation import dealt_rhat_squared
from tests import definitions
from tests.chains import autoregressive

SHAPES = [(2, 2), (2, 7), (3, 41), (4, 103), (7, 300), (8, 700), (12, 50), (40, 23)]


def dealt(draws, dealings, number, length):
    """Rebuild the chains of one dealing by moving the draws themselves."""
    pooled = draws.reshape(-1, *draws.shape[2:])
    group, kept = dealings.receiver[dealings.block_of, number], dealings.offset < length
    return np.stack([pooled[kept & (group == g)] for g in range(dealings.n_groups)])


def deal_to_pairs(n_chains, n_draws, n_permutations, rng):
    superchains = np.arange(n_chains) % (n_chains if n_chains % 2 else max(n_chains // 2, 2))
    return deal_to_superchains(superchains, n_draws, n_permutations, rng)


@pytest.mark.parametrize("deal", [deal_to_chains, deal_to_pairs])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_dealing_equals_the_definition(rng, shape, deal):
    draws = rng.normal(size=(3, *shape))
    draws[1] = draws[1].round(1)
    draws[2, -1] += 9
    dealings = deal(*shape, 10, rng)
    lengths = dealings.kept_length(np.array([0, 0.9, 0]))
    found = np.sqrt(dealt_rhat_squared(order_draws(draws), dealings, lengths))
    expected = [
        [definitions.rhat_inf(dealt(values, dealings, number, length)) for number in range(11)]
        for values, length in zip(draws, lengths, strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("shape", [*SHAPES, (4, 1000), (4, 1009)])
def test_blocks_are_equal_contiguous_and_observed_first(rng, shape):
    order = np.arange(np.prod(shape)).reshape(shape)
    dealings = deal_to_chains(*shape, 5, rng)
    kept = dealings.offset < dealings.length
    blocks = order.ravel()[kept].reshape(len(dealings.receiver), -1)
    assert (np.diff(blocks) == 1).all()
    assert (np.arange(len(blocks)) == dealings.block_of[blocks].T).all()
    assert np.count_nonzero(~kept) < len(blocks)
    assert (dealt(order, dealings, 0, dealings.length).T // shape[1] == np.arange(shape[0])).all()


def test_gaps_follow_the_autocorrelation(rng):
    draws = np.stack([autoregressive(rng, (4, 1000), rho) for rho in (0, 0.5, 0.8, 0.99)])
    measured = autocorrelation(doubled_midranks(order_draws(draws)), 4)
    np.testing.assert_allclose(measured, [0, 0.5, 0.8, 0.99], atol=0.05)
    lengths = deal_to_chains(4, 1000, 5, rng).kept_length(measured)
    assert 100 == lengths[0] >= lengths[1] > lengths[2] > lengths[3] == 60


def test_orthants_under_every_dealing_equal_the_definition(rng):
    draws = rng.normal(size=(3, 90, 3)).round(1)
    dealings = deal_to_chains(3, 90, 6, rng)
    ranks = rank_coordinates(list(np.moveaxis(draws, -1, 0)))
    directions = definitions.all_directions(3)
    found = scan_orthants(ranks, ranks, np.array(directions) == ">=", dealings, 13).by_dealing
    expected = [
        max(
            definitions.orthant_rhat(
                dealt(draws, dealings, i, 13), draws.reshape(-1, 3), senses
            ).max()
            for senses in directions
        )
        for i in range(7)
    ]
    np.testing.assert_allclose(np.sqrt(found), expected, rtol=1e-12)
