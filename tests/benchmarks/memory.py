"""Peak memory, each figure measured in a process of its own."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import xarray as xr

import arviz_localrhat as alr
from tests.chains import labelled
from tests.clusters import local_cluster

STORE_SHAPE = (4, 1000, 131_072)
STORE_CHUNKS = {
    "by parameter": (4, 1000, 1024),
    "in tiles": (1, 250, 8192),
    "by draw": (1, 25, 131_072),
}


def measure(work):
    """Return the result, the seconds, and the megabytes beyond what was in use before."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]

    def in_use():
        return sum(process.memory_info().rss for process in processes)

    before = peak = in_use()
    done = threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.01):
            peak = max(peak, in_use())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        result = work()
    finally:
        done.set()
        watcher.join()
    return result, time.perf_counter() - start, (peak - before) / 1e6


def call(name, data):
    result = getattr(alr, name)(data, **({"progressbar": False} if name == "diagnose" else {}))
    return result.compute() if isinstance(result, xr.Dataset) else result


def in_memory(name, *shape):
    data = labelled(a=np.random.default_rng(0).standard_normal(shape))
    call(name, data.isel(a_dim_0=slice(7), draw=slice(300)))
    return measure(lambda: call(name, data))[1:]


def from_store(name, path, scheduler):
    def fingerprint(result):
        return result["a"].values if name == "rhat_inf" else result.flagged.to_csv()

    data = xr.open_zarr(path, consolidated=False)
    sample = labelled(a=np.random.default_rng(0).standard_normal((4, 300, 7))).chunk()
    if scheduler == "distributed":
        client = local_cluster(2, 1)
        client.run(lambda: call(name, sample.compute(scheduler="sync")) is None)
    call(name, sample)
    result, seconds, megabytes = measure(lambda: call(name, data))
    if scheduler == "distributed":
        client.close()
    np.testing.assert_array_equal(fingerprint(result), fingerprint(call(name, data.compute())))
    return seconds, megabytes


def write_store(path, chunks):
    import dask.array

    draws = dask.array.random.default_rng(0).standard_normal(STORE_SHAPE, chunks=chunks)
    shifted = (np.arange(4)[:, None, None] == 1) & (np.arange(STORE_SHAPE[2]) % 10_000 == 0)
    data = xr.Dataset({"a": (("chain", "draw", "a_dim_0"), draws + shifted)})
    data.to_zarr(path, consolidated=False, encoding={"a": {"compressors": None}})


def apart(*arguments):
    command = [sys.executable, "-m", __spec__.name, json.dumps(arguments)]
    seconds, megabytes = json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    )
    return f"{seconds:.1f} s", f"{megabytes:.0f} MB"


def rows():
    yield "Work", "Time", "Extra memory"
    for name in ("rhat_inf", "rhat_inf_test", "local_ess", "diagnose"):
        yield f"`{name}`, 50,000 parameters (1.6 GB)", *apart("in_memory", name, 4, 1000, 50_000)
    for name in ("multivariate_rhat_inf", "multivariate_rhat_inf_test"):
        yield f"`{name}`, 4 × 10,000, d = 6", *apart("in_memory", name, 4, 10_000, 6)


def store_rows():
    yield "4.2 GB Zarr store, chunked", "Function", "Scheduler", "Time", "Extra memory"
    for layout, chunks in STORE_CHUNKS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "fit.zarr")
            write_store(path, chunks)
            for name in ("rhat_inf", "diagnose"):
                for scheduler in ("threads", "distributed"):
                    figures = apart("from_store", name, path, scheduler)
                    yield f"{layout} {chunks}", f"`{name}`", scheduler, *figures


if __name__ == "__main__":
    function, *arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[function](*arguments)))
