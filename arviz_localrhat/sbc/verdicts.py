"""A word for each parameter of a study, which the table and the plots share."""

import numpy as np
from scipy import special

from .._data.ranks import Ranks
from .trouble import Trouble

DEFAULT_ALPHA = 0.05

# Standard errors beyond which a kind of miscalibration is named.
_CLEAR = 2.5


def verdicts(data: Ranks, failing: np.ndarray, trouble: Trouble) -> list[str]:
    """Name how each failing posterior is off, from the normal scores of its ranks."""
    passing = "inconclusive" if trouble.is_widespread else "ok"
    words = [passing if n_draws else "constant" for n_draws in data.n_draws.tolist()]
    if not failing.any():
        return words
    n_values = data.max_rank + 1
    grid = min(n_values, 10_000)
    uniform = special.ndtri((np.arange(grid) + 0.5) / grid)
    variance, root_n = uniform.var(), np.sqrt(data.n_sims)
    variance_error = max(np.std(uniform**2), 1e-9) / root_n
    for row in np.flatnonzero(failing):
        scores = special.ndtri((data.values[row] + 0.5) / n_values)
        shift = scores.mean() / np.sqrt(max(variance, scores.var())) * root_n
        # A high rank means that the truth lies above the draws. A shift piles the ranks up at one
        # end, so narrowness is judged around their mean and width around the middle.
        evidence = {
            "too narrow": (scores.var() - variance) / variance_error,
            "too wide": (variance - np.mean(scores**2)) / variance_error * (n_values > 2),
            "too high": -shift,
            "too low": shift,
        }
        bar = min(_CLEAR, max(*evidence.values(), 1.5))
        clear = sorted(
            (word for word in evidence if evidence[word] >= bar), key=evidence.__getitem__
        )
        words[row] = " and ".join(reversed(clear)) or "not uniform"
    return words
