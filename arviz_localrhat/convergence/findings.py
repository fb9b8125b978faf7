"""What a check has to say."""

import enum
from typing import NamedTuple

from .._checks import shorten

_LONGEST_SUBJECT = 60


class Depth(enum.IntEnum):
    """How far back a fault lies. The first that a fit shows most likely caused the others."""

    SETUP = enum.auto()
    MODES = enum.auto()
    GEOMETRY = enum.auto()
    WARMUP = enum.auto()
    SAMPLER = enum.auto()
    MIXING = enum.auto()
    MOVING = enum.auto()
    DISAGREEMENT = enum.auto()
    PRECISION = enum.auto()
    MINOR = enum.auto()
    UNCHECKED = enum.auto()


class Cause(NamedTuple):
    """The likely explanation of a finding, and the one thing to try."""

    depth: Depth
    meaning: str
    advice: str
    #: Whether a report in words also sends the reader to `plot_diagnosis`.
    needs_plot: bool = False


class Finding(NamedTuple):
    """One fault of one subject."""

    reason: str
    #: A row label, ``joint(…)`` or ``sampler``.
    subject: str
    #: ``"error"`` fails the fit, and ``"warning"`` does not.
    severity: str
    text: str
    cause: Cause
    #: The subject's number, if it is a parameter.
    row: int | None = None

    @property
    def is_of_sampler(self) -> bool:
        """Whether the subject is the sampler, and not a parameter of that name."""
        return self.subject == "sampler" and self.row is None

    @property
    def tag(self) -> str:
        """The reason, as it opens a line."""
        return f"[{self.reason}]"

    @property
    def statement(self) -> str:
        """The rest of that line: the subject, unless it is the sampler, and the text."""
        if self.is_of_sampler:
            return self.text
        return f"{shorten(self.subject, _LONGEST_SUBJECT)}: {self.text}"


def errors_among(findings: list[Finding]) -> list[Finding]:
    """Return the findings that fail a fit, the likely cause first."""
    errors = [finding for finding in findings if finding.severity == "error"]
    return sorted(errors, key=lambda finding: finding.cause.depth)


def reasons_by_subject(findings: list[Finding]) -> dict[tuple[str, int | None], str]:
    """Join the reasons for the errors of each subject and row. Labels alone can repeat."""
    reasons: dict[tuple[str, int | None], list[str]] = {}
    for finding in findings:
        if finding.severity == "error":
            reasons.setdefault((finding.subject, finding.row), []).append(finding.reason)
    return {subject: ", ".join(names) for subject, names in reasons.items()}
