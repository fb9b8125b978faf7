"""The statistics as their definitions state them, in plain NumPy, and stored answers."""

import itertools
import json
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
R_VALUES = json.loads((DATA / "r_values.json").read_text())


def stored_fit(name):
    with np.load(DATA / f"{name}.npz") as archive:
        return dict(archive)


def rhat_of_shares(shares):
    """R-hat of (..., chain) shares of draws in an event."""
    between = ((shares - shares.mean(axis=-1, keepdims=True)) ** 2).sum(axis=-1)
    within = (shares * (1 - shares)).sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((between == 0) & (within == 0), 1.0, np.sqrt(1 + between / within))


def local_rhat(draws, x):
    return rhat_of_shares((draws <= np.asarray(x)[..., None, None]).mean(axis=-1))


def rhat_inf(draws):
    distinct = np.unique(draws)
    if len(distinct) == 1 or np.isnan(distinct).any():
        return np.nan
    return local_rhat(draws, distinct).max()


def each_parameter(statistic, draws):
    """Apply a statistic of (chain, draw) values along the other axes."""
    values = [statistic(draws[:, :, *at]) for at in np.ndindex(draws.shape[2:])]
    return np.reshape(values, draws.shape[2:] + np.shape(values)[1:])


def halves(draws):
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def orthant_rhat(draws, points, direction):
    points = np.asarray(points)[:, None, None, :]
    inside = np.where(np.array(direction) == ">=", draws >= points, draws <= points)
    return rhat_of_shares(inside.all(axis=-1).mean(axis=-1))


def all_directions(d):
    return [(*senses, "<=") for senses in itertools.product(["<=", ">="], repeat=d - 1)]


def multivariate_rhat_inf(draws, directions=None):
    points = draws.reshape(-1, draws.shape[-1])
    directions = directions or all_directions(draws.shape[-1])
    return max(orthant_rhat(draws, points, direction).max() for direction in directions)
