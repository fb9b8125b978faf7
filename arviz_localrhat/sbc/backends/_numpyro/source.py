"""Where the truths and data of a NumPyro model come from."""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import xarray as xr

from ..posterior import PosteriorTruths, given_values
from ..protocol import Arrays
from ..simulation import (
    ImpossibleDraw,
    check_often_possible,
    check_present,
    check_shapes,
    draw_possible,
)
from . import programs
from .programs import Values
from .sites import BoundModel, Survey, survey


def jax_seed(rng: np.random.Generator) -> np.uint32:
    """Return a seed that JAX holds whole in either precision."""
    return np.uint32(rng.integers(2**32))


class Source:
    """Draws from the model or a simulator: everything, or the data given a posterior's draw."""

    def __init__(
        self,
        model: BoundModel,
        sites: Survey,
        simulator: Callable[..., Any] | None,
        posterior: xr.Dataset | None,
    ) -> None:
        self._drawn, self._own = model, sites
        if simulator is not None:
            self._drawn = dataclasses.replace(model, function=simulator)
            self._own = survey(self._drawn)
        faults = sites.model_faults + self._own.model_faults + self._own.data_faults
        if posterior is None:
            faults += self._own.prior_faults
        if faults:
            raise faults[0]

        #: The shapes of the variables that a draw holds.
        self.offered = self._own.latent | self._own.observed
        #: The model's arguments that are simulated too. A factor can read only those.
        self.arguments: list[str] = []
        self._truths: PosteriorTruths | None = None
        if simulator is not None:
            self.offered |= self._own.deterministic
            check_present(self.offered, sites.observed, "the simulator")
            check_shapes(self.offered, sites.latent | sites.observed, "the simulator")
        if posterior is not None:
            self._take_truths_from(posterior, sites)
        elif simulator is not None:
            self.arguments = self._simulated_arguments(model, sites)
        self.data_names = list(dict.fromkeys([*sites.observed, *self.arguments]))
        if not self.data_names:
            raise ValueError(
                "The model has no observed site, so there is no data to simulate. Pass the "
                "arguments of a real fit, observations included, as model_args or model_kwargs."
            )
        self._compiled = jax.jit(self._traceable)
        check_often_possible(self._attempts(np.random.default_rng(0)))

    def _take_truths_from(self, posterior: xr.Dataset, sites: Survey) -> None:
        # A discrete site that the fit lacks was enumerated, and is drawn afresh for the replicate.
        self.offered = {
            name: shape
            for name, shape in sites.latent.items()
            if name in posterior or name not in sites.discrete
        }
        self._truths = PosteriorTruths(posterior, self.offered, {}, {})
        drawn = (*sites.observed, *self._own.discrete)
        check_present(self.offered, [n for n in self._own.latent if n not in drawn], "posterior=")

    def _simulated_arguments(self, model: BoundModel, sites: Survey) -> list[str]:
        return [
            name
            for name, value in model.arguments().items()
            if name in self.offered
            and name not in sites.latent
            and (name not in sites.observed or sites.factors)
            and (hasattr(value, "shape") or isinstance(value, list | numbers.Real))
            and np.shape(value) == self.offered[name]
        ]

    def _traceable(self, seed: Any, given: Values) -> tuple[Values, Values]:
        values, possible = programs.draw(self._drawn, given, jax.random.PRNGKey(seed))
        wanted = {*self.offered, *self.data_names}
        return {name: values[name] for name in values if name in wanted}, possible

    def _attempts(self, rng: np.random.Generator) -> Callable[[], Arrays]:
        givens = given_values(self._truths, rng)

        def attempt() -> Arrays:
            given = next(givens)
            values, possible = jax.device_get(self._compiled(jax_seed(rng), given))
            for name in self._own.order:
                if not possible.get(name, True):
                    raise ImpossibleDraw(name)
            return given | values

        return attempt

    def draw(self, rng: np.random.Generator) -> Arrays:
        """Return the parameters and the data of one simulation."""
        return draw_possible(self._attempts(rng))
