"""The surface of local R-hat over two parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_plots import PlotCollection
from matplotlib.ticker import MaxNLocator

from .._checks import listing
from .._data.draws import Coords, Names
from .._docs import documented
from ..convergence.joint_request import Direction, given_direction
from ..convergence.multivariate import multivariate_local_rhat
from ._figure import Figure
from ._marks import Mark, Panel, band, frame, points, text
from ._sources import comparable_draws

_COLOURS = ("#fbf3d5", "#fbd98e", "#f7a952", "#ea6f36", "#c43a2f", "#7f1a2b")
_CELLS = 60
_TICKS = [0.05, 0.25, 0.5, 0.75, 0.95]


@documented
def plot_multivariate_rhat(
    data: Any,
    *,
    direction: Direction = "all",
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

    Both axes are spaced by quantile and labelled by value. The visuals are ``surface``, ``peak``,
    ``key``, ``title``, ``xlabel``, ``ylabel`` and ``caption``.

    Parameters
    ----------
    {data}
    direction : "all" or pair of {"<=", ">="}, default "all"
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
    draws = comparable_draws(data, group, var_names, filter_vars, coords, sample_dims)
    if draws.n_parameters != 2:
        raise ValueError(
            f"Select exactly two scalars with var_names and coords; got {draws.n_parameters:,}: "
            f"{listing(draws.labels(range(min(draws.n_parameters, 100))), 5)}."
        )
    pair = [values.astype(float) for values in draws.values_of([0, 1])]
    centres = (np.arange(_CELLS) + 0.5) / _CELLS
    axes = [np.quantile(values, centres, method="lower") for values in pair]
    if np.isnan(axes).any() or all(values.min() == values.max() for values in pair):
        raise ValueError(
            f"There is nothing to plot: {listing(draws.labels())} have NaN or never vary."
        )
    grid = np.stack(np.meshgrid(*axes), axis=-1)
    every = isinstance(direction, str) and direction == "all"
    directions = [("<=", "<="), (">=", "<=")] if every else [direction]
    dims = list(map(str, draws.core_dims))
    surfaces = np.array(
        [
            multivariate_local_rhat(draws.dataset, grid, direction=senses, sample_dims=dims)
            for senses in directions
        ]
    )
    # The scale always reaches 1.02, so that the noise of a good fit stays pale.
    highest = (
        np.quantile(surfaces[np.isfinite(surfaces)], 0.999) if np.isfinite(surfaces).any() else 1
    )
    locator = MaxNLocator(len(_COLOURS), steps=[1, 2, 4, 5, 10])
    step = np.diff(locator.tick_values(0, max(highest - 1, 0.02))[:2])
    edges = 1 + step * np.arange(len(_COLOURS))

    labels = figure.labels(draws, [0, 1])
    ticks = {
        name: Mark(name, (_TICKS, _tick_labels(values)), {})
        for name, values in zip(("xticks", "yticks"), pair, strict=True)
    }
    panels = []
    for senses, surface in zip(directions, surfaces, strict=True):
        row, column = np.unravel_index(surface.argmax(), surface.shape)
        right, upper = given_direction(senses, 2)[0]
        title = (
            f"Quadrant to the {'upper' if upper else 'lower'} {'right' if right else 'left'}\n"
            f"peak {surface.max():.3f} at ({axes[0][column]:.3g}, {axes[1][row]:.3g})"
        )
        panels.append(
            _levels(surface, edges)
            | {"peak": points(centres[column], centres[row], "#000000", size=36)}
            | frame(title, labels[0], labels[1], (0, 1), (0, 1.14))
            | ticks
        )
    caption = (
        "Darker: the chains disagree more on the share of draws in the quadrant at that point. "
        "The strip gives each colour's lowest R-hat; multivariate_rhat_inf_test judges the peak."
    )
    return figure.draw(panels, caption, size=(480, 470))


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


def _tick_labels(values: np.ndarray) -> list[str]:
    ticks = np.quantile(values, _TICKS, method="lower")
    for digits in range(3, 17):
        labels = [f"{tick:.{digits}g}" for tick in ticks]
        if len(set(labels)) == len(set(ticks)):
            break
    return labels
