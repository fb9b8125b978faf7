"""Benchmarks and studies that run real samplers: PyMC beside simuk, and NumPyro."""

import logging
import time

import arviz as az
import numpy as np

import arviz_localrhat as alr
from tests.benchmarks.study import HEADER, percent
from tests.benchmarks.timing import duration, ratio
from tests.examples import load_example


def runner_rows(n_sims=30):
    import simuk

    example = load_example("sbc_pymc")
    logging.disable(logging.CRITICAL)

    def theirs(count):
        settings = dict(example.SETTINGS)
        options = {"num_simulations": count, "sample_kwargs": settings, "progress_bar": False}
        simuk.SBC(example.build_model(), seed=1, **options).run_simulations()

    seconds = []
    for run in (lambda count: example.study(1.0, count), theirs):
        run(2)
        start = time.perf_counter()
        run(n_sims)
        seconds.append((time.perf_counter() - start) / n_sims)
    yield "The PyMC example, per simulation", "simuk", "Speed-up"
    yield *map(duration, seconds), ratio(seconds[1] / seconds[0])


def real_fit_rows(n_runs=100):
    models = load_example("paper_models")
    yield "NUTS, 4 × 1000, any parameter", *HEADER
    for name, model in models.UNIVARIATE.items():
        flags = []
        for fit in models.replicate(model, n_runs):
            test = alr.rhat_inf_test(fit)
            flags.append(
                [
                    max(rhat.max() for rhat in az.rhat(fit).values()) > 1.01,
                    max(rhat.max() for rhat in test.statistic.values()) > alr.rhat_inf_threshold(4),
                    min(pvalue.min() for pvalue in test.pvalue_adjusted.values()) <= 0.05,
                    not alr.diagnose(fit).ok,
                ]
            )
        yield name, *map(percent, np.transpose(flags))
