"""MCMC and SVI as functions that can be traced, so that one compilation serves every fit."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import infer, optim
from numpyro.infer.autoguide import AutoNormal

from ...._checks import check_choice, check_count
from .programs import Values


def sample(
    model: Callable[[], None], key: Any, method: str = "mcmc", **options: Any
) -> tuple[Values, Values]:
    """Return the draws as (chain, draw, ...), and their statistics."""
    check_choice("method", method, ("mcmc", "svi"))
    return (_mcmc if method == "mcmc" else _svi)(model, key, **options)


def _mcmc(
    model: Callable[[], None],
    key: Any,
    *,
    kernel: Callable[..., Any] = infer.NUTS,
    num_warmup: int = 1000,
    num_samples: int = 1000,
    num_chains: int = 1,
    thinning: int = 1,
    chain_method: Any = "parallel",
    init_params: Any = None,
    progress_bar: bool = False,
    jit_model_args: bool = False,
    **kernel_options: Any,
) -> tuple[Values, Values]:
    if not callable(kernel):
        raise TypeError(
            "kernel must make a kernel from a model, as NUTS or "
            f"lambda model: DiscreteHMCGibbs(NUTS(model)) do; got {type(kernel).__name__}."
        )
    if chain_method in ("parallel", "sequential"):
        # The same chains as NumPyro's own loop gives, which would compile each one apart.
        chain_method = lambda chain: functools.partial(jax.lax.map, chain)  # noqa: E731
    sampler = kernel(model, **kernel_options)
    mcmc = infer.MCMC(
        sampler,
        num_warmup=num_warmup,
        num_samples=num_samples,
        num_chains=check_count("num_chains", num_chains, 1),
        thinning=thinning,
        chain_method=chain_method,
        progress_bar=False,
    )
    inner = getattr(sampler, "inner_kernel", sampler)
    prefix = "" if inner is sampler else "hmc_state."
    fields = ("diverging", "potential_energy", "energy", "num_steps")
    fields = fields if isinstance(inner, infer.HMC) else ()  # type: ignore[assignment]
    mcmc.run(key, init_params=init_params, extra_fields=[prefix + field for field in fields])
    extra = mcmc.get_extra_fields(group_by_chain=True)
    stats = {}
    if fields:
        diverging, potential, energy, n_steps = (extra[prefix + field] for field in fields)
        stats = {"lp": -potential, "diverging": diverging, "energy": energy}
        if isinstance(inner, infer.NUTS):
            limit = jnp.ravel(jnp.asarray(inner._max_tree_depth))[-1]
            stats["tree_depth"] = jnp.iinfo(n_steps.dtype).bits - jax.lax.clz(n_steps)
            stats["at_depth_limit"] = n_steps >= 2**limit - 1
    return mcmc.get_samples(group_by_chain=True), stats


def _svi(
    model: Callable[[], None],
    key: Any,
    *,
    guide: Callable[..., Any] = AutoNormal,
    optim: Any = optim.Adam(0.01),  # noqa: B008
    loss: Any = infer.Trace_ELBO(),  # noqa: B008
    num_steps: int = 5000,
    num_samples: int = 1000,
    progress_bar: bool = False,
) -> tuple[Values, Values]:
    fitting, drawing = jax.random.split(key)
    family = guide(model)
    result = infer.SVI(model, family, optim, loss).run(fitting, num_steps, progress_bar=False)
    draws = family.sample_posterior(drawing, result.params, sample_shape=(num_samples,))
    return jax.tree.map(lambda values: values[None], draws), {}
