"""One parameter of an examined fit in detail: its curves, and what chance allows them."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.batch import Batch, Columns
from .._core.chain_ranks import N_POINTS, EcdfBand, chain_band, chain_ecdfs
from .._core.ess import ESS_QUANTILES, indicator_ess
from .._core.local_threshold import Dispersion, dispersion_of, local_threshold
from .._core.ordering import quantile_positions
from .._core.rhat import Chains, chains_of, find_peak, rhat_at_positions
from .comparison import Comparison
from .diagnose import Examination
from .places import Faults, faults_of

# Chains that need more draws than this for one effective draw are slow, not merely short.
_SLOW = 10
_MOST_DIVERGENCES = 2000


class Curve(NamedTuple):
    """Local R-hat at each pooled draw, in ascending order."""

    x: np.ndarray
    #: The share of the draws that are at most `x`.
    quantiles: np.ndarray
    rhat: np.ndarray

    def quantile_of(self, values: np.ndarray) -> np.ndarray:
        """Return the share of the draws that are at most each value."""
        return np.searchsorted(self.x, values, "right") / len(self.x)


class Divergences(NamedTuple):
    """The positions in their chains, and the values, of divergent draws: of many, a sample."""

    draws: np.ndarray
    values: np.ndarray


class Ecdfs(NamedTuple):
    """Each group's share of draws among the lowest `z` of all."""

    z: np.ndarray
    curves: np.ndarray
    #: None if the chains mix too slowly for one.
    band: EcdfBand | None

    @property
    def is_outside(self) -> np.ndarray:
        """Whether each point of each curve lies outside the band."""
        if self.band is None:
            return np.zeros(self.curves.shape, bool)
        return (self.curves < self.band.lower) | (self.curves > self.band.upper)

    @property
    def furthest_first(self) -> np.ndarray:
        """The groups by their distance from the uniform CDF, those outside the band first."""
        distance = np.abs(self.curves - self.z).max(axis=1)
        return np.lexsort((-distance, ~self.is_outside.any(axis=1)))


class Closeup:
    """The (chain, draw) `values` of one row of an examination. `split` halves each chain."""

    def __init__(
        self, examination: Examination, row: int, values: np.ndarray, split: bool = False
    ) -> None:
        self._case, self._row = examination.case, row
        #: The chance of a false alarm that falls to one parameter.
        self.level = examination.report.alpha / self._case.n_tested
        self.varies = bool(self._case.columns["varies"][row])
        self._comparison = self._case.comparison
        self._whole = values
        if split:
            half = values.shape[1] // 2
            values = np.hstack([values[:, :half], values[:, -half:]]).reshape(-1, half)
            self._comparison = _halved(self._comparison)
        self.values = values

    @functools.cached_property
    def faults(self) -> Faults:
        """Where the findings lie."""
        return faults_of(self._case, self._row)

    @functools.cached_property
    def divergences(self) -> Divergences:
        """Where the sampler diverged."""
        chains, draws = np.nonzero(self._case.fit.stats.get("diverging", np.zeros((0, 0))))
        some = slice(None, None, len(draws) // _MOST_DIVERGENCES + 1)
        return Divergences(draws[some], self._whole[chains[some], draws[some]].astype(float))

    @functools.cached_property
    def grouped(self) -> np.ndarray:
        """The draws of each chain or superchain."""
        order = np.argsort(self._comparison.group_of, kind="stable")
        return self.values[order].reshape(len(self._comparison.labels), -1)

    @functools.cached_property
    def curve(self) -> Curve:
        """Local R-hat between the groups."""
        batch = Batch(self.grouped[None]) if self._comparison.is_nested else self._batch
        rhat = rhat_at_positions(batch, positions=np.arange(batch.size), split=False)["rhat"][0]
        ends = np.where(batch.ordering.ends_tie[0], np.arange(1, batch.size + 1), batch.size)
        n_below = np.minimum.accumulate(ends[::-1])[::-1]
        return Curve(batch.floats[0, batch.ordering.index[0]], n_below / batch.size, rhat)

    def written(self, x: float) -> str:
        """Write a value of this parameter as the findings do."""
        return self._case.value(self._row, x)

    def threshold(self, quantiles: np.ndarray) -> np.ndarray:
        """Return the local R-hat that chance explains at some pooled quantiles."""
        if not self.varies:
            return np.full(np.shape(quantiles), np.nan)
        n_groups = len(self._comparison.labels)
        return local_threshold(quantiles, self._dispersion, n_groups, self.values.size, self.level)

    def threshold_at_peak(self) -> float:
        """Return the threshold where the curve is highest."""
        return float(self.threshold(self.curve.quantiles[self.curve.rhat.argmax()]))

    def is_scarce(self, quantiles: np.ndarray) -> np.ndarray:
        """Say at which quantiles the draws are too few for the threshold to be of use."""
        if not self.faults.lacks_ess:
            return np.zeros(len(quantiles), bool)
        # A cut that falls among ties moves up to their end.
        cuts = self.curve.quantiles[quantile_positions(self.values.size, self.ess[0])]
        return self._scarce_cuts()[np.abs(quantiles[:, None] - cuts).argmin(axis=1)]

    @property
    def has_scarce_draws(self) -> bool:
        """Whether the draws are scarce at any quantile."""
        return self.faults.lacks_ess and bool(self._scarce_cuts().any())

    @functools.cached_property
    def ess(self) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles from 5% to 95% and the local ESS there, as ``low_ess`` judges it."""
        quantiles = np.array(ESS_QUANTILES)
        batch = self._batch if self.values is self._whole else Batch(self._whole[None])
        ess = indicator_ess(batch.ordering, batch.n_chains, quantiles, below_top=True)[0]
        ess = np.where(np.isnan(ess), self.values.size if self.varies else np.nan, ess)
        lowest, place = (self._case.columns[name][self._row] for name in ("ess", "ess_quantile"))
        if lowest < ess.min():
            # The scatter between the chains of a superchain gave the lower estimate.
            ess = np.minimum(ess, self._ess_within(quantiles))
            ess[np.abs(quantiles - place).argmin()] = lowest
        return quantiles, ess

    def ecdfs(self, level: float, step: int | None, rng: np.random.Generator) -> Ecdfs:
        """Compare the ranks of all draws, or of every `step`-th, taken to be independent."""
        n_groups = len(self.grouped)
        draws = self.grouped.reshape(n_groups, -1, self.values.shape[1])[..., ::step]
        draws = draws.reshape(n_groups, -1)
        band = None
        if self.varies and (step or not self._mixes_slowly()):
            band = chain_band(*draws.shape, level, None if step else self._dispersion)
        z = band.z if band else np.linspace(0, 1, N_POINTS + 1)
        curves = chain_ecdfs(draws, z, rng)
        return Ecdfs(z, curves if self.varies else curves * np.nan, band)

    def _scarce_cuts(self) -> np.ndarray:
        quantiles, ess = self.ess
        if self.faults.disputed:
            # Chains that mix well in separate places have a low pooled ESS too.
            ess = np.maximum(ess, self._ess_within(quantiles))
        return ess < self._case.min_ess

    def _mixes_slowly(self) -> bool:
        """Whether the chains are too slow to show how far chance takes them apart."""
        columns = self._case.columns
        is_slow = self.has_scarce_draws and _SLOW * columns["ess"][self._row] < self.values.size
        return bool(is_slow or columns["is_short"][self._row])

    def _ess_within(self, quantiles: np.ndarray) -> np.ndarray:
        """Return the ESS that the scatter within the groups shows."""
        return self.values.size / self._dispersion.at(quantiles)

    @functools.cached_property
    def _batch(self) -> Batch:
        return Batch(self.values[None])

    @functools.cached_property
    def _dispersion(self) -> Dispersion:
        return dispersion_of(self._comparison.stretches(self._batch), self.values.size)


def split_peak(batch: Batch, *, superchains: np.ndarray | None) -> Columns:
    """Measure ``split_r_hat_inf``, between the halves of the chains or of their `superchains`."""
    halves = chains_of(batch.n_chains, batch.n_draws, True)
    if superchains is not None:
        numbers, labels = pd.factorize(superchains)
        of_draw = _groups_of_halves(numbers).astype(np.uint32)[halves.of_draw]
        halves = Chains(of_draw, halves.dropped, 2 * len(labels))
    return {"split_r_hat_inf": find_peak(batch.ordering, halves).rhat}


def _halved(comparison: Comparison) -> Comparison:
    n_chains, n_draws = comparison.core_shape
    group_of = _groups_of_halves(comparison.group_of) if comparison.is_nested else None
    return Comparison(comparison.labels.repeat(2), group_of, (2 * n_chains, n_draws // 2), None)


def _groups_of_halves(group_of: np.ndarray) -> np.ndarray:
    return (2 * group_of[:, None] + np.arange(2)).ravel()
