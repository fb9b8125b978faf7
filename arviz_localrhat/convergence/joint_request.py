"""The directions of a multivariate request, and the limits on its size."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._checks import check_count
from .._core.dealing import Dealings
from .._core.orthants import work
from .._data.draws import Draws

Direction: TypeAlias = str | Sequence[str]

SENSES = ("<=", ">=")
_MOST_WORK = 1e13
_MOST_DIRECTIONS = 2**15
_MOST_VALUES = 5e7
MOST_COORDINATES = 2000


def count_coordinates(draws: Draws) -> int:
    """Return d, which must be at least 1."""
    if not draws.n_parameters:
        raise ValueError("The selection holds no coordinate.")
    return draws.n_parameters


def given_direction(direction: Direction | None, d: int) -> np.ndarray:
    """Return one direction as (1, coordinate) senses, True for ≥."""
    senses = [direction or "<="] * d if isinstance(direction, str | None) else list(direction)
    if len(senses) != d or any(sense not in SENSES for sense in senses):
        raise ValueError(
            f'direction must be "<=" or ">=" for each of the {d} coordinates; got {direction!r}.'
        )
    return np.array([[sense == ">=" for sense in senses]])


def choose_directions(
    direction: Direction, n_directions: int | None, d: int, rng: np.random.Generator
) -> np.ndarray:
    """Return sorted (direction, coordinate) senses, True for ≥."""
    if not isinstance(direction, str) or direction != "all":
        if n_directions is not None:
            raise ValueError('n_directions samples from direction="all"; do not pass both.')
        return given_direction(direction, d)
    n_all = count = 2 ** min(d - 1, 62)
    if n_directions is not None:
        count = min(check_count("n_directions", n_directions, 1), n_all)
    if count > _MOST_DIRECTIONS or d > MOST_COORDINATES:
        asked = f"2^{d - 1}" if count == n_all else f"{count:,}"
        raise _too_large(
            f"{d:,} coordinates in {asked} directions",
            f"{MOST_COORDINATES:,} coordinates and {_MOST_DIRECTIONS:,} directions",
        )
    codes = np.arange(count) if count == n_all else np.sort(rng.choice(n_all, count, replace=False))
    senses = np.zeros((count, d), bool)
    n_coded = min(d - 1, 62)
    senses[:, :n_coded] = codes[:, None] >> np.arange(n_coded)[::-1] & 1
    senses[:, n_coded:-1] = rng.integers(2, size=(count, d - 1 - n_coded))
    return senses


def refuse_large(
    shape: tuple[int, ...],
    d: int,
    n_points: int,
    n_directions: int,
    dealings: Dealings | None = None,
) -> None:
    """Refuse, from the sizes alone, work that would take more than about half a minute."""
    size = shape[0] * shape[1]
    if d * size > _MOST_VALUES or d > MOST_COORDINATES:
        raise _too_large(
            f"{size:,} draws of {d:,} coordinates",
            f"{MOST_COORDINATES:,} coordinates and {_MOST_VALUES:,.0f} values",
        )
    cost = work(n_points, size, d, n_directions, dealings.receiver.size if dealings else 0)
    if cost > _MOST_WORK:
        raise _too_large(
            f"{n_points:,} points among {size:,} draws of {d} coordinates in {n_directions:,} "
            "directions",
            f"{int(n_points * _MOST_WORK / cost):,} points at this size",
        )


def _too_large(request: str, limit: str) -> ValueError:
    return ValueError(
        f"{request} is too much work; the limit is {limit}. Evaluate at fewer draws with "
        "max_points, sample directions with n_directions, select fewer coordinates, or check the "
        "log-density instead: rhat_inf_test(fit, group='sample_stats', var_names='lp')."
    )
