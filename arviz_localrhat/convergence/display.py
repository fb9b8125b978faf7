"""Findings as text and as HTML: the likely cause, what to try, and the rest in brief."""

import html
import itertools
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from .._checks import shorten
from .findings import Finding

_WIDTH, _MOST_LINES = 100, 25
_MOST_EXAMPLES = 3
_LONGEST_ENTRY = 400


class Outline(NamedTuple):
    """What a report shows."""

    headline: str
    #: The likely cause first.
    errors: list[Finding]
    warnings: list[Finding]
    notes: list[str]


class _Entry(NamedTuple):
    #: Stressed, before the text.
    label: str
    text: str
    is_item: bool = False


def as_text(outline: Outline) -> str:
    """Write at most 25 lines, dropping examples and then the ends of long entries to fit."""
    for n_examples, most_lines, gap in ((_MOST_EXAMPLES, 3, [""]), (1, 2, [""]), (1, 1, [])):
        lines = _wrapped(_Entry("", outline.headline), 2)
        for section in _sections(outline, n_examples):
            lines += gap
            for entry in section:
                lines += _wrapped(entry, most_lines if entry.is_item or not entry.label else 3)
        if len(lines) <= _MOST_LINES:
            break
    return "\n".join(lines)


def as_html(outline: Outline) -> str:
    """Write the same entries for a notebook. Users' names stay text."""
    parts = [f"<p><strong>{html.escape(outline.headline)}</strong></p>"]
    for section in _sections(outline, _MOST_EXAMPLES):
        entries = []
        for label, text, is_item in section:
            stressed = f"<strong>{html.escape(label)}</strong> " if label else ""
            style = (
                "display:list-item;margin-left:2em" if is_item else "" if label else "opacity:.75"
            )
            content = stressed + html.escape(shorten(text, _LONGEST_ENTRY))
            entries.append(f"<div style='{style}'>{content}</div>")
        parts.append(f"<div style='margin:.7em 0'>{''.join(entries)}</div>")
    # Notebooks typeset what lies between dollar signs, but not across elements.
    body = "".join(parts).replace("$", "<span>$</span>")
    colour = "#c0392b" if outline.errors else "#d68910" if outline.warnings else "#2e8540"
    return (
        "<div class='tex2jax_ignore mathjax_ignore' "
        f"style='border-left:4px solid {colour};padding-left:1em'>{body}</div>"
    )


def _wrapped(entry: _Entry, most_lines: int) -> list[str]:
    indent = "  " * entry.is_item
    text = " ".join(f"{entry.label} {entry.text}".split())
    # No line ends inside a short remark in brackets.
    text = re.sub(r"\([^()]{,16}\)", lambda remark: remark[0].replace(" ", "\xa0"), text)
    lines = textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_on_hyphens=False,
        max_lines=most_lines,
        placeholder=" …",
    )
    return [line.replace("\xa0", " ") for line in lines]


def _sections(outline: Outline, n_examples: int) -> Iterator[list[_Entry]]:
    if errors := _by_reason(outline.errors):
        lead, *others = errors
        cause = lead[0].cause
        pointer = "Look at plot_diagnosis. " if cause.needs_plot else ""
        examples = list(
            itertools.takewhile(lambda f: f.cause.depth == cause.depth, lead[:n_examples])
        )
        yield [
            *(
                []
                if cause.meaning in outline.headline
                else [_Entry("Likely cause:", cause.meaning)]
            ),
            *(_item(finding, 0) for finding in examples[:-1]),
            _item(examples[-1], len(lead) - len(examples)),
            _Entry("Try first:", pointer + cause.advice),
        ]
        if others:
            yield [_Entry("Also found:", ""), *(_item(same[0], len(same) - 1) for same in others)]
    for same in _by_reason(outline.warnings):
        cause = same[0].cause
        yield [_Entry("Warning:", f"{cause.meaning} {cause.advice}"), _item(same[0], len(same) - 1)]
    if outline.notes:
        yield [_Entry("", note) for note in outline.notes]


def _by_reason(findings: list[Finding]) -> list[list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.reason, []).append(finding)
    return list(groups.values())


def _item(finding: Finding, n_more: int) -> _Entry:
    more = f" (+{n_more:,} more)" if n_more else ""
    return _Entry(finding.tag, finding.statement + more, is_item=True)
