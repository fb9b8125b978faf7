"""What a sampler's backend provides."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

#: Values by variable name.
Arrays: TypeAlias = dict[str, np.ndarray]

#: The name under which the joint log-likelihood is ranked.
LOG_LIK = "log_lik"


class Backend(Protocol):
    """A model, ready to be simulated and fitted.

    It is built once in each process, and building it refuses a model that cannot be simulated as
    it is fitted. Both methods may be called from several threads at once, and their results depend
    on their arguments alone.
    """

    @property
    def dims(self) -> Mapping[str, Sequence[str | None]]:
        """The dims of those variables that name them, with None for a dim that has no name."""

    @property
    def coords(self) -> Mapping[str, Any]:
        """The labels along those dims that have some."""

    def simulate(self, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the true values to rank, and the data."""

    def fit(self, data: Arrays, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the draws as (chain, draw, ...), and statistics named as in `Fit.stats`."""
