"""Truths for posterior SBC: the draws of a fit to the real data."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..._data.fit import read_fit
from .protocol import Arrays
from .simulation import Shapes, check_present, check_shapes

_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


def read_posterior(fit: Any, names: Collection[str]) -> xr.Dataset:
    """Return those of `names` that the fit has, with the dims chain and draw first."""
    draws = read_fit(fit).draws
    dataset = draws.dataset[[name for name in names if name in draws.names]]
    if not dataset.data_vars:
        check_present(list(map(str, draws.names)), names, "posterior=")
    return dataset.transpose("chain", "draw", ...).compute()


def count_draws(posterior: xr.Dataset | None) -> int | None:
    """Return how many truths a fit can give."""
    return None if posterior is None else posterior.sizes["chain"] * posterior.sizes["draw"]


class PosteriorTruths:
    """Gives each simulation another draw, far from those of the others."""

    def __init__(
        self,
        posterior: xr.Dataset,
        shapes: Shapes,
        dims: Mapping[str, Sequence[str | None]],
        coords: Mapping[str, Any],
    ) -> None:
        check_present(list(map(str, posterior)), shapes, "posterior=")
        self._draws = {
            name: _pooled(posterior[name], dims.get(name, ()), coords) for name in shapes
        }
        check_shapes({name: v.shape[1:] for name, v in self._draws.items()}, shapes, "posterior=")
        for name, values in self._draws.items():
            if not np.isfinite(values).all():
                raise ValueError(f"The draws of {name!r} in posterior= are not all finite.")
        self._count = posterior.sizes["chain"] * posterior.sizes["draw"]
        # Steps of the golden section spread any number of truths evenly, so that they are as
        # nearly independent as the fit allows. A step coprime to the count repeats none.
        self._step = round(self._count * _GOLDEN_SECTION)
        while math.gcd(self._step, self._count) > 1:
            self._step += 1

    def picks(self, rng: np.random.Generator) -> Iterator[Arrays]:
        """Yield the truth of the simulation that `rng` belongs to, and then random ones."""
        seeds = rng.bit_generator.seed_seq
        if isinstance(seeds, np.random.SeedSequence) and seeds.spawn_key:
            # The runner spawns each stream from the study's seed and the simulation's number.
            start = int(np.random.default_rng(seeds.entropy).integers(self._count))
            yield self._draw((start + seeds.spawn_key[0] * self._step) % self._count)
        while True:
            yield self._draw(int(rng.integers(self._count)))

    def _draw(self, index: int) -> Arrays:
        return {name: np.array(values[index]) for name, values in self._draws.items()}


def given_values(truths: PosteriorTruths | None, rng: np.random.Generator) -> Iterator[Arrays]:
    """Yield what each attempt at a simulation starts from.

    Data that is drawn again needs a new truth too, or truths that often give such data would
    count for too much.
    """
    return truths.picks(rng) if truths else itertools.repeat({})


def _pooled(
    draws: xr.DataArray, dims: Sequence[str | None], coords: Mapping[str, Any]
) -> np.ndarray:
    """Return (draw, ...) with the dims and their labels in the model's order."""
    if set(dims) == set(draws.dims[2:]):
        draws = draws.transpose("chain", "draw", *dims)
    for dim in draws.dims[2:]:
        held, wanted = draws.get_index(dim), list(coords.get(str(dim), ()))
        if held.is_unique and set(held) == set(wanted):
            draws = draws.isel({dim: held.get_indexer(wanted)})
    return draws.values.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])
