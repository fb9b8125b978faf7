"""What a new process pays: the import, and compiling or loading the kernels."""

import json
import os
import subprocess
import sys
import tempfile

from tests.benchmarks.timing import duration

SCRIPT = """
import json, time
import arviz, numpy
draws = numpy.random.default_rng(0).normal(size=(4, 1000, 10))
clock = [time.perf_counter()]
import arviz_localrhat as alr
clock.append(time.perf_counter())
for function in (alr.rhat_inf, alr.diagnose):
    function(draws, **({"progressbar": False} if function is alr.diagnose else {}))
    clock.append(time.perf_counter())
print(json.dumps(numpy.diff(clock).tolist()))
"""


def rows():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-c", SCRIPT]
        runs = [json.loads(subprocess.check_output(command, env=environment)) for _ in range(2)]
    yield "Step", "First process after installing", "Later processes"
    steps = ["Import, beyond ArviZ's", "First `rhat_inf`", "Then the first `diagnose`"]
    for step, *seconds in zip(steps, *runs, strict=True):
        yield step, *map(duration, seconds)
