import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arviz_localrhat as alr
from arviz_localrhat._core.threads import run_jobs
from tests.chains import graded


def everything(draws):
    return np.concatenate(
        [
            alr.rhat_inf(draws),
            alr.rhat_inf_test(draws).pvalue_adjusted,
            alr.local_ess(draws).ravel(),
            alr.diagnose(draws, min_ess=1e9).flagged["drift_pvalue"],
            [alr.multivariate_rhat_inf_test(draws[..., :2]).pvalue],
        ]
    )


@pytest.fixture
def draws(rng):
    return graded(rng, 90, n_draws=400)


def test_results_do_not_depend_on_the_number_of_threads(draws, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(5), raising=False)
    results = []
    try:
        for n_threads in (1, 2, 5):
            alr.set_num_threads(n_threads)
            assert alr.get_num_threads() == n_threads
            results.append(everything(draws))
    finally:
        alr.set_num_threads(None)
    np.testing.assert_array_equal(results[1:], [results[0]] * 2)


def test_calls_from_several_threads_agree(draws):
    inputs = [draws[..., start:] for start in range(6)]
    with ThreadPoolExecutor(6) as pool:
        for found, values in zip(pool.map(everything, inputs), inputs, strict=True):
            np.testing.assert_array_equal(found, everything(values))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_agrees(draws):
    expected = everything(draws)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(everything, [draws]).get(120), expected)


def test_an_error_in_a_job_is_raised_and_no_thread_is_left():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        run_jobs(lambda job: 1 / (job - 7), range(20))
    assert threading.active_count() <= before


def test_a_limit_below_one_is_refused():
    with pytest.raises(ValueError, match="n_threads"):
        alr.set_num_threads(0)
