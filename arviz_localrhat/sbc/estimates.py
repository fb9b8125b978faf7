"""What the fits of a study estimate, against their truths."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from .._core.mixing import ESTIMATES
from .._data.draws import Coords, Names
from .._data.fits import groups_of, read_group
from .._data.ranks import Ranks, at_sims, flat_values, select_beside
from .._docs import documented
from .schema import label_rows
from .sources import StudyLike, read_ranks


class Estimates(NamedTuple):
    """(parameter, sim) figures of the fits that worked."""

    truth: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    median: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    #: The truths of all simulations, failed ones included.
    prior: np.ndarray

    def z_score(self) -> np.ndarray:
        """Return (mean − truth) / sd."""
        with np.errstate(all="ignore"):
            return (self.mean - self.truth) / self.sd

    def contraction(self) -> np.ndarray:
        """Return 1 − posterior variance / prior variance."""
        ddof = min(self.prior.shape[1] - 1, 1)
        with np.errstate(all="ignore"):
            return 1 - self.sd**2 / self.prior.var(axis=1, ddof=ddof, keepdims=True)

    def covers(self) -> np.ndarray:
        """Return whether the 90% interval contains the truth, up to single precision."""
        with np.errstate(invalid="ignore"):
            slack = np.minimum(1e-6 * np.abs(self.truth), 1e-3 * self.prior.std(axis=1)[:, None])
        slack = np.nan_to_num(slack, posinf=0)
        return (self.ci_low - slack <= self.truth) & (self.truth <= self.ci_high + slack)


@documented
def recovery(
    study: StudyLike,
    *,
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
) -> xr.Dataset:
    """Return how well each simulation's posterior recovers its truth.

    Parameters
    ----------
    {study}
    {variables}

    Returns
    -------
    Dataset
        Along ``sim`` and ``stat``: ``z_score``, which is (posterior mean − truth) / posterior sd;
        ``contraction``, which is 1 − posterior variance / variance of the simulated truths; and
        ``covers``, which is 1 if the central 90% interval contains the truth. They are NaN for a
        constant.

    Examples
    --------
    >>> study = alr.sbc.from_draws({"mu": [0, 4]}, {"mu": [[0, 1, 2], [1, 2, 3]]})
    >>> alr.sbc.recovery(study)["mu"].sel(stat=["z_score", "contraction"]).values
    array([[ 1.   ,  0.875],
           [-2.   ,  0.875]])
    """
    selection = (var_names, filter_vars, coords)
    ranks = read_ranks(study, None, None, *selection)
    found = require_estimates(ranks, selection)
    table = np.stack([found.z_score(), found.contraction(), found.covers()], axis=-1)
    table[ranks.n_draws == 0] = np.nan
    stats = np.array(["z_score", "contraction", "covers"])
    return label_rows(ranks, table.swapaxes(0, 1), ranks.sims, stat=stats)


def estimates_of(ranks: Ranks, selection: tuple[Names, str | None, Coords]) -> Estimates | None:
    """Return the estimates beside ranks that were read with `selection`, if they have a study."""
    if not {"ranks", "truth", "estimates"} <= set(groups_of(ranks.source) or ()):
        return None
    truths, estimates = (read_group(ranks.source, group) for group in ("truth", "estimates"))
    (stat,) = set(estimates.dims) - set(truths.dims)
    truths = select_beside(truths, selection, "sim")
    estimates = select_beside(estimates, selection, "sim", stat)
    if not list(truths.data_vars) == list(estimates.data_vars) == ranks.names:
        return None
    prior, table = flat_values(truths, ("sim",)), flat_values(estimates, (stat, "sim"))
    if table.shape[:2] != (ranks.n_parameters, len(ESTIMATES)):
        return None
    fitted = at_sims(table, estimates, ranks.sims).swapaxes(0, 1)
    truth = at_sims(prior, truths, ranks.sims)
    return Estimates._make([truth.astype(float), *fitted, prior.astype(float)])


def require_estimates(ranks: Ranks, selection: tuple[Names, str | None, Coords]) -> Estimates:
    """Like `estimates_of`, but refuse ranks that have no study."""
    if (found := estimates_of(ranks, selection)) is None:
        raise ValueError(
            "This needs the result of sbc.run or sbc.from_draws, with its truth and estimates."
        )
    return found
