"""emcee's samplers and backends."""

from typing import Any

from ..group import Group
from .arrays import label_arrays
from .source import Layout, Source


def open_emcee(sampler: Any) -> Source:
    """Open a sampler or a backend, with the walkers as chains."""
    backend = getattr(sampler, "backend", sampler)
    if not backend.initialized or backend.iteration == 0:
        raise ValueError(
            "This emcee sampler or backend has no stored draws. Call sampler.run_mcmc(...) first, "
            "or check the backend's file and name."
        )

    def read_posterior(layout: Layout) -> Group:
        draws = backend.get_chain().swapaxes(0, 1)
        numbered = {f"var_{column}": column for column in range(draws.shape[-1])}
        columns = getattr(sampler, "parameter_names", None) or numbered
        arrays = {name: draws[..., column] for name, column in columns.items()}
        return label_arrays(arrays, layout.known().dims)

    def read_statistics(layout: Layout) -> Group:
        return label_arrays({"lp": backend.get_log_prob().T}, layout.known().dims)

    return Source({"posterior": read_posterior, "sample_stats": read_statistics})
