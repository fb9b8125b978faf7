"""A table of calibration results, with a verdict in words."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._checks import check_level, warn
from .._data.draws import Coords, Names
from .._data.fits import open_fit
from .._data.ranks import Ranks, failures_of, load_ranks
from .._docs import documented
from .intervals import count_covered
from .uniformity import uniformity_table

# Standard errors beyond which a kind of miscalibration is named.
_CLEAR = 2.5


@documented
def summary(
    ranks: Any,
    *,
    alpha: float = 0.05,
    n_points: int | None = None,
    max_rank: int | None = None,
    sim_dim: str | None = None,
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
) -> pd.DataFrame:
    """Summarise a calibration study, one row per parameter.

    Parameters
    ----------
    {ranks}
    alpha : float, default 0.05
        A parameter fails when its adjusted p-value is below this.
    {n_points}
    {scale}
    {variables}

    Returns
    -------
    DataFrame
        ``pvalue`` and ``pvalue_adjusted`` from `uniformity_test`; ``coverage_50`` and
        ``coverage_90`` of central intervals; and ``verdict``: "ok", or how the posterior is off
        ("too narrow", "too wide", "too high", "too low", or else "not uniform"). If fits of a
        study failed, the first column ``failed_fits`` counts them and a warning says so.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth = {"a": rng.normal(size=200), "b": rng.normal(size=200)}
    >>> draws = {"a": rng.normal(size=(200, 99)), "b": 0.5 * rng.normal(size=(200, 99))}
    >>> alr.sbc.summary(alr.sbc.ranks(truth, draws))["verdict"].to_dict()
    {'a': 'ok', 'b': 'too narrow'}
    """
    alpha = check_level("alpha", alpha)
    source = open_fit(ranks)
    data = load_ranks(source, max_rank, sim_dim, var_names, filter_vars, coords)
    _, pvalue, adjusted = uniformity_table(data, n_points).T
    covered = count_covered(data, np.array([0.5, 0.9]), "central")[0] / data.n_sims
    columns = {
        "pvalue": pvalue,
        "pvalue_adjusted": adjusted,
        "coverage_50": covered[:, 0],
        "coverage_90": covered[:, 1],
        "verdict": verdicts(data, adjusted < alpha),
    }
    table = pd.DataFrame(columns, data.labels())
    if note := failure_note(source):
        table.insert(0, "failed_fits", failures_of(source)[0])
        warn(f"{note} Their errors are in the group 'fits'.")
    return table


def failure_note(study: Any) -> str | None:
    """Say how many fits of a study failed, if any did."""
    n_failed, n_fits = failures_of(study)
    if not n_failed:
        return None
    return f"{n_failed:,} of {n_fits:,} fits failed and are left out, which can bias the study."


def verdicts(data: Ranks, failing: np.ndarray) -> list[str]:
    """Name how each failing posterior is off, from the normal scores of its ranks."""
    words = ["ok"] * data.n_parameters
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
