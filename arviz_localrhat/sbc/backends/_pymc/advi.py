"""ADVI, compiled once."""

import contextlib
import copy
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.pytensorf import reseed_rngs
from pymc.variational import ADVI, FullRankADVI

from ..protocol import Arrays
from .steps import assign, recorder


class Advi:
    """Runs the optimiser of ``pm.fit``, from the same state for every fit."""

    def __init__(
        self,
        model: pm.Model,
        names: Sequence[str],
        *,
        method: str,
        draws: int,
        compile_kwargs: dict[str, Any],
        n: int = 10_000,
        callbacks: Sequence[Callable[..., None]] = (),
        inf_kwargs: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        starts = {name: options.pop(name) for name in ("start", "start_sigma") if name in options}
        kind = ADVI if method == "advi" else FullRankADVI
        inference = kind(model=model, random_seed=0, **starts, **(inf_kwargs or {}))
        self._approximation = inference.approx
        self._step = inference.objective.step_function(
            score=True, compile_kwargs=compile_kwargs, **options
        )
        self._sample = self._approximation.sample_dict_fn
        self._record = recorder(model, names, compile_kwargs)
        # All that a step updates: the approximation, the optimiser's memory and the noise.
        updated = [entry.variable for entry in self._step.maker.inputs if entry.update is not None]
        state = {variable: variable.get_value() for variable in updated}
        self._streams = [v for v in updated if isinstance(state[v], np.random.Generator)]
        self._initial = {v: state[v] for v in updated if v not in self._streams}
        self._n_steps, self._draws, self._callbacks = n, draws, callbacks
        self._lock = threading.Lock()

    def __call__(self, data: dict[Any, np.ndarray], seed: int) -> tuple[Arrays, Arrays]:
        """Fit the data."""
        with self._lock, np.errstate(all="ignore"):
            assign(data | self._initial)
            reseed_rngs(self._streams, seed)
            self._optimise()
            values = self._sample(self._draws, random_seed=seed + 1)
            points = [{name: v[draw] for name, v in values.items()} for draw in range(self._draws)]
            return self._record([points]), {}

    def _optimise(self) -> None:
        callbacks = copy.deepcopy(self._callbacks)
        losses = np.empty(self._n_steps)
        with contextlib.suppress(StopIteration):  # A callback's way to say that it has converged.
            for done in range(1, self._n_steps + 1):
                losses[done - 1] = self._step()
                if np.isnan(losses[done - 1]):
                    raise FloatingPointError(f"ADVI's loss became NaN at step {done:,}.")
                for callback in callbacks:
                    callback(self._approximation, losses[:done], done)
