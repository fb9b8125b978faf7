"""nutpie, compiled once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.mode import get_mode

from ..protocol import Arrays

_STATS = {
    "lp": "logp",
    "diverging": "diverging",
    "energy": "energy",
    "tree_depth": "depth",
    "at_depth_limit": "maxdepth_reached",
}


class Nutpie:
    """Each fit gets a view of the compiled model with its own data, so threads need no lock."""

    def __init__(
        self,
        model: pm.Model,
        names: Sequence[str],
        *,
        draws: int,
        tune: int | None,
        chains: int,
        cores: int | None,
        nuts: dict[str, Any],
        compile_kwargs: dict[str, Any],
        initvals: dict[str, Any] | None = None,
        jitter_max_retries: int | None = None,
    ) -> None:
        import nutpie

        linker = type(get_mode(compile_kwargs.pop("mode", None)).linker).__name__
        compile_kwargs.setdefault("backend", "jax" if linker == "JAXLinker" else "numba")
        for name in ("backend", "gradient_backend"):
            if name in nuts:
                compile_kwargs[name] = nuts.pop(name)
        if "max_treedepth" in nuts:
            nuts["maxdepth"] = nuts.pop("max_treedepth")
        self._compiled = nutpie.compile_pymc_model(
            model, var_names=names, initial_points=initvals, freeze_model=False, **compile_kwargs
        )
        self._unread = {data.name for data in model.data_vars if not self._reads(data)}
        self._names, self._draws = names, draws
        tune = 1 if tune == 0 else tune
        self._options = {"draws": draws, "tune": tune, "chains": chains, "cores": cores, **nuts}

    def _reads(self, container: Any) -> bool:
        try:
            self._compiled.with_data(**{container.name: container.get_value()})
        except (KeyError, ValueError):
            return False
        return True

    def __call__(self, data: dict[Any, np.ndarray], seed: int) -> tuple[Arrays, Arrays]:
        """Fit the data."""
        import nutpie

        values = {slot.name: value for slot, value in data.items() if slot.name not in self._unread}
        # The blocking call would swallow Ctrl-C, and its conversion costs as much as a small fit.
        running = nutpie.sample(
            self._compiled.with_data(**values),
            seed=int(np.random.default_rng(seed).spawn(1)[0].integers(2**30)),
            blocking=False,
            return_raw_trace=True,
            progress_bar=False,
            **self._options,
        )
        try:
            draws, stats = running.wait().get_arrow_trace()
        except KeyboardInterrupt:
            running.cancel()
            raise
        return (
            {name: self._column(draws, name) for name in self._names},
            {name: self._column(stats, theirs) for name, theirs in _STATS.items()},
        )

    def _column(self, chains: Sequence[Any], name: str) -> np.ndarray:
        """Return a column of each chain's Arrow table as (chain, draw, ...), after tuning."""
        import pyarrow

        lengths = chains[0].column(name).field.metadata.get(b"shape", b"")
        shape = [int(length) for length in lengths.split(b",") if length]
        kept = []
        for chain in chains:
            column = pyarrow.array(chain.column(name))[-self._draws :]
            kept.append((column.flatten() if shape else column).to_numpy(zero_copy_only=False))
        return np.stack(kept).reshape(len(chains), self._draws, *shape)
