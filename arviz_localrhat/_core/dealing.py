"""The block permutation scheme: cut chains into blocks and deal the blocks out again."""

import math
from typing import NamedTuple

import numpy as np

_MOST_BLOCKS = 10
_MOST_DEALT = 100_000_000
_USUAL_SHORTEST_BLOCK = 40
_TOLERATED_BIAS, _LARGEST_BIAS = 0.03, 0.15
_LARGEST_GAP_SHARE = 0.4


class Dealings(NamedTuple):
    """Ways to deal equal blocks of consecutive draws to groups. The first is the observed one."""

    #: For each draw index: its block, and its place there. Leftover draws lie beyond `length`.
    block_of: np.ndarray
    offset: np.ndarray
    length: int
    #: (block, dealing): the group that receives the block.
    receiver: np.ndarray
    n_groups: int
    #: Seams between blocks per draw of a chain, times √groups.
    exposure: float

    def kept_length(self, autocorrelation: np.ndarray) -> np.ndarray:
        """Shorten the blocks of autocorrelated draws, to leave a gap before each next block.

        Neighbouring blocks are correlated across their seam and dealt ones are not, which raises
        false alarms. For AR(1) draws the effect is `exposure` · 2ρ / (1 − ρ²), and each draw
        left out multiplies it by ρ.
        """
        rho = np.clip(autocorrelation, 1e-6, 1 - 1e-6)
        bias = np.maximum(self._bias(rho), _TOLERATED_BIAS)
        gap = np.ceil(np.log(_TOLERATED_BIAS / bias) / np.log(rho))
        return self.length - np.minimum(gap, self._largest_gap).astype(np.int64)

    def holds_level(self, within_chains: np.ndarray) -> np.ndarray:
        """Whether the largest gap is enough for this autocorrelation within chains."""
        # Less two standard errors, so that independent draws are always tested.
        error = (1 - within_chains**2) / math.sqrt(len(self.block_of))
        rho = np.maximum(within_chains - 2 * error, 0)
        return self._bias(rho) * rho**self._largest_gap <= _LARGEST_BIAS

    def _bias(self, rho: np.ndarray) -> np.ndarray:
        return self.exposure * 2 * rho / (1 - rho**2)

    @property
    def _largest_gap(self) -> int:
        return int(_LARGEST_GAP_SHARE * self.length)


def deal_to_chains(
    n_chains: int, n_draws: int, n_permutations: int, rng: np.random.Generator
) -> Dealings:
    """Compare the chains with each other."""
    n_blocks = _blocks_per_chain(n_draws, _fewest_blocks(n_chains))
    return _deal(np.arange(n_chains)[:, None].repeat(n_blocks, 1), n_draws, n_permutations, rng)


def deal_to_superchains(
    superchain_of: np.ndarray, n_draws: int, n_permutations: int, rng: np.random.Generator
) -> Dealings:
    """Compare groups of chains. Whole chains are the blocks, so autocorrelation cannot matter."""
    return _deal(superchain_of[:, None], n_draws, n_permutations, rng)


def undealt(group_of: np.ndarray, n_draws: int) -> Dealings:
    """Only the observed dealing of whole chains, each to its group."""
    return deal_to_superchains(group_of, n_draws, 0, np.random.default_rng(0))


def autocorrelation(ranks: np.ndarray, n_chains: int) -> np.ndarray:
    """Return the lag-1 autocorrelation of (parameter, draw index) doubled midranks, in size.

    Antithetic samplers can be slow in the tails alone, so the folded ranks count too.
    """

    def lag_one(values: np.ndarray) -> np.ndarray:
        lagged = np.einsum("pcd,pcd->p", values[..., 1:], values[..., :-1])
        return np.abs(lagged) / np.maximum(np.einsum("pcd,pcd->p", values, values), 1)

    centred = (ranks - float(ranks.shape[1])).reshape(len(ranks), n_chains, -1)
    plain = lag_one(centred)
    folded = np.abs(centred, out=centred)
    folded -= folded.mean(axis=(1, 2), keepdims=True)
    return np.maximum(plain, lag_one(folded))


def share_at_least(null: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the p-value: the share of dealings, the observed one included, that reach it.

    The tolerance makes values tie that differ by rounding alone.
    """
    share = (null >= observed[..., None] * (1 - 1e-14)).mean(axis=-1)
    return np.where(np.isnan(observed), np.nan, share)


def _blocks_per_chain(n_draws: int, fewest: int) -> int:
    return min(max(min(n_draws // _USUAL_SHORTEST_BLOCK, _MOST_BLOCKS), fewest), n_draws)


def _fewest_blocks(n_groups: int) -> int:
    """One stray group's p-value is at least the chance that its blocks are dealt together."""
    n_blocks = 2
    while n_groups / math.comb(n_groups * n_blocks, n_blocks) > 1e-3:
        n_blocks += 1
    return n_blocks


def _deal(
    owner: np.ndarray, n_draws: int, n_permutations: int, rng: np.random.Generator
) -> Dealings:
    """Cut the chains as the (chain, block) `owner` is, with leftover draws at the seams."""
    n_chains, n_blocks = owner.shape
    if owner.size * n_permutations > _MOST_DEALT:
        raise ValueError(
            f"{n_chains:,} chains allow at most {_MOST_DEALT // owner.size:,} permutations, not "
            f"{n_permutations:,}. Lower n_permutations, raise alpha, or select fewer chains."
        )
    n_groups, length = int(owner.max()) + 1, n_draws // n_blocks
    starts = np.arange(n_blocks) * (n_draws - length) // max(n_blocks - 1, 1)
    block = np.repeat(np.arange(n_blocks), np.diff(starts, append=n_draws))
    receiver = owner.astype(np.uint32).reshape(-1, 1).repeat(n_permutations + 1, axis=1)
    receiver[:, 1:] = rng.permuted(receiver[:, 1:], axis=0)
    return Dealings(
        block_of=(n_blocks * np.arange(n_chains)[:, None] + block).astype(np.uint32).ravel(),
        offset=np.tile(np.arange(n_draws) - starts[block], n_chains).astype(np.uint32),
        length=length,
        receiver=receiver,
        n_groups=n_groups,
        exposure=(n_blocks - 1) * math.sqrt(n_groups) / n_draws,
    )
