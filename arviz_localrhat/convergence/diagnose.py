"""One verdict on a fit: one pass over the draws, and then each check in turn."""

import functools
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._checks import Seed, check_count, check_level, listing, shorten
from .._core.batch import Batch, BatchFunction, Columns
from .._data.bridge import measure
from .._data.draws import Coords, Draws, FitLike, Names, Superchains
from .._data.fit import Fit, read_fit
from .._docs import documented
from .._progress import parameter_progress
from .checks import CHECKS
from .checks.check import Case
from .checks.stuck import NOTHING_MOVES
from .comparison import Comparison
from .figures import flagged_figures
from .findings import errors_among, reasons_by_subject
from .report import DiagnosisReport

ALPHA, MIN_ESS = 0.01, 400
_SMALLEST_ALPHA = 1e-4
_MOST_CHAINS = 2**17


@documented
def diagnose(
    data: FitLike,
    *,
    alpha: float = ALPHA,
    min_ess: float = MIN_ESS,
    max_divergences: int = 0,
    superchain_ids: Superchains = None,
    rng: Seed = 0,
    progressbar: bool = True,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> DiagnosisReport:
    """Check a fit, and say what failed, where, and what to try first.

    The sampler's record is checked for divergences, low E-BFMI and the depth limit. Every
    parameter, and the log-density, is checked for chains that are copies, still warm up, get
    stuck, are too short, differ or drift, and for low local ESS and NaN. If all pass and 2 to 6
    scalars vary, their joint distribution is tested too.

    Parameters
    ----------
    {data}
    alpha : float, default 0.01
        The largest chance that any of the tests flags a converged fit, however many parameters
        it has. At least 0.0001.
    min_ess : float, default 400
        The smallest acceptable local ESS from the 5% to the 95% quantile.
    max_divergences : int, default 0
        More divergences than this fail the fit.
    {superchain_ids}
    rng : int or Generator, default 0
        Seeds the permutations of the joint test.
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
    >>> report.findings.loc[0, ["reason", "subject"]].tolist()
    ['divergences', 'sampler']
    >>> "low_ess" in report.flagged.loc["tau", "reason"]
    True
    """
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    return examine(
        fit,
        alpha=alpha,
        min_ess=min_ess,
        max_divergences=max_divergences,
        rng=rng,
        progressbar=progressbar,
    ).report


@dataclass(frozen=True)
class Examination:
    """A report, with what lies behind it, for the table and the plots that must agree with it."""

    report: DiagnosisReport
    case: Case

    @property
    def draws(self) -> Draws:
        """The fit's draws, and after them the log-density. Columns and verdicts follow these."""
        return self.case.draws

    @property
    def columns(self) -> Columns:
        """What was measured of each parameter."""
        return self.case.columns

    @functools.cached_property
    def verdicts(self) -> np.ndarray:
        """For each parameter: ``"ok"``, ``"constant"``, or its reasons joined by commas."""
        verdicts = np.where(self.columns["varies"], "ok", "constant").astype(object)
        for (_, row), reasons in reasons_by_subject(self.case.findings).items():
            if row is not None:
                verdicts[row] = reasons
        return verdicts

    @functools.cached_property
    def is_flagged(self) -> np.ndarray:
        """Whether each parameter has an error."""
        return (self.verdicts != "ok") & (self.verdicts != "constant")

    @functools.cached_property
    def worst_first(self) -> np.ndarray:
        """The parameters by R-hat-infinity, the flagged ones first. The likely cause is second."""
        order = np.lexsort((-self.columns["r_hat_inf"], ~self.is_flagged))
        rows = (error.row for error in errors_among(self.case.findings) if error.row is not None)
        lead = next(rows, None)
        if lead is None or order[0] == lead:
            return order
        return np.insert(order[order != lead], 1, lead)


def examine(
    fit: Fit,
    *,
    extra: Sequence[BatchFunction] = (),
    alpha: float = ALPHA,
    min_ess: float = MIN_ESS,
    max_divergences: int = 0,
    rng: Seed = 0,
    progressbar: bool = True,
) -> Examination:
    """Run the checks, and measure the `extra` columns in the same pass."""
    if check_level("alpha", alpha) < _SMALLEST_ALPHA:
        raise ValueError(f"alpha must be at least {_SMALLEST_ALPHA}; got {alpha!r}.")
    if not isinstance(min_ess, numbers.Real) or not 0 <= float(min_ess) < math.inf:
        raise ValueError(f"min_ess must be a finite number, at least 0; got {min_ess!r}.")
    max_divergences = check_count("max_divergences", max_divergences, 0)
    draws = fit.with_log_density()
    comparison = Comparison.of(draws, fit.superchains)
    if draws.n_chains > _MOST_CHAINS:
        raise ValueError(f"At most {_MOST_CHAINS:,} chains can be checked; got {draws.n_chains:,}.")
    case = Case(fit, draws, comparison, min_ess, max_divergences, rng)
    checks = [check for check in CHECKS if not (check.compares and comparison.obstacle)]
    functions = [function for check in checks for function in check.measures(case)]
    case.columns = _measure(draws, [*functions, *extra], progressbar)
    for check in checks:
        case.findings += check.judge(case, check.share * alpha)
    return Examination(_report(case, alpha), case)


def _measure(draws: Draws, functions: list[BatchFunction], progressbar: bool) -> Columns:
    undefined = np.full(draws.n_parameters, np.nan)
    columns = {"r_hat_inf": undefined, "quantile": undefined}
    if not draws.n_chains * draws.n_draws:
        return columns | dict.fromkeys(("varies", "has_nan"), np.zeros(draws.n_parameters, bool))
    with parameter_progress(draws, "Checking", progressbar):
        return columns | measure(draws, [_basics, *functions], effort=2)


def _basics(batch: Batch) -> Columns:
    ordering, rows = batch.ordering, np.arange(batch.n_parameters)[:, None]
    quantiles = batch.floats[rows, ordering.index[:, np.arange(1, 20) * batch.size // 20]]
    return {"varies": ordering.varies(), "has_nan": ordering.has_nan, "quantiles": quantiles}


def _report(case: Case, alpha: float) -> DiagnosisReport:
    columns, obstacle = case.columns, case.comparison.obstacle
    is_constant = ~columns["varies"] & ~columns["has_nan"] & (obstacle is None)
    if obstacle is None and (is_constant | case.is_log_density).all():
        obstacle = NOTHING_MOVES
    notes = []
    if case.unchecked:
        notes.append(f"Not recorded, so not checked: {listing(case.unchecked, quote=False)}.")
    if case.fit.skipped:
        names = [shorten(name, 24) for name in case.fit.skipped]
        notes.append(f"Skipped, so not checked: {listing(names, 6, quote=False)}.")
    return DiagnosisReport(
        constant=case.labels(np.flatnonzero(is_constant).tolist()),
        joint=case.joint,
        n_parameters=case.draws.n_parameters,
        n_chains=case.draws.n_chains,
        n_draws=case.draws.n_draws,
        n_superchains=len(case.comparison.labels) if case.comparison.is_nested else None,
        alpha=alpha,
        min_ess=case.min_ess,
        obstacle=obstacle,
        notes=notes + case.notes,
        _findings=case.findings,
        _figures=flagged_figures(case),
    )
