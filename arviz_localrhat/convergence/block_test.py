"""A permutation test of R-hat-infinity that holds its level under autocorrelation."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import Seed, check_count
from .._core.batch import Batch, Columns
from .._core.dealing import Dealings, autocorrelation, deal_to_chains
from .._core.permutation import block_test, family_pvalue
from .._core.rhat import describe_peak
from .._data.bridge import all_nan, apply
from .._data.draws import Coords, Draws, Names, load
from .._data.labelled import Field
from .._data.lazy import is_lazy, map_values
from .._docs import documented

N_PERMUTATIONS = 399
MOST_PERMUTATIONS = 99_999


@dataclass(frozen=True)
class RhatInfTestResult:
    """The result of `rhat_inf_test`. Each field is laid out like the result of `rhat_inf`.

    Examples
    --------
    >>> result = alr.rhat_inf_test(az.load_arviz_data("centered_eight"))
    >>> result.pvalue["theta"].dims
    ('school',)
    """

    #: R-hat-infinity.
    statistic: Any
    #: The p-value of each parameter on its own.
    pvalue: Any
    #: The family-wise p-value, over all parameters of the call.
    pvalue_adjusted: Any
    #: The value at which local R-hat peaks.
    x: Any
    #: The share of all draws that are at most `x`.
    quantile: Any
    #: The label of the chain whose ECDF is furthest from the others' at `x`.
    chain: Any


@documented
def rhat_inf_test(
    data: Any,
    *,
    n_permutations: int = N_PERMUTATIONS,
    rng: Seed = 0,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> RhatInfTestResult:
    """Test whether all chains have one distribution, and find where they differ most.

    Each chain is cut into up to 10 blocks, which keep autocorrelation and ties. The blocks are
    dealt to the chains at random, and R-hat-infinity is recomputed. A chain that sticks for one
    block only, or a trend that all chains share, escapes this test: `diagnose` covers those.

    Parameters
    ----------
    {data}
    n_permutations : int, default 399
        From 19 to 99,999. The smallest possible p-value is ``1 / (n_permutations + 1)``.
    rng : int or Generator, default 0
        Seeds the permutations.
    {selection}

    Returns
    -------
    RhatInfTestResult
        Every field is NaN for a constant or a parameter with a NaN.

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
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    fields = compute_fields(draws, n_permutations, rng)
    fields["chain"] = _chain_labels(draws, fields["chain"])
    return RhatInfTestResult(**{name: draws.wrap(field) for name, field in fields.items()})


def compute_fields(
    draws: Draws, n_permutations: int = N_PERMUTATIONS, rng: Seed = 0
) -> dict[str, Field]:
    """Compute the fields of `RhatInfTestResult`, with positions for the chains."""
    n_permutations = check_permutations(n_permutations)
    names = ("statistic", "pvalue", "x", "quantile", "chain")
    if not draws.comparable():
        return {name: all_nan(draws) for name in (*names, "pvalue_adjusted")}
    dealings = deal_to_chains(*draws.core_shape, n_permutations, np.random.default_rng(rng))
    function = functools.partial(_test_batch, dealings=dealings)
    fields = apply(draws, function, maxima=["top_score"], effort=8)
    tops = (
        top.max(axis=tuple(range(top.ndim - 1))) for top in fields["top_score"].values() if top.size
    )
    top = functools.reduce(np.maximum, tops, np.full(n_permutations + 1, -np.inf))
    fields["statistic"] = fields["r_hat_inf"]
    fields["pvalue_adjusted"] = {
        name: map_values(family_pvalue, score, fields["pvalue"][name], dtype=float, top_score=top)
        for name, score in fields["score"].items()
    }
    return {name: fields[name] for name in (*names, "pvalue_adjusted")}


def check_permutations(n_permutations: int) -> int:
    """Refuse too few permutations to reject at 5%, and too many to finish."""
    return check_count("n_permutations", n_permutations, 19, MOST_PERMUTATIONS)


def _test_batch(batch: Batch, *, dealings: Dealings) -> Columns:
    test = block_test(batch.ordering, dealings, autocorrelation(batch.ranks, batch.n_chains))
    return describe_peak(batch) | test._asdict()


def _chain_labels(draws: Draws, positions: Field) -> Field:
    labels = draws.coordinate(draws.core_dims[0])
    if any(is_lazy(at) or not np.all(at >= 0) for at in positions.values()):
        labels = np.append(labels.astype(float if labels.dtype.kind in "iuf" else object), np.nan)
    lookup = functools.partial(look_up, labels)
    return {name: map_values(lookup, at, dtype=labels.dtype) for name, at in positions.items()}


def look_up(labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the label at each position, and the last label for NaN."""
    return np.asarray(
        labels[np.where(np.isnan(positions), -1, positions).astype(int)], labels.dtype
    )
