"""What it costs to hold the same draws in a table or a dict, against one array."""

import functools
import tracemalloc

import numpy as np
import pandas as pd

import arviz_localrhat as alr
from tests.benchmarks.timing import best_time, duration, ratio

SHAPE = (4, 1000, 10_000)


def as_dict(draws):
    return {f"p{i}": draws[..., i].copy() for i in range(draws.shape[-1])}


def as_table(draws):
    chain, draw = np.indices(draws.shape[:2]).reshape(2, -1)
    values = pd.DataFrame(draws.reshape(len(chain), -1)).add_prefix("p")
    return pd.concat([pd.DataFrame({"chain": chain, "draw": draw}), values], axis=1)


def as_chains(draws):
    return [as_dict(chain) for chain in draws]


FORMS = {
    "One array": lambda draws: draws,
    "A dict of scalars": as_dict,
    "A table": as_table,
    "A table with shuffled rows": lambda draws: as_table(draws).sample(frac=1, random_state=0),
    "A list with a dict for each chain": as_chains,
}


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def rows(shape=SHAPE):
    draws = np.random.default_rng(0).standard_normal(shape)
    title = f"`diagnose` of {shape[0]} × {shape[1]:,} draws of {shape[2]:,} parameters"
    yield title, "Time", "Against one array", "Peak extra memory", "In copies of the draws"
    times = []
    for name, convert in FORMS.items():
        work = functools.partial(alr.diagnose, convert(draws), progressbar=False)
        times.append(best_time(work))
        peak = peak_bytes(work)
        memory = f"{peak / 1e6:,.0f} MB", f"{peak / draws.nbytes:.2f}"
        yield name, duration(times[-1]), ratio(times[-1] / times[0]), *memory
