"""The object that every ``sbc.from_<sampler>`` returns."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import xarray as xr

from ..._checks import Seed, check_count
from ..reopen import Replay, replay
from ..runner import run
from ..scale import Thin
from ..simulation import Quantities
from ..sources import StudyLike
from .labels import labeller_of
from .protocol import Arrays, Backend
from .workers import Recipe, backend_of


class Calibration:
    """A model that is ready for simulation-based calibration.

    Get one from `from_pymc`, `from_bambi`, `from_numpyro` or `from_cmdstanpy`. It holds a copy of
    the model, pickles, compiles once in each process, and is safe on any executor.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Normal("mu"), observed=[0.3, 1.2, 0.8])
    >>> calibration = alr.sbc.from_pymc(model, draws=100, tune=100, chains=2)
    >>> truth, data = calibration.simulate(0)
    >>> calibration.fit(data, 0).posterior["mu"].shape
    (2, 100)
    >>> study = calibration.run(5, rng=1)
    >>> calibration.replay(study, 3).data["y"].shape
    (3,)
    """

    def __init__(self, recipe: Recipe, most_sims: int | None = None) -> None:
        self._recipe = recipe
        self._most_sims = most_sims
        # Built here and now, so that a model is refused at the user's own call.
        self._built: Backend | None = backend_of(recipe)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": None}

    @property
    def _backend(self) -> Backend:
        if self._built is None:
            self._built = backend_of(self._recipe)
        return self._built

    def simulate(self, rng: Seed = None) -> tuple[xr.Dataset, dict[str, np.ndarray]]:
        """Draw one truth and its data.

        Parameters
        ----------
        rng : int or Generator, optional

        Returns
        -------
        truth : Dataset
            The values to rank, ``log_lik`` among them.
        data : dict
            The simulated values of each observed variable.
        """
        truth, data = self._backend.simulate(np.random.default_rng(rng))
        return labeller_of(self._backend)(truth), data

    def fit(self, data: Mapping[str, Any], rng: Seed = None) -> xr.DataTree:
        """Fit the model to one set of data.

        Parameters
        ----------
        data : dict
            As from `simulate`.
        rng : int or Generator, optional

        Returns
        -------
        DataTree
            With the groups ``posterior`` and, for MCMC, ``sample_stats``. It is an InferenceData
            where ArviZ is older than 1.0.
        """
        draws, stats = self._backend.fit(dict(data), np.random.default_rng(rng))
        label = labeller_of(self._backend)
        groups = {"posterior": label(draws, leading=2)}
        if stats:
            groups["sample_stats"] = label(_as_arviz_names_them(stats), leading=2)
        return _container(groups)

    def run(
        self,
        n_sims: int,
        *,
        quantities: Quantities | None = None,
        thin: Thin = "auto",
        executor: Executor | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        keep_draws: bool = True,
        trust_checkpoint: bool = False,
        progressbar: bool = True,
        rng: Seed = None,
    ) -> xr.DataTree:
        """Simulate and fit `n_sims` times, and rank each truth among its draws.

        Parameters
        ----------
        n_sims : int
        quantities, thin, executor, checkpoint, keep_draws, trust_checkpoint, progressbar, rng
            As in `arviz_localrhat.sbc.run`. `quantities` gets Datasets and the dict of data.

        Returns
        -------
        DataTree
            The study, which every SBC function and plot accepts.
        """
        if self._most_sims is not None and check_count("n_sims", n_sims, 1) > self._most_sims:
            raise ValueError(
                f"Each simulation needs a draw of its own as its truth, and posterior= has only "
                f"{self._most_sims:,}. Run fewer than {n_sims:,} simulations, or pass a longer fit."
            )
        return run(
            self.simulate,
            self.fit,
            n_sims,
            quantities=quantities,
            thin=thin,
            executor=executor,
            checkpoint=checkpoint,
            keep_draws=keep_draws,
            trust_checkpoint=trust_checkpoint,
            progressbar=progressbar,
            rng=rng,
        )

    def replay(self, study: StudyLike, sim: int, *, refit: bool = True) -> Replay:
        """Make one simulation of a study again.

        Parameters
        ----------
        study : DataTree or path
            The result of `run`, the file that it was saved to, or its checkpoint folder.
        sim : int
            The number of the simulation. `summary` names those most worth opening.
        refit : bool, default True
            Without the refit, the truth and data of a fit that failed can be looked at too.

        Returns
        -------
        Replay
            With the attributes ``truth``, ``data`` and ``fit``.
        """
        return replay(study, sim, self.simulate, self.fit if refit else None)


def _as_arviz_names_them(stats: Arrays) -> Arrays:
    renamed = {"at_depth_limit": "reached_max_treedepth"}
    return {renamed.get(name, name): values for name, values in stats.items()}


def _container(groups: dict[str, Any]) -> Any:
    import arviz as az

    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)
