"""Run a whole calibration study."""

import contextlib
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from typing import Any

import numpy as np
import xarray as xr

from .._checks import Seed, check_count, counted, warn
from .._progress import progress_bar
from .checkpoint import Checkpoint
from .ranking import Thin, check_thin
from .resume import code_digest, reusable
from .simulation import Model, Record, run_simulation
from .study import assemble, check_fits_in
from .table import failure_note

_MOST_SIMS = 1_000_000
_EARLY_FAILURES = 5


def run(
    simulate: Callable[[np.random.Generator], tuple[Any, Any]],
    fit: Callable[[Any, np.random.Generator], Any],
    n_sims: int,
    *,
    quantities: Callable[[Any, Any], Mapping[str, Any]] | None = None,
    thin: Thin = "auto",
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progressbar: bool = True,
    rng: Seed = None,
) -> xr.DataTree:
    """Simulate and fit `n_sims` times, and rank each truth among its draws.

    A fit that raises, or has NaN draws, is recorded and left out of the ranks. If the first five
    all fail, the run stops. Any exception that stops a run carries the finished simulations as
    its attribute ``study``.

    Parameters
    ----------
    simulate : callable
        ``simulate(rng)`` returns ``(truth, data)``: a dict or Dataset of parameters drawn from
        the prior, and whatever `fit` needs.
    fit : callable
        ``fit(data, rng)`` returns a fit of any supported kind, with every variable of the truth.
    n_sims : int
    quantities : callable, optional
        ``quantities(params, data)`` returns a dict of derived values to rank too, such as the
        log-likelihood. It gets the truth, and then the draws with leading (chain, draw) dims: as
        a Dataset if the truth is one, and otherwise as a dict of NumPy arrays.
    thin : int or "auto", default "auto"
        As in `ranks`. It is applied at the end, so a checkpoint serves any value.
    executor : concurrent.futures.Executor, optional
        Runs the simulations in parallel, and is left open.
    checkpoint : path, optional
        A folder in which each finished simulation is saved. Run again to resume or extend.
    progressbar : bool, default True
        Show a bar once the run has taken two seconds.
    rng : int or Generator, optional
        The same value gives the same study on any executor. By default a checkpoint's own seed,
        or a fresh one.

    Returns
    -------
    DataTree
        With the groups ``ranks``, ``truth``, ``estimates`` and ``fits``. Every SBC function and
        plot accepts it, and ``to_netcdf`` saves it.

    Examples
    --------
    >>> def simulate(rng):
    ...     mu = rng.normal()
    ...     return {"mu": mu}, rng.normal(mu, size=3)
    >>> def fit(y, rng):
    ...     return {"mu": rng.normal(y.sum() / 4, 0.5, size=(2, 100))}
    >>> study = alr.sbc.run(simulate, fit, 50, rng=1)
    >>> alr.sbc.summary(study).loc["mu", "verdict"]
    'ok'
    """
    n_sims = check_count("n_sims", n_sims, 1, _MOST_SIMS)
    check_thin(thin)
    if not all(map(callable, (simulate, fit, quantities or fit))):
        raise TypeError("simulate, fit and quantities must be functions.")
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor; got {type(executor).__name__}. "
            "For a dask client, pass client.get_executor()."
        )
    saved = None if checkpoint is None else Checkpoint(checkpoint)
    model = Model(simulate, fit, quantities, _seed(rng, saved))
    code = code_digest(model) if saved else ""
    records = reusable(saved, model, n_sims) if saved else {}
    waiting = [sim for sim in range(n_sims) if sim not in records]
    if saved and waiting:
        saved.prepare()

    def keep(record: Record) -> None:
        check_fits_in(record, records.values())
        record.code = code
        records[record.sim] = record
        if saved:
            saved.save(record, model.seed)

    options = {"total": n_sims, "initial": len(records), "unit": " sims"}
    try:
        with (
            progress_bar("SBC", progressbar, **options) as bar,
            _simulations(model, waiting, executor, keep) as finished,
        ):
            n_failed = sum(bool(record.error) for record in records.values())
            for record in finished:
                keep(record)
                if record.error:
                    n_failed += 1
                    bar.set_postfix(failed=n_failed, refresh=False)
                    _stop_if_hopeless(records, n_sims)
                bar.update()
    except BaseException as error:
        _attach_progress(error, records, thin, model.seed, saved)
        raise
    study = assemble(list(records.values()), thin, model.seed)
    if note := failure_note(study):
        first = min((r for r in records.values() if r.error), key=lambda record: record.sim)
        warn(f"{note} The first, simulation {first.sim}: {first.error}")
    return study


def _seed(rng: Seed, saved: Checkpoint | None) -> int:
    if rng is None and saved and saved.seed is not None:
        return saved.seed
    if isinstance(rng, int | np.integer):
        check_count("rng", min(rng, 1), 0)
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


@contextlib.contextmanager
def _simulations(
    model: Model, sims: Sequence[int], executor: Executor | None, rescue: Callable[[Record], None]
) -> Generator[Any, None, None]:
    """Yield an iterator over finished records. On an error, `rescue` those not yet taken."""
    if executor is None:
        yield (run_simulation(model, sim, True) for sim in sims)
        return
    futures: set[Future[Record]] = set()

    def finished() -> Generator[Record, None, None]:
        for sim in sims:
            futures.add(executor.submit(run_simulation, model, sim, False))
        for future in as_completed(list(futures)):
            yield future.result()
            futures.remove(future)

    try:
        yield finished()
    except BaseException as error:
        for future in futures:
            future.cancel()
        for future in futures:
            if future.done() and not future.cancelled() and future.exception() is None:
                with contextlib.suppress(OSError, ValueError):
                    rescue(future.result())
        if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
            raise BrokenExecutor(
                f"A worker died, as happens when a sampler crashes or runs out of memory: {error}"
            ) from error
        raise


def _stop_if_hopeless(records: dict[int, Record], n_sims: int) -> None:
    early = [records.get(sim) for sim in range(min(n_sims, _EARLY_FAILURES))]
    if all(record and record.error for record in early):
        raise RuntimeError(
            f"The first {counted(len(early), 'fit')} all failed, so the study was stopped. "
            f"Simulation 0: {records[0].error}\n\n{records[0].traceback}"
        )


def _attach_progress(
    error: BaseException,
    records: dict[int, Record],
    thin: Thin,
    seed: int,
    saved: Checkpoint | None,
) -> None:
    study = None
    if any(not record.error for record in records.values()):
        # Whatever goes wrong here must not hide the error itself.
        with contextlib.suppress(Exception):
            study = assemble(list(records.values()), thin, seed)
    error.study = study  # type: ignore[attr-defined]
    if study is not None:
        resume = f" Run again to resume from {str(saved.folder)!r}." if saved else ""
        finished = counted(len(records), "finished simulation")
        error.add_note(f"This exception's attribute `study` holds the {finished}.{resume}")
