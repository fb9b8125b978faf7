import threading

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_localrhat as alr
from arviz_localrhat._core import rhat
from arviz_localrhat._data import lazy
from tests.chains import graded, labelled
from tests.clusters import local_cluster

CHUNKS = [{}, {"chain": 1}, {"draw": 37}, {"a_dim_0": 2, "a_dim_1": 3, "chain": 3, "draw": 50}]


def refuse(*args, **kwargs):
    raise AssertionError("computed too early")


@pytest.fixture
def data(rng):
    a = graded(rng, 5, 4, n_draws=120)
    a[..., 1, 1] = 3
    return labelled(a=a, b=graded(rng, n_draws=120)).assign_coords(chain=list("wxyz"))


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize(
    "function",
    [alr.rhat_inf, alr.local_rhat, alr.local_ess, alr.sbc.fractional_ranks],
    ids=lambda function: function.__name__,
)
def test_results_stay_lazy_and_equal_the_eager_ones(data, chunks, function):
    with dask.config.set(scheduler=refuse):
        result = function(data.chunk(chunks))
    assert result["a"].chunks is not None
    xr.testing.assert_identical(result.compute(), function(data))


@pytest.mark.parametrize("chunks", CHUNKS)
def test_the_test_does_not_depend_on_the_chunks(data, chunks):
    with dask.config.set(scheduler=refuse):
        result = alr.rhat_inf_test(data.chunk(chunks))
    (result,) = dask.compute(result)
    for name, expected in vars(alr.rhat_inf_test(data)).items():
        xr.testing.assert_equal(getattr(result, name), expected)


def test_all_fields_of_the_test_come_from_one_pass(data):
    reads = []

    def read(chunk):
        reads.append(chunk.size)
        return chunk

    lazy = data.chunk().map(lambda v: v.copy(data=v.data.map_blocks(read, meta=v.data._meta)))
    dask.compute(alr.rhat_inf_test(lazy))
    assert sum(reads) == data["a"].size + data["b"].size


def test_lazy_and_eager_variables_form_one_family(data):
    found = alr.rhat_inf_test(data.assign(a=data["a"].chunk(a_dim_0=2))).pvalue_adjusted
    xr.testing.assert_equal(found.compute(), alr.rhat_inf_test(data).pvalue_adjusted)


def test_a_store_chunked_by_draw_is_read_in_passes(data, monkeypatch):
    monkeypatch.setattr(lazy, "_TASK_BYTES", 8000)
    monkeypatch.setattr(lazy, "_PASS_BYTES", 16000)
    reads = []

    def read(chunk):
        reads.append(chunk.size)
        return chunk

    chunks = data["a"].chunk(draw=10).data.map_blocks(read, meta=np.empty((0,) * 4))
    result = alr.rhat_inf(data["a"].copy(data=chunks))
    xr.testing.assert_identical(result.compute(), alr.rhat_inf(data["a"]))
    assert sum(reads) == 5 * data["a"].size


def test_whole_fit_functions_accept_lazy_data(data):
    chunked = data.chunk(draw=50, a_dim_0=2)
    pd.testing.assert_frame_equal(alr.diagnose(chunked).flagged, alr.diagnose(data).flagged)
    pd.testing.assert_frame_equal(alr.summary(chunked), alr.summary(data))
    options = {"coords": {"a_dim_0": 0}}
    for function in (alr.mpsrf, alr.multivariate_rhat_inf):
        assert function(chunked, **options) == function(data, **options)


def test_no_threads_are_started_inside_dask(rng, monkeypatch):
    seen, original = set(), rhat.rhat_inf

    def spy(batch, split):
        seen.add((threading.get_ident(), alr.get_num_threads()))
        return original(batch, split=split)

    monkeypatch.setattr(rhat, "rhat_inf", spy)
    result = alr.rhat_inf(labelled(a=graded(rng, 200, n_draws=500)).chunk())
    seen.clear()
    result.compute(scheduler="sync")
    assert seen == {(threading.get_ident(), 1)}


def test_a_distributed_cluster_gives_the_eager_result(data, monkeypatch):
    with local_cluster():
        chunked = data.chunk(draw=50, a_dim_0=2)
        np.testing.assert_array_equal(alr.rhat_inf(chunked)["a"], alr.rhat_inf(data)["a"])
        pd.testing.assert_frame_equal(alr.diagnose(chunked).flagged, alr.diagnose(data).flagged)
        monkeypatch.setattr(lazy, "_TASK_BYTES", 8000)
        monkeypatch.setattr(lazy, "_PASS_BYTES", 16000)
        for by_draw in (data.chunk(draw=10), data.chunk(draw=10).persist()):
            xr.testing.assert_identical(alr.rhat_inf(by_draw).compute(), alr.rhat_inf(data))
