"""The little that arviz-plots leaves to each backend: literal text, spacing and a caption."""

import html
import textwrap
from typing import Any

import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection

BACKENDS = ("matplotlib", "plotly", "bokeh", "none")

_NO_WIDTH = "\u200b"
_CAPTION_LINE, _CHARACTER = 18, 7.6


def literal(words: str, backend: str) -> str:
    """Keep the backend from reading a user's words as markup."""
    if backend == "none":
        # `az.combine_plots` replays the marks on a backend that is not known yet.
        words = words.replace("<", f"<{_NO_WIDTH}")
        return words.replace("$", r"\$") if rcParams["plot.backend"] == "matplotlib" else words
    if backend == "matplotlib":
        return words.replace("$", r"\$")
    if backend == "plotly":
        return html.escape(words, quote=False).replace("$", "&#36;")
    return words.replace("$$", f"${_NO_WIDTH}${_NO_WIDTH}").replace("\\", f"\\{_NO_WIDTH}")


def adapt_style(function: str, style: dict[str, Any], backend: str) -> dict[str, Any]:
    """Convert sizes, which are given as matplotlib counts them."""
    if backend == "none" and function == "scatter":
        # Backends disagree on what a marker's size means, so a replay takes their default.
        return {name: value for name, value in style.items() if name != "size"}
    if "size" not in style or backend in ("matplotlib", "none"):
        return style
    if function == "scatter":
        return style | {"size": style["size"] ** 0.5} if backend == "bokeh" else style
    return style | {"size": round(1.25 * style["size"])}


def caption_lines(caption: str, width: float) -> list[str]:
    """Wrap a caption to a figure `width` pixels wide."""
    return textwrap.wrap(caption, int(width / _CHARACTER))


def figure_options(backend: str, width: float, height: float, n_rows: int, caption: str) -> Any:
    """Return options for a grid of this size, with room for titles, labels and the caption."""
    extra = _CAPTION_LINE * len(caption_lines(caption, width)) if backend != "bokeh" else 0
    options: dict[str, Any] = {"figsize": (width, height + extra), "figsize_units": "dots"}
    if backend == "matplotlib":
        # In inches, so that the text keeps its proportion whatever the resolution.
        return {"figsize": (width / 100, (height + extra) / 100), "layout": "constrained"}
    if backend == "plotly":
        options |= {"vertical_spacing": min(100 / height, 0.5 / n_rows), "plot_hspace": 85 / width}
        options["figsize"] = (width, height + extra + 60)
    return options


def add_caption(collection: PlotCollection, caption: str) -> None:
    """Write a caption above the whole figure."""
    figure = collection.get_viz("figure")
    if collection.backend == "matplotlib":
        lines = caption_lines(caption, 100 * figure.get_figwidth())
        figure.suptitle("\n".join(lines), fontsize=9.5, fontweight="normal")
    elif collection.backend == "plotly":
        lines = caption_lines(caption, figure.layout.width or 700)
        # The caption starts below plotly's toolbar.
        top = 85 + _CAPTION_LINE * len(lines)
        title = {"text": "<br>".join(lines), "font": {"size": 13}, "x": 0.5}
        title |= {"y": 1 - 45 / (figure.layout.height or 450), "yanchor": "top"}
        figure.update_layout(title=title, margin={"t": top, "b": 50, "l": 65, "r": 20})
        figure.update_xaxes(title_standoff=6).update_yaxes(title_standoff=6)
    elif collection.backend == "bokeh":
        from bokeh.layouts import column
        from bokeh.models.widgets.markups import Div

        note = Div(text=html.escape(caption), max_width=640)
        collection.viz["figure"] = xr.DataArray(column(note, figure))
