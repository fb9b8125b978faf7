"""The little that arviz-plots leaves to each backend: literal text, spacing, caption and legend."""

import html
import textwrap
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import arviz as az
import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection

from ._marks import Entry, Mark

BACKENDS = ("matplotlib", "plotly", "bokeh", "none")

_NO_WIDTH = "\u200b"
_PLOTLY_NAMES = {"alpha": "opacity"}
# In pixels.
_CAPTION_LINE, _CHARACTER = 17, 7.2
TITLE_LINE = 15
_LEGEND_LINE, _LEGEND_SWATCH = 24, 55


def default_backend() -> str:
    """Return ``plot.backend``. ArviZ 0.23 and arviz-plots each have one; a changed one counts."""
    chosen = az.rcParams["plot.backend"]
    return rcParams["plot.backend"] if chosen == "matplotlib" else chosen


def literal(words: str, backend: str) -> str:
    """Keep the backend from reading a user's words as markup."""
    if backend == "none":
        # `az.combine_plots` replays the marks on a backend that is not known yet.
        words = words.replace("<", f"<{_NO_WIDTH}")
        return words.replace("$", r"\$") if default_backend() == "matplotlib" else words
    if backend == "matplotlib":
        return words.replace("$", r"\$")
    if backend == "plotly":
        return html.escape(words, quote=False).replace("$", "&#36;")
    return words.replace("$$", f"${_NO_WIDTH}${_NO_WIDTH}").replace("\\", f"\\{_NO_WIDTH}")


def draw_mark(mark: Mark, target: Any, backend: str, style: dict[str, Any]) -> Any:
    """Draw a mark with the user's `style`, and return the backend's object for it."""
    draw = getattr(import_module(f"arviz_plots.backend.{backend}"), mark.function)
    style = _adapt_style(mark.function, mark.style, backend) | style
    if backend == "matplotlib" and mark.function == "text" and isinstance(mark.arguments[2], list):
        # The other backends write many texts in one call.
        return [draw(*one, target, **style) for one in zip(*mark.arguments, strict=True)]
    if backend == "matplotlib" and mark.function == "xlim":
        # Its own choice of ticks lets long numbers run into each other.
        target.locator_params("x", nbins=6)
    return draw(*mark.arguments, target, **style)


def _adapt_style(function: str, style: dict[str, Any], backend: str) -> dict[str, Any]:
    """Convert sizes, which are given as matplotlib counts them."""
    if backend == "none" and function == "scatter":
        # Backends disagree on what a marker's size means, so a replay takes their default.
        return {name: value for name, value in style.items() if name != "size"}
    if "size" not in style or backend in ("matplotlib", "none"):
        return style
    if function == "scatter":
        return style | {"size": style["size"] ** 0.5} if backend == "bokeh" else style
    return style | {"size": round(1.25 * style["size"])}


def figure_options(
    backend: str,
    size: tuple[float, float],
    n_rows: int,
    n_title_lines: int,
    caption: str,
    legend: Sequence[Entry],
) -> dict[str, Any]:
    """Return options for a grid of this size, with room for titles, the caption and the legend."""
    width, height = size
    if backend == "bokeh":
        return {"figsize": size, "figsize_units": "dots"}
    extra = _CAPTION_LINE * len(_caption_lines(caption, width)) + _legend_height(legend, width)
    if backend == "matplotlib":
        # In inches, so that the text keeps its proportion whatever the resolution.
        return {"figsize": (width / 100, (height + extra) / 100), "layout": "constrained"}
    options: dict[str, Any] = {"figsize": (width, height + extra + 60), "figsize_units": "dots"}
    if backend == "plotly":
        gap = 70 + TITLE_LINE * n_title_lines
        options["vertical_spacing"] = min(gap / (height + 20 - gap), 0.6 / n_rows)
        options["plot_hspace"] = 85 / width
    return options


def set_widths(collection: PlotCollection, widths: Sequence[float]) -> None:
    """Give bokeh's columns their widths: arviz-plots applies each ratio to the next column."""
    if collection.backend == "bokeh":
        for plot, _, column in collection.get_viz("figure").children:
            plot.width = round(widths[column])


def figure_width(options: dict[str, Any]) -> float | None:
    """Return the width in pixels that a user's figure options ask for, if they do."""
    if options.get("figsize") is None:
        return None
    return options["figsize"][0] * (1 if options.get("figsize_units") == "dots" else 100)


def add_surroundings(
    collection: PlotCollection,
    caption: str,
    colour: str,
    legend: Sequence[Entry],
    n_title_lines: int,
) -> None:
    """Write a caption above the whole figure, and a legend below it."""
    figure, backend = collection.get_viz("figure"), collection.backend
    collection.viz.attrs["caption"] = caption
    if backend == "matplotlib":
        width = 100 * figure.get_figwidth()
        if caption:
            words = literal("\n".join(_caption_lines(caption, width)), backend)
            figure.suptitle(words, fontsize=9.5, fontweight="normal", color=colour)
        options = {"loc": "outside lower center", "ncols": _legend_columns(legend, width)}
        _add_legend(collection, legend, fontsize=9, frameon=False, columnspacing=1.4, **options)
    elif backend == "plotly":
        width, height = figure.layout.width or 700, figure.layout.height or 450
        lines = [literal(line, backend) for line in _caption_lines(caption, width)]
        # The caption starts below plotly's toolbar.
        top = 55 + _CAPTION_LINE * len(lines) + TITLE_LINE * n_title_lines
        title = {"text": "<br>".join(lines), "font": {"size": 13, "color": colour}, "x": 0.5}
        title |= {"y": 1 - 45 / height, "yanchor": "top"}
        bottom = 55 + _legend_height(legend, width)
        figure.update_layout(title=title, margin={"t": top, "b": bottom, "l": 65, "r": 20})
        figure.update_xaxes(title_standoff=6).update_yaxes(title_standoff=6)
        place = {"orientation": "h", "x": 0.5, "xanchor": "center", "yanchor": "top"}
        place["traceorder"] = "normal"
        _add_legend(collection, legend, legend=place, legend_y=-50 / max(height - top - bottom, 50))
    elif backend == "bokeh":
        _surround_bokeh(collection, caption, colour, legend)


def _surround_bokeh(
    collection: PlotCollection, caption: str, colour: str, legend: Sequence[Entry]
) -> None:
    from bokeh.layouts import column
    from bokeh.models.widgets.markups import Div

    # The legend of arviz-plots would squeeze one panel, and warns with current xarray.
    parts = [collection.get_viz("figure")]
    if caption:
        words = html.escape(caption).replace("\n", "<br>")
        parts.insert(0, Div(text=words, max_width=900, disable_math=True, styles={"color": colour}))
    if legend:
        parts.append(Div(text=" ".join(map(_as_html, legend)), max_width=900, disable_math=True))
    if len(parts) > 1:
        collection.viz["figure"] = xr.DataArray(column(*parts))


def _as_html(entry: Entry) -> str:
    style = {"alpha": 1} | entry.style
    stroke = {"C1": "dashed", "C2": "dotted"}.get(entry.style.get("linestyle", ""), "solid")
    swatch = (
        f"border-top:{style['width']}px {stroke} {style['color']};opacity:{style['alpha']};"
        "display:inline-block;width:24px;vertical-align:middle;margin:0 5px 0 14px"
    )
    words = html.escape(entry.words)
    return f"<span style='white-space:nowrap'><span style='{swatch}'></span>{words}</span>"


def _add_legend(collection: PlotCollection, entries: Sequence[Entry], **options: Any) -> None:
    if entries:
        # `PlotCollection.add_legend` describes only aesthetics that are mapped to a dim.
        backend = import_module(f"arviz_plots.backend.{collection.backend}")
        words, styles = zip(*entries, strict=True)
        if collection.backend == "plotly":
            styles = tuple({_PLOTLY_NAMES.get(k, k): v for k, v in one.items()} for one in styles)
        backend.legend(collection, styles, words, update_visuals=False, **options)


def _caption_lines(caption: str, width: float) -> list[str]:
    n_characters = max(int(width / _CHARACTER), 20)
    return [line for part in caption.splitlines() for line in textwrap.wrap(part, n_characters)]


def _legend_entry_width(legend: Sequence[Entry]) -> float:
    return _LEGEND_SWATCH + _CHARACTER * max((len(entry.words) for entry in legend), default=0)


def _legend_columns(legend: Sequence[Entry], width: float) -> int:
    in_one_row = sum(_legend_entry_width([entry]) for entry in legend)
    return max(len(legend) if in_one_row < width else int(width / _legend_entry_width(legend)), 1)


def _legend_height(legend: Sequence[Entry], width: float) -> int:
    return _LEGEND_LINE * -(-len(legend) // _legend_columns(legend, width))
