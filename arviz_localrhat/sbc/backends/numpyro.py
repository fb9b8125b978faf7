"""SBC of a NumPyro model."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._data.draws import FitLike
from .calibration import Calibration
from .posterior import count_draws, read_posterior
from .simulation import check_no_seed
from .workers import Recipe


def from_numpyro(
    model: Callable[..., Any],
    *,
    model_args: Sequence[Any] = (),
    model_kwargs: Mapping[str, Any] | None = None,
    simulator: Callable[..., Any] | None = None,
    posterior: FitLike | None = None,
    var_names: str | Sequence[str] | None = None,
    **mcmc_options: Any,
) -> Calibration:
    """Prepare a NumPyro model for simulation-based calibration.

    The model draws its own truths and data, and is fitted as by ``MCMC(NUTS(model)).run``, but
    compiled only once. The joint log-likelihood is ranked too, as ``log_lik``.

    Parameters
    ----------
    model : callable
        The model function.
    model_args, model_kwargs : optional
        The arguments of a real fit, its observations included. They stay as they are: only the
        values of the observed sites are simulated.
    simulator : callable, optional
        A second model function, which gets the same arguments. Its sites give the truths and the
        data, matched by name.
    posterior : fit, optional
        A fit of `model` to its real data, for posterior SBC: the truths are its draws, and each
        refit sees the real data and a replicate.
    var_names : str or list of str, optional
        What to rank beside ``log_lik``; ``"~name"`` leaves one out. By default the latent sites
        that are not enumerated, and the deterministic ones but for large ones with a value per
        observation.
    **mcmc_options
        For ``MCMC``, with 1,000 as the default of ``num_warmup`` and ``num_samples``. The others
        go to ``kernel(model, ...)``, by default ``NUTS``. With ``method="svi"``, they are
        ``guide`` (an autoguide's class), ``optim``, ``loss``, ``num_steps`` and ``num_samples``.

    Returns
    -------
    Calibration
        With the methods ``run``, ``replay``, ``simulate`` and ``fit``.

    Raises
    ------
    ValueError
        If the model cannot be simulated as it is fitted. The message names the site.

    Examples
    --------
    >>> import numpyro
    >>> from numpyro.distributions import Normal
    >>> def model(y):
    ...     mu = numpyro.sample("mu", Normal())
    ...     numpyro.sample("y", Normal(mu), obs=y)
    >>> calibration = alr.sbc.from_numpyro(model, model_args=(np.array([0.3, 1.2, 0.8]),))
    >>> list(alr.sbc.summary(calibration.run(20, rng=1)).index)
    ['mu', 'log_lik']
    """
    import jax

    from ._numpyro.backend import NumPyroBackend
    from ._numpyro.sites import BoundModel, survey

    for name, function in (("model", model), ("simulator", simulator or model)):
        if not callable(function):
            raise TypeError(
                f"{name} must be a model function; got {type(function).__name__}. To choose the "
                "sampler, pass its class as kernel=."
            )
    if not isinstance(model_args, tuple | list):
        raise TypeError(f"model_args must be a tuple; got {type(model_args).__name__}.")
    check_no_seed(mcmc_options)
    bound = BoundModel(model, tuple(model_args), dict(model_kwargs or {}))
    draws = None
    if posterior is not None:
        draws = read_posterior(posterior, list(survey(bound).latent))
    x64 = bool(jax.config.read("jax_enable_x64"))
    build = functools.partial(NumPyroBackend, bound, simulator, draws, var_names, mcmc_options, x64)
    return Calibration(Recipe.of(build, survives_fork=False), count_draws(draws))
