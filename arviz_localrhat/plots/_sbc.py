"""What the SBC plots share: the parameters to show, and the words for their results."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from .._checks import counted
from .._data.draws import Coords, Names
from .._data.ranks import Ranks, RanksLike
from ..sbc.estimates import Estimates, require_estimates
from ..sbc.sources import StudyLike, read_ranks
from ..sbc.trouble import trouble_of
from ..sbc.uniformity import uniformity_table
from ..sbc.verdicts import DEFAULT_ALPHA, verdicts
from ._figure import Figure


@dataclass(frozen=True)
class Shown:
    """The parameters that a plot has room for."""

    data: Ranks
    rows: np.ndarray
    labels: list[str]
    pvalues: np.ndarray
    #: Those of ``sbc.summary``.
    verdicts: list[str]
    #: The size of the study and the trouble of its fits, to open a caption with.
    preface: str

    @property
    def ranks(self) -> xr.DataArray:
        """The (panel, sim) ranks."""
        values = self.data.values[self.rows]
        return xr.DataArray(values, {"max_rank": self.data.max_rank}, ("panel", "sim"))

    def blanked(self, values: np.ndarray) -> np.ndarray:
        """Return (panel, ...) values with NaN for constants, whose ranks are mere chance."""
        values = np.array(values, float)
        values[self.data.n_draws[self.rows] == 0] = np.nan
        return values

    def title(self, panel: int, finding: str) -> str:
        """Give a panel its label, its verdict, and what the plot itself finds."""
        verdict = self.verdicts[panel]
        finding = "not tested" if verdict == "constant" else finding
        return f"{self.labels[panel]}\n{verdict}\n{finding}"

    def chance_note(self, prob: float) -> str:
        """End a caption with how many sound parameters may leave their band, if any is likely."""
        n_tested = np.count_nonzero(self.data.n_draws)
        expected = n_tested * (1 - prob)
        if expected < 0.5:
            return ""
        return f" About {max(expected, 1):,.0f} of {n_tested:,} can leave the band by chance."

    def pvalue_text(self, panel: int) -> str:
        """Format a p-value for a title."""
        pvalue = self.pvalues[panel]
        return f"p = {pvalue:.2g}" if pvalue >= 1e-4 else "p below 0.0001"


def shown_ranks(
    figure: Figure,
    ranks: RanksLike,
    max_rank: int | None,
    sim_dim: str | None,
    selection: tuple[Names, str | None, Coords],
    n_points: int | None = None,
) -> Shown:
    """Load ranks, judge them as the summary does, and choose the least uniform."""
    data = read_ranks(ranks, max_rank, figure.sim_dim or sim_dim, *selection)
    trouble = trouble_of(data)
    _, pvalues, adjusted = uniformity_table(data, n_points).T
    words = verdicts(data, adjusted < DEFAULT_ALPHA, trouble)
    rows = figure.worst(-np.nan_to_num(pvalues, nan=2))
    sentences = [f"{counted(data.n_sims, 'simulation')}.", trouble.note()]
    if (n_tested := np.count_nonzero(data.n_draws)) > 1:
        sentences.append(f"Verdicts allow for testing {n_tested:,} parameters at once.")
    preface = " ".join(filter(None, sentences))
    labels = figure.labels(data, rows)
    return Shown(data, rows, labels, pvalues[rows], [words[row] for row in rows], preface)


def shown_estimates(
    figure: Figure, study: StudyLike, selection: tuple[Names, str | None, Coords]
) -> tuple[Shown, Estimates]:
    """Also return the estimates of the parameters shown."""
    shown = shown_ranks(figure, study, None, None, selection)
    estimates = require_estimates(shown.data, selection)
    return shown, Estimates._make(part[shown.rows] for part in estimates)
