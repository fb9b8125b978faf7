"""The one door for MCMC draws: convert, select and check."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias, TypedDict

import numpy as np
import xarray as xr

from .._checks import counted, warn
from .._core.ordering import MAX_DRAWS
from .group import Group
from .labelled import Form, Labelled
from .readers import open_source
from .readers.source import SAMPLE_DIMS, Layout
from .reading import Reading
from .selection import Coords, Names, as_list

#: Samplers' own results share no base class, so any object may be a fit.
FitLike: TypeAlias = object
Superchains: TypeAlias = str | Sequence[Any] | np.ndarray | xr.DataArray | None
#: Draws with no labels, whose results have none.
BareDraws: TypeAlias = np.ndarray | Sequence[Sequence[float]]


class Selection(TypedDict, total=False):
    """The options with which every diagnostic selects its draws."""

    group: str
    var_names: Names
    filter_vars: str | None
    coords: Coords
    sample_dims: Names


class Draws(Labelled):
    """Numeric variables with a chain dim and a draw dim."""

    core_shape: tuple[int, int]

    @classmethod
    def of(cls, reading: Reading, selected: Group) -> "Draws":
        """Return the draws that were selected from a reading."""
        form = reading.source.form if len(selected.variables) == 1 else "dataset"
        draws = cls(selected, reading.core_dims, form)
        if draws.n_chains * draws.n_draws > MAX_DRAWS:
            raise ValueError(f"A parameter may have at most {MAX_DRAWS:,} draws over all chains.")
        return draws

    @property
    def n_chains(self) -> int:
        """The number of chains."""
        return self.core_shape[0]

    @property
    def n_draws(self) -> int:
        """The number of draws in each chain."""
        return self.core_shape[1]

    def with_variable(self, name: Hashable, values: np.ndarray) -> "Draws":
        """Return these draws with one more variable, last, from a (chain, draw) array."""
        variables = self.variables | {name: xr.Variable(self.core_dims, values)}
        return Draws(self.group.holding(variables), self.core_dims, "dataset")

    def why_incomparable(self, split: bool = False) -> str | None:
        """Say why there are no chains to compare, if there are none."""
        least = 4 if split else 2
        if self.n_draws < least:
            return (
                f"R-hat needs at least {least} draws per chain{' with split=True' * split}; "
                f"got {counted(self.n_chains, 'chain')} of {counted(self.n_draws, 'draw')}"
            )
        if self.n_chains < (1 if split else 2):
            only = "only one chain" if self.n_chains else "no chain"
            return f"R-hat compares at least 2 chains, and there is {only}"
        return None

    def comparable(self, split: bool = False) -> bool:
        """Whether there are chains to compare; warn if not."""
        return is_clear(self.why_incomparable(split))


def is_clear(obstacle: str | None) -> bool:
    """Whether there is no obstacle to a statistic; warn of one."""
    if obstacle:
        warn(f"{obstacle}. The result is NaN.")
    return obstacle is None


def load(
    data: FitLike,
    group: str | None = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
) -> Draws:
    """Read the draws of any supported input, without its statistics. It is not changed."""
    reading = Reading.of(data, group, sample_dims)
    selected, _, _ = reading.select(var_names, filter_vars, coords)
    return Draws.of(reading, selected)


def named_sample_dims(sample_dims: Names) -> tuple[str, ...]:
    """Return the option `sample_dims` as a tuple, or else its default."""
    return tuple(as_list(sample_dims)) or SAMPLE_DIMS


def to_dataset(data: object, group: str, leading_dims: Sequence[str]) -> tuple[xr.Dataset, Form]:
    """Return the data as a Dataset, naming the first axes of bare arrays `leading_dims`."""
    if isinstance(data, dict):
        # In a table of ranks, a column named like the leading dim only numbers the rows.
        data = {name: values for name, values in data.items() if name not in leading_dims}
    source = open_source(data)
    found = source.read(group, Layout(tuple(leading_dims)))
    # Entries without the leading dims stay, as placeholders, for the caller to refuse.
    placeholders = dict.fromkeys(found.unread, 0)
    return found.dataset.assign(placeholders) if placeholders else found.dataset, source.form
