"""The surface of local R-hat over two parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.ticker import MaxNLocator

from .._checks import listing
from .._data.draws import SAMPLE_DIMS, Coords, FitLike, Names, Superchains
from .._data.fit import read_fit
from .._docs import documented
from ..convergence.diagnose import examine
from ..convergence.joint_request import Direction, given_direction
from ..convergence.multivariate import multivariate_local_rhat
from ._figure import Figure, Grid
from ._marks import Mark, Panel, band, frame, points, text, value_labels
from ._verdict import Verdict, comparable

_COLOURS = ("#fbf3d5", "#fbd98e", "#f7a952", "#ea6f36", "#c43a2f", "#7f1a2b")
_CELLS = 60
_TICKS = [0.05, 0.25, 0.5, 0.75, 0.95]


@documented
def plot_multivariate_rhat(
    data: FitLike,
    *,
    direction: Direction = "all",
    superchain_ids: Superchains = None,
    group: str = "posterior",
    var_names: Names = None,
    filter_vars: str | None = None,
    coords: Coords = None,
    sample_dims: Names = None,
    backend: str | None = None,
    labeller: Any = None,
    visuals: Mapping[str, Any] | None = None,
    plot_collection: PlotCollection | None = None,
    **pc_kwargs: Any,
) -> PlotCollection:
    """Plot `multivariate_local_rhat` over the plane of two scalars, one panel per direction.

    Both axes are spaced by quantile and labelled by value. The caption gives the verdict of
    `diagnose`, which tests the pair jointly. The visuals are ``surface``, ``peak``, ``key``,
    ``title``, ``xlabel``, ``ylabel`` and ``caption``.

    Parameters
    ----------
    {data}
    direction : "all" or pair of {"<=", ">="}, default "all"
    {superchain_ids}
    {selection}
    {figure}

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> fit = az.load_arviz_data("centered_eight")
    >>> plot = alr.plot_multivariate_rhat(fit, var_names=["mu", "tau"])
    """
    figure = Figure(backend, labeller, visuals, plot_collection, pc_kwargs)
    fit = read_fit(data, group, var_names, filter_vars, coords, sample_dims, superchain_ids)
    draws = comparable(fit).draws
    if draws.n_parameters != 2:
        raise ValueError(
            f"Select exactly two scalars with var_names and coords; got {draws.n_parameters:,}: "
            f"{listing(draws.labels(range(min(draws.n_parameters, 100))), 5)}."
        )
    verdict, rows = Verdict(figure, examine(fit)), np.arange(2)
    closeups = verdict.closeups(rows)
    pair = [closeup.grouped.astype(float) for closeup in closeups]
    centres = (np.arange(_CELLS) + 0.5) / _CELLS
    axes = [np.quantile(values, centres, method="lower") for values in pair]
    if np.isnan(axes).any() or all(values.min() == values.max() for values in pair):
        raise ValueError(
            f"There is nothing to plot: {listing(draws.labels())} have NaN or never vary."
        )
    grid = np.stack(np.meshgrid(*axes), axis=-1)
    every = isinstance(direction, str) and direction == "all"
    directions = [("<=", "<="), (">=", "<=")] if every else [direction]
    joint = xr.DataArray(np.stack(pair, axis=-1), dims=(*SAMPLE_DIMS, "scalar"))
    surfaces = np.array(
        [multivariate_local_rhat(joint, grid, direction=senses) for senses in directions]
    )
    # The scale reaches 1.02, and for a good fit far enough beyond chance to keep its noise pale.
    chance = np.fmin.reduce([closeup.threshold(np.array(0.5)) for closeup in closeups])
    least = 1.02 if verdict.errors else max(1 + 3 * (chance - 1), 1.02)
    finite = surfaces[np.isfinite(surfaces)]
    highest = max(np.quantile(finite, 0.999) if finite.size else 1, min(least, 2))
    locator = MaxNLocator(len(_COLOURS), steps=[1, 2, 4, 5, 10])
    step = np.diff(locator.tick_values(0, highest - 1)[:2])
    edges = 1 + step * np.arange(len(_COLOURS))

    alone = ["ok on its own" if words == "ok" else words for words in verdict.words[rows]]
    labels = [f"{label}: {words}" for label, words in zip(verdict.labels(rows), alone, strict=True)]
    ticks = {
        name: Mark(name, (_TICKS, value_labels(np.quantile(values, _TICKS, method="lower"))), {})
        for name, values in zip(("xticks", "yticks"), pair, strict=True)
    }
    panels = []
    for senses, surface in zip(directions, surfaces, strict=True):
        row, column = np.unravel_index(surface.argmax(), surface.shape)
        right, upper = given_direction(senses, 2)[0]
        x, y = closeups[0].written(axes[0][column]), closeups[1].written(axes[1][row])
        title = (
            f"Quadrant to the {'upper' if upper else 'lower'} {'right' if right else 'left'}\n"
            f"peak {surface.max():.3f} at ({x}, {y})"
        )
        panels.append(
            _levels(surface, edges)
            | {"peak": points(centres[column], centres[row], "#000000", size=36)}
            | frame(title, labels[0], labels[1], (0, 1), (0, 1.14))
            | ticks
        )
    reading = (
        f"Darker: the {verdict.comparison.noun}s disagree more on the share of draws in the "
        "quadrant at that point. The strip gives each colour's lowest R-hat."
    )
    return figure.draw(panels, verdict.surroundings((), reading), grid=Grid((480, 480), 470))


def _levels(surface: np.ndarray, edges: np.ndarray) -> Panel:
    """Draw each level over the last, as one area made of the runs of cells that reach it."""
    panel = {}
    for level, (edge, colour) in enumerate(zip(edges, _COLOURS, strict=True)):
        changes = np.diff(surface >= edge, axis=1, prepend=False, append=False)
        rows, columns = np.nonzero(changes)
        boxes = np.column_stack([columns[::2], columns[1::2], rows[::2], rows[::2] + 1]) / _CELLS
        swatch = [level / len(edges), (level + 1) / len(edges), 1.03, 1.07]
        left, right, bottom, top = np.vstack([boxes, swatch]).T
        # Each box starts and ends with no height, so the way from one to the next encloses nothing.
        x = np.column_stack([left, left, right, right]).ravel()
        high = np.column_stack([bottom, top, top, bottom]).ravel()
        panel[f"surface:{level}"] = band(x, np.repeat(bottom, 4), high, colour, 1)
        panel[f"key:{level}"] = text((level + 0.5) / len(edges), 1.1, f"{edge:.4g}")
    return panel
