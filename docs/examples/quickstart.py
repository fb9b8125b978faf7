"""The verdict, the summary table and the diagnosis plot of ArviZ's centered eight schools."""

import arviz as az

import arviz_localrhat as alr

fit = az.load_arviz_data("centered_eight")
print(alr.summary(fit).to_string(), alr.diagnose(fit), sep="\n\n")
alr.plot_diagnosis(fit, backend="matplotlib").savefig("diagnosis.png")
print("\nSaved the plot as diagnosis.png")
