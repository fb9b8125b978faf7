"""Simulated chains, (chain, draw, ...), for the tests and the studies."""

import numpy as np
import xarray as xr
from scipy import signal, special


def autoregressive(rng, shape, rho):
    """Stationary AR(1) chains with standard normal margins."""
    noise = rng.standard_normal((*shape[2:], *shape[:2]))
    noise[..., 1:] *= np.sqrt(1 - rho**2)
    return np.moveaxis(signal.lfilter([1], [1, -rho], noise), (-2, -1), (0, 1))


def metropolis(rng, shape):
    """Random-walk Metropolis on a standard normal. About half of the draws are repeats."""
    draws = np.empty(shape)
    state = rng.standard_normal(draws[:, 0].shape)
    for draw in range(shape[1]):
        proposal = state + 2.4 * rng.standard_normal(state.shape)
        accepted = 2 * rng.standard_exponential(state.shape) > proposal**2 - state**2
        draws[:, draw] = state = np.where(accepted, proposal, state)
    return draws


def without_lowest(normal, share=0.05):
    """Map standard normal draws onto the normal law without its lowest `share`."""
    return special.ndtri(share + (1 - share) * special.ndtr(normal))


def one_correlated_chain(rng, n_chains, n_draws, correlation):
    draws = rng.standard_normal((n_chains, n_draws, len(correlation)))
    draws[-1] = draws[-1] @ np.linalg.cholesky(correlation).T
    return draws


def wishart_correlation(rng, d):
    factor = rng.standard_normal((d, d))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    return factor @ factor.T


def labelled(**arrays):
    """A Dataset with ArviZ's default dims and a coordinate on each."""
    dataset = xr.Dataset(
        {
            name: (("chain", "draw", *(f"{name}_dim_{i}" for i in range(v.ndim - 2))), v)
            for name, v in arrays.items()
        }
    )
    return dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})


def as_fit(**groups):
    """The installed ArviZ's own container."""
    import arviz as az

    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def graded(rng, *extra, n_chains=4, n_draws=60):
    """Draws in which every parameter has its own R-hat."""
    draws = rng.standard_normal((n_chains, n_draws, *extra))
    draws[0] += rng.uniform(0, 2, extra)
    return draws


CONVERGED = {
    "independent": lambda rng, shape: rng.standard_normal(shape),
    "antithetic, AR(−0.5)": lambda rng, shape: autoregressive(rng, shape, -0.5),
    "AR(0.5)": lambda rng, shape: autoregressive(rng, shape, 0.5),
    "AR(0.8)": lambda rng, shape: autoregressive(rng, shape, 0.8),
    "Metropolis": metropolis,
    "Poisson": lambda rng, shape: rng.poisson(3, shape),
}
