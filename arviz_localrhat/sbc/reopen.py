"""Reopen one simulation of a study."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .._checks import check_count, listing, warn
from .._core.mixing import ESTIMATES
from .._data.labelled import Labelled
from .._data.matching import label, pair_fit
from .checkpoint import Checkpoint, is_checkpoint
from .comparison import same_estimates, same_simulation
from .interrupts import insisting_on_interrupts
from .record import Record, new_rows
from .schema import Schema
from .simulation import FITTING, FitFunction, Simulate, simulate_only, stream
from .sources import StudyLike


@dataclass(frozen=True)
class Replay:
    """One simulation, as `replay` made it again.

    Examples
    --------
    >>> def simulate(rng):
    ...     return {"mu": rng.normal()}, "some data"
    >>> study = alr.sbc.run(simulate, lambda data, rng: {"mu": rng.normal(size=50)}, 5)
    >>> alr.sbc.replay(study, 3, simulate).data
    'some data'
    """

    sim: int
    #: What ``simulate`` returned first.
    truth: Mapping[Any, Any]
    #: What ``simulate`` returned second.
    data: Any
    #: What ``fit`` returned, or None if `replay` was given none.
    fit: Any


def replay(
    study: StudyLike, sim: int, simulate: Simulate, fit: FitFunction | None = None
) -> Replay:
    """Make one simulation of a study again, with the random streams that it had.

    A `simulate` that gives another truth than the study holds is refused. Another `fit` is
    welcome, to try a remedy on the same data, and a warning says that its draws differ.

    Parameters
    ----------
    study : DataTree or path
        The result of `run`, the file that it was saved to, or its checkpoint folder.
    sim : int
        The number of the simulation. `summary` names those most worth opening.
    simulate : callable
        As given to `run`.
    fit : callable, optional
        As given to `run`. A fit that failed raises its error again.

    Returns
    -------
    Replay
        With the attributes ``truth``, ``data`` and ``fit``.

    Examples
    --------
    >>> def simulate(rng):
    ...     mu = rng.normal()
    ...     return {"mu": mu}, rng.normal(mu, size=3)
    >>> def fit(y, rng):
    ...     return {"mu": rng.normal(y.sum() / 4, 0.5, size=(2, 100))}
    >>> study = alr.sbc.run(simulate, fit, 20, rng=1)
    >>> worst = alr.sbc.replay(study, alr.sbc.summary(study).loc["mu", "worst_sim"], simulate, fit)
    >>> worst.data.shape, worst.fit["mu"].shape
    ((3,), (2, 100))
    """
    sim = check_count("sim", sim, 0)
    seed, saved = _find(study, sim)
    simulated = simulate_only(simulate, None, seed, sim)
    fresh, names = simulated.record, simulated.parameters
    if not same_simulation(simulated, saved):
        raise ValueError(
            f"simulate does not give simulation {sim} of this study again: it has changed, or it "
            "does not draw all its randomness from its rng."
        )
    if fit is None:
        return Replay(sim, simulated.given, simulated.data, None)
    with insisting_on_interrupts():
        result = fit(simulated.data, stream(seed, sim, FITTING))
    if not saved.error:
        fresh.measure(pair_fit(names, result)[0])
        if not same_estimates(fresh, saved, names):
            warn(f"This fit has other draws than simulation {sim} had in the study.")
    return Replay(sim, simulated.given, simulated.data, result)


def _find(study: StudyLike, sim: int) -> tuple[int, Record]:
    """Return the study's seed, and what it holds of one simulation."""
    if not isinstance(study, str | os.PathLike):
        return _find_in_tree(study, sim)
    if not is_checkpoint(study):
        path = os.path.expanduser(study)
        with xr.open_datatree(path, engine="zarr" if os.path.isdir(path) else None) as tree:
            return _find_in_tree(tree, sim)
    checkpoint = Checkpoint(study)
    if checkpoint.seed is None or sim not in checkpoint.records:
        raise _no_such_simulation(sim, checkpoint.records)
    return checkpoint.seed, checkpoint.records[sim]


def _find_in_tree(study: xr.DataTree, sim: int) -> tuple[int, Record]:
    if not isinstance(study, xr.DataTree) or "seed" not in study.attrs:
        raise ValueError(
            "replay needs a whole study from sbc.run, whose attrs hold its seed. Ranks, and "
            "studies from sbc.from_draws, do not say how their simulations were made."
        )
    truths = study["truth"].to_dataset()
    if sim not in truths["sim"].values:
        raise _no_such_simulation(sim, truths["sim"].values)
    truth = truths.sel(sim=sim, drop=True).load()
    labelled = Labelled(truth, (), "dataset")
    rows = new_rows(labelled.flatten({name: labelled.core_last(name) for name in truth}))
    record = Record(sim, Schema.of({name: label(name, truth[name]) for name in truth}), rows, [])
    record.error = str(study["fits"]["error"].sel(sim=sim).item())
    if not record.error:
        estimates = study["estimates"].to_dataset().sel(sim=sim, drop=True)
        parts = [estimates[name].values.reshape(-1, len(ESTIMATES)) for name in truth]
        rows["estimates"] = np.concatenate(parts)
    return int(study.attrs["seed"]), record


def _no_such_simulation(sim: int, held: Any) -> ValueError:
    return ValueError(f"The study has no simulation {sim}, only {listing(held, 10, quote=False)}.")
