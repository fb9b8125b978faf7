"""The report of `diagnose`, in text and in HTML."""

import html
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._checks import counted, listing, shorten
from .multivariate import MultivariateTestResult

#: For each reason: what it means, and what to try.
REASONS = {
    "copied_chains": (
        "Chains are copies of each other, so their agreement shows nothing",
        "Give each chain its own seed, and check that no chain was loaded twice.",
    ),
    "chains_differ": (
        "The chains differ by more than chance",
        "Look at plot_local_rhat for these. Run a longer warm-up, check for separate modes, and "
        "reparameterise a region that some chain avoids.",
    ),
    "drift": (
        "The draws drift between the first and the second half",
        "The chains are still moving. Run a longer warm-up, or discard more early draws.",
    ),
    "dependence": (
        "The margins agree, but the chains differ in their dependence",
        "Compare pair plots by chain, or look at plot_multivariate_rhat. Run longer, and look for "
        "a symmetry or a weakly identified combination in the model.",
    ),
    "large_rhat": (
        "R-hat-infinity is above the threshold of {threshold:.3f}",
        "Run longer chains. If it stays high, look for separate modes or reparameterise.",
    ),
    "low_ess": (
        "Local ESS is below {min_ess:g}",
        "Draw more samples. If only one tail is slow, reparameterise it (a non-centered form, or "
        "a prior with lighter tails) or raise the target acceptance rate.",
    ),
    "nan": (
        "Could not be checked",
        "Find where the NaN comes from, cut chains of unequal length to the shortest, or leave "
        "these out with var_names.",
    ),
}
_MOST_SHOWN = 3


@dataclass(frozen=True, repr=False, eq=False)
class DiagnosisReport:
    """The result of `diagnose`. Print it, or let a notebook display it.

    Examples
    --------
    >>> print(alr.diagnose(np.random.default_rng(1).normal(size=(4, 1000))))
    No problem found in 1 parameter (4 chains × 1,000 draws, alpha = 0.05).
    ...
    """

    #: The failing parameters, worst first. ``reason`` lists every failed check, joined by commas.
    flagged: pd.DataFrame
    #: The labels of parameters that hold one value throughout. They do not fail a fit.
    constant: list[str]
    #: The joint test, if it ran.
    joint: MultivariateTestResult | None
    #: The number of scalars checked, ``lp`` included.
    n_parameters: int
    n_chains: int
    n_draws: int
    alpha: float
    min_ess: float
    #: The threshold behind ``large_rhat``.
    threshold: float
    #: Why no verdict was possible, if none was.
    obstacle: str | None
    #: Remarks that do not affect the verdict.
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether the fit could be checked and nothing failed."""
        return self.obstacle is None and self.flagged.empty

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        def paragraph(text: str, indent: str = "") -> str:
            return textwrap.fill(
                text,
                100,
                initial_indent=indent,
                subsequent_indent=indent * 2,
                break_on_hyphens=False,
            )

        parts = [self._headline()]
        for title, findings, advice in self._sections():
            lines = [paragraph(line, "  ") for line in (*findings, f"Try: {advice}")]
            parts.append("\n".join([f"{title}:", *lines]))
        parts.append("\n".join(map(paragraph, self._remarks())))
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{html.escape(self._headline())}</strong></p>"]
        for title, findings, advice in self._sections():
            items = "".join(f"<li>{html.escape(finding)}</li>" for finding in findings)
            parts.append(
                f"<p style='margin-bottom:0'><strong>{html.escape(title)}</strong></p>"
                f"<ul style='margin:0.2em 0'>{items}</ul>"
                f"<p style='margin-top:0'><em>Try:</em> {html.escape(advice)}</p>"
            )
        parts += [f"<p style='opacity:0.75'>{html.escape(note)}</p>" for note in self._remarks()]
        # Notebooks typeset what lies between dollar signs, but not across elements.
        body = "".join(parts).replace("$", "<span>$</span>")
        colour = "#2e8540" if self.ok else "#c0392b"
        return (
            "<div class='tex2jax_ignore mathjax_ignore' "
            f"style='border-left:4px solid {colour};padding-left:1em'>{body}</div>"
        )

    def _headline(self) -> str:
        total = counted(self.n_parameters, "parameter")
        size = f"{counted(self.n_chains, 'chain')} × {counted(self.n_draws, 'draw')}"
        setting = f"({size}, alpha = {self.alpha:g})"
        if self.obstacle:
            return f"Convergence could not be checked. {self.obstacle}."
        if self.ok:
            return f"No problem found in {total} {setting}."
        if self.joint:
            return f"Do not trust this fit yet: the joint test failed {setting}."
        return f"Do not trust this fit yet: {len(self.flagged):,} of {total} flagged {setting}."

    def _sections(self) -> Iterator[tuple[str, list[str], str]]:
        for reason, (meaning, advice) in () if self.obstacle else REASONS.items():
            rows = self.flagged[self.flagged["reason"].str.contains(reason)]
            if rows.empty:
                continue
            repeated = rows["reason"].str.contains("chains_differ") & (reason == "large_rhat")
            rows = rows[~repeated]
            worst_first = {"low_ess": "ess", "drift": "drift_pvalue"}.get(reason)
            rows = rows.sort_values(worst_first, kind="stable") if worst_first else rows
            findings = [
                f"{shorten(label)}: {self._finding(reason, row)}"
                for label, row in rows.head(_MOST_SHOWN).iterrows()
            ]
            if len(rows) > _MOST_SHOWN:
                findings.append(f"and {len(rows) - _MOST_SHOWN:,} more in .flagged")
            if repeated.any():
                findings.append(f"{repeated.sum():,} of those whose chains differ, see above")
            meaning = meaning.format(threshold=self.threshold, min_ess=self.min_ess)
            yield f"{meaning} ({reason})", findings, advice

    def _finding(self, reason: str, row: Any) -> str:
        if reason == "nan":
            return "it has NaN or masked draws"
        if reason == "low_ess":
            return f"ESS {int(row['ess'])} at the {row['ess_quantile']:.0%} quantile"
        if reason == "copied_chains":
            return f"chain {row['copy_chain']} repeats chain {row['original_chain']} draw for draw"
        if reason == "drift":
            where = "" if pd.isna(row["drift_chain"]) else f"in chain {row['drift_chain']}, "
            return (
                f"{where}{row['first_half_ecdf']:.1%} of the early draws and "
                f"{row['second_half_ecdf']:.1%} of the late ones are at most "
                f"{row['drift_x']:.4g} (p = {row['drift_pvalue']:.2g})"
            )
        figures = f"R-hat-inf {row['r_hat_inf']:.3f}, p = {row['pvalue']:.2g}"
        if self.joint:
            sides = zip(self.joint.labels, self.joint.direction or (), self.joint.x, strict=True)
            region = " and ".join(f"{shorten(name)} {side} {x:.4g}" for name, side, x in sides)
            return f"the chains disagree most on {region} ({figures})"
        own, others, side = row["chain_ecdf"], row["others_ecdf"], "at or below"
        if row["quantile"] > 0.5:
            own, others, side = 1 - own, 1 - others, "above"
        return (
            f"chain {row['chain']} has {own:.1%} of its draws {side} {row['x']:.4g}, the "
            f"{row['quantile']:.1%} quantile; the rest have {others:.1%} ({figures})"
        )

    def _remarks(self) -> list[str]:
        if not self.constant:
            return self.notes
        names = listing(map(shorten, self.constant), 10, quote=False)
        return [f"Constant, so not checked: {names}.", *self.notes]
