"""NumPyro's MCMC object."""

import functools
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..group import Group
from .arrays import label_arrays
from .dicts import flatten, is_dict
from .source import GroupReader, Layout, Source

_ARVIZ_NAMES = {
    "accept_prob": "acceptance_rate",
    "adapt_state.step_size": "step_size",
    "num_steps": "n_steps",
    "potential_energy": "lp",
}


def open_numpyro(mcmc: Any) -> Source:
    """Open the last run of an MCMC object."""
    if mcmc.last_state is None:
        raise ValueError("This MCMC object has no draws yet. Call mcmc.run(key, ...) first.")
    groups: dict[str, GroupReader] = {
        "posterior": functools.partial(_read_posterior, mcmc),
        "sample_stats": functools.partial(_read_statistics, mcmc),
    }
    if getattr(mcmc.sampler, "model", None) is not None:
        groups["log_likelihood"] = functools.partial(_read_log_likelihood, mcmc)
    return Source(groups)


def _read_posterior(mcmc: Any, layout: Layout) -> Group:
    import jax

    samples = mcmc.get_samples(group_by_chain=True)
    if not is_dict(samples):
        samples = {f"Param:{i}": leaf for i, leaf in enumerate(jax.tree.leaves(samples))}
    return _label_sites(mcmc, flatten(samples), layout)


def _read_log_likelihood(mcmc: Any, layout: Layout) -> Group:
    from numpyro.infer import log_likelihood

    samples = mcmc.get_samples(group_by_chain=True)
    terms = log_likelihood(mcmc.sampler.model, samples, *mcmc._args, batch_ndims=2, **mcmc._kwargs)
    return _label_sites(mcmc, flatten(terms), layout)


def _label_sites(mcmc: Any, arrays: Mapping[Hashable, np.ndarray], layout: Layout) -> Group:
    """Name the dims after the model's plates, for each site that spans its plates."""
    from arviz_base.io_numpyro import infer_dims

    sample_dims = layout.known().dims
    model = getattr(mcmc.sampler, "model", None)
    if model is None or all(array.ndim == 2 for array in arrays.values()):
        return label_arrays(arrays, sample_dims)
    plates: Any = infer_dims(model, mcmc._args, mcmc._kwargs)
    latent = getattr(mcmc.last_state, "z", {})
    sizes: dict[str, int] = {}
    own_dims = {}
    # Sampled sites go first: a deterministic one need not have the size of its plate.
    for name in sorted(arrays, key=lambda name: name not in latent):
        dims, shape = plates.get(name, []), arrays[name].shape[2:]
        spans = dict(zip(dims, shape, strict=False))
        is_free = not any(dim in arrays or dim in sample_dims for dim in dims)
        agrees = all(sizes.get(dim, size) == size for dim, size in spans.items())
        if len(spans) == len(dims) and is_free and agrees:
            own_dims[name] = dims
            sizes |= spans
    return label_arrays(arrays, sample_dims, own_dims)


def _read_statistics(mcmc: Any, layout: Layout) -> Group:
    fields = flatten(mcmc.get_extra_fields(group_by_chain=True))
    arrays = {_ARVIZ_NAMES.get(str(name), name): v for name, v in fields.items() if v.ndim >= 2}
    if "lp" in arrays:
        arrays["lp"] = -arrays["lp"]
    if "n_steps" in arrays:
        # A tree of depth d has from 2^(d - 1) to 2^d - 1 steps.
        arrays["tree_depth"] = np.frexp(arrays["n_steps"])[1]
        if getattr(mcmc.sampler, "_algo", None) == "NUTS":
            # A pair holds the limit of the warm-up first.
            limit = np.ravel(mcmc.sampler._max_tree_depth)[-1]
            arrays["reached_max_tree_depth"] = arrays["tree_depth"] >= limit
    return label_arrays(arrays, layout.known().dims)
