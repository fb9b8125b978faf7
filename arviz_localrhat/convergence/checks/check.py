"""What a check is, and what it has to go on."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._checks import Seed
from ..._core.batch import BatchFunction, Columns
from ..._data.draws import Draws
from ..._data.fit import Fit
from ..._data.reading import LP_LABELS
from ..comparison import Comparison
from ..findings import Cause, Finding
from ..multivariate import MultivariateTestResult


@dataclass
class Case:
    """A fit under examination. The checks read it, and add to its last five fields."""

    fit: Fit
    #: The fit's draws, with the log-density as one more parameter.
    draws: Draws
    comparison: Comparison
    min_ess: float
    max_divergences: int
    rng: Seed
    #: What was measured of each parameter. ``varies``, ``has_nan`` and the ``quantiles`` from 5% to
    #: 95% are there for every check.
    columns: Columns = field(default_factory=dict)
    #: The findings of the checks so far.
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: What the fit gave no means to check.
    unchecked: list[str] = field(default_factory=list)
    joint: MultivariateTestResult | None = None

    @functools.cached_property
    def is_log_density(self) -> np.ndarray:
        """Whether each parameter is the log-density, which is a result of the others."""
        names = (*LP_LABELS, "lp__")
        marks = np.zeros(self.draws.n_parameters, bool)
        for name in self.draws.variables.keys() & names:
            marks[self.draws.rows_of(name)] = True
        return marks

    @functools.cached_property
    def n_tested(self) -> int:
        """The number of parameters that vary, by which Bonferroni's rule divides a level."""
        return max(int(np.count_nonzero(self.columns["varies"])), 1)

    def labels(self, rows: list[int]) -> list[str]:
        """Return the row labels of some parameters."""
        if 20 * len(rows) < self.draws.n_parameters:
            return self.draws.labels(rows)
        return [self._all_labels[row] for row in rows]

    @functools.cached_property
    def _all_labels(self) -> list[str]:
        return self.draws.labels()

    def value(self, row: int, x: float) -> str:
        """Write a value of a parameter, with more digits if its draws lie far from zero."""
        low, *_, high = self.columns["quantiles"][row].tolist()
        distance = min(abs(low), abs(high)) / (high - low) if high > low else 0
        extra = math.ceil(math.log10(distance)) if 3 < distance < math.inf else 0
        whole = len(f"{abs(x):.0f}") if abs(x) < 1e7 else 0
        return f"{x:.{min(max(3 + extra, whole), 17)}g}"

    def chain(self, position: int) -> Any:
        """Return the user's label of a chain."""
        return self._coordinates[0][position]

    def draw(self, position: int) -> Any:
        """Return the user's label of a draw."""
        return self._coordinates[1][position]

    @functools.cached_property
    def _coordinates(self) -> list[np.ndarray]:
        return [self.draws.coordinate(dim) for dim in self.draws.core_dims]

    def flag(
        self,
        reason: str,
        failing: np.ndarray,
        badness: np.ndarray,
        describe: Callable[[int], tuple[str, Cause]],
        severity: str = "error",
    ) -> list[Finding]:
        """Return a finding for each `failing` parameter, worst first."""
        if not failing.any():
            return []
        rows = np.flatnonzero(failing)
        ordered = rows[np.argsort(-badness[rows], kind="stable")].tolist()
        return [
            Finding(reason, label, severity, *describe(row), row)
            for row, label in zip(ordered, self.labels(ordered), strict=True)
        ]


@dataclass(frozen=True)
class Check:
    """One reason to doubt a fit."""

    reason: str
    #: Finds the faults, given the check's own part of alpha.
    judge: Callable[[Case, float], Iterable[Finding]]
    #: Names what to measure of each batch of parameters.
    measures: Callable[[Case], Iterable[BatchFunction]] = lambda case: ()
    #: The part of alpha that the check may spend on false alarms.
    share: float = 0.0
    #: Whether the check is meaningless without chains to compare.
    compares: bool = True


def chance(pvalue: float) -> str:
    """Write a p-value for a finding. The approximations behind it do not reach further."""
    return "p < 1e-9" if pvalue < 1e-9 else f"p = {pvalue:.1g}"
