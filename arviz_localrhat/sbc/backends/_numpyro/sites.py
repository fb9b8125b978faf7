"""Find a NumPyro model's sites, and those that cannot be simulated as they are fitted."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions as dist
from numpyro import handlers
from numpyro.infer import init_to_uniform

from ..protocol import Arrays
from ..simulation import refusal

_OR_SIMULATOR = "pass simulator=, a model that draws what the fit assumes"
_OR_POSTERIOR = f"{_OR_SIMULATOR}, or check around a real fit with posterior=."
# How many sets of latent values are tried, to see whether data or masks depend on them.
_TRIALS = 20


@dataclass(frozen=True)
class BoundModel:
    """A model function with its arguments."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self) -> None:
        """Run the model."""
        self.function(*self.args, **self.kwargs)

    def arguments(self) -> dict[str, Any]:
        """Return the given arguments by name."""
        return dict(zip(self._positional(), self.args, strict=False)) | self.kwargs

    def with_arguments(self, values: dict[str, Any]) -> "BoundModel":
        """Return the model with some arguments replaced."""
        args = list(self.args)
        for position, name in enumerate(self._positional()[: len(args)]):
            args[position] = values.get(name, args[position])
        kwargs = {name: values.get(name, value) for name, value in self.kwargs.items()}
        return replace(self, args=tuple(args), kwargs=kwargs)

    def _positional(self) -> list[str]:
        function = self.function
        while isinstance(function, handlers.Messenger):
            function = function.fn
        parameters = inspect.signature(function).parameters.values()
        return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]


def layers(fn: Any) -> list[Any]:
    """Return a distribution and those that it wraps."""
    base = getattr(fn, "base_dist", None)
    return [fn, *layers(base)] if isinstance(base, dist.Distribution) else [fn]


def counted(fn: Any) -> Any:
    """Return where the masks of a distribution let its values count."""
    kept = True
    for layer in layers(fn):
        if isinstance(layer, dist.MaskedDistribution):
            kept &= jnp.reshape(layer._mask, jnp.shape(layer._mask) + (1,) * layer.event_dim)
    return kept


def is_factor(site: dict[str, Any]) -> bool:
    """Return whether a sample site is a term of the density rather than a random variable."""
    return site["is_observed"] and isinstance(layers(site["fn"])[-1], dist.Unit | dist.Delta)


@dataclass
class Survey:
    """A model's sites by kind, each with its shape, in the order in which they run."""

    latent: dict[str, tuple[int, ...]] = field(default_factory=dict)
    observed: dict[str, tuple[int, ...]] = field(default_factory=dict)
    deterministic: dict[str, tuple[int, ...]] = field(default_factory=dict)
    factors: list[str] = field(default_factory=list)
    discrete: list[str] = field(default_factory=list)
    order: list[str] = field(default_factory=list)
    dims: dict[str, list[str | None]] = field(default_factory=dict)
    #: For the latent half of a site with ``obs_mask``, where its values are the missing ones.
    missing: Arrays = field(default_factory=dict)
    #: Why the prior, and the data given the parameters, cannot be drawn as they are fitted.
    prior_faults: list[ValueError] = field(default_factory=list)
    data_faults: list[ValueError] = field(default_factory=list)
    #: Observed sites whose values depend on the parameters, so that no data can replace them.
    model_faults: list[ValueError] = field(default_factory=list)


def survey(model: BoundModel) -> Survey:
    """Describe the sites of a model. Only what the description needs is compiled."""
    found = Survey()

    def look(key: Any) -> dict[str, dict[str, Any]]:
        started = handlers.substitute(handlers.seed(model, key), substitute_fn=_any_value)
        seen = {}
        for name, site in handlers.trace(started).get_trace().items():
            if site["type"] in ("sample", "deterministic"):
                _describe(found, name, site)
            if site["type"] == "sample" and not is_factor(site):
                seen[name] = {
                    "value": site["value"] if site["is_observed"] else 0,
                    "counted": counted(site["fn"]),
                    "scale": 1 if site["scale"] is None else site["scale"],
                }
        return seen

    looked = jax.jit(lambda seed: look(jax.random.PRNGKey(seed)))
    trials = [jax.device_get(looked(seed)) for seed in range(_TRIALS)]
    for name in found.order:
        if name in trials[0]:
            _check_values(found, name, [trial[name] for trial in trials])
    return found


def _any_value(site: dict[str, Any]) -> Any:
    if site["type"] != "sample" or site["is_observed"]:
        return None
    try:
        return init_to_uniform(site)
    except NotImplementedError:
        return site["fn"].support.feasible_like(jnp.zeros(site["fn"].shape(), int))


def _describe(found: Survey, name: str, site: dict[str, Any]) -> None:
    if site["type"] == "deterministic" and not hasattr(site["value"], "shape"):
        return
    found.order.append(name)
    shape = jnp.shape(site["value"])
    n_batch = len(shape) - (site["fn"].event_dim if site["type"] == "sample" else 0)
    plates = {n_batch + frame.dim: frame for frame in site.get("cond_indep_stack", ())}
    found.dims[name] = [
        plates[axis].name if axis in plates and plates[axis].size == size else None
        for axis, size in enumerate(shape)
    ]
    if site["type"] == "deterministic":
        found.deterministic[name] = shape
    elif is_factor(site):
        found.factors.append(name)
        problem = "it is a factor, which changes the density but not the draws"
        found.prior_faults.append(
            refusal(name, problem, f"Write it as a distribution, {_OR_POSTERIOR}")
        )
    else:
        _describe_random(found, name, site)


def _describe_random(found: Survey, name: str, site: dict[str, Any]) -> None:
    fn, shape = site["fn"], jnp.shape(site["value"])
    faults = found.data_faults if site["is_observed"] else found.prior_faults
    if site["is_observed"]:
        found.observed[name] = np.broadcast_shapes(shape, fn.shape(site["kwargs"]["sample_shape"]))
        if math.prod(found.observed[name]) != math.prod(shape):
            problem = f"its distribution has shape {fn.shape()}, but its data {shape}"
            faults.append(refusal(name, problem, "Give both one shape, so that none counts twice."))
    else:
        found.latent[name] = shape
        if fn.support.is_discrete:
            found.discrete.append(name)
    if any(isinstance(layer, dist.ImproperUniform) for layer in layers(fn)):
        faults.append(refusal(name, "its prior is flat", f"Give it a proper one, {_OR_POSTERIOR}"))
    elif any("Censored" in type(layer).__name__ for layer in layers(fn)):
        problem = "its draws are not censored as its density assumes"
        faults.append(refusal(name, problem, "Pass your own simulate and fit to sbc.run."))
    elif any(type(layer).sample is dist.Distribution.sample for layer in layers(fn)):
        way_out = f"Give it a method sample, or {_OR_SIMULATOR}."
        faults.append(refusal(name, "its distribution has no sampler", way_out))


def _check_values(found: Survey, name: str, trials: list[Arrays]) -> None:
    first = trials[0]
    faults = found.data_faults if name in found.observed else found.prior_faults

    def varies(part: str) -> bool:
        return not all(np.array_equal(first[part], t[part], equal_nan=True) for t in trials)

    if np.any(first["scale"] != 1):
        problem = "scaling or subsampling changes its density but not its draws"
        faults.append(refusal(name, problem, "Fit the whole data, without handlers.scale."))
    elif varies("value"):
        problem = "its observed value depends on the parameters"
        way_out = "Observe the data itself, and mark missing values with obs_mask."
        found.model_faults.append(refusal(name, problem, way_out))
    elif varies("counted"):
        way_out = "Choose between parameters with jnp.where, or use a mixture distribution."
        faults.append(refusal(name, "its mask depends on the parameters", way_out))
    elif name in found.latent and not np.all(first["counted"]):
        stem = name.removesuffix("_unobserved")
        if stem != name and f"{stem}_observed" in found.observed:
            found.missing[name] = np.broadcast_to(first["counted"], found.latent[name])
        else:
            way_out = f"Mark missing values with obs_mask, {_OR_POSTERIOR}"
            faults.append(refusal(name, "its mask makes its prior flat", way_out))
