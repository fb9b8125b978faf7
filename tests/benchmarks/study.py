"""Seeded studies of the permutation tests. Each cell is the share of runs flagged at 5%."""

import arviz as az
import numpy as np
from scipy import signal, stats

import arviz_localrhat as alr
from tests.chains import (
    CONVERGED,
    autoregressive,
    labelled,
    one_correlated_chain,
    wishart_correlation,
    without_lowest,
)

HEADER = ("rank R-hat > 1.01", "paper's threshold", "block test")


def last_differs(usual, last):
    def sample(rng, shape):
        draws = usual.rvs(shape, random_state=rng)
        draws[-1] = last.rvs(shape[1:], random_state=rng)
        return draws

    return sample


def altered(rho, change):
    def sample(rng, shape):
        draws = autoregressive(rng, shape, rho)
        draws[-1] = change(draws[-1])
        return draws

    return sample


def drifting(*rises):
    def sample(rng, shape):
        trends = np.outer(rises, np.linspace(-0.5, 0.5, shape[1]))
        return rng.standard_normal(shape) + trends[..., None]

    return sample


def started_at_zero(rng, shape):
    noise = rng.standard_normal(shape)
    noise[-1] *= 2
    return signal.lfilter([1], [1, -0.5], noise, axis=1)


def stuck_for_a_while(chain):
    chain[400:500] = -1.5
    return chain


UNIFORM, PARETO = stats.uniform(-1, 2), stats.pareto(0.8)
#: The univariate examples of Moins et al., with the sizes at which they ran them.
EXAMPLES = {
    "All uniform (converged)": (last_differs(UNIFORM, UNIFORM), [(2, 200), (4, 100), (8, 50)]),
    "All Pareto (converged)": (last_differs(PARETO, PARETO), [(2, 200), (4, 100), (8, 50)]),
    "One uniform is wider": (last_differs(stats.uniform(-0.75, 1.5), UNIFORM), [(4, 200)]),
    "One Pareto is shifted": (last_differs(PARETO, stats.pareto(0.8, scale=1.5)), [(4, 200)]),
    "Laplace among uniforms": (
        last_differs(stats.uniform(-0.5, 1), stats.laplace(0, 0.25)),
        [(2, 200)],
    ),
    "Uniform among normals": (
        last_differs(stats.norm(0, np.sqrt(np.pi / 8)), UNIFORM),
        [(2, 200), (2, 400)],
    ),
    "Uniform among exponentials": (
        last_differs(stats.expon(), stats.uniform(1 - np.log(4), np.log(16))),
        [(4, 200)],
    ),
    "AR(0.5), one twice as wide": (started_at_zero, [(4, 100)]),
}
LONG_RUNS = {f"Converged: {name}": sample for name, sample in CONVERGED.items()} | {
    "Converged: AR(0.95)": lambda rng, shape: autoregressive(rng, shape, 0.95),
    "One chain misses the lowest 5%": altered(0, without_lowest),
    "One chain 25% too wide, AR(0.3)": altered(0.3, lambda chain: 1.25 * chain),
    "One chain shifted by 0.3 sd, AR(0.3)": altered(0.3, lambda chain: chain + 0.3),
    "One chain stuck for 100 draws": altered(0, stuck_for_a_while),
    "All chains drift by 1 sd": drifting(1, 1, 1, 1),
    "One chain drifts by 1.4 sd": drifting(0, 0, 0, 1.4),
    "Two chains drift up by 0.6 sd, and two down": drifting(0.6, 0.6, -0.6, -0.6),
}


def percent(flags, decimals=0):
    return f"{np.mean(flags):.{decimals}%}"


def flags_of(data):
    """Each method's verdict on each run, which lie along the last dim."""
    test = alr.rhat_inf_test(data)
    return (
        az.rhat(data)["a"] > 1.01,
        test.statistic["a"] > alr.rhat_inf_threshold(data.sizes["chain"]),
        test.pvalue["a"] <= 0.05,
    )


def example_rows(n_runs=1000):
    rng = np.random.default_rng(3)
    yield "Example", "Size", *HEADER
    for name, (sample, shapes) in EXAMPLES.items():
        for shape in [*shapes, (4, 1000)]:
            flags = flags_of(labelled(a=sample(rng, (*shape, n_runs))))
            yield name, "{} × {}".format(*shape), *map(percent, flags)


def long_run_rows(n_runs=2000):
    rng = np.random.default_rng(4)
    yield "4 × 1000 draws", *HEADER
    for name, sample in LONG_RUNS.items():
        yield name, *map(percent, flags_of(labelled(a=sample(rng, (4, 1000, n_runs)))))


def runs_of(sample, rng, shape, n_parameters, n_runs):
    """Draw a pool of runs at a time, because short simulations are slow in Python."""
    for _ in range(n_runs * n_parameters // 1000):
        yield from np.split(sample(rng, (*shape, 1000)), 1000 // n_parameters, axis=-1)


def family_rows(n_runs=(4000, 2000, 1000, 1000)):
    rng = np.random.default_rng(6)
    sizes = (1, 10, 100, 1000)
    yield "Family-wise, 4 × 997 draws", *(f"{size:,} parameter{'s' * (size > 1)}" for size in sizes)
    for name, sample in CONVERGED.items():
        cells = []
        for size, count in zip(sizes, n_runs, strict=True):
            runs = runs_of(sample, rng, (4, 997), size, count)
            tests = (alr.rhat_inf_test(run, n_permutations=99, rng=rng) for run in runs)
            cells.append(percent([test.pvalue_adjusted.min() <= 0.05 for test in tests], 1))
        yield name, *cells


def chain_count_rows(n_runs=4000):
    rng = np.random.default_rng(7)
    yield "Per parameter", *CONVERGED
    for shape in [
        (2, 200),
        (2, 1000),
        (4, 100),
        (8, 500),
        (16, 250),
        (32, 203),
        (64, 100),
        (256, 30),
    ]:
        tests = (
            alr.rhat_inf_test(labelled(a=sample(rng, (*shape, n_runs))))
            for sample in CONVERGED.values()
        )
        yield (
            "{} × {}".format(*shape),
            *(level_of(test.pvalue["a"].values) for test in tests),
        )


def level_of(pvalues):
    given = pvalues[~np.isnan(pvalues)]
    return percent(given <= 0.05, 1) if 2 * len(given) > len(pvalues) else "NaN"


def correlation_rows(n_runs=500):
    rng = np.random.default_rng(8)
    yield (
        "Correlation of one chain",
        "Rejected, 2 × 200",
        "Median `mpsrf`",
        "Population R∞",
        "Mean R̂∞, 2 × 500",
        "Mean R̂∞, 2 × 5000",
    )
    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 61)] * 2), axis=-1)
    for rho in (-0.99, -0.9, -0.7, -0.5, -0.2, 0, 0.2, 0.5, 0.7, 0.9, 0.99):
        matrix = [[1, rho], [rho, 1]]
        runs = [one_correlated_chain(rng, 2, 200, matrix) for _ in range(n_runs)]
        dists = [stats.multivariate_normal(cov=cov) for cov in (np.eye(2), matrix)]
        estimates = [
            np.mean(
                [
                    alr.multivariate_rhat_inf(
                        one_correlated_chain(rng, 2, n, matrix), direction="<="
                    )
                    for _ in range(50)
                ]
            )
            for n in (500, 5000)
        ]
        values = [
            np.median([*map(alr.mpsrf, runs)]),
            alr.population_local_rhat(dists, grid).max(),
            *estimates,
        ]
        rejected = [alr.multivariate_rhat_inf_test(run).pvalue <= 0.05 for run in runs]
        yield rho, percent(rejected), *(f"{value:.3f}" for value in values)


def wishart_rows(n_runs=1000):
    rng = np.random.default_rng(9)
    yield (
        "d",
        "One direction",
        "All directions",
        "Converged",
        "Converged, AR(0.5)",
        "95% point of R̂∞, converged",
    )

    def tests(runs, **options):
        return [alr.multivariate_rhat_inf_test(run, **options) for run in runs]

    for d in range(2, 7):
        runs = [
            one_correlated_chain(rng, 4, 100, wishart_correlation(rng, d)) for _ in range(n_runs)
        ]
        null = [
            tests(autoregressive(rng, (4, 100, d), rho) for _ in range(n_runs)) for rho in (0, 0.5)
        ]
        groups = [tests(runs, direction="<="), tests(runs), *null]
        point = np.quantile([test.statistic for test in null[0]], 0.95)
        yield (
            d,
            *(percent([test.pvalue <= 0.05 for test in group], 1) for group in groups),
            f"{point:.3f}",
        )
