"""The summary table, the verdict and the local R-hat plot of ArviZ's centered eight schools."""

import arviz as az

import arviz_localrhat as alr

fit = az.load_arviz_data("centered_eight")
print(alr.summary(fit).to_string(), alr.diagnose(fit), sep="\n\n")
alr.plot_local_rhat(fit, var_names=["mu", "tau"], backend="matplotlib").savefig("local_rhat.png")
print("\nSaved the plot as local_rhat.png")
