"""Simulate and fit a NumPyro model."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr
from numpyro import handlers

from ..protocol import LOG_LIK, Arrays
from ..simulation import (
    check_present,
    check_shapes,
    choose_ranked,
    shapes_of,
    warn_of_no_log_lik,
)
from ..workers import COMPILING
from . import programs
from .programs import Values
from .samplers import sample
from .sites import BoundModel, survey
from .source import Source, jax_seed

# The truth and the draws pass through one program in batches of this size. Equal parameters then
# give equal derived values to the last bit, which discrete ones need in order to tie.
_BATCH = 500


class NumPyroBackend:
    """Compiles one program for the fit, and one for what is derived from parameters."""

    def __init__(
        self,
        model: BoundModel,
        simulator: Callable[..., Any] | None,
        posterior: xr.Dataset | None,
        var_names: str | Sequence[str] | None,
        options: dict[str, Any],
        x64: bool,
    ) -> None:
        self._model, self._options, self._x64 = model, options, x64
        self._replicating = posterior is not None
        self._fitter: Callable[..., Any] | None = None
        with self._precision():
            self._sites = survey(model)
            self.dims = {n: d for n, d in self._sites.dims.items() if n not in self._sites.missing}
            self.coords: dict[str, Any] = {}
            if not self._sites.latent:
                raise ValueError("The model has no latent site to calibrate.")
            self._source = Source(model, self._sites, simulator, posterior)
            first = self._source.draw(np.random.default_rng(0))
            self._example = {name: first[name] for name in self._source.data_names}
            self._traced_fit = jax.jit(self._fit).trace(np.uint32(0), self._example)
            self._find_enumerated()
            self._choose(var_names)
            self._prepare_log_lik(first)
        self._deriver = jax.jit(
            lambda batch, data: jax.lax.map(lambda params: self._derive(params, data), batch)
        )

    def _precision(self) -> contextlib.AbstractContextManager:
        """Compute as the user's process does. A worker starts with JAX's default."""
        home = jax if hasattr(jax, "enable_x64") else jax.experimental
        return home.enable_x64(self._x64)

    def _find_enumerated(self) -> None:
        """Tell the sites that the sampler draws from those that it sums over."""
        sites, offered = self._sites, self._source.offered
        draws, _ = self._traced_fit.out_info
        self._sampled = [name for name in sites.latent if name in draws]
        self._enumerated = [name for name in sites.latent if name not in draws]
        self._lacking = [name for name in self._sampled if name not in offered]
        # What runs after an enumerated site may depend on it, and then has no one value.
        end = min(map(sites.order.index, self._enumerated), default=len(sites.order))
        self._derivable = [name for name in sites.deterministic if name in sites.order[:end]]
        if self._replicating:
            check_present(offered, self._sampled, "posterior=")
            if extra := [name for name in offered if name in self._enumerated]:
                raise ValueError(
                    f"posterior= has draws of {extra[0]!r}, which this sampler enumerates. Pass "
                    "the kernel= that made the fit."
                )

    def _choose(self, var_names: str | Sequence[str] | None) -> None:
        sites, offered = self._sites, self._source.offered
        parameters = {name: sites.latent[name] for name in self._sampled if name in offered}
        for name in parameters.keys() & sites.missing.keys():
            parameters[name] = (int(sites.missing[name].sum()),)
        derived = {
            name: sites.deterministic[name]
            for name in self._derivable
            if name in offered or not self._lacking
        }
        self._ranked = choose_ranked(var_names, parameters, derived, sites.observed)
        self._derived = [name for name in self._ranked if name in derived]

    def _prepare_log_lik(self, first: Arrays) -> None:
        """See whether the truth has a log-likelihood, though the simulator may lack some sites."""
        self._has_log_lik = bool(self._sites.observed)
        # A deterministic site, such as a centred effect, can stand in for the sites behind it.
        self._stand_ins = [name for name in self._derivable if self._lacking and name in first]
        if not (self._lacking and self._has_log_lik):
            return
        params = {name: first[name] for name in (*self._sampled, *self._stand_ins) if name in first}
        log_lik = jax.jit(lambda fillers: self._log_lik(params | fillers, self._example))
        results = [log_lik(self._fillers(np.random.default_rng(seed))) for seed in range(5)]
        self._has_log_lik = bool(np.isfinite(results).all() and np.ptp(results) == 0)
        if not self._has_log_lik:
            warn_of_no_log_lik(self._lacking)

    def _fillers(self, rng: np.random.Generator) -> Arrays:
        """Return arbitrary values for the sites that the simulator lacks."""
        sites = self._sites
        return {
            name: rng.integers(2, size=shape) if name in sites.discrete else rng.random(shape)
            for name, shape in sites.latent.items()
            if name in self._lacking
        }

    def _seeing(self, data: Values) -> Callable[[], None]:
        model = self._model.with_arguments({name: data[name] for name in self._source.arguments})
        return handlers.condition(model, {name: data[name] for name in self._sites.observed})

    def _log_lik(self, params: Values, data: Values) -> Any:
        total = programs.log_likelihood(self._seeing(data), params, self._enumerated)
        if self._replicating:
            total += programs.log_likelihood(self._model, params, self._enumerated)
        return total

    def _derive(self, params: Values, data: Values) -> Values:
        model = self._model if self._replicating else self._seeing(data)
        derived = programs.deterministics(model, params, self._derived)
        if self._has_log_lik:
            derived[LOG_LIK] = self._log_lik(params, data)
        return derived

    def _derive_all(self, params: Arrays, data: Arrays) -> Arrays:
        """Return the derived values of parameters with one leading axis."""
        count = len(next(iter(params.values())))
        batches = []
        for start in range(0, count, _BATCH):
            rows = np.minimum(np.arange(start, start + _BATCH), count - 1)
            batch = {name: values[rows] for name, values in params.items()}
            # This call may trace the model, and all threads share NumPyro's stack of handlers.
            with COMPILING:
                pending = self._deriver(batch, data)
            batches.append(jax.device_get(pending))
        return {name: np.concatenate([b[name] for b in batches])[:count] for name in batches[0]}

    def _fit(self, seed: Any, data: Values) -> tuple[Values, Values]:
        model = self._seeing(data)
        if self._replicating:
            replicate, given = model, self._source.offered
            enumerated = self._sites.latent.keys() - given.keys()
            model = programs.with_replicate(
                self._model,
                given,
                lambda params: programs.log_likelihood(replicate, params, enumerated),
            )
        draws, stats = sample(model, jax.random.PRNGKey(seed), **self._options)
        return {name: draws[name] for name in self._sites.latent if name in draws}, stats

    def simulate(self, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the true values to rank, and the data."""
        with self._precision():
            values = self._source.draw(rng)
            data = {name: values[name] for name in self._source.data_names}
            values |= self._fillers(rng)
            params = {name: values[name][None] for name in (*self._sampled, *self._stand_ins)}
            derived = {name: v[0] for name, v in self._derive_all(params, data).items()}
        truth = derived | {name: values[name] for name in self._ranked if name in values}
        if self._has_log_lik:
            # A simulator's truth may be one that the model rules out.
            truth[LOG_LIK] = np.fmax(truth[LOG_LIK], -np.inf)
        return self._published(truth, self._ranked), data

    def fit(self, data: Arrays, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the draws and the sampler's statistics."""
        check_present(data, self._example, "the data")
        check_shapes(shapes_of(data), shapes_of(self._example), "the data")
        data = {name: np.asarray(data[name], like.dtype) for name, like in self._example.items()}
        with self._precision():
            if self._fitter is None:
                with COMPILING:
                    self._fitter = self._fitter or self._traced_fit.lower().compile()
            draws, stats = jax.device_get(self._fitter(jax_seed(rng), data))
            # Under jit, NumPyro cannot raise this itself.
            if "lp" in stats and not np.isfinite(stats["lp"]).any(axis=1).all():
                raise RuntimeError("NumPyro found no valid starting point for these data.")
            shape = next(iter(draws.values())).shape[:2]
            pooled = {name: v.reshape(np.prod(shape), *v.shape[2:]) for name, v in draws.items()}
            for name, values in self._derive_all(pooled, data).items():
                draws[name] = values.reshape(*shape, *values.shape[1:])
        return self._published(draws, [*self._sampled, *self._derived]), stats

    def _published(self, values: Arrays, names: Sequence[str]) -> Arrays:
        names = [*names, LOG_LIK] if self._has_log_lik else names
        published = {name: np.asarray(values[name]) for name in names}
        for name, missing in self._sites.missing.items():
            if name in published:
                published[name] = published[name][..., missing]
        return published
