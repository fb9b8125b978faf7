"""What a study keeps of one simulation."""

import dataclasses
import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._core.batch import map_batches
from .._core.mixing import ESTIMATES, measure_fit
from .._core.ties import as_precise_as, mark_sides
from .._data.matching import Pairs
from .schema import Schema

#: The figures of one scalar. docs/studies.md describes them.
ROW = np.dtype(
    [
        ("truth", "<f8"),
        ("estimates", "<f8", len(ESTIMATES)),
        ("extremes", "<f8", 2),
        ("times", "<f8", 3),
        ("agreement", "<f8"),
        ("rhat_inf", "<f8"),
        ("min_ess", "<f8"),
        ("stride", "<i8"),
    ]
)
_MOST_KEPT_BYTES = 1_000_000


class KeptDraws(NamedTuple):
    """How the draws in a checkpoint relate to the fit."""

    #: Every `stride`-th draw of each chain was kept.
    stride: int
    #: The dtype of each kept variable. These are the first variables of the schema.
    dtypes: dict[Hashable, str]


@dataclass
class Record:
    """A simulation. Its arrays have one row per scalar, in the order of `schema`."""

    sim: int
    schema: Schema
    #: Of dtype `ROW`. A failed fit has only the truth.
    rows: np.ndarray
    #: A few sums over the simulated data, to notice when `simulate` has changed.
    data_digest: list[float]
    #: Empty unless the fit failed.
    error: str = ""
    traceback: str = ""
    n_chains: int = 0
    n_draws: int = 0
    #: Numbers that describe the whole fit, by name.
    diagnostics: dict[str, float] = field(default_factory=dict)
    #: (row, 2, byte): a bit for each draw below the truth, and one for each that ties with it.
    #: Any thinning can be ranked from these.
    sides: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 0), np.uint8))
    kept: KeptDraws | None = None
    #: (row, chain, draw): the kept draws, only on their way to the disk.
    draws: np.ndarray | None = None

    def keep(self, names: Collection[Hashable]) -> "Record":
        """Return the record of some variables, in the order of `names`."""
        if list(names) == list(self.schema.shapes):
            return self
        rows = self.schema.rows_of(names)
        sides = self.sides[rows] if len(self.sides) else self.sides
        schema = self.schema.keep(names)
        return dataclasses.replace(self, schema=schema, rows=self.rows[rows], sides=sides)

    def joined(self, other: "Record") -> "Record":
        """Return this record with the variables of `other`, which replace those of their name."""
        own = self.keep([name for name in self.schema.shapes if name not in other.schema.shapes])
        return dataclasses.replace(
            own,
            schema=Schema.from_entries(own.schema.entries + other.schema.entries),
            rows=np.concatenate([own.rows, other.rows]),
            sides=np.concatenate([own.sides, other.sides]),
        )

    def marks(self) -> np.ndarray:
        """Return `sides` unpacked, as (row, 2, chain, draw)."""
        bits = np.unpackbits(self.sides, axis=-1, count=self.n_chains * self.n_draws)
        return bits.reshape(len(bits), 2, self.n_chains, self.n_draws)

    def measure(self, pairs: Pairs, stride: int = 1) -> None:
        """Fill in the figures of the draws, which are every `stride`-th of the fit's."""
        self.schema = Schema.of({name: true for name, (true, _) in pairs.items()})
        draws = _flat_draws(pairs, float)
        for name, column in map_batches(measure_fit, draws).items():
            self.rows[name] = column
        self.rows["stride"] = stride
        comparable = [as_precise_as(true.values, v.dtype).ravel() for true, v in pairs.values()]
        marks = np.stack(mark_sides(np.concatenate(comparable), _pooled(draws)), axis=1)
        if stride > 1:
            marks = marks.reshape(len(draws), 2, *draws.shape[1:])
            marks = _pooled(marks.repeat(stride, axis=-1)[..., : self.n_draws])
        self.sides = np.packbits(marks, axis=-1)

    def hold_draws(self, pairs: Pairs) -> None:
        """Hold the draws for a checkpoint, evenly thinned to about a megabyte."""
        dtype = np.result_type(*{values.dtype for _, values in pairs.values()})
        per_draw = (
            dtype.itemsize * self.n_chains * sum(true.values.size for true, _ in pairs.values())
        )
        stride = math.ceil(self.n_draws / max(_MOST_KEPT_BYTES // max(per_draw, 1), 1))
        self.kept = KeptDraws(stride, {name: v.dtype.name for name, (_, v) in pairs.items()})
        thinned = {name: (true, v[..., ::stride]) for name, (true, v) in pairs.items()}
        self.draws = _flat_draws(thinned, dtype)


def new_rows(truth: np.ndarray) -> np.ndarray:
    """Return rows that hold nothing but the truth."""
    rows = np.zeros(len(truth), ROW)
    rows["truth"] = truth
    return rows


def _flat_draws(pairs: Pairs, dtype: np.dtype | type) -> np.ndarray:
    arrays = [
        values.reshape(true.values.size, *values.shape[-2:]) for true, values in pairs.values()
    ]
    return np.concatenate(arrays, dtype=dtype)


def _pooled(values: np.ndarray) -> np.ndarray:
    return values.reshape(*values.shape[:-2], values.shape[-2] * values.shape[-1])
