"""Run simulations here or on an executor, a bounded number at a time."""

import contextlib
import functools
import itertools
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Any

from .._core.threads import serial
from .._data.readers.source import is_a
from .record import Record
from .simulation import Model, run_simulation

# For an executor that does not say how many workers it has, such as a dask cluster.
_UNKNOWN_WORKERS = 256

#: In a worker process: the runs that Ctrl-C has reached, whose queued simulations must not start.
_interrupted_runs: set[str] = set()


class Workers:
    """Whatever runs the simulations of one call of `run`."""

    def __init__(self, model: Model, executor: Executor | None) -> None:
        self._model = model
        self._executor = executor
        self._is_standard_pool = is_a(executor, "concurrent", "ProcessPoolExecutor")
        self._any_finished = False

    def run(self, sims: Iterable[int], take: Callable[[Record], None]) -> None:
        """Hand each simulation to `take` as it finishes."""
        if self._executor is None:
            for sim in sims:
                take(run_simulation(self._model, sim))
            return
        pending: set[Future[Record]] = set()
        try:
            self._feed(self._executor, iter(sims), pending, take)
        except BaseException as error:
            self._stop(error, pending, take)
            if _is_broken(error):
                raise BrokenExecutor(self._why_broken(error)) from error
            raise

    def _feed(
        self,
        executor: Executor,
        sims: Iterator[int],
        pending: set[Future[Record]],
        take: Callable[[Record], None],
    ) -> None:
        limit = 2 * (getattr(executor, "_max_workers", None) or _UNKNOWN_WORKERS)
        while True:
            for sim in itertools.islice(sims, limit - len(pending)):
                pending.add(executor.submit(self._task, sim))
            if not pending:
                return
            # The timeout lets Ctrl-C through where a wait cannot be interrupted.
            for future in wait(pending, timeout=1, return_when=FIRST_COMPLETED).done:
                pending.remove(future)
                take(future.result())
                self._any_finished = True

    def _stop(
        self, error: BaseException, pending: set[Future[Record]], take: Callable[[Record], None]
    ) -> None:
        # Python 3.11 hangs at exit if a pool that breaks meets a cancelled future. Its few pending
        # simulations are on their way to the workers in any case.
        if not self._is_standard_pool and not _is_broken(error):
            for future in pending:
                future.cancel()
        # What ends beside a Ctrl-C may have been cut short by it.
        if isinstance(error, KeyboardInterrupt):
            return
        for future in pending:
            if future.done() and not future.cancelled() and future.exception() is None:
                # The first error is the one to report.
                with contextlib.suppress(OSError, ValueError, RuntimeError):
                    take(future.result())

    @functools.cached_property
    def _task(self) -> Callable[[int], Record]:
        model: Model | bytes = self._model
        if self._is_standard_pool:
            # Left to the pool, a function that a worker cannot load would kill that worker.
            try:
                model = pickle.dumps(model)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise _unsendable(error) from error
        return functools.partial(_work, uuid.uuid4().hex, model)

    def _why_broken(self, error: BaseException) -> str:
        message = f"A worker died, as happens when a sampler crashes or runs out of memory: {error}"
        if self._is_standard_pool and not self._any_finished:
            message += (
                " No simulation had finished, so the workers may have failed to start. They import "
                "the main script, which must be a file that guards its work with "
                '`if __name__ == "__main__":`. loky.get_reusable_executor() needs neither.'
            )
        return message


def _work(run: str, model: Model | bytes, sim: int) -> Record:
    if run in _interrupted_runs:
        raise KeyboardInterrupt
    try:
        with serial():
            return run_simulation(_loaded(model), sim)
    except KeyboardInterrupt:
        _interrupted_runs.add(run)
        raise


def _loaded(model: Any) -> Model:
    try:
        return pickle.loads(model) if isinstance(model, bytes) else model
    except (AttributeError, ImportError) as error:
        raise _unsendable(error) from None


def _unsendable(error: Exception) -> pickle.PicklingError:
    return pickle.PicklingError(
        f"The workers of a ProcessPoolExecutor cannot load simulate, fit or quantities: {error}. "
        "They import each function by name, which fails for a lambda, a nested function, or one "
        "defined in a notebook. Move the functions to a module, or use an executor that sends "
        "their code: loky.get_reusable_executor()."
    )


def _is_broken(error: BaseException) -> bool:
    return isinstance(error, BrokenExecutor) or is_a(error, "distributed", "KilledWorker")
