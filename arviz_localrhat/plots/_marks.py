"""What a panel is made of, described without reference to any backend."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

MAIN, SECOND, ALARM, GUIDE = "#1f6fb4", "#e08214", "#c0392b", "#777777"
INK, PALE = "#222222", "#dddddd"
#: None is red, which marks faults.
CHAIN_COLOURS = (MAIN, SECOND, "#2e8540", "#7b4fb0", "#17a2b0", "#8c564b", "#d6569f", "#a3a020")
Limits: TypeAlias = tuple[float, float]


class Mark(NamedTuple):
    """A call to a function of an arviz-plots backend."""

    function: str
    arguments: tuple[Any, ...]
    style: dict[str, Any]


#: Marks by name, in drawing order. ``name:2`` is a further mark that ``visuals[name]`` styles.
Panel: TypeAlias = dict[str, Mark]


class Entry(NamedTuple):
    """An entry of the legend."""

    words: str
    style: dict[str, Any]


def entry(words: str, color: str, width: float = 2, **style: Any) -> Entry:
    """Explain a line or, with a wide one, an area."""
    return Entry(words, {"color": color, "width": width} | style)


def _floats(*arrays: ArrayLike) -> tuple[np.ndarray, ...]:
    return tuple(np.array(a, float) for a in np.broadcast_arrays(*map(np.atleast_1d, arrays)))


def line(x: ArrayLike, y: ArrayLike, color: str = MAIN, **style: Any) -> Mark:
    """A line; NaN breaks it."""
    return Mark("line", _floats(x, y), {"color": color, "width": 1.5} | style)


def guide(x: ArrayLike, y: ArrayLike, color: str = GUIDE) -> Mark:
    """A dashed line of reference."""
    return line(x, y, color, linestyle="C1", width=1)


def points(x: ArrayLike, y: ArrayLike, color: str = MAIN, **style: Any) -> Mark:
    """Markers."""
    return Mark("scatter", _floats(x, y), {"color": color} | style)


def band(
    x: ArrayLike, low: ArrayLike, high: ArrayLike, color: str = GUIDE, alpha: float = 0.25
) -> Mark:
    """The area between two lines."""
    return Mark("fill_between_y", _floats(x, low, high), {"color": color, "alpha": alpha})


def text(
    x: ArrayLike, y: ArrayLike, words: str | list[str], color: str = "B1", **style: Any
) -> Mark:
    """Words centred on a point, or a list of them on as many points."""
    return Mark("text", (x, y, words), {"color": color, "size": 9} | style)


def heading(words: str, **style: Any) -> Mark:
    """A title. The figure wraps every line but the first, which may hold a user's markup."""
    return Mark("title", (words,), {"size": 10} | style)


def frame(title: str | Mark, xlabel: str, ylabel: str, xlim: Limits, ylim: Limits) -> Panel:
    """The axes and the title. They come last, because plotly labels no empty panel."""
    return {
        "xlim": Mark("xlim", ((float(xlim[0]), float(xlim[1])),), {}),
        "ylim": Mark("ylim", ((float(ylim[0]), float(ylim[1])),), {}),
        "xlabel": Mark("xlabel", (xlabel,), {"size": 10}),
        "ylabel": Mark("ylabel", (ylabel,), {"size": 10}),
        "title": heading(title) if isinstance(title, str) else title,
    }


def key(entries: Sequence[tuple[str, str]], xlim: Limits, y: float) -> Panel:
    """A row of (words, colour) entries, for what the figure's legend cannot say of one panel."""
    widths = np.array([len(words) + 2 for words, _ in entries])
    centres = xlim[0] + (widths.cumsum() - widths / 2) / widths.sum() * (xlim[1] - xlim[0])
    return {
        f"key:{number}": text(centre, y, *words)
        for number, (centre, words) in enumerate(zip(centres, entries, strict=True))
    }


def broken(segments: ArrayLike) -> np.ndarray:
    """Join the rows of an array with NaN between them, so that one line draws them all."""
    rows = np.asarray(segments, float)
    return np.column_stack([rows, np.full(len(rows), np.nan)]).ravel()


def outline(values: np.ndarray, n_stretches: int) -> np.ndarray:
    """Choose the points to draw: of a long curve, each stretch's first, lowest and highest."""
    if len(values) <= 4 * n_stretches:
        return np.arange(len(values))
    length = -(-len(values) // n_stretches)
    stretches = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    starts = np.arange(0, len(values), length)
    extremes = [starts, starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
    return np.unique(np.concatenate([*extremes, [len(values) - 1]]))


def value_labels(ticks: np.ndarray) -> list[str]:
    """Write values with the fewest digits, from three on, that tell them apart."""
    for digits in range(3, 17):
        labels = [f"{tick:.{digits}g}" for tick in ticks]
        if len(set(labels)) == len(set(ticks)):
            break
    return labels


def padded(values: ArrayLike, share: float = 0.05) -> Limits:
    """Return limits just around the finite values, and never an empty range."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    margin = share * (high - low) or max(abs(low) * share, 0.5)
    return low - margin, high + margin


def has_far_tails(values: np.ndarray) -> bool:
    """Whether a linear axis would squeeze most of the values into a sliver, or cannot be drawn."""
    low, inner_low, inner_high, high = np.quantile(
        values.astype(float), [0, 0.05, 0.95, 1], method="nearest"
    )
    size = max(abs(low), abs(high))
    if not size < 1e100 or 0 < high - low < max(size * 1e-9, 1e-100):
        return True
    return bool(0 < 8 * (inner_high - inner_low) < high - low)


def bulk_limits(values: np.ndarray) -> Limits:
    """Like `padded`, but leave out far tails."""
    finite = values[np.isfinite(values)]
    if finite.size and has_far_tails(finite):
        return padded(np.quantile(finite, [0.05, 0.95]), 0.5)
    return padded(finite)


def off_axes(x: np.ndarray, y: np.ndarray, xlim: Limits, ylim: Limits) -> str:
    """Count the points that the limits hide, as the end of a title."""
    visible = (xlim[0] <= x) & (x <= xlim[1]) & (ylim[0] <= y) & (y <= ylim[1])
    return "" if visible.all() else f", {np.count_nonzero(~visible):,} not shown"
