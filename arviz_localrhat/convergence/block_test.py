"""A permutation test of R-hat-infinity that holds its level under autocorrelation."""

import functools
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack, overload

import numpy as np
import xarray as xr

from .._checks import Seed, check_count, warn
from .._core.batch import Batch, Columns
from .._core.dealing import Dealings
from .._core.permutation import block_test, family_pvalue
from .._data.bridge import all_nan, apply
from .._data.draws import BareDraws, Coords, Draws, FitLike, Names, Selection, Superchains, is_clear
from .._data.fit import read_fit
from .._data.labelled import Field
from .._data.lazy import is_lazy, map_values
from .._docs import documented
from .comparison import Comparison

Values = TypeVar("Values")

N_PERMUTATIONS = 399
MOST_PERMUTATIONS = 99_999
TOO_SHORT = "the chains are too short against their autocorrelation for the test to hold its level"
# The column behind each field of the result.
_MEASURED_AS = {"statistic": "r_hat_inf"} | {
    name: name for name in ("pvalue", "pvalue_adjusted", "x", "quantile", "chain")
}


@dataclass(frozen=True)
class RhatInfTestResult(Generic[Values]):
    """The result of `rhat_inf_test`. Each field is laid out like the result of `rhat_inf`.

    Examples
    --------
    >>> result = alr.rhat_inf_test(az.load_arviz_data("centered_eight"))
    >>> result.pvalue["theta"].dims
    ('school',)
    """

    #: R-hat-infinity.
    statistic: Values
    #: The p-value of each parameter on its own.
    pvalue: Values
    #: The family-wise p-value, over all parameters of the call.
    pvalue_adjusted: Values
    #: The value at which local R-hat peaks.
    x: Values
    #: The share of all draws that are at most `x`.
    quantile: Values
    #: The label of the chain whose ECDF is furthest from the others' at `x`.
    chain: Values


@overload
def rhat_inf_test(
    data: xr.DataArray,
    *,
    n_permutations: int = ...,
    superchain_ids: Superchains = ...,
    rng: Seed = ...,
    **selection: Unpack[Selection],
) -> RhatInfTestResult[xr.DataArray]: ...
@overload
def rhat_inf_test(
    data: BareDraws,
    *,
    n_permutations: int = ...,
    superchain_ids: Superchains = ...,
    rng: Seed = ...,
    **selection: Unpack[Selection],
) -> RhatInfTestResult[np.ndarray | float]: ...
@overload
def rhat_inf_test(
    data: FitLike,
    *,
    n_permutations: int = ...,
    superchain_ids: Superchains = ...,
    rng: Seed = ...,
    **selection: Unpack[Selection],
) -> RhatInfTestResult[xr.Dataset]: ...
@documented
def rhat_inf_test(
    data: FitLike,
    *,
    n_permutations: int = N_PERMUTATIONS,
    superchain_ids: Superchains = None,
    rng: Seed = 0,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> RhatInfTestResult[Any]:
    """Test whether all chains have one distribution, and find where they differ most.

    Each chain is cut into up to 10 blocks, which keep autocorrelation and ties. The blocks are
    dealt to the chains at random, and R-hat-infinity is recomputed. A chain that sticks for one
    block only, or a trend that all chains share, escapes this test: `diagnose` covers those.

    Parameters
    ----------
    {data}
    n_permutations : int, default 399
        From 19 to 99,999. The smallest possible p-value is ``1 / (n_permutations + 1)``.
    {superchain_ids}
    rng : int or Generator, default 0
        Seeds the permutations.
    {selection}

    Returns
    -------
    RhatInfTestResult
        Every field is NaN for a constant or a parameter with a NaN. The p-values are NaN where
        the chains are too short, against their autocorrelation, for the test to hold its level.

    Examples
    --------
    One chain never visits the lowest 5%:

    >>> from scipy import stats
    >>> levels = np.random.default_rng(0).random((4, 1000))
    >>> levels[2] = 0.05 + 0.95 * levels[2]
    >>> result = alr.rhat_inf_test(stats.norm.ppf(levels))
    >>> result.pvalue, result.chain, round(result.quantile, 2)
    (0.0025, 2, 0.05)
    """
    n_permutations = check_permutations(n_permutations)
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    draws, comparison = fit.draws, Comparison.of(fit.draws, fit.superchains)
    if is_clear(comparison.obstacle):
        fields = _test(draws, comparison, n_permutations, np.random.default_rng(rng))
    else:
        fields = dict.fromkeys(_MEASURED_AS.values(), all_nan(draws))
    fields["chain"] = _chain_labels(comparison.labels, fields["chain"])
    wrapped = {name: draws.wrap(fields[column]) for name, column in _MEASURED_AS.items()}
    return RhatInfTestResult(**wrapped)


def _test(
    draws: Draws, comparison: Comparison, n_permutations: int, rng: np.random.Generator
) -> dict[str, Field]:
    dealings = comparison.deal(n_permutations, rng)
    function = functools.partial(_test_batch, comparison=comparison, dealings=dealings)
    fields = apply(draws, function, maxima=["top_score", "is_untested"], effort=8)
    top = _largest(fields["top_score"], np.full(n_permutations + 1, -np.inf))
    # Lazy data warns when it is computed.
    is_untested = _largest(fields["is_untested"], np.zeros(1, bool))
    top = map_values(_warning_once, top, dtype=float, whole=is_untested)
    fields["pvalue_adjusted"] = {
        name: map_values(family_pvalue, score, fields["pvalue"][name], dtype=float, whole=top)
        for name, score in fields["score"].items()
    }
    return fields


def _largest(field: Field, initial: np.ndarray) -> Any:
    """Reduce a field of maxima to one vector."""
    for values in field.values():
        if values.size:
            initial = np.maximum(initial, values.max(axis=tuple(range(values.ndim - 1))))
    return initial


def _warning_once(top_score: np.ndarray, is_untested: np.ndarray) -> np.ndarray:
    if is_untested.any():
        warn(f"Some p-values are NaN: {TOO_SHORT}. Pass superchain_ids, or run longer chains.")
    return top_score


def check_permutations(n_permutations: int) -> int:
    """Refuse too few permutations to reject at 5%, and too many to finish."""
    return check_count("n_permutations", n_permutations, 19, MOST_PERMUTATIONS)


def _test_batch(batch: Batch, *, comparison: Comparison, dealings: Dealings) -> Columns:
    test = block_test(batch, dealings)
    is_untested = batch.ordering.varies() & np.isnan(test.pvalue)
    return comparison.peak(batch) | test._asdict() | {"is_untested": is_untested.any(keepdims=True)}


def _chain_labels(labels: np.ndarray, positions: Field) -> Field:
    if any(is_lazy(at) or not np.all(at >= 0) for at in positions.values()):
        labels = np.append(labels.astype(float if labels.dtype.kind in "iuf" else object), np.nan)
    lookup = functools.partial(_look_up, labels)
    return {name: map_values(lookup, at, dtype=labels.dtype) for name, at in positions.items()}


def _look_up(labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the label at each position, and the last label where there is none."""
    return np.asarray(labels[np.where(positions >= 0, positions, -1).astype(int)], labels.dtype)
