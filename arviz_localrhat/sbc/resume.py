"""Decide which saved simulations still belong to the study, and bring them up to date."""

import collections
import dataclasses
import sys
from collections.abc import Collection, Hashable

import numpy as np

from .._checks import counted, listing, warn
from .._data.matching import label
from .checkpoint import Checkpoint
from .comparison import same_estimates, same_simulation, same_truth
from .record import Record
from .simulation import Model, Simulated, pair_quantities, simulate_only, with_nan
from .workers import Workers

_TRUST = "pass trust_checkpoint=True to reuse its fits unchecked."


def reusable(
    checkpoint: Checkpoint, model: Model, n_sims: int, workers: Workers, trusted: bool
) -> dict[int, Record]:
    """Return the finished fits below `n_sims`. A refusal comes before any change to the folder."""
    if checkpoint.seed not in (None, model.seed):
        raise checkpoint.refusal("it was made with another seed (rng)")
    finished = {sim: record for sim, record in checkpoint.records.items() if not record.error}
    wanted = {}
    if checkpoint.records:
        probe = _usual(finished.values()) if finished else next(iter(checkpoint.records.values()))
        simulated = _simulate(model, probe.sim)
        repeatable = _check_simulator(checkpoint, model, probe, simulated, trusted)
        if finished and not trusted:
            _check_fit(checkpoint, workers, probe, simulated)
        if model.quantities and repeatable:
            # Beyond `n_sims` too, or one name would stand for two quantities in the folder.
            finished |= _update_quantities(checkpoint, model, finished.values())
        names = list(simulated.record.schema.shapes)
        for sim in sorted(sim for sim in finished if sim < n_sims):
            _check_variables(checkpoint, finished[sim], simulated.record, names)
            wanted[sim] = finished[sim].keep(names)
    _report(checkpoint, n_sims, len(wanted))
    return wanted


def _usual(records: Collection[Record]) -> Record:
    """Return the first fit of the commonest length, which an interrupt did not cut."""
    lengths = collections.Counter((record.n_chains, record.n_draws) for record in records)
    usual = max(lengths, key=lambda length: (lengths[length], length))
    return next(record for record in records if (record.n_chains, record.n_draws) == usual)


def _simulate(model: Model, sim: int) -> Simulated:
    return simulate_only(model.simulate, model.quantities, model.seed, sim)


def _check_variables(
    checkpoint: Checkpoint, saved: Record, fresh: Record, names: Collection[Hashable]
) -> None:
    held, needed = saved.schema.shapes, fresh.schema.shapes
    # Labelled dims may come in any order.
    if any(name not in held or sorted(held[name]) != sorted(needed[name]) for name in names):
        raise checkpoint.refusal(f"it holds the variables {held}, but this study has {needed}")


def _check_simulator(
    checkpoint: Checkpoint, model: Model, saved: Record, simulated: Simulated, trusted: bool
) -> bool:
    """Refuse a `simulate` that has changed, and return whether it repeats itself at all."""
    _check_variables(checkpoint, saved, simulated.record, simulated.parameters)
    if same_simulation(simulated, saved):
        return True
    if same_simulation(_simulate(model, saved.sim), simulated.record):
        raise _changed_simulator(checkpoint, saved.sim)
    if not trusted:
        raise checkpoint.refusal(
            "simulate does not draw all its randomness from its rng, so a change of model cannot "
            "be ruled out",
            f"If nothing has changed, {_TRUST}",
        )
    return False


def _changed_simulator(checkpoint: Checkpoint, sim: int) -> ValueError:
    return checkpoint.refusal(
        f"simulate now gives other values for simulation {sim}, so the model has changed"
    )


def _check_fit(
    checkpoint: Checkpoint, workers: Workers, saved: Record, simulated: Simulated
) -> None:
    """Fit a saved simulation again, where the others are fitted, and demand the same draws."""
    refits: list[Record] = []
    workers.run([saved.sim], refits.append)
    (refit,) = refits
    if refit.error:
        raise checkpoint.refusal(
            f"fitting simulation {saved.sim} again, to compare it, failed with {refit.error}",
            f"If the fit is unchanged, try again, or {_TRUST}",
        )
    same_length = (refit.n_chains, refit.n_draws) == (saved.n_chains, saved.n_draws)
    if not same_length or not same_estimates(refit, saved, simulated.parameters):
        raise checkpoint.refusal(
            f"fitting simulation {saved.sim} again gave other draws, so the model or the sampler "
            "has changed",
            "If only the machine or a library differs, or fit does not take all its randomness "
            f"from its rng, {_TRUST}",
        )
    held = [name for name in simulated.derived if name in saved.schema.shapes]
    if held and not saved.kept and not same_estimates(refit, saved, held):
        raise _no_draws(checkpoint, saved.sim, held)


def _no_draws(checkpoint: Checkpoint, sim: int, names: Collection[Hashable]) -> ValueError:
    return checkpoint.refusal(
        f"among the variables of quantities, {listing(names)} is new or has changed, and "
        f"simulation {sim} kept no draws to work it out from. It was saved with keep_draws=False "
        "or in format version 1"
    )


def _update_quantities(
    checkpoint: Checkpoint, model: Model, records: Collection[Record]
) -> dict[int, Record]:
    """Rank new and changed quantities among the kept draws, and save them."""
    updated = {}
    for saved in records:
        simulated = _simulate(model, saved.sim)
        if not same_simulation(simulated, saved):
            raise _changed_simulator(checkpoint, saved.sim)
        if (record := _with_quantities(checkpoint, model, saved, simulated)) is not saved:
            updated[saved.sim] = record
    for sim, record in updated.items():
        checkpoint.save(dataclasses.replace(record, draws=checkpoint.draws_of(sim)), model.seed)
    return updated


def _with_quantities(
    checkpoint: Checkpoint, model: Model, saved: Record, simulated: Simulated
) -> Record:
    fresh, held = simulated.record, saved.schema.shapes
    stale = [n for n in simulated.derived if n not in held or not same_truth(fresh, saved, [n])]
    if not saved.kept or not simulated.parameters.keys() <= saved.kept.dtypes.keys():
        if stale:
            raise _no_draws(checkpoint, saved.sim, stale)
        return saved
    if not simulated.derived:
        return saved
    stride, dtypes = saved.kept
    draws = saved.schema.keep(dtypes).labelled.unflatten(checkpoint.draws_of(saved.sim))
    parameters = {
        name: (label(name, true), draws[name].astype(dtypes[name]))
        for name, true in simulated.parameters.items()
    }
    pairs = pair_quantities(model.quantities, simulated, parameters)
    if broken := with_nan(pairs):
        raise ValueError(f"quantities gives NaN for {broken} in simulation {saved.sim}.")
    derived = fresh.keep(pairs)
    derived.n_chains, derived.n_draws = saved.n_chains, saved.n_draws
    derived.measure(pairs, stride)
    # A quantity that is unchanged keeps its ranks among all the draws.
    stale = [name for name in pairs if name in stale or _differs(derived, saved, name, stride)]
    return saved.joined(derived.keep(stale)) if stale else saved


def _differs(fresh: Record, saved: Record, name: Hashable, stride: int) -> bool:
    new, old = (record.keep([name]).marks()[..., ::stride] for record in (fresh, saved))
    return not np.array_equal(new, old)


def _report(checkpoint: Checkpoint, n_sims: int, n_reused: int) -> None:
    if unusable := [name for sim, name in checkpoint.unusable.items() if sim < n_sims]:
        warn(
            f"Redoing {counted(len(unusable), 'simulation')} whose file is damaged or is not a "
            f"simulation: {listing(unusable)}. A file that can still be read is left as it is."
        )
    n_failed = sum(bool(r.error) for sim, r in checkpoint.records.items() if sim < n_sims)
    if n_reused or n_failed:
        retried = f" Trying {counted(n_failed, 'failed fit')} again." if n_failed else ""
        folder = str(checkpoint.folder)
        print(f"Reused {counted(n_reused, 'fit')} from {folder!r}.{retried}", file=sys.stderr)
