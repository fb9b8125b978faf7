"""Lay panels out in a PlotCollection and draw their marks."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import arviz as az
import numpy as np
import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection

from .._checks import check_choice, listing, shorten
from .._data.labelled import Labelled
from ._backends import BACKENDS, adapt_style, add_caption, figure_options, literal
from ._marks import Panel

_PANEL = (370, 270)
_LONE_PANEL = (640, 400)
_LONGEST_LABEL = 36


class Figure:
    """The options that every plot shares."""

    def __init__(
        self,
        backend: str | None,
        labeller: Any,
        visuals: Mapping[str, Any] | None,
        plot_collection: PlotCollection | None,
        pc_kwargs: dict[str, Any],
    ) -> None:
        given = getattr(plot_collection, "backend", None)
        self.backend = given or backend or rcParams["plot.backend"]
        check_choice("backend", self.backend, BACKENDS)
        self._labeller = labeller
        self._visuals = dict(visuals or {})
        self._collection = plot_collection
        self._pc_kwargs = dict(pc_kwargs)
        # `az.combine_plots` passes these two to every plot, the SBC plots included.
        self._pc_kwargs.pop("group", None)
        dims = self._pc_kwargs.pop("sample_dims", None)
        self.sim_dim: str | None = dims if isinstance(dims, str | None) else dims[-1]

    def literal(self, words: Any, longest: int = _LONGEST_LABEL) -> str:
        """Return a user's words, shortened and safe from markup."""
        return literal(shorten(words, longest), self.backend)

    def labels(self, data: Labelled, rows: Sequence[int] | np.ndarray) -> list[str]:
        """Return the labels of some parameters, ready to draw."""
        labels = data.labels(rows, self._labeller)
        return labels if self._labeller else [self.literal(label) for label in labels]

    def worst(self, badness: np.ndarray, most: int | None = None) -> np.ndarray:
        """Choose the parameters to show: all in their order, or else the worst first."""
        if not len(badness):
            raise ValueError("There is no parameter to plot.")
        # ArviZ 0.23 and arviz-plots each have their own settings.
        limits = [settings["plot.max_subplots"] or np.inf for settings in (az.rcParams, rcParams)]
        limit = most or min(limits)
        if len(badness) <= limit:
            return np.arange(len(badness))
        return np.argsort(-badness, kind="stable")[: int(limit)]

    def draw_parameters(
        self, data: Labelled, rows: np.ndarray, panels: list[Panel], caption: str
    ) -> PlotCollection:
        """Draw one panel per parameter, addressed by variable and coordinate as in ArviZ."""
        if len(rows) < data.n_parameters:
            caption = (
                f"Showing the worst {len(rows)} of {data.n_parameters:,} parameters. {caption}"
            )
        dims = {dim for dims in data.dims.values() for dim in dims}
        addressable = (
            len(rows) == data.n_parameters
            and all(isinstance(name, str) and "/" not in name for name in data.names)
            and all(0 not in shape for shape in data.shapes.values())
            and all(_is_plain(data.dataset.get_index(dim)) for dim in dims)
        )
        if not addressable:
            return self.draw(panels, caption)
        numbers = data.unflatten(rows)
        layout = xr.Dataset(
            {name: (data.dims[name], numbers[name]) for name in data.names},
            {dim: data.coordinate(dim) for dim in dims},
        )
        return self.draw(panels, caption, layout)

    def draw(
        self,
        panels: list[Panel],
        caption: str,
        layout: xr.Dataset | None = None,
        size: tuple[float, float] | None = None,
    ) -> PlotCollection:
        """Draw panels that all have the same marks. `layout` holds the number of each."""
        known = {name.partition(":")[0] for name in panels[0]} | {"caption"}
        if unknown := self._visuals.keys() - known:
            raise ValueError(
                f"visuals names {listing(unknown)}; there are {listing(sorted(known))}."
            )
        if layout is None:
            numbers = np.arange(len(panels))
            layout = xr.Dataset({"panels": ("panel", numbers)}, {"panel": numbers})
        caption = caption if self._visuals.get("caption") is not False else ""
        collection = self._collection or self._new_collection(layout, len(panels), caption, size)
        backend = import_module(f"arviz_plots.backend.{self.backend}")

        def draw_mark(number: xr.DataArray, target: Any, name: str, **style: Any) -> Any:
            function, arguments, default = panels[number.item()][name]
            artist = getattr(backend, function)(
                *arguments, target, **adapt_style(function, default, self.backend) | style
            )
            return None if isinstance(artist, list) else artist

        for name in panels[0]:
            style = self._visuals.get(name.partition(":")[0], True)
            if style is not False:
                on_axes = panels[0][name].function.startswith(("x", "y", "title"))
                collection.map(
                    draw_mark,
                    name.replace(":", "_"),
                    data=layout,
                    ignore_aes="all" if on_axes else frozenset(),
                    name=name,
                    **({} if style is True else style),
                )
        if caption and self._collection is None:
            add_caption(collection, caption)
        return collection

    def _new_collection(
        self, layout: xr.Dataset, n_panels: int, caption: str, size: tuple[float, float] | None
    ) -> PlotCollection:
        options = dict(self._pc_kwargs)
        options.setdefault("cols", ["__variable__", *layout.dims])
        options.setdefault("col_wrap", 2 if n_panels == 4 else 3 if n_panels <= 9 else 4)
        n_columns = min(options["col_wrap"] or 4, n_panels)
        n_rows = -(-n_panels // n_columns)
        width, height = size or (_LONE_PANEL if n_panels == 1 else _PANEL)
        default = figure_options(self.backend, width * n_columns, height * n_rows, n_rows, caption)
        given = options.get("figure_kwargs") or {}
        if "figsize" in given:
            default.pop("figsize_units", None)
        options["figure_kwargs"] = default | given
        return PlotCollection.wrap(layout, backend=self.backend, **options)


def _is_plain(index: Any) -> bool:
    return bool(index.is_unique and index.nlevels == 1 and "mixed" not in index.inferred_type)
