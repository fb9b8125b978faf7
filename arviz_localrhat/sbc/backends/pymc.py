"""SBC of a PyMC model."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._data.draws import FitLike
from .calibration import Calibration
from .posterior import count_draws, read_posterior
from .simulation import SimulatorFunction
from .workers import Recipe

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


def from_pymc(
    model: "pm.Model",
    *,
    simulator: "pm.Model | SimulatorFunction | None" = None,
    posterior: FitLike | None = None,
    var_names: str | Sequence[str] | None = None,
    **sample_options: Any,
) -> Calibration:
    """Prepare a PyMC model for simulation-based calibration.

    The model draws its own truths and data, and is fitted as by ``pm.sample(**sample_options)``,
    but compiled only once. The joint log-likelihood is ranked too, as ``log_lik``.

    Parameters
    ----------
    model : pymc.Model
        With its observed data, as plain arrays or ``pm.Data``. It is copied, never modified.
    simulator : pymc.Model or callable, optional
        Makes the truths and data in the model's place, matched by name: a second model, or
        ``simulator(rng)``, which returns ``(truth, data)`` as two dicts.
    posterior : fit, optional
        A fit of `model` to its real data, for posterior SBC: the truths are its draws, and each
        refit sees the real data and a replicate.
    var_names : str or list of str, optional
        What to rank beside ``log_lik``; ``"~name"`` leaves one out. By default the free variables,
        and the Deterministics but for large ones with a value per observation.
    **sample_options
        For ``pm.sample``. With ``method="advi"`` or ``"fullrank_advi"``, they are for ``pm.fit``,
        and ``draws`` is the number to take from the approximation.

    Returns
    -------
    Calibration
        With the methods ``run``, ``replay``, ``simulate`` and ``fit``.

    Raises
    ------
    ValueError
        If the model cannot be simulated as it is fitted. The message names the variable.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     mu = pm.Normal("mu")
    ...     y = pm.Normal("y", mu, observed=[0.3, 1.2, 0.8])
    >>> study = alr.sbc.from_pymc(model, draws=200, tune=200, chains=2).run(10, rng=1)
    >>> list(alr.sbc.summary(study).index)
    ['mu', 'log_lik']
    """
    from ._pymc.model import check_fitted_to, check_is_model

    check_is_model("model", model)
    draws = None
    if posterior is not None:
        check_fitted_to(model, posterior)
        draws = read_posterior(posterior, [rv.name for rv in model.free_RVs])
    return calibration_of(model, simulator, draws, var_names, sample_options)


def calibration_of(
    model: "pm.Model",
    simulator: "pm.Model | SimulatorFunction | None",
    posterior: "xr.Dataset | None",
    var_names: str | Sequence[str] | None,
    options: dict[str, Any],
    hidden: Sequence[str] = (),
) -> Calibration:
    """Return the calibration of a model, given the draws of its free variables if any.

    The variables in `hidden` are ranked only if `var_names` asks for them.
    """
    from ._pymc.backend import PyMCBackend
    from ._pymc.options import portable_options, uses_jax

    options = portable_options(options)
    build = functools.partial(PyMCBackend, model, simulator, posterior, var_names, hidden, options)
    recipe = Recipe.of(build, survives_fork=not uses_jax(options))
    return Calibration(recipe, count_draws(posterior))
