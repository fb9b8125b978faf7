"""A table of calibration results, with a verdict in words."""

import html
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_level, shorten, warn
from .._data.draws import Coords, Names
from .._data.ranks import Ranks, RanksLike
from .._docs import documented
from .estimates import Estimates, estimates_of
from .intervals import count_covered_in_part
from .sources import read_ranks
from .trouble import Trouble, failure_note, trouble_of
from .uniformity import uniformity_table
from .verdicts import DEFAULT_ALPHA, verdicts

_MOST_NAMED = 3


class CalibrationTable(pd.DataFrame):
    """A DataFrame that shows all its columns, and its notes below them."""

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None, "display.expand_frame_repr", False):
            return "\n".join([super().__repr__(), *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        notes = (f"<p>{html.escape(note)}</p>" for note in self.attrs.get("notes", ()))
        return table and table + "".join(notes)


@documented
def summary(
    ranks: RanksLike,
    *,
    alpha: float = DEFAULT_ALPHA,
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
        ``coverage_90`` of central intervals; ``n_draws``, the draws that the ranks rest on;
        ``worst_sim``, the simulation whose truth lies furthest out; and ``verdict``. That is
        "ok"; how the posterior is off ("too narrow", "too wide", "too high", "too low", or else
        "not uniform"); "constant"; or "inconclusive", for a pass when over half of the fits had
        trouble.

        Where there are any, the first columns count the ``failed_fits``, ``divergent_fits`` and
        ``unconverged_fits``. Notes below the table say so too, and name the simulations most
        worth a `replay`, which ``attrs["worth_opening"]`` holds with the reasons.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth = {"a": rng.normal(size=200), "b": rng.normal(size=200)}
    >>> draws = {"a": rng.normal(size=(200, 99)), "b": 0.5 * rng.normal(size=(200, 99))}
    >>> alr.sbc.summary(alr.sbc.ranks(truth, draws))["verdict"].to_dict()
    {'a': 'ok', 'b': 'too narrow'}
    """
    alpha = check_level("alpha", alpha)
    selection = (var_names, filter_vars, coords)
    data = read_ranks(ranks, max_rank, sim_dim, *selection)
    trouble, labels = trouble_of(data), data.labels()
    _, pvalue, adjusted = uniformity_table(data, n_points).T
    covered = count_covered_in_part(data, np.array([0.5, 0.9])) / data.n_sims
    covered[data.n_draws == 0] = np.nan
    worst = _worst_sims(data, estimates_of(data, selection))
    counts = {
        "failed_fits": len(trouble.failed),
        "divergent_fits": len(trouble.divergent),
        "unconverged_fits": len(trouble.unconverged),
    }
    columns: dict[str, Any] = {name: count for name, count in counts.items() if count}
    columns |= {
        "pvalue": pvalue,
        "pvalue_adjusted": adjusted,
        "coverage_50": covered[:, 0],
        "coverage_90": covered[:, 1],
        "n_draws": data.n_draws,
        "worst_sim": worst,
        "verdict": verdicts(data, adjusted < alpha, trouble),
    }
    table = CalibrationTable(columns, labels, copy=False)

    failing = [row for row in np.argsort(adjusted)[:_MOST_NAMED] if adjusted[row] < alpha]
    reasons = _worth_opening({labels[row]: worst[row] for row in failing}, trouble)
    named = ", ".join(f"{sim} ({reason})" for sim, reason in reasons.items())
    notes = [trouble.note(), named and f"Simulations most worth opening: {named}."]
    table.attrs = {"notes": [note for note in notes if note], "worth_opening": reasons}
    if len(trouble.failed):
        note = failure_note(len(trouble.failed), trouble.n_fits)
        warn(f"{note} Their errors are in the group 'fits'.")
    return table


def _worst_sims(data: Ranks, estimates: Estimates | None) -> np.ndarray:
    """Find each parameter's most extreme z-score, or where there is none its most extreme rank."""
    if estimates is None:
        distance = np.abs(2 * data.values - data.max_rank)
    else:
        distance = np.fmax(np.abs(estimates.z_score()), 0)
    return data.sims[distance.argmax(axis=1)]


def _worth_opening(worst_of_failing: dict[str, Any], trouble: Trouble) -> dict[Hashable, str]:
    found = [(sim, f"furthest out in {shorten(name)}") for name, sim in worst_of_failing.items()]
    found += [(sim, "most divergences") for sim in trouble.divergent[:1]]
    found += [(sim, "did not converge") for sim in trouble.unconverged[:_MOST_NAMED]]
    found += [(sim, "failed") for sim in trouble.failed[:_MOST_NAMED]]
    reasons: dict[Hashable, list[str]] = {}
    for sim, reason in found:
        reasons.setdefault(np.asarray(sim).item(), []).append(reason)
    return {sim: "; ".join(words) for sim, words in reasons.items()}
