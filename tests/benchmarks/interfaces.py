"""Every public function and plot, through each kind of input, at three sizes."""

import functools

import numpy as np
import xarray as xr
from scipy import stats

import arviz_localrhat as alr
from arviz_localrhat import sbc
from tests.benchmarks.timing import best_time, duration
from tests.chains import as_fit, labelled

# Parameters of 4 × 1000 draws; draws per chain of a pair; simulations of 10 parameters.
SIZES = {"small": (1, 100, 20), "usual": (100, 1000, 200), "10 × usual": (1000, 10_000, 2000)}

PER_PARAMETER = {
    "rhat_inf": alr.rhat_inf,
    "local_rhat": alr.local_rhat,
    "local_rhat(x)": lambda data: alr.local_rhat(data, [-1, 0, 1]),
    "local_ess": alr.local_ess,
    "rhat_inf_test": alr.rhat_inf_test,
    "diagnose": functools.partial(alr.diagnose, progressbar=False),
    "summary": alr.summary,
    "mpsrf": alr.mpsrf,
    "sbc.fractional_ranks": sbc.fractional_ranks,
    "plot_diagnosis": alr.plot_diagnosis,
    "plot_local_rhat": alr.plot_local_rhat,
    "plot_rhat_inf": alr.plot_rhat_inf,
    "plot_chain_ecdf": alr.plot_chain_ecdf,
}
ON_A_PAIR = {
    "multivariate_local_rhat": lambda data: alr.multivariate_local_rhat(data, [0, 0]),
    "multivariate_rhat_inf": alr.multivariate_rhat_inf,
    "multivariate_rhat_inf_test": alr.multivariate_rhat_inf_test,
    "plot_multivariate_rhat": alr.plot_multivariate_rhat,
}
ON_RANKS = {
    "sbc.ecdf": sbc.ecdf,
    "sbc.uniformity_test": sbc.uniformity_test,
    "sbc.coverage": functools.partial(sbc.coverage, width=[0.5, 0.9]),
    "sbc.summary": sbc.summary,
    "sbc.ranks_to_pit": sbc.ranks_to_pit,
    "plot_sbc_ecdf": alr.plot_sbc_ecdf,
    "plot_sbc_hist": alr.plot_sbc_hist,
    "plot_sbc_coverage": alr.plot_sbc_coverage,
}


def forms(draws):
    data = labelled(a=draws)
    return draws, data, as_fit(posterior=data)


def calls_at(rng, n_parameters, n_draws, n_sims):
    """For each name, its calls through an array, a Dataset and a whole fit or study."""
    calls = {}

    def add(functions, inputs, **options):
        for name, function in functions.items():
            calls[name] = [functools.partial(function, data, **options) for data in inputs]

    draws = forms(rng.standard_normal((4, 1000, n_parameters)))
    add(PER_PARAMETER, draws)
    add(ON_A_PAIR, forms(rng.standard_normal((4, n_draws, 2))))
    observed = rng.standard_normal(n_parameters)
    add({"sbc.pit": functools.partial(sbc.pit, observed)}, draws[:2])
    rhat = [alr.rhat_inf(data) for data in draws[:2]]
    add({f.__name__: f for f in (alr.rhat_inf_pvalue, alr.local_rhat_pvalue)}, rhat, n_chains=4)
    add(
        {f.__name__: f for f in (alr.rhat_inf_threshold, alr.local_rhat_threshold)},
        [4],
        ess=4 * n_draws,
    )
    population = functools.partial(alr.population_local_rhat, [stats.norm()] * 4)
    add({"population_local_rhat": population}, [np.linspace(-3, 3, n_draws)])

    truth, fits = rng.standard_normal((n_sims, 10)), rng.standard_normal((n_sims, 4, 100, 10))
    stacked = xr.Dataset({"a": (("sim", "chain", "draw", "a_dim_0"), fits)})
    listed = [forms(fit)[2] for fit in fits]
    add({"sbc.ranks": functools.partial(sbc.ranks, truth)}, [fits, stacked, listed])
    add({f"sbc.{f.__name__}": f for f in (sbc.adjust_gamma, sbc.ecdf_band)}, [n_sims])

    def run(fit):
        return sbc.run(
            lambda rng: ({"a": rng.standard_normal(10)}, None),
            lambda *_: fit,
            n_sims,
            progressbar=False,
        )

    add({"sbc.run": run}, [{"a": fits[0]}, *forms(fits[0])[1:]])
    study = run({"a": fits[0]})
    add(
        ON_RANKS,
        [study["ranks"]["a"].values, study["ranks"].to_dataset(), study],
        max_rank=int(study["ranks"]["max_rank"]),
    )
    for plot in (alr.plot_sbc_recovery, alr.plot_sbc_contraction):
        calls[plot.__name__] = [None, None, functools.partial(plot, study)]
    return calls


def rows():
    rng = np.random.default_rng(2)
    columns = [calls_at(rng, *size) for size in SIZES.values()]
    yield "Array / Dataset / whole fit", *SIZES
    for name in columns[0]:
        cells = [
            [duration(best_time(call, 0.1)) if call else "–" for call in calls[name]]
            for calls in columns
        ]
        yield f"`{name}`", *map(" / ".join, cells)
