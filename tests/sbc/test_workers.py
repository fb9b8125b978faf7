import multiprocessing
import pickle
import signal
import sys
import threading
import types
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)

import pytest
import xarray as xr

from arviz_localrhat import sbc
from tests.sbc.toy_model import fit, handle_interrupts, simulate, swallowing_fit


@pytest.fixture(autouse=True)
def _interruptible():
    previous = handle_interrupts()
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@pytest.fixture(scope="module")
def pool():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, handle_interrupts) as executor:
        yield executor


@pytest.mark.parametrize("where", ["here", "threads", "pool"])
def test_a_swallowed_interrupt_stops_the_run_and_keeps_no_cut_fit(tmp_path, where, pool):
    with ThreadPoolExecutor(1) as threads:
        options = {"executor": {"threads": threads, "pool": pool}.get(where), "rng": 5}
        with pytest.raises(KeyboardInterrupt):
            sbc.run(simulate, swallowing_fit, 9, checkpoint=tmp_path, **options)
        assert all(path.name < "sim_000003.npz" for path in tmp_path.iterdir())
        resumed = sbc.run(simulate, fit, 9, checkpoint=tmp_path, **options)
    xr.testing.assert_identical(resumed, sbc.run(simulate, fit, 9, rng=5))


def test_an_interrupt_that_makes_the_sampler_fail_is_no_failed_fit():
    def failing(y, rng):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ValueError("Not enough samples to build a trace.") from None

    with pytest.raises(KeyboardInterrupt):
        sbc.run(simulate, failing, 9)


def test_a_run_can_start_outside_the_main_thread():
    with ThreadPoolExecutor(1) as threads:
        study = threads.submit(sbc.run, simulate, fit, 3, rng=5).result()
    xr.testing.assert_identical(study, sbc.run(simulate, fit, 3, rng=5))


def test_the_refit_runs_where_the_fits_run(tmp_path):
    def only_in_workers(y, rng):
        assert threading.current_thread() is not threading.main_thread()
        return fit(y, rng)

    with ThreadPoolExecutor(1) as threads:
        for n_sims in (2, 3):
            study = sbc.run(
                simulate, only_in_workers, n_sims, executor=threads, checkpoint=tmp_path
            )
    assert study["ranks"].sizes["sim"] == 3


def test_functions_that_workers_cannot_load_are_explained(pool, monkeypatch):
    notebook = types.ModuleType("notebook_cell")
    exec("def fit(y, rng): pass", vars(notebook))
    monkeypatch.setitem(sys.modules, notebook.__name__, notebook)
    for function, cause in ((notebook.fit, "notebook_cell"), (lambda y, rng: None, "<lambda>")):
        with pytest.raises(pickle.PicklingError, match=f"{cause}.*notebook.*loky"):
            sbc.run(simulate, function, 3, executor=pool)
    assert sbc.run(simulate, fit, 3, executor=pool)["ranks"].sizes["sim"] == 3


class Breaking(Executor):
    """Loses a worker at once, and leaves the other futures pending."""

    def __init__(self):
        self.futures = []

    def submit(self, *_):
        self.futures.append(Future())
        if len(self.futures) == 1:
            self.futures[0].set_exception(BrokenExecutor("gone"))
        return self.futures[-1]


def test_few_simulations_are_in_flight_and_a_broken_pool_keeps_its_futures():
    executor = Breaking()
    with pytest.raises(BrokenExecutor, match="worker died"):
        sbc.run(simulate, fit, 100_000, executor=executor)
    assert len(executor.futures) <= 512
    assert not any(future.cancelled() for future in executor.futures)
