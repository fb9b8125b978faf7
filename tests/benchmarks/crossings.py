"""Seeded study of the limits that the plots draw: the share of runs in which a panel crosses."""

import numpy as np

from arviz_localrhat._data.fit import read_fit
from arviz_localrhat.convergence.closeup import Closeup
from arviz_localrhat.convergence.diagnose import examine
from tests.chains import CONVERGED, labelled
from tests.faults import faulty_run

HEADER = ("Runs", "Crosses the threshold", "Leaves the band")
#: The kind of draws; chains, draws and parameters; runs.
SOUND = [
    *((kind, (4, 1000, 10), 300) for kind in ("independent", "AR(0.8)", "Metropolis", "Poisson")),
    ("AR(0.8)", (2, 1000, 10), 300),
    ("AR(0.8)", (4, 1000, 500), 100),
    ("AR(0.8)", (32, 200, 10), 300),
    ("Metropolis", (32, 200, 10), 300),
    ("independent", (1024, 16, 10), 100),
    ("AR(0.8)", (1024, 100, 10), 100),
    ("Metropolis", (1024, 100, 10), 100),
]


def crossings(draws, rows=None):
    """Whether a curve of `rows`, or of the worst dozen, crosses its threshold; and its band."""
    examination = examine(read_fit(labelled(x=draws)), progressbar=False)
    crosses = leaves = False
    for row in examination.worst_first[:12] if rows is None else rows:
        closeup = Closeup(examination, row, draws[..., row])
        _, quantiles, rhat = closeup.curve
        crosses |= (rhat > closeup.threshold(quantiles)).any()
        leaves |= closeup.ecdfs(closeup.level, None, np.random.default_rng(0)).is_outside.any()
    return crosses, leaves


def _cells(results):
    return len(results), *(f"{share:.1%}" for share in np.mean(results, axis=0))


def rows():
    yield ("Draws", "Chains × draws × parameters", *HEADER)
    rng = np.random.default_rng(13)
    for kind, shape, n_runs in SOUND:
        results = [crossings(CONVERGED[kind](rng, shape)) for _ in range(n_runs)]
        yield (f"Converged: {kind}", " × ".join(f"{n:,}" for n in shape), *_cells(results))
    fault = "One chain misses a 5% tail"
    for n_parameters, n_runs in ((10, 300), (100, 200), (500, 100)):
        runs = (faulty_run(rng, fault, n_parameters, 1000) for _ in range(n_runs))
        results = [crossings(draws, [row]) for draws, row in runs]
        yield (fault, f"4 × 1,000 × {n_parameters}", *_cells(results))
