"""Which fits of a study failed, diverged or did not converge."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from .._data.fits import groups_of, read_group
from .._data.ranks import DIVERGENCES, UNCONVERGED, Ranks, at_sims


class Trouble(NamedTuple):
    """The labels of the simulations with each kind of trouble."""

    n_fits: int
    failed: np.ndarray
    #: Those with the most divergences come first.
    divergent: np.ndarray
    unconverged: np.ndarray
    #: How many fits had any trouble.
    n_troubled: int

    @property
    def is_widespread(self) -> bool:
        """Whether so many fits had trouble that uniform ranks vouch for nothing."""
        return 2 * self.n_troubled > self.n_fits

    def note(self) -> str:
        """Say how many fits had which trouble, if any did."""
        kinds = {"had divergences": self.divergent, "did not converge": self.unconverged}
        sentences = [failure_note(len(self.failed), self.n_fits)] if len(self.failed) else []
        for words, sims in kinds.items():
            if len(sims):
                sentences.append(f"{len(sims):,} of {self.n_fits:,} fits {words}.")
        if self.is_widespread:
            sentences.append("With trouble in over half of the fits, a pass is inconclusive.")
        return " ".join(sentences)


def trouble_of(ranks: Ranks) -> Trouble:
    """Read the trouble from a study's group ``fits``, or else from the coordinates of the ranks."""
    sims, study = ranks.sims, ranks.source
    if isinstance(study, xr.DataTree) and study.name == "ranks":
        study = study.parent
    if "fits" in (groups_of(study) or ()):
        failed, divergences, unconverged = _read_fits(study, ranks)
    else:
        failed = sims[:0]
        divergences = _along_sims(ranks, DIVERGENCES)
        unconverged = _along_sims(ranks, UNCONVERGED) > 0
    diverged = divergences > 0
    divergent = sims[diverged][np.argsort(-divergences[diverged], kind="stable")]
    n_troubled = len(failed) + int(np.count_nonzero(diverged | unconverged))
    return Trouble(len(sims) + len(failed), failed, divergent, sims[unconverged], n_troubled)


def failure_note(n_failed: int, n_fits: int) -> str:
    """Say how many fits failed, and why that matters."""
    return f"{n_failed:,} of {n_fits:,} fits failed and are left out, which can bias the study."


def _read_fits(study: object, ranks: Ranks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the failed simulations, and for each ranked one its divergences and convergence."""
    group = read_group(study, "fits")
    failed = group.variables["sim"].values[group.variables["failed"].values.astype(bool)]
    fits = {name: at_sims(v.values, group, ranks.sims) for name, v in group.variables.items()}
    counts = fits.get("unconverged", np.full(ranks.n_sims, np.nan))
    unconverged = counts > 0
    if (untested := np.isnan(counts)).any():
        # Format version 1 recorded only R-hat and ESS, so there it takes gross values of both.
        step = read_group(study, "ranks").attrs.get("thin", 1)
        size = step * ranks.n_draws[ranks.n_draws > 0].min(initial=ranks.max_rank)
        gross = (fits["rhat_inf"] > 1.05) & (fits["min_ess"] < min(25, size / 20))
        unconverged |= untested & gross
    return failed, fits["divergences"], unconverged


def _along_sims(ranks: Ranks, name: str) -> np.ndarray:
    recorded = ranks.annotations.get(name)
    if recorded is None or recorded.dims != ranks.core_dims:
        return np.zeros(ranks.n_sims)
    return recorded.values.astype(float)
