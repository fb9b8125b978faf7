"""`summary` beside ArviZ's and NumPyro's, each with its display."""

import contextlib
import functools
import importlib.util
import io
import json
import subprocess
import sys

import arviz as az
import numpy as np

import arviz_localrhat as alr
from tests.benchmarks.memory import measure
from tests.benchmarks.targets import compare
from tests.chains import as_fit, autoregressive, labelled, metropolis


def shown(summary, fit):
    return repr(summary(fit))


def in_notebook(summary, fit):
    table = summary(fit)
    return repr(table), table._repr_html_()


def numpyro_table(arrays):
    from numpyro.diagnostics import print_summary

    with contextlib.redirect_stdout(io.StringIO()):
        print_summary(arrays)


def fits(rng):
    def draws(*shape, rho=0.3):
        return autoregressive(rng, (4, 1000, *shape), rho).copy()

    yield "1,000 parameters", labelled(a=draws(1000))
    yield "10 parameters", labelled(a=draws(10))
    yield "300 scalar variables", labelled(**{f"v{i}": draws() for i in range(300)})
    yield "1,000 parameters, Metropolis", labelled(a=metropolis(rng, (4, 1000, 1000)))
    yield "1,000 parameters, AR(0.99)", labelled(a=draws(1000, rho=0.99))


def rows():
    yield "`summary` and its `repr`", "Time", "Peer", "Peer's time", "Speed-up"
    for number, (name, data) in enumerate(fits(np.random.default_rng(1))):
        fit = as_fit(posterior=data)
        ours, peer = (functools.partial(shown, module.summary, fit) for module in (alr, az))
        yield compare(name, ours, "`az.summary`", peer)
        if number > 0:
            continue
        pair = [functools.partial(in_notebook, module.summary, fit) for module in (alr, az)]
        yield compare("the same with a notebook's HTML", pair[0], "`az.summary`", pair[1])
        if importlib.util.find_spec("numpyro"):
            from numpyro.diagnostics import summary

            arrays = {"a": data["a"].values}
            yield compare(name, ours, "NumPyro's `summary`", functools.partial(summary, arrays))
            printed = functools.partial(numpyro_table, arrays)
            yield compare(name, ours, "NumPyro's `print_summary`", printed)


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
