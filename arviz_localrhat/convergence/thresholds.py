"""Thresholds and p-values that assume a given effective sample size."""

from typing import Any, TypeAlias, TypeVar, overload

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from .._checks import check_count, check_level
from .._core.null_law import null_sample
from .._data.bridge import elementwise
from .._data.labelled import Result

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)
Numbers: TypeAlias = ArrayLike | xr.Dataset

_MOST_SIMULATED_CHAINS = 20_000


def rhat_inf_threshold(n_chains: int, *, ess: float | None = None, alpha: float = 0.05) -> float:
    """Return the value that R-hat-infinity of converged chains exceeds with probability `alpha`.

    The law is that of `ess` independent draws. It is simulated with a fixed seed, and cached.

    Parameters
    ----------
    n_chains : int
        From 2 to 20,000. Double it for ``split=True``.
    ess : float, optional
        Effective draws over all chains, at least 2 per chain. By default the larger of 400 and
        20 per chain.
    alpha : float, default 0.05
        At least 0.0005.

    Returns
    -------
    float

    Examples
    --------
    >>> [round(alr.rhat_inf_threshold(n_chains), 3) for n_chains in (2, 4, 8)]
    [1.012, 1.02, 1.031]
    """
    alpha = check_level("alpha", alpha)
    null = _null(n_chains, ess)
    n_above = int(alpha * (len(null) + 1) + 1e-9)
    if n_above < 1:
        raise ValueError(
            f"alpha must be at least {1 / (len(null) + 1):.2g}, the resolution of the "
            f"simulation; got {alpha!r}."
        )
    return float(null[-min(n_above, len(null))])


def usual_threshold(n_chains: int) -> float:
    """Return the default threshold, which hardly changes beyond the chains that are simulated."""
    return rhat_inf_threshold(min(n_chains, _MOST_SIMULATED_CHAINS))


@overload
def rhat_inf_pvalue(value: Labelled, n_chains: int, *, ess: float | None = ...) -> Labelled: ...
@overload
def rhat_inf_pvalue(value: float, n_chains: int, *, ess: float | None = ...) -> float: ...
@overload
def rhat_inf_pvalue(value: ArrayLike, n_chains: int, *, ess: float | None = ...) -> np.ndarray: ...
def rhat_inf_pvalue(value: Numbers, n_chains: int, *, ess: float | None = None) -> Result:
    """Return the probability that converged chains reach an R-hat-infinity of `value`.

    This trusts `ess`. For a p-value that adapts to the draws, use `rhat_inf_test`.

    Parameters
    ----------
    value : float, array_like, DataArray or Dataset
    n_chains : int
    ess : float, optional
        As in `rhat_inf_threshold`.

    Returns
    -------
    Same form as `value`
        At most `alpha` exactly when `value` exceeds the threshold, and never 0.

    Examples
    --------
    >>> alr.rhat_inf_pvalue([1.01, 1.03], 4).round(2)
    array([0.67, 0.  ])
    """
    null = _null(n_chains, ess)

    def pvalue(values: np.ndarray) -> np.ndarray:
        n_reaching = len(null) - np.searchsorted(null, values)
        return np.where(np.isnan(values), np.nan, (n_reaching + 1) / (len(null) + 1))

    return elementwise(pvalue, value)


@overload
def local_rhat_threshold(n_chains: int, *, ess: Labelled, alpha: float = ...) -> Labelled: ...
@overload
def local_rhat_threshold(
    n_chains: int, *, ess: float | None = ..., alpha: float = ...
) -> float: ...
@overload
def local_rhat_threshold(n_chains: int, *, ess: ArrayLike, alpha: float = ...) -> np.ndarray: ...
def local_rhat_threshold(
    n_chains: int, *, ess: Numbers | None = None, alpha: float = 0.05
) -> Result:
    """Return the threshold for R-hat(x) at one x chosen in advance.

    There, ``ess * (rhat**2 - 1)`` follows a χ² law with ``n_chains - 1`` degrees of freedom.

    Parameters
    ----------
    n_chains : int
    ess : float, array_like, DataArray or Dataset, optional
        Effective draws over all chains. By default the larger of 400 and 20 per chain.
    alpha : float, default 0.05

    Returns
    -------
    Same form as `ess`

    Examples
    --------
    >>> round(alr.local_rhat_threshold(4), 4)
    1.0097
    """
    n_chains = check_count("n_chains", n_chains, 2)
    quantile = special.chdtri(n_chains - 1, check_level("alpha", alpha))
    return elementwise(lambda size: np.sqrt(1 + quantile / size), _positive_ess(n_chains, ess))


@overload
def local_rhat_pvalue(
    value: Labelled, n_chains: int, *, ess: Labelled | float | None = ...
) -> Labelled: ...
@overload
def local_rhat_pvalue(value: float, n_chains: int, *, ess: float | None = ...) -> float: ...
@overload
def local_rhat_pvalue(value: Numbers, n_chains: int, *, ess: Numbers | None = ...) -> Result: ...
def local_rhat_pvalue(value: Numbers, n_chains: int, *, ess: Numbers | None = None) -> Result:
    """Return the p-value of R-hat(x) at one x chosen in advance.

    Parameters
    ----------
    value : float, array_like, DataArray or Dataset
    n_chains : int
    ess : float, array_like, DataArray or Dataset, optional
        As in `local_rhat_threshold`; it broadcasts against `value`.

    Returns
    -------
    Same form as `value`

    Examples
    --------
    >>> round(alr.local_rhat_pvalue(1.01, 4), 3)
    0.045
    """
    n_chains = check_count("n_chains", n_chains, 2)
    excess = elementwise(lambda rhat: np.maximum(rhat**2 - 1, 0), value)
    statistic = excess * _positive_ess(n_chains, ess)
    return elementwise(lambda chi2: special.chdtrc(n_chains - 1, chi2), statistic)


def _positive_ess(n_chains: int, ess: Any) -> Any:
    def checked(sizes: np.ndarray) -> np.ndarray:
        if np.any((sizes <= 0) | np.isinf(sizes)) or (isinstance(ess, float) and np.isnan(ess)):
            raise ValueError(f"ess must be positive and finite; got {ess!r}.")
        return sizes

    return elementwise(checked, max(400, 20 * n_chains) if ess is None else ess)


def _null(n_chains: int, ess: float | None) -> np.ndarray:
    n_chains = check_count("n_chains", n_chains, 2, _MOST_SIMULATED_CHAINS)
    size = _positive_ess(n_chains, ess)
    if np.ndim(size) or not size >= 2 * n_chains:
        raise ValueError(f"ess must be one number, at least 2 per chain; got {ess!r}.")
    return null_sample(n_chains, float(size))
