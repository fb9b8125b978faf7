"""Each chain's ECDF of the pooled ranks, and the band that agreeing chains stay within."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from .bands import SMALLEST_GAMMA, count_law
from .local_threshold import Dispersion
from .ranks import count_below

N_POINTS = 50
# With this many draws a band's pointwise level is close to its limit, which is safe for any number.
_MANY_DRAWS = 500


class EcdfBand(NamedTuple):
    """The lowest and highest share of a chain's draws among the lowest `z` of all."""

    z: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def chain_ecdfs(draws: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each chain's share of draws among the lowest `z` of all. Ties fall at random."""
    shuffled = rng.permutation(draws.size)
    ranks = np.empty(draws.size, np.int64)
    ranks[shuffled[np.argsort(draws.ravel()[shuffled])]] = np.arange(draws.size)
    cuts = np.rint(z * draws.size).astype(np.int64)
    return count_below(ranks.reshape(draws.shape), cuts) / draws.shape[1]


def chain_band(
    n_chains: int, n_draws: int, level: float, dispersion: Dispersion | None = None
) -> EcdfBand:
    """Return the band that some chain leaves with a chance of at most about `level`.

    The limits are hypergeometric (Säilynoja, Bürkner and Vehtari). With a `dispersion`, they are
    those of the fewer independent draws that a chain is worth.
    """
    # Of two chains, each mirrors the other.
    gamma = _pointwise_level(level / (n_chains if n_chains > 2 else 1))
    worth = n_draws if dispersion is None else _worth(n_draws, dispersion, gamma)
    law = count_law(worth, n_chains, worth * n_chains, min(N_POINTS, worth * n_chains))
    lower, upper, _ = law.band_at(gamma)
    # The ECDF of all draws also takes values between the whole counts.
    slack = 0.5 * (worth < n_draws)
    limits = np.clip([(lower - slack) / worth, (upper + slack) / worth], 0, 1)
    limits[:, [0, -1]] = 0, 1
    return EcdfBand(law.z, *limits)


@functools.lru_cache(maxsize=64)
def _pointwise_level(level: float) -> float:
    law = count_law(_MANY_DRAWS, 1, N_POINTS, N_POINTS)
    return law.tightest_band(1 - max(level, N_POINTS * SMALLEST_GAMMA)).gamma


def _worth(n_draws: int, dispersion: Dispersion, gamma: float) -> int:
    # The dispersion is an estimate, so Student's law takes the place of the normal one.
    doubt = special.fdtri(1, max(dispersion.df, 1), 1 - gamma) / special.chdtri(1, gamma)
    worth = max(int(n_draws / (doubt * np.quantile(dispersion.factors, 0.75))), 1)
    # Rounded down to four leading bits, so that parameters share their bands.
    return worth - worth % (1 << max(worth.bit_length() - 4, 0))
