"""The result of `diagnose`. Everything that it shows derives from its findings."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._checks import counted, listing, shorten
from .display import Outline, as_html, as_text
from .findings import Depth, Finding, errors_among, reasons_by_subject
from .multivariate import MultivariateTestResult
from .thresholds import usual_threshold


class Figures(NamedTuple):
    """Numbers about some parameters."""

    #: Their row numbers, worst first.
    rows: np.ndarray
    columns: dict[str, np.ndarray]


@dataclass(frozen=True, repr=False, eq=False)
class DiagnosisReport:
    """The result of `diagnose`. Print it, or let a notebook display it.

    Examples
    --------
    >>> print(alr.diagnose(np.random.default_rng(1).normal(size=(4, 1000))))
    No problem found in 1 parameter (4 chains × 1,000 draws, alpha = 0.01).
    ...
    """

    #: The labels of parameters that hold one value throughout. They do not fail a fit.
    constant: list[str]
    #: The joint test, if it ran.
    joint: MultivariateTestResult | None
    #: The number of scalars checked, ``lp`` included.
    n_parameters: int
    n_chains: int
    n_draws: int
    #: The number of superchains, if they were compared in place of the chains.
    n_superchains: int | None
    alpha: float
    min_ess: float
    #: Why no verdict was possible, if none was.
    obstacle: str | None
    #: Remarks that do not affect the verdict, such as what was not checked.
    notes: list[str]
    # In the order of the checks, which is that of each subject's reasons.
    _findings: list[Finding]
    _figures: Figures

    @property
    def ok(self) -> bool:
        """Whether the fit could be checked and nothing failed."""
        return not self._errors

    @functools.cached_property
    def findings(self) -> pd.DataFrame:
        """One row per finding, the likely cause first: its reason, subject, severity and text.

        The subject is a row label, ``joint(…)`` or ``sampler``. A finding whose severity is
        ``"error"`` fails the fit, and a ``"warning"`` does not.
        """
        shown = [finding[:4] for finding in self._errors + self._warnings]
        return pd.DataFrame(shown, columns=Finding._fields[:4], dtype=str)

    @functools.cached_property
    def flagged(self) -> pd.DataFrame:
        """One row per subject with an error: the parameters, worst first, and then the rest."""
        rows, figures = self._figures
        wanted = [-1 if row is None else row for _, row in self._reasons]
        frame = pd.DataFrame(figures, rows).reindex(wanted)
        frame.index = pd.Index([subject for subject, _ in self._reasons], dtype=str)
        frame.insert(0, "reason", pd.array(list(self._reasons.values()), dtype=str))
        if self.joint:
            is_joint = [row is None and name.startswith("joint(") for name, row in self._reasons]
            frame.loc[is_joint, ["r_hat_inf", "pvalue"]] = self.joint.statistic, self.joint.pvalue
        return frame

    @property
    def threshold(self) -> float:
        """The threshold behind ``large_rhat``; NaN without chains to compare."""
        n_groups = self.n_superchains or self.n_chains
        return usual_threshold(n_groups) if n_groups > 1 else np.nan

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return as_text(self._outline())

    def _repr_html_(self) -> str:
        return as_html(self._outline())

    @functools.cached_property
    def _errors(self) -> list[Finding]:
        return errors_among(self._findings)

    @property
    def _warnings(self) -> list[Finding]:
        return [finding for finding in self._findings if finding.severity != "error"]

    @functools.cached_property
    def _reasons(self) -> dict[tuple[str, int | None], str]:
        """The reasons of each subject and row, worst first."""
        reasons = reasons_by_subject(self._findings)
        place = {row: number for number, row in enumerate(self._figures.rows.tolist())}
        subjects = sorted(reasons, key=lambda subject: place.get(subject[1], len(place)))
        return {subject: reasons[subject] for subject in subjects}

    @property
    def headline(self) -> str:
        """The report's first line."""
        total = counted(self.n_parameters, "parameter")
        chains = counted(self.n_chains, "chain")
        chains += f" in {self.n_superchains:,} superchains" if self.n_superchains else ""
        setting = f"({chains} × {counted(self.n_draws, 'draw')}, alpha = {self.alpha:g})"
        if self.obstacle:
            return f"Convergence could not be checked. {self.obstacle}."
        if self.ok and self._warnings:
            return f"No fault in {total}, but {counted(len(self._warnings), 'warning')} {setting}."
        if self.ok:
            return f"No problem found in {total} {setting}."
        if n_flagged := len(self._figures.rows):
            return f"Do not trust this fit yet: {n_flagged:,} of {total} flagged {setting}."
        reasons = " and ".join(finding.reason for finding in self._errors)
        if self._errors[0].cause.depth == Depth.MINOR:
            return f"Nearly there: flagged only for a few {reasons} {setting}."
        return f"Do not trust this fit yet: flagged for {reasons} {setting}."

    def _outline(self) -> Outline:
        notes = self.notes
        if self.constant:
            names = listing([shorten(label, 24) for label in self.constant], 6, quote=False)
            notes = [f"Constant, so not checked: {names}.", *notes]
        return Outline(self.headline, self._errors, self._warnings, notes)
