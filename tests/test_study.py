"""Small versions of the studies in the benchmarks."""

import numpy as np
import pytest

import arviz_localrhat as alr
from tests.benchmarks import study
from tests.chains import labelled


def shares(rng, sample, shape, n_runs=100):
    names = ("rank", "threshold", "test", "diagnose")
    runs = sample(rng, (*shape, n_runs))
    verdicts = [not alr.diagnose(run).ok for run in np.moveaxis(runs, -1, 0)]
    flags = (*study.flags_of(labelled(a=runs)), verdicts)
    return {name: np.mean(np.asarray(values)) for name, values in zip(names, flags, strict=True)}


@pytest.mark.parametrize("name", study.EXAMPLES)
def test_the_papers_examples(rng, name):
    sample, shapes = study.EXAMPLES[name]
    own, long = shares(rng, sample, shapes[-1]), shares(rng, sample, (4, 1000))
    if "converged" in name:
        assert max(own["threshold"], own["test"], long["test"], long["diagnose"]) <= 0.11
    else:
        assert own["test"] >= 0.7
        assert long["test"] >= 0.97


@pytest.mark.parametrize(
    "name", ["One chain misses the lowest 5%", "One chain 25% too wide, AR(0.3)"]
)
def test_faults_that_only_the_block_test_finds(rng, name):
    found = shares(rng, study.LONG_RUNS[name], (4, 1000))
    assert max(found["rank"], found["threshold"]) < 0.3
    assert min(found["test"], found["diagnose"]) > 0.9


@pytest.mark.parametrize("name", ["One chain stuck for 100 draws", "All chains drift by 1 sd"])
def test_faults_that_only_the_whole_verdict_finds(rng, name):
    found = shares(rng, study.LONG_RUNS[name], (4, 1000))
    assert found["test"] < 0.2
    assert found["diagnose"] > 0.95
