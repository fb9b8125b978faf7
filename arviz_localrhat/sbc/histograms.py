"""The histogram of ranks, and the band that uniform ranks keep it in."""

from typing import Any, Unpack, overload

import numpy as np
import xarray as xr
from scipy import stats

from .._checks import check_count, check_level
from .._data.ranks import NamedRanks, RanksLike
from .._docs import documented
from .sources import ScaleOptions, read_ranks
from .uniformity import cumulative_counts

_STATS = ("count", "expected", "lower", "upper", "excess")


@overload
def histogram(
    ranks: xr.DataArray, *, bins: int | None = ..., prob: float = ..., **scale: Unpack[ScaleOptions]
) -> xr.DataArray: ...
@overload
def histogram(
    ranks: np.ndarray | list[Any],
    *,
    bins: int | None = ...,
    prob: float = ...,
    **scale: Unpack[ScaleOptions],
) -> np.ndarray: ...
@overload
def histogram(
    ranks: NamedRanks, *, bins: int | None = ..., prob: float = ..., **scale: Unpack[ScaleOptions]
) -> xr.Dataset: ...
@documented
def histogram(
    ranks: RanksLike,
    *,
    bins: int | None = None,
    prob: float = 0.95,
    max_rank: int | None = None,
    sim_dim: str | None = None,
) -> xr.Dataset | xr.DataArray | np.ndarray:
    """Count ranks in bins, each with the limits that uniform ranks stay within.

    Each bin has its own limits, so bins that hold unequal numbers of possible ranks are judged
    fairly.

    Parameters
    ----------
    {ranks}
    bins : int, optional
        By default about one per ten simulations, up to 20, and of equal size if possible.
    prob : float, default 0.95
        At least this is the chance that all bins of a calibrated parameter are within limits.
    {scale}

    Returns
    -------
    Dataset, DataArray or ndarray
        Along ``bin``, which is the first rank of each, and ``stat``: ``count``, ``expected``,
        ``lower``, ``upper``, and the ``excess`` of the count beyond them, which is NaN for a
        constant.

    Examples
    --------
    >>> alr.sbc.histogram([0] * 9 + [3], bins=2, max_rank=3)
    array([[ 9.,  5.,  2.,  8.,  1.],
           [ 1.,  5.,  2.,  8., -1.]])
    """
    data = read_ranks(ranks, max_rank, sim_dim)
    n_values = data.max_rank + 1
    n_bins = _usual_bins(data.n_sims, n_values) if bins is None else check_count("bins", bins, 1)
    z, below = cumulative_counts(data, n_bins)
    chance, counts = np.diff(z), np.diff(below)
    level = (1 - check_level("prob", prob)) / len(chance)
    lower, upper = stats.binom.interval(1 - level, data.n_sims, chance)
    excess = counts - np.clip(counts, lower, upper)
    excess[data.n_draws == 0] = np.nan
    columns = np.broadcast_arrays(counts, data.n_sims * chance, lower, upper, excess)
    first_ranks = np.rint(z[:-1] * n_values).astype(np.int64)
    field = data.unflatten(np.stack(columns, axis=-1))
    return data.wrap(field, bin=first_ranks, stat=np.array(_STATS))


def _usual_bins(n_sims: int, n_values: int) -> int:
    wanted = min(max(n_sims // 10, 5), 20, n_values)
    nearby = range(wanted // 2 + 1, wanted * 3 // 2 + 1)
    equal = [count for count in nearby if not n_values % count]
    return min(equal, key=lambda count: abs(count - wanted), default=wanted)
