"""The law of R-hat-infinity for independent draws from one continuous distribution."""

import functools

import numpy as np
from scipy import stats

from .batch import BATCH_DRAWS, Batch
from .rhat import rhat_inf
from .threads import run_jobs, slices

_SEED = 2022
_BUDGET = 16_000_000


@functools.lru_cache(maxsize=64)
def null_sample(n_chains: int, ess: float) -> np.ndarray:
    """Return sorted values of R-hat-infinity for `ess` draws in all.

    Pearson's statistic T = N(1 − 1/R-hat²) barely depends on N, so it is simulated at a nearby
    or capped size and rescaled. A longer run adds 2·log(ess / N) to the range of logit(q) that
    the maximum covers. There T is a squared Ornstein–Uhlenbeck radius, which crosses a high
    level t at the rate (t − df) times the χ² density.
    """
    n_draws = max(min(round(ess / n_chains), max(2000 // n_chains, 50)), 2)
    size = n_chains * n_draws
    rhat = _simulate(n_chains, n_draws)
    if size == ess:
        return rhat
    pearson = size * (1 - rhat**-2)
    if ess > size:
        df = n_chains - 1
        levels = df + np.sqrt(2 * df) * np.linspace(1, 40, 4000)
        rate = np.maximum.accumulate(((levels - df) * stats.chi2.pdf(levels, df))[::-1])[::-1]
        stays_below = np.exp(-2 * np.log(ess / size) * rate)
        uniform = np.random.default_rng(_SEED).random(len(rhat))
        pearson = np.sort(np.maximum(pearson, np.interp(uniform, stays_below, levels, left=0)))
    with np.errstate(divide="ignore"):
        return np.maximum(1 - pearson / ess, 0) ** -0.5


@functools.lru_cache(maxsize=32)
def _simulate(n_chains: int, n_draws: int) -> np.ndarray:
    size = n_chains * n_draws
    values = np.empty(int(np.clip(_BUDGET // size, 2000, 40_000)) - 1)

    def fill(part: slice) -> None:
        rng = np.random.default_rng([_SEED, part.start])
        draws = rng.random((part.stop - part.start, n_chains, n_draws))
        values[part] = rhat_inf(Batch(draws))["rhat"]

    run_jobs(fill, slices(len(values), BATCH_DRAWS // size))
    return np.sort(values)
