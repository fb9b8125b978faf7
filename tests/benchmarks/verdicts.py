"""Seeded studies of `diagnose` at its default settings, beside `az.diagnose`."""

import arviz as az
import numpy as np

import arviz_localrhat as alr
from tests.benchmarks.study import percent, runs_of
from tests.chains import as_fit, labelled
from tests.examples import load_example
from tests.faults import FAULTS, SOUND, faulty_run


def is_flagged(draws):
    return not alr.diagnose(labelled(a=draws), progressbar=False).ok


def arviz_flags(draws):
    return az.diagnose(as_fit(posterior=labelled(a=draws)), show_diagnostics=False)


def power_rows(n_runs=400):
    rng = np.random.default_rng(11)
    yield (
        "Fault in 1 of 100 parameters",
        "`az.diagnose`",
        "`diagnose`",
        "Varied: `az.diagnose`",
        "Varied: `diagnose`",
    )
    for name in FAULTS:
        cells = []
        for options in ({"n_draws": 1000, "factor": 1}, {}):
            theirs, ours = [], []
            for _ in range(n_runs):
                draws, row = faulty_run(rng, name, **options)
                theirs.append(arviz_flags(draws[..., row]))
                ours.append(f"x[{row}]" in alr.diagnose(draws, progressbar=False).flagged.index)
            cells += [percent(theirs), percent(ours)]
        yield name, *cells


def parameter_count_rows(n_runs=(2000, 1000, 500, 200)):
    rng = np.random.default_rng(12)
    sizes = (1, 10, 100, 1000)
    yield "Converged, 4 × 1000", *(f"{size:,} parameter{'s' * (size > 1)}" for size in sizes)
    for name, sample in SOUND.items():
        runs = (runs_of(sample, rng, (4, 1000), *plan) for plan in zip(sizes, n_runs, strict=True))
        yield name, *(percent([*map(is_flagged, some)], 1) for some in runs)


def chain_count_rows(n_runs=500):
    rng = np.random.default_rng(13)
    shapes = [(2, 2000), (16, 250), (64, 100), (256, 30), (2048, 16)]
    yield "Converged, 10 parameters", *(f"{m:,} × {n}" for m, n in shapes)
    for name, sample in SOUND.items():
        cells = []
        for shape in shapes:
            runs = runs_of(sample, rng, shape, 10, n_runs)
            reports = [alr.diagnose(labelled(a=run), progressbar=False) for run in runs]
            is_short = np.mean(["[short_chains]" in str(report) for report in reports]) > 0.5
            cells.append("too short" if is_short else percent([not r.ok for r in reports], 1))
        yield name, *cells
    nested = []
    for n_chains, n_draws in shapes[2:]:
        ids = np.arange(n_chains) % 8
        runs = runs_of(SOUND["AR(0.8)"], rng, (n_chains, n_draws), 10, n_runs)
        reports = (alr.diagnose(run, superchain_ids=ids, progressbar=False) for run in runs)
        nested.append(percent([not report.ok for report in reports], 1))
    yield "AR(0.8), in 8 superchains", "", "", *nested


def real_fit_rows(n_runs=100):
    models = load_example("paper_models")
    yield "NUTS, 4 × 1000", "rank R-hat > 1.01", "`az.diagnose`", "block test", "`diagnose`"
    for name, model in models.UNIVARIATE.items():
        flags = [
            (
                max(rhat.max() for rhat in az.rhat(fit).values()) > 1.01,
                az.diagnose(as_fit(posterior=fit), show_diagnostics=False),
                min(p.min() for p in alr.rhat_inf_test(fit).pvalue_adjusted.values()) <= 0.05,
                not alr.diagnose(fit).ok,
            )
            for fit in models.replicate(model, n_runs)
        ]
        yield name, *map(percent, np.transpose(flags))
