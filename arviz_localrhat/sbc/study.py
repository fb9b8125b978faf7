"""Assemble the records of a study into one DataTree."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from .._core.ranks import thin as thin_draws
from .._data.labelled import Labelled
from .._data.matching import pair
from .._data.ranks import with_max_rank
from .ranking import Thin, choose_thinning
from .simulation import ESTIMATES, Record

FORMAT_VERSION = 1


def assemble(records: list[Record], thin: Thin, seed: int) -> xr.DataTree:
    """Return the groups ranks, truth, estimates and fits. At least one fit must have worked."""
    records = sorted(records, key=lambda record: record.sim)
    fitted = [record for record in records if not record.error]
    layout = fitted[0].layout
    rows = {record.sim: _rows_in_order(record, layout) for record in records}
    times = np.stack([record.times[rows[record.sim]] for record in fitted])
    shapes = [(record.n_chains, record.n_draws) for record in fitted]
    step, max_rank = choose_thinning(thin, [times], shapes, len(fitted))

    def group(members: list[Record], arrays: list[np.ndarray], **new: Any) -> xr.Dataset:
        stacked = np.stack([a[rows[record.sim]] for record, a in zip(members, arrays, strict=True)])
        return _dataset(layout, [record.sim for record in members], stacked, new)

    truth = group(records, [record.truth for record in records])
    stat = Labelled(truth, ("sim",), "dataset").free_name("stat")
    fits = {
        "failed": [bool(record.error) for record in records],
        "error": np.array([record.error for record in records], object),
        **{
            name: [getattr(record, name) for record in records]
            for name in ("rhat_inf", "min_ess", "divergences")
        },
    }
    ranks = group(fitted, [_rank(record, step, max_rank) for record in fitted])
    estimates = group(fitted, [record.estimates for record in fitted], **{stat: list(ESTIMATES)})
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs={"format_version": FORMAT_VERSION, "seed": str(seed)}),
            "ranks": with_max_rank(ranks, max_rank).assign_attrs(thin=step),
            "truth": truth,
            "estimates": estimates.assign_attrs(ci_prob=0.9),
            "fits": xr.Dataset({k: ("sim", v) for k, v in fits.items()}, {"sim": truth["sim"]}),
        }
    )


def check_fits_in(record: Record, others: Iterable[Record]) -> None:
    """Refuse a simulation that could not be assembled with the others, before more are run."""
    first = next((other for other in others if not other.error), record)
    if record.shapes() != first.shapes():
        raise ValueError(
            f"Simulation {record.sim} has the variables {record.shapes()}, but simulation "
            f"{first.sim} has {first.shapes()}. All simulations need the same names and shapes."
        )
    if first is record:
        _dataset(record.layout, [record.sim], record.truth[None], {})
    try:
        _rows_in_order(record, first.layout)
    except ValueError as error:
        raise ValueError(
            f"Simulations {first.sim} and {record.sim} are labelled differently. {error}"
        ) from None


def _rank(record: Record, step: int, count: int) -> np.ndarray:
    below = np.unpackbits(record.below, axis=1, count=record.n_chains * record.n_draws)
    kept = thin_draws(below.reshape(-1, record.n_chains, record.n_draws), step, count)
    return kept.sum(axis=(1, 2), dtype=np.int64)


def _rows_in_order(record: Record, layout: list[dict[str, Any]]) -> Any:
    """Index a record's rows in the order of `layout`, matching names and labels."""
    if record.layout == layout:
        return slice(None)
    positions = np.arange(len(record.truth))[None]
    own = dict(_dataset(record.layout, [0], positions, {}).rename(sim="draw").items())
    # A failed fit leaves a bare truth without the dims that the others took from their draws.
    bare = [entry["name"] for entry in record.layout if record.error and not entry["coords"]]
    wanted = _dataset(layout, [0], positions, {}).isel(sim=0, drop=True)
    pairs = pair(dict(wanted.items()), own | {name: own[name].values for name in bare}, [])
    return np.concatenate([rows.ravel() for _, rows in pairs.values()])


def _dataset(
    layout: list[dict[str, Any]], sims: list[int], values: np.ndarray, new: dict[str, Any]
) -> xr.Dataset:
    """Label (sim, scalar, *new) values."""
    variables, coords, start = {}, {"sim": sims, **new}, 0
    for entry in layout:
        stop = start + math.prod(entry["shape"])
        shape = (len(sims), *entry["shape"], *values.shape[2:])
        variables[entry["name"]] = (
            ("sim", *entry["dims"], *new),
            values[:, start:stop].reshape(shape),
        )
        coords |= {dim: np.array(c["values"], c["dtype"]) for dim, c in entry["coords"].items()}
        start = stop
    return xr.Dataset(variables, coords)
