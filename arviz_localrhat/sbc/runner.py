"""Run a whole calibration study."""

import contextlib
import os
from concurrent.futures import Executor

import numpy as np
import xarray as xr

from .._checks import Seed, check_count, counted, warn
from .._progress import progress_bar
from .checkpoint import Checkpoint, claimed
from .record import Record
from .resume import reusable
from .scale import Thin, check_thin
from .simulation import FitFunction, Model, Quantities, Simulate
from .study import assemble, check_fits_in
from .trouble import failure_note
from .workers import Workers

_MOST_SIMS = 1_000_000
_EARLY_FAILURES = 5


def run(
    simulate: Simulate,
    fit: FitFunction,
    n_sims: int,
    *,
    quantities: Quantities | None = None,
    thin: Thin = "auto",
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    keep_draws: bool = True,
    trust_checkpoint: bool = False,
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
        A folder in which each finished simulation is saved. Run again to resume, to extend the
        study, to retry failed fits or to rank new `quantities`. That fits one saved simulation
        again, and is refused unless it gives the same draws.
    keep_draws : bool, default True
        Save each fit's draws in the checkpoint, evenly thinned to about 1 MB at most. New
        `quantities` need them.
    trust_checkpoint : bool, default False
        Resume without fitting a simulation again: on another machine, or with a sampler that
        ignores its `rng`.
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
    with contextlib.nullcontext() if checkpoint is None else claimed(checkpoint) as saved:
        model = Model(simulate, fit, quantities, _seed(rng, saved), bool(saved and keep_draws))
        workers = Workers(model, executor)
        progress = _Progress(n_sims, model.seed, saved)
        try:
            if saved:
                progress.reuse(reusable(saved, model, n_sims, workers, trust_checkpoint))
            progress.finish(workers, progressbar)
        except BaseException as error:
            progress.attach_to(error, thin)
            raise
    records = list(progress.records.values())
    if failed := [record for record in records if record.error]:
        first = min(failed, key=lambda record: record.sim)
        warn(
            f"{failure_note(len(failed), n_sims)} The first, simulation {first.sim}: {first.error}"
        )
    return assemble(records, thin, model.seed)


def _seed(rng: Seed, saved: Checkpoint | None) -> int:
    if rng is None and saved and saved.seed is not None:
        return saved.seed
    if isinstance(rng, int | np.integer):
        check_count("rng", min(rng, 1), 0)
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


class _Progress:
    """The simulations of a run that have finished."""

    def __init__(self, n_sims: int, seed: int, saved: Checkpoint | None) -> None:
        self.records: dict[int, Record] = {}
        self._n_sims, self._seed, self._saved = n_sims, seed, saved
        self._first_fit: Record | None = None
        self._resumed = False

    def reuse(self, records: dict[int, Record]) -> None:
        """Start from the fits of a checkpoint."""
        self.records = records
        self._first_fit = next(iter(records.values()), None)
        self._resumed = bool(records)

    def finish(self, workers: Workers, progressbar: bool) -> None:
        """Run the simulations that are missing."""
        waiting = [sim for sim in range(self._n_sims) if sim not in self.records]
        if self._saved and waiting:
            self._saved.prove_writable()
        n_failed = 0

        def take(record: Record) -> None:
            nonlocal n_failed
            self._keep(record)
            if record.error:
                n_failed += 1
                bar.set_postfix(failed=n_failed, refresh=False)
                self._stop_if_hopeless()
            bar.update()

        options = {"total": self._n_sims, "initial": len(self.records), "unit": " sims"}
        with progress_bar("SBC", progressbar, **options) as bar:
            workers.run(waiting, take)

    def attach_to(self, error: BaseException, thin: Thin) -> None:
        """Give the exception that stopped the run the study so far."""
        study = None
        if self._first_fit:
            # Whatever goes wrong here must not hide the error itself.
            with contextlib.suppress(Exception):
                study = assemble(list(self.records.values()), thin, self._seed)
        error.study = study  # type: ignore[attr-defined]
        if study is not None:
            folder = str(self._saved.folder) if self._saved else ""
            resume = f" Run again to resume from {folder!r}." if folder else ""
            finished = counted(len(self.records), "finished simulation")
            error.add_note(f"This exception's attribute `study` holds the {finished}.{resume}")

    def _keep(self, record: Record) -> None:
        first = self._first_fit or record
        check_fits_in(record, first)
        if record.schema == first.schema:
            # One copy of the labels serves all.
            record.schema = first.schema
        if not record.error:
            self._first_fit = first
        self.records[record.sim] = record
        try:
            if self._saved:
                self._saved.save(record, self._seed)
        finally:
            record.draws = None

    def _stop_if_hopeless(self) -> None:
        early = [self.records.get(sim) for sim in range(min(self._n_sims, _EARLY_FAILURES))]
        if not self._resumed and all(record and record.error for record in early):
            first = self.records[0]
            raise RuntimeError(
                f"The first {counted(len(early), 'fit')} all failed, so the study was stopped. "
                f"Simulation 0: {first.error}\n\n{first.traceback}"
            )
