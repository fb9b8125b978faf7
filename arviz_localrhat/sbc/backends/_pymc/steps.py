"""PyMC's own step methods, compiled once and driven as ``pm.sample`` drives them."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection
from pymc.initial_point import make_initial_point_fns_per_chain
from pymc.sampling import mcmc
from pymc.step_methods.compound import CompoundStep
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt

from ..protocol import Arrays
from ..workers import COMPILING

_STATS = {
    "lp": "model_logp",
    "diverging": "diverging",
    "energy": "energy",
    "tree_depth": "depth",
    "at_depth_limit": "reached_max_treedepth",
}


def assign(data: dict[Any, np.ndarray]) -> None:
    """Put each value into its shared variable."""
    for slot, value in data.items():
        slot.set_value(value)


def recorder(
    model: pm.Model, names: Sequence[str], compile_kwargs: dict[str, Any]
) -> Callable[[Sequence[Sequence[Arrays]]], Arrays]:
    """Return a function from each chain's unconstrained points to the draws of `names`."""
    outputs = model.replace_rvs_by_values([model[name] for name in names])
    inputs = [value.name for value in model.value_vars]
    function = pm.pytensorf.compile(
        model.value_vars, outputs, on_unused_input="ignore", mode=compile_kwargs.get("mode")
    )

    def record(chains: Sequence[Sequence[Arrays]]) -> Arrays:
        rows = [[function(*map(point.get, inputs)) for point in chain] for chain in chains]
        return {
            name: np.array([[row[column] for row in chain] for chain in rows])
            for column, name in enumerate(names)
        }

    return record


class _Chains:
    """Runs one chain after another. Subclasses give the step and the starting points."""

    def __init__(
        self,
        model: pm.Model,
        names: Sequence[str],
        jitter: bool,
        options: dict[str, Any],
    ) -> None:
        """Take the options that every step shares out of `options`."""
        self._model = model
        self._draws, self._tune = options.pop("draws"), options.pop("tune")
        self._retries = options.pop("jitter_max_retries", 10)
        self._compile_kwargs = options.pop("compile_kwargs")
        self._starters = make_initial_point_fns_per_chain(
            model=model,
            overrides=options.pop("initvals", None),
            jitter_rvs=set(model.free_RVs) if jitter else set(),
            chains=options.pop("chains"),
        )
        self._record = recorder(model, names, self._compile_kwargs)
        self._lock = threading.Lock()

    def _start(self, seeds: Sequence[int]) -> tuple[Any, list[Arrays]]:
        raise NotImplementedError

    def __call__(self, data: dict[Any, np.ndarray], seed: int) -> tuple[Arrays, Arrays]:
        """Fit the data."""
        rngs = np.random.default_rng(seed).spawn(len(self._starters))
        with self._lock, np.errstate(all="ignore"):
            assign(data)
            step, starts = self._start([int(rng.integers(2**30)) for rng in rngs])
            untuned = step.sampling_state
            chains = []
            try:
                for start, rng in zip(starts, rngs, strict=True):
                    chains.append(self._chain(step, start, rng))
                    step.sampling_state = untuned
            finally:
                step.sampling_state = untuned
            draws = self._record([points for points, _ in chains])
        return draws, _statistics([stats for _, stats in chains])

    def _chain(self, step: Any, point: Arrays, rng: np.random.Generator) -> tuple[list, list]:
        tune = mcmc.get_default_tune_steps(step, None) if self._tune is None else self._tune
        if hasattr(step, "setup_chain"):
            step.setup_chain(rng, tune, self._draws)
        else:  # PyMC 5
            step.set_rng(rng)
        step.tune = bool(tune)
        if hasattr(step, "reset_tuning"):
            step.reset_tuning()
        for _ in range(tune):
            point, _ = step.step(point)
        step.stop_tuning()
        points, stats = [], []
        for _ in range(self._draws):
            point, recorded = step.step(point)
            points.append({name: np.array(value) for name, value in point.items()})
            stats.append(recorded)
        return points, stats


def _statistics(chains: Sequence[Sequence[Sequence[dict[str, Any]]]]) -> Arrays:
    """Gather what was recorded by chain, draw and step. Several steps give a last axis."""
    stats = {}
    for name, theirs in _STATS.items():
        values = np.array(
            [[[step[theirs] for step in draw if theirs in step] for draw in c] for c in chains]
        )
        if values.size:
            stats[name] = values[..., 0] if values.shape[-1] == 1 else values
    return stats


class JitteredNuts(_Chains):
    """NUTS alone, started as by ``pm.init_nuts``."""

    def __init__(self, model: pm.Model, names: Sequence[str], jitter: bool, **options: Any) -> None:
        super().__init__(model, names, jitter, options)
        self._nuts_options = options.pop("nuts") | options
        self._gradient = model.logp_dlogp_function(ravel_inputs=True, **self._compile_kwargs)
        # The integrator passes its own arrays, and checking them costs more than a small gradient.
        self._gradient._pytensor_function.trust_input = True

    def _start(self, seeds: Sequence[int]) -> tuple[Any, list[Arrays]]:
        starts = [self._finite_start(*pair) for pair in zip(self._starters, seeds, strict=True)]
        mean = np.mean([DictToArrayBijection.map(start).data for start in starts], axis=0)
        step = pm.NUTS(
            potential=QuadPotentialDiagAdapt(len(mean), mean, np.ones_like(mean), 10, rng=seeds[0]),
            model=self._model,
            rng=seeds[0],
            initial_point=starts[0],
            logp_dlogp_func=self._gradient,
            **self._nuts_options,
        )
        return step, starts

    def _finite_start(self, starter: Callable[[int], Arrays], seed: int) -> Arrays:
        rng = np.random.default_rng(seed)
        for _ in range(self._retries + 1):
            point = starter(seed)
            log_density, _ = self._gradient([DictToArrayBijection.map(point).data], extra_vars={})
            if np.isfinite(log_density):
                return point
            seed = int(rng.integers(2**30, dtype=np.int64))
        with COMPILING:
            self._model.check_start_vals(point)
        return point


class Steps(_Chains):
    """The user's steps, and PyMC's choice for the other variables. These start without jitter."""

    def __init__(
        self, model: pm.Model, names: Sequence[str], provided: list, selected: dict, **options: Any
    ) -> None:
        super().__init__(model, names, False, options)
        step = mcmc.instantiate_steppers(
            model,
            steps=provided,
            selected_steps=selected,
            step_kwargs={name: kwargs for name, kwargs in options.items() if kwargs},
            initial_point=self._starters[0](0),
            compile_kwargs=self._compile_kwargs,
        )
        self._step = CompoundStep(step) if isinstance(step, list) else step

    def _start(self, seeds: Sequence[int]) -> tuple[Any, list[Arrays]]:
        pairs = zip(self._starters, seeds, strict=True)
        return self._step, [starter(seed) for starter, seed in pairs]
