"""Draw the pictures of the plot gallery into the current folder."""

import arviz as az
import numpy as np
from scipy import stats

import arviz_localrhat as alr

NAMES = ["mu", "shifted", "right"]


def simulate(rng):
    values = rng.normal(size=3)
    return dict(zip(NAMES, values, strict=True)), rng.normal(values, 3**-0.5)


def fit(y, rng):
    draws = rng.normal(0.75 * y + [0, 0.3, 0], [0.28, 0.5, 0.5], size=(1, 199, 3))
    return dict(zip(NAMES, np.moveaxis(draws, -1, 0), strict=True))


rng = np.random.default_rng(0)
schools = az.load_arviz_data("centered_eight")
a, b = rng.normal(size=(2, 4, 1000))
wide = {"agree": a, "one chain too wide": b * np.c_[[1, 1, 1.4, 1]]}
correlated = {"a": a, "b": np.vstack([0.9 * a[:1] + 0.436 * b[:1], b[1:]])}
warmup, stuck, tail = rng.normal(size=(3, 4, 1000))
warmup[0, :20] += np.linspace(10, 0, 20)
stuck[2, 600:680] = 1.2
tail[1] = stats.truncnorm(-1.64, np.inf).rvs(1000, random_state=rng)
study = alr.sbc.run(simulate, fit, 200, rng=1, progressbar=False)

plots = {
    "diagnosis": alr.plot_diagnosis(schools, n_rows=2),
    "diagnosis_faults": alr.plot_diagnosis({"a": warmup, "b": stuck, "c": tail}),
    "local_rhat": alr.plot_local_rhat(schools, var_names=["mu", "tau"]),
    "local_rhat_tail": alr.plot_local_rhat({"sound": a, "missed tail": tail}),
    "rhat_inf": alr.plot_rhat_inf(schools),
    "chain_ecdf": alr.plot_chain_ecdf(wide),
    "multivariate_rhat": alr.plot_multivariate_rhat(correlated),
    "sbc_ecdf": alr.plot_sbc_ecdf(study),
    "sbc_hist": alr.plot_sbc_hist(study),
    "sbc_coverage": alr.plot_sbc_coverage(study),
    "sbc_recovery": alr.plot_sbc_recovery(study),
    "sbc_contraction": alr.plot_sbc_contraction(study),
}
for name, plot in plots.items():
    plot.savefig(f"{name}.png")
