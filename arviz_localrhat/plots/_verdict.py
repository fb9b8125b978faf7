"""What the convergence plots share: the verdict of `diagnose`, and its words in a figure."""

import functools
import numbers
import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from .._checks import listing, shorten
from .._data.fit import Fit
from ..convergence.closeup import Closeup
from ..convergence.comparison import Comparison
from ..convergence.diagnose import Examination
from ..convergence.findings import Finding, errors_among
from ..convergence.thresholds import usual_threshold
from ._figure import Figure, Surroundings
from ._marks import CHAIN_COLOURS, GUIDE, INK, Entry, Mark, entry, heading

Threshold: TypeAlias = float | Literal["paper"] | None

FLAGGED = "#a3281b"
_MOST_PANELS = 12
_PVALUE = re.compile(r" \(p [<=] [^ ]+\)$")
_FIRST_LINE, _LONGEST_FINDING, _LONGEST_CHAIN = 45, 130, 14


def comparable(fit: Fit, split: bool = False) -> Fit:
    """Refuse a fit that would give an empty plot."""
    cause = Comparison.of(fit.draws, fit.superchains).obstacle
    if cause := fit.draws.why_incomparable(split=True) if split else cause:
        raise ValueError(f"There is nothing to plot. {cause}.")
    if not fit.draws.n_parameters:
        raise ValueError("There is no parameter to plot.")
    return fit


def fixed_threshold(threshold: Threshold, n_groups: int) -> float:
    """Return the user's threshold, or else the paper's."""
    if threshold is None or (isinstance(threshold, str) and threshold == "paper"):
        return usual_threshold(n_groups)
    if not isinstance(threshold, numbers.Real) or not 1 <= float(threshold) < np.inf:
        raise ValueError(
            f'threshold must be "paper" or a finite number, at least 1; got {threshold!r}.'
        )
    return float(threshold)


class Verdict:
    """An examination, as one figure tells it."""

    def __init__(self, figure: Figure, examination: Examination) -> None:
        self._figure, self._examination = figure, examination
        self.comparison = examination.case.comparison
        #: The user's selection. The examination has the log-density as one more row.
        self.draws = examination.case.fit.draws
        #: For each row: ``"ok"``, ``"constant"`` or the reasons.
        self.words = examination.verdicts
        self.is_flagged = examination.is_flagged
        #: The likely cause first.
        self.errors = errors_among(examination.case.findings)

    def worst(self, most: int) -> np.ndarray:
        """Return the worst rows of the user's selection, worst first."""
        order = self._examination.worst_first
        return order[order < self.draws.n_parameters][:most]

    def panel_rows(self) -> np.ndarray:
        """Choose the parameters to give a panel: all in their order, or else the worst dozen."""
        figure = self._figure
        most = min(figure.room, np.inf if figure.is_guest else _MOST_PANELS)
        n_parameters = self.draws.n_parameters
        return np.arange(n_parameters) if n_parameters <= most else self.worst(int(most))

    def closeups(self, rows: np.ndarray, split: bool = False) -> list[Closeup]:
        """Load some rows."""
        loaded = zip(rows, self._examination.draws.values_of(rows), strict=True)
        return [Closeup(self._examination, row, values, split) for row, values in loaded]

    def labels(self, rows: np.ndarray) -> list[str]:
        """Return the labels of some rows, ready to draw."""
        return self._figure.labels(self._examination.draws, rows)

    def title(self, row: int, label: str, remark: str = "", first_line: int = _FIRST_LINE) -> Mark:
        """Give a panel its verdict, the finding that most likely explains it, and a `remark`."""
        words = self.words[row]
        fits = len(label) + len(words) < first_line
        lines = [f"{label}: {words}"] if fits else [f"{label}:", words]
        if self.is_flagged[row]:
            finding = _PVALUE.sub("", self._errors_by_row[row][0].text)
            lines.append(self._figure.literal(finding, _LONGEST_FINDING))
        elif self._figure.is_guest and None in self._errors_by_row:
            reasons = [finding.reason for finding in self._errors_by_row[None]]
            lines.append(f"but the fit is flagged for {listing(reasons, quote=False)}")
        lines += [remark] if remark else []
        return heading("\n".join(lines), size=9, color=FLAGGED if self.is_flagged[row] else INK)

    def surroundings(self, legend: Sequence[Entry], *paragraphs: str) -> Surroundings:
        """Open a caption with the report's headline, and the findings that no panel shows."""
        report = self._examination.report
        # One finding of each kind about the whole fit, of each warning, and of the log-density.
        unseen: dict[tuple[str, str], Finding] = {}
        for finding in [*self.errors, *self._examination.case.findings]:
            if finding.row is None or finding.severity != "error":
                unseen.setdefault(("reason", finding.reason), finding)
            elif finding.row >= self.draws.n_parameters:
                unseen.setdefault(("subject", finding.subject), finding)
        lines = [report.headline, *map(_sentence, unseen.values()), *paragraphs]
        return Surroundings("\n".join(lines), INK if report.ok else FLAGGED, legend)

    def group_name(self, group: int, longest: int = _LONGEST_CHAIN) -> str:
        """Return the user's label of a chain or superchain, ready to draw."""
        return self._figure.literal(self.comparison.labels[group], longest)

    @property
    def has_few_groups(self) -> bool:
        """Whether each chain or superchain can have a colour of its own."""
        return len(self.comparison.labels) <= len(CHAIN_COLOURS)

    def group_legend(self) -> list[Entry]:
        """Explain the colours of the chains."""
        noun, n_groups = self.comparison.noun, len(self.comparison.labels)
        if not self.has_few_groups:
            return [entry(f"other {noun}s", GUIDE, 1)]
        return [entry(f"{noun} {self.group_name(n)}", CHAIN_COLOURS[n]) for n in range(n_groups)]

    @functools.cached_property
    def _errors_by_row(self) -> dict[int | None, list[Finding]]:
        by_row: dict[int | None, list[Finding]] = {}
        for finding in self.errors:
            by_row.setdefault(finding.row, []).append(finding)
        return by_row


def constant_remark(closeup: Closeup) -> str:
    """Give the value of a constant parameter."""
    is_constant = not closeup.varies and not np.isnan(closeup.values).any()
    return f"every draw is {closeup.values.flat[0]:.4g}" if is_constant else ""


def _sentence(finding: Finding) -> str:
    return f"{finding.tag} {shorten(finding.statement, 2 * _LONGEST_FINDING)}."
