"""`summary` of many parameters, with its display."""

import json
import subprocess
import sys

import numpy as np

import arviz_localrhat as alr
from tests.benchmarks.memory import measure
from tests.chains import labelled


def shown(summary, fit):
    return repr(summary(fit))


def at_scale(size, lazy):
    """Return the seconds and the extra megabytes of one summary and its `repr`."""
    if lazy:
        import dask.array

        rng, options = dask.array.random.default_rng(0), {"chunks": (4, 1000, 500)}
    else:
        rng, options = np.random.default_rng(0), {}
    data = labelled(a=rng.standard_normal((4, 1000, size), **options))
    shown(alr.summary, data.isel(a_dim_0=slice(7)))
    return measure(lambda: shown(alr.summary, data))[1:]


def scale_rows():
    yield "`summary` and its `repr`", "Time", "Extra memory"
    for size, lazy in [(5_000, False), (50_000, False), (50_000, True)]:
        command = [sys.executable, "-m", __spec__.name, json.dumps([size, lazy])]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        seconds, megabytes = json.loads(output)
        source = ", drawn by dask during the call" if lazy else ""
        yield f"{size:,} parameters{source}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"


if __name__ == "__main__":
    print(json.dumps(at_scale(*json.loads(sys.argv[1]))))
