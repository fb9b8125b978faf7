"""Each function beside the fastest peer, in one process, through the labelled interface."""

import functools

import arviz as az
import numpy as np
from arviz_stats.ecdf_utils import ecdf_pit

import arviz_localrhat as alr
from arviz_localrhat._core.bands import count_law
from arviz_localrhat._core.null_law import _simulate, null_sample
from tests import definitions
from tests.benchmarks.timing import best_time, duration, ratio
from tests.chains import autoregressive, labelled, metropolis


def compare(work, ours, peer_name, peer):
    # In turns, so that a slow spell of the machine hits both.
    mine, theirs = best_time(ours), best_time(peer, warm=False)
    for _ in range(3 if theirs < 1 else 1 if theirs < 5 else 0):
        mine = min(mine, best_time(ours, 0.3, warm=False))
        theirs = min(theirs, best_time(peer, 0.3, warm=False))
    return work, duration(mine), peer_name, duration(theirs), ratio(theirs / mine)


def alone(work, ours, per=1):
    return work, duration(best_time(ours) / per), "", "", ""


def uncached(function, *arguments, **options):
    for cached in (count_law, null_sample, _simulate):
        cached.cache_clear()
    return function(*arguments, **options)


def shapes(rng):
    normal = rng.standard_normal
    yield "4,000 parameters", labelled(a=normal((4, 1000, 4000)))
    yield "one parameter", labelled(a=normal((4, 1000)))
    yield "500 scalar variables", labelled(**{f"v{i}": normal((4, 1000)) for i in range(500)})
    yield "one parameter, 4 × 10⁶ draws", labelled(a=normal((4, 10**6)))
    yield "8 chains, 500 parameters", labelled(a=normal((8, 1000, 500)))
    yield "256 chains, 10 parameters", labelled(a=normal((256, 1000, 10)))
    yield "Poisson, 1,000 parameters", labelled(a=rng.poisson(3, (4, 1000, 1000)))
    yield "Metropolis, 1,000 parameters", labelled(a=metropolis(rng, (4, 1000, 1000)))
    yield "offset 10¹², 1,000 parameters", labelled(a=1e12 + normal((4, 1000, 1000)))
    yield "float32, 1,000 parameters", labelled(a=normal((4, 1000, 1000), np.float32))


def convergence_rows(rng):
    az.rhat(labelled(a=rng.random((4, 99))))
    for name, data in shapes(rng):
        theirs = best_time(functools.partial(az.rhat, data), warm=False)
        for function in (alr.rhat_inf, alr.rhat_inf_test):
            mine = best_time(functools.partial(function, data))
            work = f"`{function.__name__}`, {name}"
            yield work, duration(mine), "`az.rhat`", duration(theirs), ratio(theirs / mine)

    for size in (1000, 10):
        data = labelled(a=autoregressive(rng, (4, 1000, size), 0.3).copy())
        yield compare(
            f"`local_ess`, 19 quantiles, {size:,} parameters",
            lambda data=data: alr.local_ess(data),
            "`az.ess` 19 times",
            lambda data=data: [az.ess(data, method="quantile", prob=q / 20) for q in range(1, 20)],
        )

    data = labelled(a=rng.standard_normal((4, 1000, 6)))
    yield compare(
        "`multivariate_rhat_inf`, d = 6",
        lambda: alr.multivariate_rhat_inf(data),
        "the definition in NumPy",
        lambda: definitions.multivariate_rhat_inf(data["a"].values),
    )
    yield alone("`multivariate_rhat_inf_test`, d = 6", lambda: alr.multivariate_rhat_inf_test(data))
    yield alone("`rhat_inf_threshold`, uncached", lambda: uncached(alr.rhat_inf_threshold, 4))
    yield alone("the same for ess = 10⁹", lambda: uncached(alr.rhat_inf_threshold, 4, ess=1e9))


def sbc_rows(rng):
    yield compare(
        "`ecdf_band`, uncached, n = 1,000",
        lambda: uncached(alr.sbc.ecdf_band, 1000, n_points=100),
        "`ecdf_pit`, 1,000 simulations",
        lambda: ecdf_pit(rng.random(1000), 0.95, 1000),
    )
    yield alone("the same for n = 100,000", lambda: uncached(alr.sbc.ecdf_band, 100_000))
    yield alone(
        "`adjust_gamma`, uncached, 4 × 250", lambda: uncached(alr.sbc.adjust_gamma, 250, n_chains=4)
    )
    truth, draws = rng.standard_normal((1000, 100)), rng.standard_normal((1000, 1000, 100))

    def analysis():
        ranks = alr.sbc.ranks({"a": truth}, {"a": draws}, thin=1)
        return uncached(alr.sbc.uniformity_test, ranks), alr.sbc.coverage(ranks, [0.5, 0.9])

    def count():
        return (draws < truth[:, None]).sum(axis=1)

    size = "1,000 sims × 1,000 draws × 100 parameters"
    yield compare(f"`ranks(thin=1)`, test and coverage, {size}", analysis, "NumPy's count", count)
    yield compare(
        "`ranks` with default thinning, same size",
        lambda: alr.sbc.ranks(truth, draws),
        "NumPy's count",
        count,
    )


def rows():
    rng = np.random.default_rng(1)
    yield "Work", "Time", "Peer", "Peer's time", "Speed-up"
    yield from convergence_rows(rng)
    yield from sbc_rows(rng)
