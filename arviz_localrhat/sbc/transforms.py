"""Probability integral transforms."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack, cast, overload

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .._core.batch import Batch, Columns
from .._core.ordering import count_up_to
from .._core.ranks import count_sides
from .._data.bridge import apply
from .._data.draws import SAMPLE_DIMS, Coords, FitLike, Names, load
from .._data.matching import by_name, label, named_like, pair
from .._data.ranks import NamedRanks, RanksLike
from .._data.readers.arrays import UNNAMED
from .._docs import documented
from .sources import ScaleOptions, read_ranks


@overload
def pit(y: Mapping[Any, Any], y_rep: FitLike) -> xr.Dataset: ...
@overload
def pit(y: xr.DataArray, y_rep: FitLike) -> xr.DataArray: ...
@overload
def pit(y: np.ndarray | Sequence[float], y_rep: FitLike) -> np.ndarray: ...
@overload
def pit(y: FitLike, y_rep: FitLike) -> xr.Dataset | xr.DataArray | np.ndarray | float: ...
def pit(y: FitLike, y_rep: FitLike) -> xr.Dataset | xr.DataArray | np.ndarray | float:
    """Return the empirical PIT of observations: (1 + replicates at most y) / (1 + replicates).

    Ties are not randomised, so the PIT of discrete data is not uniform.

    Parameters
    ----------
    y : Dataset, DataArray, dict, array_like or fit
        The observations; of a fit, its ``observed_data``.
    y_rep : Dataset, DataArray, dict, array_like or fit
        Replicates of each observation, (chain, draw, ...) or (draw, ...); of a fit, its
        ``posterior_predictive``. Replicates with only those sample dims serve all observations.

    Returns
    -------
    Same form as `y`
        NaN where an observation or one of its replicates is NaN.

    Examples
    --------
    >>> alr.sbc.pit([0.5, 9.0], [0, 1, 2])
    array([0.5, 1. ])
    """
    observed = by_name(y, "observed_data")
    replicates = named_like(observed, by_name(y_rep, "posterior_predictive"))
    result = {}
    for name, values in observed.items():
        reference = replicates.get(name)
        if reference is not None and _is_shared(values, reference):
            pooled = np.sort(np.asarray(reference), axis=None)
            size, count = len(pooled), count_up_to(pooled, np.asarray(values))
            missing = np.isnan(np.asarray(values)) | np.isnan(pooled[-1:]).any()
            labelled = label(name or UNNAMED, values)
        else:
            labelled, draws = pair({name: values}, replicates, [])[name]
            sides = count_sides(labelled.values[None], draws[None], exact=True)
            (below,), (tied,), (missing,) = sides
            size, count = draws.shape[-2] * draws.shape[-1], below + tied
        if not size:
            raise ValueError(f"There are no replicates of {name or UNNAMED!r}.")
        shares = np.where(missing, np.nan, (1 + count) / (1 + size))
        result[name] = labelled.as_dataarray().copy(data=shares)
    if isinstance(y, xr.DataArray):
        return result[y.name]
    return result[None].values[()] if None in result else xr.Dataset(result)


@overload
def ranks_to_pit(ranks: xr.DataArray, **scale: Unpack[ScaleOptions]) -> xr.DataArray: ...
@overload
def ranks_to_pit(ranks: np.ndarray | list[Any], **scale: Unpack[ScaleOptions]) -> np.ndarray: ...
@overload
def ranks_to_pit(ranks: NamedRanks, **scale: Unpack[ScaleOptions]) -> xr.Dataset: ...
@documented
def ranks_to_pit(
    ranks: RanksLike, *, max_rank: int | None = None, sim_dim: str | None = None
) -> xr.Dataset | xr.DataArray | np.ndarray:
    """Rescale ranks to (1 + rank) / (1 + max_rank).

    Parameters
    ----------
    {ranks}
    {scale}

    Returns
    -------
    Dataset, DataArray or ndarray

    Examples
    --------
    >>> alr.sbc.ranks_to_pit([0, 1, 3], max_rank=3)
    array([0.25, 0.5 , 1.  ])
    """
    data = read_ranks(ranks, max_rank, sim_dim)
    return data.as_given((data.dataset.drop_attrs().astype(float) + 1) / (data.max_rank + 1))


class _Selection(TypedDict, total=False):
    group: str
    var_names: Names
    filter_vars: str | None
    coords: Coords
    sample_dims: Names


@overload
def fractional_ranks(data: xr.DataArray, **selection: Unpack[_Selection]) -> xr.DataArray: ...
@overload
def fractional_ranks(data: np.ndarray, **selection: Unpack[_Selection]) -> np.ndarray: ...
@overload
def fractional_ranks(data: Mapping[Any, Any], **selection: Unpack[_Selection]) -> xr.Dataset: ...
@overload
def fractional_ranks(
    data: FitLike, **selection: Unpack[_Selection]
) -> xr.Dataset | xr.DataArray | np.ndarray: ...
@documented
def fractional_ranks(
    data: FitLike,
    *,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> xr.Dataset | xr.DataArray | np.ndarray:
    """Replace each draw by its rank among the draws of all chains, divided by their number.

    Tied draws get their average rank, and a parameter with a NaN is NaN throughout.

    Parameters
    ----------
    {data}
    {selection}

    Returns
    -------
    Dataset, DataArray or ndarray
        With the dims of the input.

    Examples
    --------
    >>> alr.sbc.fractional_ranks([[5, 1], [3, 3]])
    array([[1.   , 0.25 ],
           [0.625, 0.625]])
    """
    draws = load(data, group, var_names, filter_vars, coords, sample_dims)
    field = apply(draws, _fractions)["fractions"]
    variables = {
        name: xr.Variable(dims + draws.core_dims, field[name]).transpose(
            *draws.variables[name].dims
        )
        for name, dims in draws.dims.items()
    }
    result = draws.as_given(xr.Dataset(variables, draws.dataset.coords))
    is_vector = draws.form == "array" and np.ndim(cast(ArrayLike, data)) == 1
    return result[0] if is_vector else result


def _fractions(batch: Batch) -> Columns:
    fractions = (batch.ranks + 1.0) / (2 * batch.size)
    fractions[batch.ordering.has_nan] = np.nan
    return {"fractions": fractions.reshape(batch.values.shape)}


def _is_shared(observed: Any, replicates: Any) -> bool:
    if not observed.ndim:
        return False
    if isinstance(replicates, xr.DataArray):
        return set(replicates.dims) <= {*SAMPLE_DIMS, "sample"}
    # A matrix with an axis as long as the observations is meant to be per observation.
    return replicates.ndim == 1 or (replicates.ndim == 2 and observed.size not in replicates.shape)
