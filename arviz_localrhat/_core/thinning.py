"""Choose the draws that each truth is ranked among."""

import math
from typing import NamedTuple

import numpy as np

from .batch import Columns


class Lengths(NamedTuple):
    """The size of each fit, as arrays that broadcast to (sim, parameter)."""

    n_chains: np.ndarray
    n_draws: np.ndarray

    def left(self, steps: np.ndarray | int) -> np.ndarray:
        """Return how many draws are left when each chain keeps every `steps`-th."""
        return self.n_chains * -(-self.n_draws // steps)


def typical_times(times: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each parameter's median of (sim, parameter, 3) times, and the draws behind it.

    Short fits understate the time, so they have no say. It is 0 unless it exceeds the bias and
    the noise of the estimate.
    """
    size = sizes[0]
    if (sizes != size).any():
        long = 2 * sizes[:, 0] >= _usual(sizes[:, 0])
        times, size = times[long], np.median(sizes[long], axis=0)
    slowest = np.median(times, axis=0).max(axis=-1)
    noise = 1.25 + (1.5 + 24 / math.sqrt(len(times))) / np.sqrt(size)
    return np.where(slowest < noise, 0, slowest), size


def automatic_steps(measured: Columns, typical: np.ndarray, lengths: Lengths) -> np.ndarray:
    """Return the (sim, parameter) steps at which a study cannot see the autocorrelation left.

    The distortion of ranks falls with a fit's ESS, and the study's resolution grows as the root
    of its S simulations. The step is τ·max(½, 2.1·√(√S / ESS)), fitted to AR(1) chains.
    """
    times, size = measured["times"], lengths.left(1)
    noise = 2 + 40 / np.sqrt(size)
    time = np.broadcast_to(typical, times.shape[:2])
    if times.max(initial=0) > noise.min():
        # A fit far slower than the others gets a step of its own, unless it does not mix at all:
        # that is a failure, which thinning would only hide.
        own = np.sort(times, axis=-1)[..., 1]
        slower = (own > noise) & (own > 2 * typical)
        stuck = (own > size / 10) | (measured["agreement"] < 0.01)
        time = np.where(slower & ~stuck, own, time)
    if not time.any():
        return np.ones(time.shape, np.int64)
    factor = np.maximum(2.1 * np.sqrt(math.sqrt(len(times)) * time / size), 0.5)
    steps = np.maximum(np.ceil(factor * time), 2)
    return np.where(time > 0, steps, 1).astype(np.int64)


def common_count(counts: np.ndarray) -> int:
    """Return the draws of the shortest fit, leaving out those under a fifth of the usual."""
    return int(counts[5 * counts >= _usual(counts)].min())


def _usual(counts: np.ndarray) -> int:
    """The upper quartile, which neither many short fits nor a few long ones can move."""
    return int(np.sort(counts, axis=None)[3 * counts.size // 4])
