"""Momentum resampling that explores the energy too slowly (Betancourt, 2016)."""

import numpy as np

from ..._checks import listing
from ..findings import Cause, Depth, Finding
from .check import Case, Check

_LOWEST_BFMI = 0.3
# Of many short chains one would fall below by chance, so they are judged in groups.
_MOST_SINGLE_CHAINS, _GROUP_DRAWS = 8, 500

_CAUSE = Cause(
    Depth.SAMPLER,
    "The sampler moves between energy levels too slowly to reach the tails.",
    "Reparameterise: use a non-centered form for hierarchical effects, and lighter tails or "
    "tighter priors for scales.",
)


def _bfmi(energy: np.ndarray) -> float:
    """Return the lowest E-BFMI of any sampler, from (chain, draw, sampler) energies."""
    with np.errstate(invalid="ignore", divide="ignore"):
        steps = np.square(np.diff(energy, axis=1)).mean(axis=(0, 1))
        return np.fmin.reduce(steps / energy.var(axis=(0, 1), ddof=1))


def _judge(case: Case, level: float) -> list[Finding]:
    recorded = case.fit.stats.get("energy")
    if recorded is None or recorded.shape[1] < 2 or not recorded.size:
        case.unchecked.append("E-BFMI")
        return []
    n_chains, n_draws = recorded.shape[:2]
    energy = recorded.astype(float).reshape(n_chains, n_draws, -1)
    n_groups = n_chains
    if n_chains > _MOST_SINGLE_CHAINS:
        n_groups = int(np.clip(n_chains * n_draws // _GROUP_DRAWS, 1, n_chains))
    groups = np.array_split(np.arange(n_chains), n_groups)
    bfmi = np.array([_bfmi(energy[chains]) for chains in groups])
    if np.isnan(bfmi).any():
        case.unchecked.append("E-BFMI" if np.isnan(bfmi).all() else "E-BFMI of some chains")
    low = np.flatnonzero(bfmi < _LOWEST_BFMI)
    if not len(low):
        return []
    chains = [case.chain(chain) for group in low for chain in groups[group].tolist()]
    where = f"chain{'s' * (len(chains) > 1)} {listing(chains, 4, quote=False)}"
    text = f"E-BFMI is below {_LOWEST_BFMI} in {where}, and as low as {np.nanmin(bfmi):.2f}"
    return [Finding("low_bfmi", "sampler", "error", text, _CAUSE)]


CHECK = Check("low_bfmi", _judge, compares=False)
