"""What is compared with what: the chains, or the superchains that they form."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.batch import Batch, Columns
from .._core.dealing import Dealings, deal_to_chains, deal_to_superchains
from .._core.rhat import Chains, chains_of, describe_peak
from .._core.stretches import Stretches, chain_stretches, superchain_stretches
from .._data.draws import Draws


@dataclass(frozen=True)
class Comparison:
    """The groups of draws whose distributions are compared."""

    #: The user's label of each group.
    labels: np.ndarray
    #: The group of each chain, or None if each is its own.
    superchain_of: np.ndarray | None
    core_shape: tuple[int, int]
    #: Why there is nothing to compare, if so.
    obstacle: str | None

    @classmethod
    def of(cls, draws: Draws, superchains: np.ndarray | None = None) -> "Comparison":
        """Compare the chains, or the `superchains`, which have a label for each chain."""
        if superchains is None:
            labels = draws.coordinate(draws.core_dims[0])
            return cls(labels, None, draws.core_shape, draws.why_incomparable())
        numbers, labels = pd.factorize(superchains)
        if len(labels) == draws.n_chains:
            return cls(labels, None, draws.core_shape, draws.why_incomparable())
        return cls(labels, numbers, draws.core_shape, None if draws.n_draws else "There is no draw")

    @property
    def is_nested(self) -> bool:
        """Whether the groups are superchains."""
        return self.superchain_of is not None

    @property
    def noun(self) -> str:
        """What a group is called."""
        return "superchain" if self.is_nested else "chain"

    @property
    def group_of(self) -> np.ndarray:
        """The group of each chain."""
        return np.arange(len(self.labels)) if self.superchain_of is None else self.superchain_of

    @property
    def groups(self) -> Chains:
        """The group of each pooled draw."""
        chains = chains_of(*self.core_shape)
        if self.superchain_of is None:
            return chains
        of_draw = self.superchain_of.astype(np.uint32)[chains.of_draw]
        return Chains(of_draw, chains.dropped, len(self.labels))

    def peak(self, batch: Batch) -> Columns:
        """Measure R-hat-infinity between the groups, and where it peaks."""
        return describe_peak(batch, self.groups)

    def stretches(self, batch: Batch) -> Stretches:
        """Tabulate the groups."""
        if self.superchain_of is None:
            return chain_stretches(batch)
        members = tuple(np.argsort(self.superchain_of, kind="stable").tolist())
        return superchain_stretches(batch, members, len(self.labels))

    def deal(self, n_permutations: int, rng: np.random.Generator) -> Dealings:
        """Deal blocks to chains at random, or whole chains to superchains."""
        if self.superchain_of is None:
            return deal_to_chains(*self.core_shape, n_permutations, rng)
        return deal_to_superchains(self.superchain_of, self.core_shape[1], n_permutations, rng)
