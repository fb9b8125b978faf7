"""Lay panels out in a PlotCollection and draw their marks."""

import itertools
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import arviz as az
import numpy as np
import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection

from .._checks import check_choice, listing, shorten
from .._data.draws import Names
from .._data.labelled import Labelled
from . import _backends
from ._marks import INK, Entry, Mark, Panel, line

_PANEL = (390, 270)
_LONE_PANEL = (640, 400)
_LONGEST_LABEL = 36
# The variable that holds panels which cannot be addressed by parameter.
_NUMBERED = "panels"
# A character's width in pixels, per point of its size; and what the y axis takes from a title.
_CHARACTER, _AXIS = 0.74, 70


class Surroundings(NamedTuple):
    """What stands above and below the panels."""

    #: Plain text, with a paragraph on each line.
    caption: str
    colour: str = INK
    legend: Sequence[Entry] = ()


class Grid(NamedTuple):
    """The width of each column of panels and the height of a row, in pixels."""

    widths: Sequence[float]
    height: float


class _Place(NamedTuple):
    """Where a panel is drawn, and the aesthetics that the collection maps to it."""

    number: int
    target: Any
    aesthetics: dict[str, Any]


class Figure:
    """The options that every plot shares. `optional` names visuals that it may not draw."""

    def __init__(
        self,
        backend: str | None,
        labeller: Any,
        visuals: Mapping[str, Any] | None,
        plot_collection: PlotCollection | None,
        pc_kwargs: dict[str, Any],
        optional: Collection[str] = (),
        sample_dims: Names = None,
    ) -> None:
        given = getattr(plot_collection, "backend", None)
        self.backend = given or backend or _backends.default_backend()
        check_choice("backend", self.backend, _backends.BACKENDS)
        self._optional = optional
        self._labeller = labeller
        self._visuals = dict(visuals or {})
        self._collection = plot_collection
        self._pc_kwargs = dict(pc_kwargs)
        # `az.combine_plots` passes these two to every plot, the SBC plots included.
        self._pc_kwargs.pop("group", None)
        dims = self._pc_kwargs.pop("sample_dims", None)
        # It asks for no backend, and then replays the marks in a figure of its own.
        self._is_combined = self.backend == "none" and bool(dims or sample_dims)
        self.sim_dim: str | None = dims if isinstance(dims, str | None) else dims[-1]

    @property
    def is_guest(self) -> bool:
        """Whether the panels go into somebody else's figure, with no caption and no legend."""
        if self._collection is None:
            return self._is_combined
        return _NUMBERED not in self._collection.data

    @property
    def room(self) -> float:
        """The most panels that the settings allow. ArviZ 0.23 and arviz-plots each have one."""
        return min(settings["plot.max_subplots"] or np.inf for settings in (az.rcParams, rcParams))

    def literal(self, words: Any, longest: int = _LONGEST_LABEL) -> str:
        """Return a user's words, shortened and safe from markup."""
        return _backends.literal(shorten(words, longest), self.backend)

    def labels(self, data: Labelled, rows: Sequence[int] | np.ndarray) -> list[str]:
        """Return the labels of some parameters, ready to draw."""
        labels = data.labels(rows, self._labeller)
        return labels if self._labeller else [self.literal(label) for label in labels]

    def worst(self, badness: np.ndarray) -> np.ndarray:
        """Choose the parameters to show: all in their order, or else the worst first."""
        if not len(badness):
            raise ValueError("There is no parameter to plot.")
        if len(badness) <= self.room:
            return np.arange(len(badness))
        return np.argsort(-badness, kind="stable")[: int(self.room)]

    def draw_parameters(
        self, data: Labelled, rows: np.ndarray, panels: list[Panel], around: str | Surroundings
    ) -> PlotCollection:
        """Draw one panel per parameter, addressed by variable and coordinate as in ArviZ."""
        around = Surroundings(around) if isinstance(around, str) else around
        if len(rows) < data.n_parameters:
            note = f"Showing the worst {len(rows)} of {data.n_parameters:,} parameters."
            return self.draw(panels, around._replace(caption=f"{around.caption}\n{note}"))
        dims = {dim for dims in data.dims.values() for dim in dims}
        addressable = (
            all(isinstance(name, str) and "/" not in name for name in data.names)
            and all(0 not in shape for shape in data.shapes.values())
            and all(_is_plain(data.dataset.get_index(dim)) for dim in dims)
        )
        if not addressable:
            return self.draw(panels, around)
        numbers = data.unflatten(rows)
        layout = xr.Dataset(
            {name: (data.dims[name], numbers[name]) for name in data.names},
            {dim: data.coordinate(dim) for dim in dims},
        )
        return self.draw(panels, around, layout)

    def draw(
        self,
        panels: list[Panel],
        around: str | Surroundings,
        layout: xr.Dataset | None = None,
        grid: Grid | None = None,
    ) -> PlotCollection:
        """Draw the panels. `layout` holds the number of each."""
        known = {name.partition(":")[0] for panel in panels for name in panel}
        known |= {"caption", *self._optional}
        if unknown := self._visuals.keys() - known:
            raise ValueError(
                f"visuals names {listing(unknown)}; there are {listing(sorted(known))}."
            )
        if layout is None:
            numbers = np.arange(len(panels))
            layout = xr.Dataset({_NUMBERED: ("panel", numbers)}, {"panel": numbers})
        around = Surroundings(around) if isinstance(around, str) else around
        if self._visuals.get("caption") is False:
            around = around._replace(caption="")
        if self._visuals.get("key") is False:
            around = around._replace(legend=())
        if self._is_combined:
            # The replay expects every mark in every panel.
            blank = {name: line([], []) for panel in panels for name in panel}
            panels = [blank | panel for panel in panels]

        grid = self._fitted(grid, len(panels))
        panels = [
            panel | {"title": _wrapped(panel["title"], width)}
            for panel, width in zip(panels, itertools.cycle(grid.widths))
        ]
        if self._collection is not None:
            self._draw_marks(self._collection, panels, layout)
            return self._collection
        n_title_lines = max(panel["title"].arguments[0].count("\n") + 1 for panel in panels)
        collection = self._new_collection(layout, len(panels), grid, n_title_lines, around)
        self._draw_marks(collection, panels, layout)
        _backends.add_surroundings(collection, *around, n_title_lines)
        return collection

    def _fitted(self, grid: Grid | None, n_panels: int) -> Grid:
        """Adapt a grid, or else the usual one, to the user's number of columns and figure size."""
        if grid is None:
            width, height = _LONE_PANEL if n_panels == 1 and not self.is_guest else _PANEL
            grid = Grid([width] * (2 if n_panels == 4 else 3 if n_panels <= 9 else 4), height)
        n_columns = min(self._pc_kwargs.get("col_wrap", len(grid.widths)) or 4, n_panels)
        widths = np.array(grid.widths, float)
        if n_columns != len(widths):
            widths = np.full(n_columns, widths.max())
        given = _backends.figure_width(self._pc_kwargs.get("figure_kwargs") or {})
        if given and not self.is_guest:
            widths *= given / widths.sum()
        return Grid(widths.tolist(), grid.height)

    def _new_collection(
        self,
        layout: xr.Dataset,
        n_panels: int,
        grid: Grid,
        n_title_lines: int,
        around: Surroundings,
    ) -> PlotCollection:
        n_rows = -(-n_panels // len(grid.widths))
        height = grid.height + _backends.TITLE_LINE * max(n_title_lines - 2, 0)
        size = sum(grid.widths), n_rows * height
        default = _backends.figure_options(
            self.backend, size, n_rows, n_title_lines, around.caption, around.legend
        )
        is_uneven = len(set(grid.widths)) > 1
        if is_uneven:
            default["width_ratios"] = grid.widths
        given = self._pc_kwargs.get("figure_kwargs") or {}
        if "figsize" in given:
            default.pop("figsize_units", None)
        options = {"cols": ["__variable__", *layout.dims], "col_wrap": len(grid.widths)}
        options |= self._pc_kwargs | {"figure_kwargs": default | given}
        collection = PlotCollection.wrap(layout, backend=self.backend, **options)
        if is_uneven:
            _backends.set_widths(collection, grid.widths)
        return collection

    def _draw_marks(
        self, collection: PlotCollection, panels: list[Panel], layout: xr.Dataset
    ) -> None:
        # One call of `map` finds the places. One for each mark would cost more than the drawing.
        places: list[_Place] = []

        def note_place(number: xr.DataArray, target: Any, **aesthetics: Any) -> None:
            places.append(_Place(number.item(), target, aesthetics))

        collection.map(note_place, "places", data=layout, store_artist=False)
        artists: dict[str, np.ndarray] = {}
        for number, target, aesthetics in places:
            for name, mark in panels[number].items():
                given = self._visuals.get(name.partition(":")[0], True)
                if given is False:
                    continue
                style = {} if _is_of_axes(mark.function) else aesthetics
                style = style if given is True else style | dict(given)
                drawn = artists.setdefault(name.replace(":", "_"), np.full(len(panels), None))
                drawn[number] = _backends.draw_mark(mark, target, self.backend, style)
        _store(collection, layout, artists)


def _store(collection: PlotCollection, layout: xr.Dataset, artists: dict[str, np.ndarray]) -> None:
    """Keep each visual's objects, one per panel, where ``get_viz`` looks for them."""
    # While a part of the collection is selected, its `viz` is a copy.
    selected, collection.coords = collection.coords, None
    tree, groups = collection.viz, {}
    collection.coords = selected
    numbers = {name: layout.variables[name].values for name in layout.data_vars}
    for visual, drawn in artists.items():
        group = layout.copy(
            data={name: drawn[own.ravel()].reshape(own.shape) for name, own in numbers.items()}
        )
        if visual in tree.children:
            tree[visual].update(group.data_vars)
        else:
            group.attrs = {"ignore_aes": "all"} if _is_of_axes(visual) else {}
            groups[visual] = xr.DataTree(group)
    tree.children = {**tree.children, **groups}


def _is_of_axes(name: str) -> bool:
    return name in {"title", "xlabel", "ylabel", "xlim", "ylim", "xticks", "yticks"}


def _wrapped(title: Mark, width: float) -> Mark:
    first, *others = title.arguments[0].split("\n")
    n_characters = max(int((width - _AXIS) / (_CHARACTER * title.style["size"])), 20)
    # Breaking a word could cut an escaped character in two.
    wrapper = textwrap.TextWrapper(n_characters, break_long_words=False, break_on_hyphens=False)
    lines = [first, *(part for other in others for part in wrapper.wrap(other))]
    return title._replace(arguments=("\n".join(lines),))


def _is_plain(index: Any) -> bool:
    return bool(index.is_unique and index.nlevels == 1 and "mixed" not in index.inferred_type)
