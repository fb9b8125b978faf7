"""What every reader returns, and what it is told."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import arviz as az
import arviz_base

from ..._checks import SelectionError, listing
from ..group import Group
from ..labelled import Form

SAMPLE_DIMS = ("chain", "draw")


class Layout(NamedTuple):
    """How to read data whose axes have no names."""

    #: The names of the first axes.
    dims: tuple[str, ...] = SAMPLE_DIMS
    #: Whether the first axis is known to count chains, however long it is.
    settled: bool = False

    def known(self) -> "Layout":
        """Return the layout of data that a reader has itself arranged as (chain, draw, ...)."""
        renamed = len(self.dims) == 2 and set(self.dims) != set(SAMPLE_DIMS)
        return Layout(self.dims if renamed else SAMPLE_DIMS, settled=True)


GroupReader: TypeAlias = Callable[[Layout], Group]


@dataclass(frozen=True)
class Source:
    """An opened input. Each group is read only when it is asked for."""

    groups: Mapping[str, GroupReader]
    #: Reads input that has no groups, whichever group is asked for.
    ungrouped: GroupReader | None = None
    form: Form = "dataset"
    sample_dims: tuple[Any, ...] = SAMPLE_DIMS

    def read(self, group: str, layout: Layout) -> Group:
        """Read one group."""
        reader = self.groups.get(group, self.ungrouped)
        if reader is None:
            raise SelectionError(
                f"The fit has no group {group!r}. Its groups: {listing(self.groups)}."
            )
        return reader(layout)


def is_a(value: object, package: str, *class_names: str) -> bool:
    """Recognise a class by its name, so that its package need not be imported."""
    return any(
        cls.__name__ in class_names and cls.__module__.partition(".")[0] == package
        for cls in type(value).__mro__
    )


def index_origin() -> int:
    """Return the label of the first position along an axis that has no labels of its own."""
    # Beside ArviZ 0.23, arviz-base has settings of its own. Both are 0 unless the user set them.
    return int(az.rcParams["data.index_origin"] or arviz_base.rcParams["data.index_origin"])
