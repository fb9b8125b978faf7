"""Divergent transitions, and the region in which they cluster."""

import functools

import numpy as np
from scipy import special

from ..._checks import shorten
from ..._core.batch import Batch, BatchFunction, Columns
from ..._core.levels import levels
from ..._core.stretches import EDGES, N_CUTS, chain_stretches
from ..findings import Cause, Depth, Finding
from .check import Case, Check

_MOST_EPISODES = 100
_CLUSTER_LEVEL = 0.01
# A handful is at most this many in a thousand draws.
_HANDFUL = 2.5

_REPARAMETERISE = (
    "Reparameterise that part of the model. If it is the scale of hierarchical effects, write "
    "them in non-centered form: effect = mean + scale * standard normal."
)
_MANY = Cause(
    Depth.GEOMETRY,
    "The posterior curves too sharply for the sampler's steps, so parts of it may be missing.",
    "Raise the target acceptance rate to 0.95 or 0.99. If divergences remain, reparameterise, for "
    "example with a non-centered form.",
)
_FEW = Cause(
    Depth.MINOR,
    "A few steps were too large for the posterior. The estimates are probably close.",
    "Raise the target acceptance rate to 0.95 and run again. If they remain, reparameterise.",
)
_EARLY = Cause(
    Depth.SAMPLER,
    "The sampler was still adapting when the first draws were kept.",
    "Leave out the warm-up draws, or run a longer warm-up.",
)


def _measures(case: Case) -> list[BatchFunction]:
    diverging = case.fit.stats.get("diverging")
    if diverging is None or np.count_nonzero(diverging) <= case.max_divergences:
        return []
    # A chain that diverges many times at one point says one thing about where.
    begins = diverging.copy()
    begins[:, 1:] &= ~diverging[:, :-1]
    episodes = np.flatnonzero(begins)
    episodes = episodes[:: -(-len(episodes) // _MOST_EPISODES)]
    return [functools.partial(_cluster, divergent=np.flatnonzero(diverging), episodes=episodes)]


def _cluster(batch: Batch, *, divergent: np.ndarray, episodes: np.ndarray) -> Columns:
    """Find the tail that holds the most surprising share of the `episodes`."""
    pooled, cuts = levels(batch).reshape(batch.n_parameters, -1), EDGES[1:-1]
    n_below = chain_stretches(batch).counts[..., :N_CUTS].sum(axis=1)
    expected = n_below / batch.size
    seen = (pooled[:, None, episodes] < cuts[:, None]).mean(axis=2)
    divergence = special.rel_entr(seen, expected) + special.rel_entr(1 - seen, 1 - expected)
    rows, best = np.arange(batch.n_parameters), divergence.argmax(axis=1)
    return {
        "divergent_nats": len(episodes) * divergence[rows, best],
        "divergent_is_low": (seen > expected)[rows, best],
        "divergent_below": (pooled[:, divergent] < cuts[best, None]).mean(axis=1),
        "divergent_quantile": expected[rows, best],
        "divergent_x": batch.largest_of(n_below[rows, best]),
    }


def _region(case: Case) -> tuple[str, str] | None:
    """Return the parameter in whose tail the divergences cluster, and a sentence on it."""
    if "divergent_nats" not in case.columns:
        return None
    is_low, quantile = case.columns["divergent_is_low"], case.columns["divergent_quantile"]
    below = case.columns["divergent_below"]
    inside, usual = np.where(is_low, (below, quantile), (1 - below, 1 - quantile))
    is_candidate = (inside >= 0.4) & (inside >= 1.5 * usual) & ~case.is_log_density
    nats = np.where(is_candidate, case.columns["divergent_nats"], 0)
    if nats.max(initial=0) < np.log(N_CUTS * case.n_tested / _CLUSTER_LEVEL) - 2:
        return None
    # A monotone transform ties with its parameter, and samplers give theirs names like tau_log__.
    tied = np.flatnonzero(nats >= nats.max() * (1 - 1e-9)).tolist()
    row = min(tied, key=lambda row: str(case.draws.locate(row)[0]).endswith("__"))
    case.columns["holds_divergences"] = np.arange(len(nats)) == row
    name, x = shorten(case.labels([row])[0], 40), case.columns["divergent_x"][row]
    side = f"{name} {'≤' if is_low[row] else '>'} {case.value(row, x)}"
    level = f"{quantile[row]:.{0 if 0.05 <= quantile[row] <= 0.95 else 1}%}"
    return side, f"{inside[row]:.0%} of them have {side}, its {level} quantile"


def _judge(case: Case, level: float) -> list[Finding]:
    diverging = case.fit.stats.get("diverging")
    if diverging is None:
        case.unchecked.append("divergences")
        return []
    count = np.count_nonzero(diverging)
    share = count / max(diverging.size, 1)
    decimals = 1 if share > 1e-3 else 2
    text = f"{count:,} of {diverging.size:,} draws diverged ({share:.{decimals}%})"
    if count <= case.max_divergences:
        case.notes += [f"{text}, which max_divergences allows."] if count else []
        return []
    n_first = diverging.shape[1] // 10
    is_early = diverging[:, :n_first]
    if is_early.sum() >= max(0.9 * count, 5) and is_early.any(axis=1).mean() > 0.5:
        text, cause = f"{text}, nearly all among the first {n_first:,} of their chain", _EARLY
    elif region := _region(case):
        meaning = f"The sampler cannot follow the posterior where {region[0]}, as in a funnel."
        text, cause = f"{text}; {region[1]}", Cause(Depth.GEOMETRY, meaning, _REPARAMETERISE)
    else:
        text, cause = f"{text}, in no one region", _FEW if 1000 * share <= _HANDFUL else _MANY
    return [Finding("divergences", "sampler", "error", text, cause)]


CHECK = Check("divergences", _judge, _measures, compares=False)
