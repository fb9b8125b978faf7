"""What the backends share in making truths and data, and in choosing what to rank."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._checks import SelectionError, listing, warn
from .labels import public_name
from .protocol import LOG_LIK, Arrays

#: ``simulator(rng)`` returns the truth and the data, both by name.
SimulatorFunction: TypeAlias = Callable[
    [np.random.Generator], tuple[Mapping[Any, Any], Mapping[Any, Any]]
]
Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

_MOST_TRIES = 500
_TRIALS, _FEWEST_POSSIBLE = 50, 10
_KEPT_BITS = 40


class ImpossibleDraw(Exception):
    """A draw that floats cannot hold, or with invalid parameters. Its argument is the variable."""


def refusal(name: str, problem: str, way_out: str) -> ValueError:
    """Return the error for a model that cannot be simulated as it is fitted."""
    return ValueError(f"{name!r} cannot be simulated as it is fitted: {problem}. {way_out}")


def draw_possible(attempt: Callable[[], Arrays]) -> Arrays:
    """Draw until the result is one that the fitted model allows.

    Parameters and data are rejected together, which keeps the ranks uniform: either the sampler
    gives those parameters no density, or it is the data alone that decides.
    """
    for _ in range(_MOST_TRIES):
        try:
            return attempt()
        except ImpossibleDraw as error:
            last = error
    raise _mostly_impossible(last.args[0], _MOST_TRIES, _MOST_TRIES) from last.__cause__


def check_often_possible(attempt: Callable[[], Arrays]) -> None:
    """Refuse a model of which a study would see only a small corner."""
    culprits = []
    for tried in range(1, _TRIALS + 1):
        try:
            attempt()
        except ImpossibleDraw as error:
            culprits.append(error.args[0])
        if tried - len(culprits) == _FEWEST_POSSIBLE:
            return
    raise _mostly_impossible(max(culprits, key=culprits.count), len(culprits), _TRIALS)


def _mostly_impossible(name: str, count: int, total: int) -> ValueError:
    return refusal(
        name,
        f"{count:,} of {total:,} draws had invalid parameters or left the range of the floats",
        "Narrow the priors, pass simulator=, or check around a real fit with posterior=.",
    )


def is_clipped(values: Any) -> Any:
    """Return where floats sit at the limits to which libraries clip a Beta or Gamma draw."""
    limits = np.finfo(values.dtype)
    return ((values > 0) & (values <= limits.tiny)) | ((values >= 1 - limits.eps) & (values < 1))


def call_simulator(simulator: SimulatorFunction, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
    """Return the truth and the data of a user's function, as arrays."""
    result = simulator(rng)
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    if not is_pair or not all(isinstance(part, Mapping) for part in result):
        raise TypeError(
            "simulator(rng) must return (truth, data), each a dict of values by name; "
            f"got {type(result).__name__}."
        )
    truth, data = ({name: np.asarray(part[name]) for name in part} for part in result)
    return truth, data


def shapes_of(arrays: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array."""
    return {name: np.shape(values) for name, values in arrays.items()}


def check_shapes(given: Shapes, expected: Shapes, source: str) -> None:
    """Refuse values from `source` that have another shape than in the model."""
    for name in expected:
        if name in given and given[name] != expected[name]:
            raise ValueError(
                f"{name!r} has shape {given[name]} in {source}, but {expected[name]} in the model."
            )


def check_present(given: Collection[str], needed: Collection[str], source: str) -> None:
    """Refuse a `source` that lacks some variable."""
    if missing := [name for name in needed if name not in given]:
        raise SelectionError(
            f"The model needs {listing(missing)}, but {source} has only {listing(given)}."
        )


def check_no_seed(options: Collection[str]) -> None:
    """Refuse a seed among a sampler's options: all fits would share it."""
    for name in ("seed", "random_seed", "rng_key", "rng"):
        if name in options:
            raise TypeError(f"Each fit gets its own seed: in place of {name}=, pass rng= to run().")


def choose_ranked(
    var_names: str | Sequence[str] | None,
    parameters: Shapes,
    derived: Shapes,
    data: Shapes,
    hidden: Collection[str] = (),
) -> list[str]:
    """Return which of the variables that the truth and the fit both have are to be ranked.

    By default that is all but the `hidden`, and large derived ones with a value per observation,
    which would take most of the test's level from the parameters.
    """
    if LOG_LIK in parameters:
        raise ValueError(f"The name {LOG_LIK!r} is taken by the log-likelihood: rename it.")
    n_parameters = sum(map(math.prod, parameters.values()))
    lengths = {length for shape in data.values() for length in shape[:1]}

    def per_observation(shape: tuple[int, ...]) -> bool:
        return math.prod(shape) > n_parameters and not lengths.isdisjoint(shape[:1])

    shapes = {**parameters, **derived}
    available = {public_name(name): name for name in shapes if math.prod(shapes[name])}
    available.pop(LOG_LIK, None)
    asked = [var_names] if isinstance(var_names, str) else list(var_names or ())
    asked = [public_name(name) for name in asked]
    if unknown := [name for name in asked if name.lstrip("~") not in (*available, LOG_LIK)]:
        raise SelectionError(
            f"var_names has {listing(unknown)}, but what the simulation and the fit both give is "
            f"{listing(available)}."
        )
    if f"~{LOG_LIK}" in asked:
        raise ValueError(f"{LOG_LIK} is always ranked: without it, ignoring the data would pass.")
    if not available:
        raise ValueError("The simulation gives none of the model's parameters: check their names.")
    wanted = [name for name in asked if not name.startswith("~")]
    default = [
        key
        for key, name in available.items()
        if name not in hidden and not per_observation(derived.get(name, ()))
    ]
    return [
        available[key]
        for key in dict.fromkeys(wanted or default)
        if key != LOG_LIK and f"~{key}" not in asked
    ]


def warn_of_no_log_lik(missing: Collection[str]) -> None:
    """Say that the simulator gives too little to work out the log-likelihood of the truth."""
    warn(
        f"{LOG_LIK} is not ranked, so a sampler that ignores the data would pass: it depends on "
        f"{listing(missing)}, which the simulator does not give."
    )


def without_last_bits(values: np.ndarray) -> np.ndarray:
    """Round to 12 digits, so that what two programs compute from equal parameters ties."""
    if values.dtype != np.float64:
        return values
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(np.ldexp(fraction, _KEPT_BITS)), exponent - _KEPT_BITS))
