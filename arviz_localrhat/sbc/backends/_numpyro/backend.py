"""Simulate and fit a NumPyro model."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr
from numpyro import handlers

from ..posterior import PosteriorTruths
from ..protocol import LOG_LIK, Arrays
from ..simulation import (
    ImpossibleDraw,
    check_often_possible,
    check_present,
    check_shapes,
    choose_ranked,
    draw_possible,
    shapes_of,
    warn_of_no_log_lik,
)
from ..workers import COMPILING
from . import programs
from .programs import Values
from .samplers import sample
from .sites import BoundModel, survey

# The truth and the draws pass through one program in batches of this size. Equal parameters then
# give equal derived values to the last bit, which discrete ones need in order to tie.
_BATCH = 500


class NumPyroBackend:
    """Takes its truths from the model's prior, a simulator or a posterior."""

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
            offered = self._prepare_drawing(simulator, posterior)
            rng = np.random.default_rng(0)
            check_often_possible(lambda: self._attempt(self._given_values(rng), rng))
            values = self._draw(rng)
            self._example = {name: values[name] for name in self._data_names}
            self._traced_fit = jax.jit(self._fit).trace(np.uint32(0), self._example)
            self._prepare_truth(offered, var_names)

    def _precision(self) -> contextlib.AbstractContextManager:
        """Compute as the user's process does. A worker starts with JAX's default."""
        home = jax if hasattr(jax, "enable_x64") else jax.experimental
        return home.enable_x64(self._x64)

    def _prepare_drawing(
        self, simulator: Callable[..., Any] | None, posterior: xr.Dataset | None
    ) -> dict[str, tuple[int, ...]]:
        """Set up the source of truths and data, and return the shapes of what it gives."""
        sites, source, theirs = self._sites, self._model, self._sites
        if simulator is not None:
            source = dataclasses.replace(source, function=simulator)
            theirs = survey(source)
        faults = sites.model_faults + theirs.model_faults + theirs.data_faults
        for fault in faults + theirs.prior_faults * (posterior is None):
            raise fault
        offered = theirs.latent | theirs.observed
        self._arguments = []
        if simulator is not None:
            offered |= theirs.deterministic
            self._arguments = self._simulated_arguments(offered) if posterior is None else []
            check_present(offered, sites.observed, "the simulator")
            check_shapes(offered, sites.latent | sites.observed, "the simulator")
        self._data_names = list(dict.fromkeys([*sites.observed, *self._arguments]))
        if not sites.latent:
            raise ValueError("The model has no latent site to calibrate.")
        if not self._data_names:
            raise ValueError(
                "The model has no observed site, so there is no data to simulate. Pass the "
                "arguments of a real fit, observations included, as model_args or model_kwargs."
            )
        self._truths = None
        if posterior is not None:
            offered = {
                n: s for n, s in sites.latent.items() if n in posterior or n not in sites.discrete
            }
            self._truths = PosteriorTruths(posterior, offered, {}, {})
            own = [n for n in theirs.latent if n not in (*sites.observed, *theirs.discrete)]
            check_present(offered, own, "posterior=")
        self._given = list(offered) if self._truths else []
        wanted = {*offered, *self._data_names}

        def draw(seed: Any, given: Values) -> tuple[Values, Values]:
            values, possible = programs.draw(source, given, jax.random.PRNGKey(seed))
            return {name: values[name] for name in values if name in wanted}, possible

        self._drawer, self._order = jax.jit(draw), theirs.order
        return offered

    def _simulated_arguments(self, offered: dict[str, tuple[int, ...]]) -> list[str]:
        """Return the model's arguments that a simulator replaces: a factor can read only those."""
        sites = self._sites
        return [
            name
            for name, value in self._model.arguments().items()
            if offered.get(name) == getattr(value, "shape", ())
            and value is not None
            and name not in sites.latent
            and (name not in sites.observed or sites.factors)
        ]

    def _prepare_truth(
        self, offered: dict[str, tuple[int, ...]], var_names: str | Sequence[str] | None
    ) -> None:
        """Choose what to rank, and set up the function that derives it from parameters."""
        sites = self._sites
        self._sampled = [name for name in sites.latent if name in self._traced_fit.out_info[0]]
        self._enumerated = [name for name in sites.latent if name not in self._sampled]
        if self._replicating:
            check_present(offered, self._sampled, "posterior=")
            if extra := [name for name in offered if name in self._enumerated]:
                raise ValueError(
                    f"posterior= has draws of {extra[0]!r}, which this sampler enumerates. Pass "
                    "the kernel= that made the fit."
                )
        # What runs after an enumerated site may depend on it, and then has no one value.
        end = min(map(sites.order.index, self._enumerated), default=len(sites.order))
        derivable = [name for name in sites.deterministic if name in sites.order[:end]]
        self._lacking = [name for name in self._sampled if name not in offered]
        # A deterministic site, such as a centred effect, is all that a simulator may have.
        derived = [name for name in derivable if name in offered or not self._lacking]
        parameters = {n: sites.latent[n] for n in self._sampled if n in offered}
        parameters |= {n: (int(m.sum()),) for n, m in sites.missing.items() if n in parameters}
        self._ranked = choose_ranked(
            var_names, parameters, {n: sites.deterministic[n] for n in derived}, sites.observed
        )
        self._derived = [name for name in self._ranked if name in derived]
        self._has_log_lik = bool(sites.observed)
        self._stand_ins = {}
        if self._lacking and self._has_log_lik:
            self._stand_ins = {n: sites.deterministic[n] for n in derivable if n in offered}
            self._has_log_lik = self._stand_ins_suffice()
            if not self._has_log_lik:
                warn_of_no_log_lik(self._lacking)
        self._deriver = jax.jit(
            lambda batch, data: jax.lax.map(lambda params: self._derive(params, data), batch)
        )

    def _stand_ins_suffice(self) -> bool:
        """Return whether the log-likelihood stays the same whatever the lacking sites hold."""
        rng = np.random.default_rng(0)
        values = self._draw(rng)
        params = {n: values[n] for n in (*self._sampled, *self._stand_ins) if n in values}
        log_lik = jax.jit(lambda other: self._log_lik(params | other, self._example))
        results = [log_lik(self._fillers(rng)) for _ in range(5)]
        return bool(np.isfinite(results[0]) and np.ptp(results) == 0)

    def _fillers(self, rng: np.random.Generator) -> Arrays:
        return {name: rng.random(self._sites.latent[name]) for name in self._lacking}

    def _seeing(self, data: Values) -> Callable[[], None]:
        model = self._model.with_arguments({name: data[name] for name in self._arguments})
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

    def _given_values(self, rng: np.random.Generator) -> Arrays:
        return self._truths.pick(rng) if self._truths else {}

    def _attempt(self, given: Arrays, rng: np.random.Generator) -> Arrays:
        values, possible = jax.device_get(self._drawer(_seed(rng), given))
        for name in self._order:
            if not possible.get(name, True):
                raise ImpossibleDraw(name)
        return given | values

    def _draw(self, rng: np.random.Generator) -> Arrays:
        given = self._given_values(rng)
        return draw_possible(lambda: self._attempt(given, rng))

    def _fit(self, seed: Any, data: Values) -> tuple[Values, Values]:
        model = self._seeing(data)
        if self._replicating:
            replicate, enumerated = model, self._sites.latent.keys() - self._given
            model = programs.with_replicate(
                self._model,
                self._given,
                lambda params: programs.log_likelihood(replicate, params, enumerated),
            )
        draws, stats = sample(model, jax.random.PRNGKey(seed), **self._options)
        return {name: draws[name] for name in self._sites.latent if name in draws}, stats

    def simulate(self, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the true values to rank, and the data."""
        with self._precision():
            values = self._draw(rng)
            data = {name: values[name] for name in self._data_names}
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
            draws, stats = jax.device_get(self._fitter(_seed(rng), data))
            # Under jit, NumPyro cannot raise this itself.
            if "lp" in stats and not np.isfinite(stats["lp"]).any(axis=1).all():
                raise RuntimeError("NumPyro found no valid starting point for these data.")
            shape = next(iter(draws.values())).shape[:2]
            pooled = {name: v.reshape(np.prod(shape), *v.shape[2:]) for name, v in draws.items()}
            for name, values in self._derive_all(pooled, data).items():
                draws[name] = values.reshape(*shape, *values.shape[1:])
        return self._published(draws, [*self._sampled, *self._derived]), stats

    def _published(self, values: Arrays, names: Sequence[str]) -> Arrays:
        published = {
            name: np.asarray(values[name]) for name in (*names, *[LOG_LIK] * self._has_log_lik)
        }
        for name, missing in self._sites.missing.items():
            if name in published:
                published[name] = published[name][..., missing]
        return published


def _seed(rng: np.random.Generator) -> np.uint32:
    return np.uint32(rng.integers(2**32))
