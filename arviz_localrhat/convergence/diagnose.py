"""One verdict on a fit, from all the checks."""

import functools
import math
import numbers
from typing import Any

import numpy as np
import pandas as pd

from .._checks import Seed, check_level, counted, listing
from .._core import chain_drift
from .._core.batch import Batch, Columns
from .._core.copies import find_copies
from .._core.dealing import Dealings, autocorrelation, deal_to_chains
from .._core.ess import smallest_ess
from .._core.permutation import block_test, family_pvalue
from .._core.rhat import describe_peak
from .._data.bridge import measure
from .._data.draws import Coords, Draws, Names, load
from .._data.fits import open_fit, sampler_statistic
from .._docs import documented
from .._progress import parameter_progress
from .block_test import MOST_PERMUTATIONS, N_PERMUTATIONS
from .flagged import flagged_table
from .multivariate import MultivariateTestResult, joint_test
from .report import DiagnosisReport
from .thresholds import rhat_inf_threshold

# How the three tests share alpha. Drift takes the last share too if there is no joint test.
_CHAINS_SHARE, _DRIFT_SHARE, _JOINT_SHARE = 0.6, 0.2, 0.2
_SMALLEST_ALPHA = 1e-4
_JOINT_COORDINATES = range(2, 7)
_JOINT_POINTS, _JOINT_ORTHANTS = 500, 4000
_LOG_DENSITY_NAMES = ("lp", "lp__")
COLUMNS = ("statistic", "pvalue", "score", "x", "quantile", "chain", "own_ecdf", "other_ecdf")
_MEASURED = (
    *COLUMNS,
    *(f"pooled_{column}" for column in COLUMNS),
    *(f"single_{column}" for column in chain_drift.COLUMNS),
    *("original_chain", "copy_chain", "ess", "ess_quantile", "has_nan"),
)


@documented
def diagnose(
    data: Any,
    *,
    alpha: float = 0.05,
    min_ess: float = 400,
    rng: Seed = 0,
    progressbar: bool = True,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> DiagnosisReport:
    """Check a fit, and say what failed, where, and what to try.

    Every parameter, and ``lp`` from ``sample_stats``, is checked for chains that differ or are
    copies, drift, a large R-hat-infinity, low local ESS and NaN. If all pass and 2 to 6 scalars
    vary, their joint distribution is tested too.

    Parameters
    ----------
    {data}
    alpha : float, default 0.05
        The chance that any of the three tests flags a converged fit, however many parameters it
        has. At least 0.0001; below 0.05 the work grows as ``1 / alpha``.
    min_ess : float, default 400
        The smallest acceptable local ESS from the 5% to the 95% quantile.
    rng : int or Generator, default 0
        Seeds the permutations.
    progressbar : bool, default True
        Show a bar once the work has taken two seconds.
    {selection}

    Returns
    -------
    DiagnosisReport

    Examples
    --------
    >>> report = alr.diagnose(az.load_arviz_data("centered_eight"))
    >>> report.ok
    False
    >>> "low_ess" in report.flagged.loc["tau", "reason"]
    True
    """
    if check_level("alpha", alpha) < _SMALLEST_ALPHA:
        raise ValueError(f"alpha must be at least {_SMALLEST_ALPHA}; got {alpha!r}.")
    if not isinstance(min_ess, numbers.Real) or not 0 <= float(min_ess) < math.inf:
        raise ValueError(f"min_ess must be a finite number, at least 0; got {min_ess!r}.")
    fit = open_fit(data, group)
    parameters = load(fit, group, var_names, filter_vars, coords, sample_dims)
    draws = _with_log_density(parameters, _beside(parameters, fit, "lp", group))
    # Enough permutations for the smallest share of alpha to be four steps of the p-value.
    n_permutations = int(
        np.clip(4 / (_JOINT_SHARE * alpha) - 0.5, N_PERMUTATIONS, MOST_PERMUTATIONS)
    )
    generator = np.random.default_rng(rng)

    obstacle = draws.why_incomparable()
    threshold = np.nan if obstacle else rhat_inf_threshold(draws.n_chains)
    table = _measure(draws, n_permutations, generator, progressbar)
    moves = ~np.isnan(table["statistic"])
    varying = np.flatnonzero(moves[: parameters.n_parameters])
    if obstacle is None and not len(varying) and not table["has_nan"].any():
        obstacle = "No parameter moves, so the sampler may be stuck at its starting point"

    joint_applies = len(varying) in _JOINT_COORDINATES
    level = alpha * (1 + 1e-9)
    drift_share = _DRIFT_SHARE + (0 if joint_applies else _JOINT_SHARE)
    table |= _drift_columns(table, level * drift_share)
    failed = {
        "copied_chains": ~np.isnan(table["copy_chain"]),
        "chains_differ": table["pvalue"] <= level * _CHAINS_SHARE,
        "drift": table["drift_pvalue"] <= level * drift_share,
        "large_rhat": table["statistic"] > threshold,
        "low_ess": moves & (table["ess"] < min_ess),
        "nan": table["has_nan"] != 0,
    }
    margins_pass = not any(rows.any() for rows in failed.values())
    joint = None
    if joint_applies and margins_pass:
        n_points = min(_JOINT_POINTS, _JOINT_ORTHANTS >> (len(varying) - 1))
        joint = joint_test(draws, list(varying), "all", None, n_points, n_permutations, generator)

    flagged = flagged_table(draws, table, failed)
    if joint and joint.pvalue <= level * _JOINT_SHARE:
        row = {"reason": "dependence", "r_hat_inf": joint.statistic, "pvalue": joint.pvalue}
        label = f"joint({', '.join(joint.labels)})"
        flagged = pd.DataFrame([row], [label]).reindex(columns=flagged.columns)
    notes = [_joint_note(draws, joint, joint_applies)] if obstacle is None else []
    diverging = _beside(parameters, fit, "diverging", group)
    if diverging is not None and (n_divergent := int(diverging.sum())):
        notes.append(
            f"The sampler reported {counted(n_divergent, 'divergence')}. They are not part of this "
            "verdict, and can mean a region that no chain explored."
        )
    return DiagnosisReport(
        flagged=flagged,
        constant=draws.labels(np.flatnonzero(~moves & ~failed["nan"])),
        joint=joint,
        n_parameters=draws.n_parameters,
        n_chains=draws.n_chains,
        n_draws=draws.n_draws,
        alpha=alpha,
        min_ess=min_ess,
        threshold=threshold,
        obstacle=obstacle,
        notes=notes,
    )


def _beside(draws: Draws, fit: Any, name: str, group: str) -> Any:
    """Return a sampler statistic at the chains and draws that were selected, if it has them."""
    statistic = sampler_statistic(fit, name, group)
    if statistic is None or not set(draws.core_dims) <= set(statistic.dims):
        return None
    for dim in draws.core_dims:
        wanted, held = draws.dataset.get_index(dim), statistic.get_index(dim)
        if not held.equals(wanted):
            if not held.is_unique or not wanted.isin(held).all():
                return None
            statistic = statistic.isel({dim: held.get_indexer(wanted)})
    return statistic.variable


def _with_log_density(draws: Draws, log_density: Any) -> Draws:
    if log_density is None:
        return draws
    name = "lp (sample_stats)" if "lp" in draws.dataset.variables else "lp"
    return Draws(draws.dataset.assign({name: log_density}), draws.core_dims, "dataset")


def _measure(
    draws: Draws, n_permutations: int, rng: np.random.Generator, progressbar: bool
) -> dict[str, np.ndarray]:
    """Compute every per-parameter figure in one pass, with family-wise p-values."""
    if draws.why_incomparable():
        unknown = np.full(draws.n_parameters, np.nan)
        return dict.fromkeys(_MEASURED, unknown) | {"has_nan": np.ones(draws.n_parameters)}
    dealings = deal_to_chains(*draws.core_shape, n_permutations, rng)
    with parameter_progress(draws, "Checking", progressbar):
        table = measure(draws, [functools.partial(_measure_batch, dealings=dealings)], effort=16)
    n_tested = np.count_nonzero(~np.isnan(table["single_pvalue"]))
    table["pvalue"] = family_pvalue(table["score"], table["pvalue"], top_score=table["top"].max(0))
    table["single_pvalue"] = table["single_pvalue"] * n_tested
    return dict.fromkeys(_MEASURED, np.ones(draws.n_parameters)) | table


def _measure_batch(batch: Batch, *, dealings: Dealings) -> Columns:
    peak, ordering = describe_peak(batch), batch.ordering
    test = block_test(ordering, dealings, autocorrelation(batch.ranks, batch.n_chains))
    drift = chain_drift.chain_drift(batch.values, ordering).T
    original, copy = find_copies(batch.ranks, batch.n_chains).T
    ess, ess_quantile = smallest_ess(ordering, batch.n_chains)
    return (
        peak
        | {
            f"single_{name}": values
            for name, values in zip(chain_drift.COLUMNS, drift, strict=True)
        }
        | {"statistic": peak["r_hat_inf"], "pvalue": test.pvalue, "score": test.score}
        | {"own_ecdf": peak["chain_ecdf"], "other_ecdf": peak["others_ecdf"]}
        | {"top": np.tile(test.top_score, (batch.n_parameters, 1)), "has_nan": ordering.has_nan}
        | {"original_chain": original, "copy_chain": copy, "ess": ess, "ess_quantile": ess_quantile}
    )


def _drift_columns(table: dict[str, np.ndarray], level: float) -> dict[str, np.ndarray]:
    """Describe the halves of all chains together, unless only those of single chains differ."""
    single = (table["single_pvalue"] <= level) & (table["pooled_pvalue"] > level)
    own, other = table["pooled_own_ecdf"], table["pooled_other_ecdf"]
    # The two "chains" of the pooled test are the halves.
    first, second = np.where(table["pooled_chain"] == 0, (own, other), (other, own))
    return {
        "drift_pvalue": np.where(single, table["single_pvalue"], table["pooled_pvalue"]),
        "drift_x": np.where(single, table["single_x"], table["pooled_x"]),
        "drift_chain": np.where(single, table["single_chain"], np.nan),
        "first_half_ecdf": np.where(single, table["single_first_ecdf"], first),
        "second_half_ecdf": np.where(single, table["single_second_ecdf"], second),
    }


def _joint_note(draws: Draws, joint: MultivariateTestResult | None, applies: bool) -> str:
    if joint:
        return f"Dependence: the joint test ran on {listing(joint.labels, quote=False)}."
    why = "since the margins must pass first" if applies else "which needs 2 to 6 varying scalars"
    if any(name in draws.variables for name in _LOG_DENSITY_NAMES):
        return f"Dependence: the log-density lp stood in for the joint test, {why}."
    return f"Dependence was not checked: there is no lp to stand in for the joint test, {why}."
