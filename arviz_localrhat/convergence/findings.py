"""What a check has to say."""

import enum
from typing import NamedTuple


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
