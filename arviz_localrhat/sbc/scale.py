"""From thinning to ranks on one scale: the steps that a study and `ranks` share."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._checks import check_count, counted, warn
from .._core.batch import Columns
from .._core.ranks import Sides, count_thinned, spread_ranks
from .._core.thinning import Lengths, automatic_steps, common_count, typical_times

Thin: TypeAlias = int | Literal["auto"]

_FEW_DRAWS = 10


class Thinning(NamedTuple):
    """The draws that each truth is ranked among."""

    #: (sim, parameter)
    steps: np.ndarray
    #: (sim, parameter): how many draws are left.
    counts: np.ndarray
    #: Longer fits are thinned further, to this count.
    most: int


class Scaled(NamedTuple):
    """Finished ranks."""

    #: (sim, parameter)
    ranks: np.ndarray
    max_rank: int
    #: For each parameter, the draws left of the median fit; 0 for a constant.
    n_draws: np.ndarray


def check_thin(thin: Thin) -> None:
    """Refuse anything but "auto" and a positive whole number."""
    if thin != "auto":
        check_count('thin, unless it is "auto",', thin, 1)


def choose_thinning(
    thin: Thin, shape: tuple[int, ...], measured: Columns, lengths: Lengths
) -> Thinning:
    """Choose (sim, parameter) steps. "auto" needs the columns of `measure_mixing`.

    Where a column ``stride`` says that only some draws were measured, the steps are its multiples.
    """
    strides = measured.get("stride", 1)
    if thin == "auto":
        most = int(lengths.left(1).max())
        seen = Lengths(lengths.n_chains, -(-lengths.n_draws // strides))
        typical, size = typical_times(measured["times"], seen.left(1))
        _warn_if_slow(typical, size)
        steps = strides * automatic_steps(measured, typical, seen)
    else:
        most = common_count(lengths.left(int(thin)))
        steps = np.broadcast_to(-(-int(thin) // strides) * strides, shape)
    return Thinning(steps, np.minimum(lengths.left(steps), most), most)


def count_pieces(
    truth: np.ndarray, pieces: Iterable[np.ndarray], steps: np.ndarray, most: int
) -> Sides:
    """Compare (sim, ...) truths with their draws, which come some simulations at a time."""
    parts, start = [], 0
    for piece in pieces:
        sims = slice(start, start + len(piece))
        parts.append(count_thinned(truth[sims], piece, steps[sims], most))
        start = sims.stop
    return Sides(*(np.concatenate(side) for side in zip(*parts, strict=True)))


def put_on_scale(
    sides: Sides, counts: np.ndarray, constant: np.ndarray, uniform: np.ndarray
) -> Scaled:
    """Give (sim, parameter) counts one scale. Parameters whose every draw ties are constant too."""
    constant = constant | (sides.tied == counts).all(axis=0)
    below, tied = sides.below, sides.tied
    longest = counts.max(axis=0)
    if constant.any():
        below, tied = np.where(constant, 0, below), np.where(constant, counts, tied)
    max_rank = int(longest[~constant].max(initial=0) or counts.max(initial=1))
    n_draws = longest if (counts == longest).all() else np.sort(counts, axis=0)[len(counts) // 2]
    ranks = spread_ranks(below, tied, counts, max_rank, uniform)
    return Scaled(ranks, max_rank, np.where(constant, 0, n_draws))


def _warn_if_slow(times: np.ndarray, sizes: np.ndarray) -> None:
    if (slow := times > np.maximum(sizes / _FEW_DRAWS, 5)).any():
        fewest = np.min(sizes / np.maximum(times, 1), where=slow, initial=np.inf)
        effective = counted(round(fewest), "effective draw")
        warn(
            f"The fits mix so slowly that a parameter has about {effective} in each, and its ranks "
            "can show little. Check the fits with diagnose, or run them longer."
        )
