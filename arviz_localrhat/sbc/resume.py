"""Decide which saved simulations still belong to the study."""

import contextlib
import functools
import hashlib
import inspect
from typing import Any

import numpy as np

from .._checks import counted, listing, warn
from .checkpoint import Checkpoint
from .simulation import Model, Record, simulate_only


def code_digest(model: Model) -> str:
    """Identify the source of `fit` and `quantities`, and the floats that they were set up with."""
    text = repr([_describe(function) for function in (model.fit, model.quantities)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def reusable(checkpoint: Checkpoint, model: Model, n_sims: int) -> dict[int, Record]:
    """Return the saved simulations below `n_sims` that need not be run again."""
    if checkpoint.seed not in (None, model.seed):
        raise checkpoint.refusal("it was made with another seed (rng)")
    if checkpoint.records:
        _check_same_simulator(checkpoint, model)
    if damaged := [name for sim, name in checkpoint.damaged.items() if sim < n_sims]:
        warn(f"Redoing {counted(len(damaged), 'damaged checkpoint file')}: {listing(damaged)}.")
    code = code_digest(model)
    records = {sim: record for sim, record in checkpoint.records.items() if sim < n_sims}
    if n_stale := sum(record.code != code and not record.error for record in records.values()):
        warn(
            f"The code of fit or quantities has changed since {counted(n_stale, 'simulation')} in "
            f"{str(checkpoint.folder)!r} ran, and they are reused. If the model changed, this "
            "mixes two models: name a new checkpoint folder to start afresh."
        )
    # A failure says something about its data only if the same code can succeed.
    works = any(not record.error for record in records.values())
    return {
        sim: record
        for sim, record in records.items()
        if not record.error or (works and record.code == code)
    }


def _check_same_simulator(checkpoint: Checkpoint, model: Model) -> None:
    """Simulate the first saved simulation again, without fitting it."""
    saved = checkpoint.records[min(checkpoint.records)]
    fresh = simulate_only(model, saved.sim)[0]
    if fresh.shapes() != saved.shapes():
        raise checkpoint.refusal(
            f"it holds the variables {saved.shapes()}, but this study has {fresh.shapes()}"
        )
    if _same_values(fresh, saved):
        return
    if _same_values(fresh, simulate_only(model, saved.sim)[0]):
        raise checkpoint.refusal(
            f"simulate or quantities now gives other values for simulation {saved.sim}, so the "
            "model has changed"
        )
    warn(
        "simulate does not draw all its randomness from its rng, so the study cannot be "
        "reproduced, and a change of model since the checkpoint cannot be detected."
    )


def _same_values(one: Record, other: Record) -> bool:
    # Sorted, because the order of the variables may differ; the tolerance allows another machine.
    return np.allclose(np.sort(one.truth), np.sort(other.truth), 1e-7, 0) and np.allclose(
        one.data_digest, other.data_digest, 0, 1e-7 * one.data_digest[-1] + 1e-300
    )


def _describe(function: Any) -> list[Any]:
    settings = []
    while isinstance(function, functools.partial):
        settings += [*function.args, *function.keywords.values()]
        function = function.func
    function = getattr(function, "__self__", function) if inspect.ismethod(function) else function
    if inspect.isfunction(function):
        settings += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        # This raises if the function refers to an outer variable that is not assigned yet.
        with contextlib.suppress(ValueError):
            outer = inspect.getclosurevars(function)
            settings += [value for _, value in sorted({**outer.globals, **outer.nonlocals}.items())]
        source = repr((function.__code__.co_code, function.__code__.co_names))
        settings += function.__code__.co_consts
    else:
        settings += getattr(function, "__dict__", {}).values()
        function = type(function)
        source = function.__qualname__
    # Code typed at a prompt has no source text.
    with contextlib.suppress(OSError, TypeError):
        source = inspect.getsource(function)
    return [source, *(float(value) for value in settings if isinstance(value, float))]
