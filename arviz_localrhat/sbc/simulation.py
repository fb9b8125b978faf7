"""One simulation of a study: simulate, fit, and keep only what the study needs."""

import contextlib
import errno
import traceback
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from .._checks import listing
from .._core.batch import Batch, Columns, map_batches
from .._core.ess import autocorrelation_time, smallest_ess
from .._core.rhat import chains_of, find_peak
from .._core.threads import serial
from .._data.draws import SAMPLE_DIMS
from .._data.fits import open_fit, sampler_statistic
from .._data.matching import by_name, label, pair

ESTIMATES = ("mean", "sd", "median", "ci_low", "ci_high")
_QUANTILES = (0.5, 0.05, 0.95)


@dataclass(frozen=True)
class Model:
    """The user's functions, and the seed that every simulation's streams come from."""

    simulate: Callable[[np.random.Generator], tuple[Any, Any]]
    fit: Callable[[Any, np.random.Generator], Any]
    quantities: Callable[[Any, Any], Mapping[str, Any]] | None
    seed: int

    def stream(self, sim: int, purpose: int) -> np.random.Generator:
        """Return a generator that depends on nothing but the seed, `sim` and `purpose`."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(sim, purpose)))


@dataclass
class Record:
    """What is kept of a simulation. Arrays have one row per scalar, in the order of `layout`."""

    sim: int
    #: For each variable: its name, dims, shape, and the labels and their dtype along each dim.
    layout: list[dict[str, Any]]
    truth: np.ndarray
    #: A few sums over the simulated data, to notice when `simulate` has changed.
    data_digest: np.ndarray
    #: Empty unless the fit failed.
    error: str = ""
    traceback: str = ""
    #: Identifies the code that fitted it.
    code: str = ""
    n_chains: int = 0
    n_draws: int = 0
    rhat_inf: float = np.nan
    min_ess: float = np.nan
    divergences: float = np.nan
    #: One bit per draw: whether it is below the truth. Any thinning can be ranked from these.
    below: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    estimates: np.ndarray = field(default_factory=lambda: np.empty(0))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape of each variable."""
        return {variable["name"]: tuple(variable["shape"]) for variable in self.layout}


def simulate_only(model: Model, sim: int) -> tuple[Record, Any, Any]:
    """Return a record of the truth and its quantities, the truth as it was given, and the data."""
    simulated = model.simulate(model.stream(sim, 0))
    if not isinstance(simulated, tuple | list) or len(simulated) != 2:
        raise TypeError(f"simulate must return (truth, data); got {type(simulated).__name__}.")
    given, data = simulated
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError("The truth must be a Dataset, or a dict with names as its keys.")
    truth = by_name(given)
    if model.quantities:
        derived = _derive(model, given if isinstance(given, xr.Dataset) else _bare(truth), data)
        if repeated := truth.keys() & derived.keys():
            raise ValueError(f"quantities returned {listing(repeated)}, which the truth names too.")
        truth |= derived
    if not truth:
        raise ValueError("The truth holds no variable.")
    for name, values in truth.items():
        if "/" in str(name) or name in ("sim", "max_rank"):
            raise ValueError(f"The result cannot hold a variable called {name!r}: rename it.")
        if values.dtype.kind not in "biuf" or np.isnan(values).any():
            raise ValueError(f"The truth of {name!r} in simulation {sim} is NaN or no real number.")
    labelled = {name: label(name, values) for name, values in truth.items()}
    flat = np.concatenate([np.ravel(values) for values in labelled.values()], dtype=float)
    return Record(sim, _layout(labelled), flat, _digest(data)), (given, truth), data


def run_simulation(model: Model, sim: int, alone: bool) -> Record:
    """Simulate and fit. Unless this worker is `alone`, start no threads of our own."""
    record, (given, truth), data = simulate_only(model, sim)
    try:
        fit = model.fit(data, model.stream(sim, 1))
    except Exception as error:
        # A full disk is no property of the simulated data, so it must not count as a failed fit.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        record.error = f"{type(error).__name__}: {error}"
        record.traceback = traceback.format_exc()
        return record
    fit = open_fit(fit)
    pairs = pair({name: truth[name] for name in given}, by_name(fit), [])
    if model.quantities:
        pairs |= _derived_pairs(model, pairs, truth, data, isinstance(given, xr.Dataset))
    shapes = {values.shape[-2:] for _, values in pairs.values()}
    if len(shapes) > 1 or 0 in (shape := shapes.pop()):
        raise ValueError(f"The fit of simulation {sim} has no draws, or unequal numbers of them.")
    if broken := [name for name, (_, values) in pairs.items() if np.isnan(values).any()]:
        record.error = f"NaN in the draws of {listing(broken)}"
        return record
    record.layout = _layout({name: true for name, (true, _) in pairs.items()})
    record.n_chains, record.n_draws = shape
    draws = np.concatenate(
        [values.reshape(-1, *shape) for _, values in pairs.values()], dtype=float
    )
    with contextlib.nullcontext() if alone else serial():
        _summarise(record, draws, model.stream(sim, 2))
    if (diverging := sampler_statistic(fit, "diverging")) is not None:
        record.divergences = float(diverging.values.sum())
    return record


def _bare(values: Mapping[Hashable, Any]) -> dict[Hashable, np.ndarray]:
    return {name: np.asarray(array) for name, array in values.items()}


def _derive(model: Model, params: Any, data: Any) -> dict[Hashable, Any]:
    derived = model.quantities(params, data) if model.quantities else {}
    if not isinstance(derived, Mapping):
        raise TypeError(f"quantities must return a dict; got {type(derived).__name__}.")
    return by_name(derived)


def _derived_pairs(
    model: Model, pairs: dict[Hashable, Any], truth: dict[Hashable, Any], data: Any, labelled: bool
) -> dict[Hashable, Any]:
    params: Any = {name: np.moveaxis(v, (-2, -1), (0, 1)) for name, (_, v) in pairs.items()}
    if labelled:
        params = xr.Dataset(
            {
                name: xr.DataArray(params[name], true.coords, SAMPLE_DIMS + true.dims)
                for name, (true, _) in pairs.items()
            }
        )
    derived = {name: values for name, values in truth.items() if name not in pairs}
    try:
        return pair(derived, _derive(model, params, data), [])
    except (ValueError, IndexError) as error:
        error.add_note(
            "quantities must be vectorised: for draws it gets leading (chain, draw) dims."
        )
        raise


def _summarise(record: Record, draws: np.ndarray, rng: np.random.Generator) -> None:
    pooled, truth = draws.reshape(len(draws), -1), record.truth[:, None]
    below = pooled < truth
    # One uniform number for the truth and one for each tied draw: every subset breaks ties fairly.
    rows, columns = np.nonzero(pooled == truth)
    below[rows, columns] = rng.random(len(rows)) < rng.random(len(truth))[rows]
    record.below = np.packbits(below, axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        moments = [pooled.mean(axis=1), pooled.std(axis=1, ddof=min(pooled.shape[1] - 1, 1))]
        record.estimates = np.stack([*moments, *np.quantile(pooled, _QUANTILES, axis=1)], axis=1)
    measured = map_batches(_convergence, draws)
    record.times, rhat, ess = measured["times"], measured["rhat"], measured["ess"]
    record.rhat_inf, record.min_ess = float(np.fmax.reduce(rhat)), float(np.fmin.reduce(ess))


def _convergence(batch: Batch) -> Columns:
    ordering, n_chains, n_draws = batch.ordering, batch.n_chains, batch.n_draws
    rhat = np.full(batch.n_parameters, np.nan)
    if n_draws >= (4 if n_chains == 1 else 2):
        rhat = find_peak(ordering, chains_of(n_chains, n_draws, n_chains == 1)).rhat
    times = autocorrelation_time(ordering, n_chains)
    return {"times": times, "rhat": rhat, "ess": smallest_ess(ordering, n_chains)[0]}


def _layout(variables: Mapping[Hashable, xr.DataArray]) -> list[dict[str, Any]]:
    def labels(values: np.ndarray) -> dict[str, Any]:
        if values.dtype.kind in "biuf":
            return {"dtype": str(values.dtype), "values": values.tolist()}
        dtype = str(values.dtype) if values.dtype.kind == "M" else "str"
        return {"dtype": dtype, "values": [str(value) for value in values]}

    return [
        {
            "name": name,
            "dims": list(map(str, array.dims)),
            "shape": list(array.shape),
            "coords": {
                str(dim): labels(array.coords.variables[dim].values)
                for dim in array.dims
                if dim in array.coords
            },
        }
        for name, array in variables.items()
    ]


def _digest(data: Any) -> np.ndarray:
    """Return the count, sum and absolute sum of the finite numbers in `data`."""
    if isinstance(data, Mapping):
        return sum(map(_digest, data.values()), np.zeros(3))
    if isinstance(data, tuple | list):
        return sum(map(_digest, data), np.zeros(3))
    values = np.asarray(data if hasattr(data, "__array__") or np.isscalar(data) else None)
    if values.dtype.kind not in "biuf":
        return np.zeros(3)
    finite = values[np.isfinite(values)].astype(float)
    return np.array([values.size, finite.sum(), np.abs(finite).sum()])
