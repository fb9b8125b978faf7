"""One simulation of a study: simulate, fit, and keep only what the study needs."""

import errno
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from .._checks import listing
from .._data.draws import SAMPLE_DIMS, FitLike
from .._data.matching import Pairs, Values, by_name, label, pair, pair_fit, without_sample_coords
from .._data.ranks import check_names
from .._data.simulations import count_statistics
from .digest import digest
from .interrupts import insisting_on_interrupts
from .record import Record, new_rows
from .schema import Schema

#: ``simulate(rng)`` returns the truth and the data.
Simulate: TypeAlias = Callable[[np.random.Generator], tuple[Mapping[Any, Any], Any]]
#: ``fit(data, rng)``
FitFunction: TypeAlias = Callable[[Any, np.random.Generator], FitLike]
#: ``quantities(params, data)``
Quantities: TypeAlias = Callable[[Any, Any], Mapping[str, Any]]

#: The purposes of a simulation's random streams.
SIMULATING, FITTING, RANKING = range(3)


def stream(seed: int, sim: int, purpose: int) -> np.random.Generator:
    """Return a generator that depends on nothing but the study's seed, `sim` and `purpose`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(sim, purpose)))


@dataclass(frozen=True)
class Model:
    """The user's functions, and the seed that every simulation's streams come from."""

    simulate: Simulate
    fit: FitFunction
    quantities: Quantities | None
    seed: int
    keep_draws: bool


class Simulated(NamedTuple):
    """A simulation before its fit."""

    #: The truth as `simulate` returned it.
    given: Mapping[Any, Any]
    data: Any
    parameters: Values
    derived: Values
    record: Record


def simulate_only(
    simulate: Simulate, quantities: Quantities | None, seed: int, sim: int
) -> Simulated:
    """Simulate, and work out the quantities of the truth."""
    simulated = simulate(stream(seed, sim, SIMULATING))
    if not isinstance(simulated, tuple | list) or len(simulated) != 2:
        raise TypeError(f"simulate must return (truth, data); got {type(simulated).__name__}.")
    given, data = simulated
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError("The truth must be a Dataset, or a dict with names as its keys.")
    parameters, derived = without_sample_coords(by_name(given)), {}
    if not parameters:
        raise ValueError("The truth holds no variable.")
    if quantities:
        if isinstance(given, xr.Dataset):
            params: Any = xr.Dataset(parameters)
        else:
            params = {name: np.asarray(values) for name, values in parameters.items()}
        derived = without_sample_coords(_derive(quantities, params, data))
        if repeated := parameters.keys() & derived.keys():
            raise ValueError(f"quantities returned {listing(repeated)}, which the truth names too.")
    truth = parameters | derived
    check_names(truth)
    for name, values in truth.items():
        if "/" in str(name):
            raise ValueError(f"The result cannot hold a variable called {name!r}: rename it.")
        if values.dtype.kind not in "biuf" or np.isnan(np.asarray(values)).any():
            raise ValueError(f"The truth of {name!r} in simulation {sim} is NaN or no real number.")
    schema = Schema.of({name: label(name, values) for name, values in truth.items()})
    flat = np.concatenate([np.asarray(values).ravel() for values in truth.values()], dtype=float)
    record = Record(sim, schema, new_rows(flat), digest(data))
    return Simulated(given, data, parameters, derived, record)


def run_simulation(model: Model, sim: int) -> Record:
    """Simulate and fit. A failure of the fit is recorded, and any other is raised."""
    with insisting_on_interrupts():
        simulated = simulate_only(model.simulate, model.quantities, model.seed, sim)
        record = simulated.record
        try:
            fit = model.fit(simulated.data, stream(model.seed, sim, FITTING))
        except Exception as error:
            # A full disk is no property of the simulated data, so it is no failed fit.
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            record.error = f"{type(error).__name__}: {error}"
            record.traceback = traceback.format_exc()
    if record.error:
        return record
    parameters, stats = pair_fit(simulated.parameters, fit)
    pairs = parameters | pair_quantities(model.quantities, simulated, parameters)
    shapes = {values.shape[-2:] for _, values in pairs.values()}
    if len(shapes) > 1 or 0 in (shape := shapes.pop()):
        raise ValueError(f"The fit of simulation {sim} has no draws, or unequal numbers of them.")
    if broken := with_nan(pairs):
        record.error = f"NaN in the draws of {broken}"
        return record
    record.n_chains, record.n_draws = shape
    record.diagnostics = count_statistics(stats)
    record.measure(pairs)
    if model.keep_draws:
        record.hold_draws(parameters)
    return record


def pair_quantities(quantities: Quantities | None, simulated: Simulated, pairs: Pairs) -> Pairs:
    """Work out the quantities of the draws in `pairs`, and pair them with those of the truth."""
    if not quantities:
        return {}
    params: Any = {name: np.moveaxis(v, (-2, -1), (0, 1)) for name, (_, v) in pairs.items()}
    if isinstance(simulated.given, xr.Dataset):
        params = xr.Dataset(
            {
                name: xr.DataArray(params[name], true.coords, SAMPLE_DIMS + true.dims)
                for name, (true, _) in pairs.items()
            }
        )
    try:
        return pair(simulated.derived, _derive(quantities, params, simulated.data), [])
    except (ValueError, IndexError) as error:
        error.add_note(
            "quantities must be vectorised: for draws it gets leading (chain, draw) dims."
        )
        raise


def with_nan(pairs: Pairs) -> str:
    """List the variables that have NaN among their draws, if any."""
    broken = [name for name, (_, values) in pairs.items() if np.isnan(values).any()]
    return listing(broken) if broken else ""


def _derive(quantities: Quantities, params: Any, data: Any) -> Values:
    derived = quantities(params, data)
    if not isinstance(derived, Mapping):
        raise TypeError(f"quantities must return a dict; got {type(derived).__name__}.")
    return by_name(derived)
