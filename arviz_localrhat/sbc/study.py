"""Assemble a study: one DataTree with its ranks, truths, estimates and the state of its fits."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .._checks import Seed
from .._core.batch import Columns
from .._core.mixing import ESTIMATES, count_unconverged, measure_fit
from .._core.thinning import Lengths
from .._core.ties import find_constants
from .._data.draws import FitLike, Names
from .._data.labelled import Labelled
from .._data.ranks import annotations
from .._data.readers.arrays import UNNAMED
from .._data.simulations import read_simulations
from .ranking import NamedTruth, label_ranks, lengths_of, measure, rank_simulations
from .record import ROW, Record
from .scale import Thin, Thinning, check_thin, choose_thinning, count_pieces, put_on_scale
from .schema import label_rows
from .simulation import RANKING, stream

FORMAT_VERSION = 2

_BITS_AT_ONCE = 2**22


def from_draws(
    truth: NamedTruth | ArrayLike,
    draws: FitLike,
    *,
    thin: Thin = "auto",
    rng: Seed = None,
    group: str = "posterior",
    sample_dims: Names = None,
) -> xr.DataTree:
    """Make a study from simulations that were fitted elsewhere, as in amortised inference.

    Parameters
    ----------
    truth, draws, thin, rng, group, sample_dims
        As in `ranks`.

    Returns
    -------
    DataTree
        Laid out like the result of `run`, so that every SBC function and plot accepts it.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> mu = rng.normal(size=100)
    >>> y = rng.normal(mu)
    >>> draws = rng.normal(y[:, None] / 2, 0.5**0.5, size=(100, 99))
    >>> study = alr.sbc.from_draws({"mu": mu}, {"mu": draws})
    >>> alr.sbc.summary(study).loc["mu", "verdict"]
    'ok'
    """
    check_thin(thin)
    simulations = read_simulations(truth, draws, group, sample_dims)
    measured = measure(simulations, measure_fit)
    scaled, thinning = rank_simulations(simulations, measured, thin, rng)
    ranks = xr.Dataset(*label_ranks(simulations, scaled))
    sims = ranks["sim"].values
    truths = xr.Dataset(
        {name or UNNAMED: t.as_dataarray() for name, t in simulations.truth.items()}
    )
    truths = truths.assign_coords(sim=sims)
    labelled = Labelled(truths, ("sim",), "dataset")
    diagnostics = simulations.statistics or [{}] * len(sims)
    fits = _fits([""] * len(sims), measured, lengths_of(simulations), diagnostics, sims)
    ranks = ranks.assign_coords(sim=sims)
    return _tree(labelled, ranks, thinning, truths, measured["estimates"], fits)


def assemble(records: list[Record], thin: Thin, seed: int) -> xr.DataTree:
    """Return the study of some records with the same variables. At least one fit must work."""
    records = sorted(records, key=lambda record: record.sim)
    fitted = [record for record in records if not record.error]
    schema, labelled = fitted[0].schema, fitted[0].schema.labelled
    table = np.empty((len(records), labelled.n_parameters), ROW)
    for rows, record in zip(table, records, strict=True):
        rows[:] = record.rows[record.schema.rows_like(schema, fitted=not record.error)]
    errors, sims = [record.error for record in records], [record.sim for record in records]
    worked = np.array([not error for error in errors])
    measured = {name: table[name][worked] for name in ROW.names or ()}
    lengths = Lengths(*np.array([(r.n_chains, r.n_draws) for r in fitted]).T[..., None])
    fits = _fits(errors, measured, lengths, [record.diagnostics for record in records], sims)

    thinning = choose_thinning(thin, measured["truth"].shape, measured, lengths)
    level = np.zeros(thinning.steps.shape, np.int8)
    sides = count_pieces(level, _signs(fitted), thinning.steps, thinning.most)
    constant = find_constants(measured["truth"], lambda: measured["extremes"])
    uniform = [stream(seed, r.sim, RANKING).random(level.shape[1]) for r in fitted]
    scaled = put_on_scale(sides, thinning.counts, constant, np.array(uniform))

    ranks = label_rows(labelled, scaled.ranks, [record.sim for record in fitted])
    for variable in ranks.data_vars.variables.values():
        variable.attrs = {"max_rank": scaled.max_rank}
    n_draws = labelled.unflatten(scaled.n_draws)
    ranks = ranks.assign_coords(annotations(labelled.dims, scaled.max_rank, n_draws))
    truths = label_rows(labelled, table["truth"].copy(), sims)
    return _tree(labelled, ranks, thinning, truths, measured["estimates"], fits, seed=str(seed))


def check_fits_in(record: Record, first: Record) -> None:
    """Refuse a simulation that could not be assembled with the `first`, before more are run."""
    if record.schema.shapes != first.schema.shapes:
        raise ValueError(
            f"Simulation {record.sim} has the variables {record.schema.shapes}, but simulation "
            f"{first.sim} has {first.schema.shapes}. All simulations need the same names and "
            "shapes."
        )
    try:
        record.schema.rows_like(first.schema, fitted=not record.error)
    except ValueError as error:
        raise ValueError(
            f"Simulations {first.sim} and {record.sim} are labelled differently. {error}"
        ) from None


def _signs(records: list[Record]) -> Iterator[np.ndarray]:
    """Yield (sim, parameter, chain, draw) stand-ins: −1 below the truth, 0 at it, 1 above it."""
    schema = records[0].schema
    for shape, alike in itertools.groupby(records, lambda r: (r.n_chains, r.n_draws)):
        size = shape[0] * shape[1]
        at_once = max(_BITS_AT_ONCE // max(size * schema.labelled.n_parameters, 1), 1)
        while some := list(itertools.islice(alike, at_once)):
            packed = np.stack([r.sides[r.schema.rows_like(schema)] for r in some])
            bits = np.unpackbits(packed, axis=-1, count=size).view(np.int8)
            signs = 1 - 2 * bits[:, :, 0] - bits[:, :, 1]
            yield signs.reshape(*signs.shape[:2], *shape)


def _fits(
    errors: list[str],
    measured: Columns,
    lengths: Lengths,
    diagnostics: list[dict[str, float]],
    sims: Any,
) -> xr.Dataset:
    """Describe each fit. `measured` holds the (sim, parameter) figures of those that worked."""
    failed = np.array([bool(error) for error in errors])
    columns: dict[str, Sequence[Any] | np.ndarray] = {"failed": failed}
    columns["error"] = np.array(errors, object)
    worst = {
        "rhat_inf": np.fmax.reduce(measured["rhat_inf"], axis=1, initial=np.nan),
        "min_ess": np.fmin.reduce(measured["min_ess"], axis=1, initial=np.nan),
    }
    # Format version 1 has no test of agreement.
    untested = np.isnan(measured["agreement"]).any(axis=1)
    if not untested.all():
        counts = count_unconverged(measured, lengths.left(measured.get("stride", 1)))
        worst["unconverged"] = np.where(untested, np.nan, counts)
    for name, values in worst.items():
        columns[name] = column = np.full(len(errors), np.nan)
        column[~failed] = values
    for name in dict.fromkeys(itertools.chain(["divergences"], *diagnostics)):
        columns.setdefault(name, [fit.get(name, np.nan) for fit in diagnostics])
    return xr.Dataset({name: ("sim", values) for name, values in columns.items()}, {"sim": sims})


def _tree(
    labelled: Labelled,
    ranks: xr.Dataset,
    thinning: Thinning,
    truths: xr.Dataset,
    estimates: np.ndarray,
    fits: xr.Dataset,
    **attrs: str,
) -> xr.DataTree:
    step = int(np.median(thinning.steps, axis=0).max(initial=1))
    sims = ranks["sim"].values
    labelled_estimates = label_rows(labelled, estimates, sims, stat=np.array(ESTIMATES))
    groups = {
        "/": xr.Dataset(attrs={"format_version": FORMAT_VERSION, **attrs}),
        "ranks": ranks.assign_attrs(thin=step),
        "truth": truths,
        "estimates": labelled_estimates.assign_attrs(ci_prob=0.9),
        "fits": fits,
    }
    return xr.DataTree.from_dict(groups)
