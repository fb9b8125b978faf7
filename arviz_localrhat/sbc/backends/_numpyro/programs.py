"""Handlers around a model that draw from it and work out its log-likelihood. All can be traced."""

from collections.abc import Callable, Collection
from typing import Any

import jax.numpy as jnp
import numpyro
from numpyro import handlers

from ..simulation import is_clipped
from .sites import counted, is_factor

Values = dict[str, Any]


def draw(model: Callable[[], None], given: Values, key: Any) -> tuple[Values, Values]:
    """Draw every site that is not `given`. Also return whether each draw is a possible one."""

    def redraw(site: dict[str, Any]) -> Any:
        if site["type"] != "sample" or site["name"] in given or is_factor(site):
            return None
        fn, real, shape = site["fn"], site["value"], site["kwargs"]["sample_shape"]
        if not site["is_observed"]:
            return fn.sample(numpyro.prng_key(), shape)
        # Without a plate, it is the data alone that says how many values there are.
        batch = jnp.shape(real)[len(shape) : jnp.ndim(real) - fn.event_dim]
        site["fn"] = fn = fn.expand(jnp.broadcast_shapes(batch, fn.batch_shape))
        drawn, kept = fn.sample(numpyro.prng_key(), shape), counted(fn)
        # A masked value must not depend on the parameters, since later sites may read it.
        return drawn if kept is True else jnp.where(kept, drawn, real)

    redrawn = handlers.substitute(handlers.substitute(model, data=given), substitute_fn=redraw)
    sites = handlers.trace(handlers.seed(redrawn, key)).get_trace()
    values = {n: s["value"] for n, s in sites.items() if s["type"] in ("sample", "deterministic")}
    possible = {
        name: _is_possible(site)
        for name, site in sites.items()
        if site["type"] == "sample" and name not in given and not is_factor(site)
    }
    return values, possible


def _is_possible(site: dict[str, Any]) -> Any:
    value, log_density = jnp.asarray(site["value"]), site["fn"].log_prob(site["value"])
    if value.dtype.kind == "i":
        beyond = value == jnp.iinfo(value.dtype).max
    elif value.dtype.kind == "f" and site["is_observed"]:
        beyond = ~jnp.isfinite(value) | is_clipped(value)
    else:
        beyond = ~jnp.isfinite(value)
    # Data that its own distribution gives no density is a bug, which the study must show.
    lawful = log_density < jnp.inf if site["is_observed"] else log_density > -jnp.inf
    return lawful.all() & ~(beyond & counted(site["fn"])).any()


def deterministics(model: Callable[[], None], params: Values, names: Collection[str]) -> Values:
    """Return the deterministic sites in `names`, which depend on nothing but `params`."""
    if not names:
        return {}
    sites = handlers.trace(handlers.seed(handlers.substitute(model, data=params), 0)).get_trace()
    return {name: sites[name]["value"] for name in names}


def log_likelihood(model: Callable[[], None], params: Values, enumerated: Collection[str]) -> Any:
    """Return the log-density of the observed sites, summed over the `enumerated` ones."""

    def mute_prior(site: dict[str, Any]) -> None:
        if site["type"] == "sample" and (site["name"] in params or is_factor(site)):
            site["fn"] = site["fn"].mask(False)

    muted = handlers.substitute(handlers.substitute(model, data=params), substitute_fn=mute_prior)
    muted = handlers.seed(muted, 0)
    if not enumerated:
        return numpyro.infer.util.log_density(muted, (), {}, {})[0]
    from numpyro.contrib import funsor

    sites = handlers.trace(muted).get_trace().values()
    depth = max((-f.dim for site in sites for f in site.get("cond_indep_stack", ())), default=0)
    enumerating = funsor.enum(funsor.config_enumerate(muted), -depth - 1)
    return funsor.log_density(enumerating, (), {}, {})[0]


def with_replicate(
    model: Callable[[], None], names: Collection[str], log_lik: Callable[[Values], Any]
) -> Callable[[], None]:
    """Return the model with the log-likelihood of a replicate added, a function of `names`."""

    def augmented() -> None:
        with handlers.trace() as sites:
            model()
        with handlers.block():
            term = log_lik({name: sites[name]["value"] for name in names})
        numpyro.factor("replicate_for_sbc", term)

    return augmented
