"""The file of one simulation, in every format version. docs/studies.md describes them."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .record import ROW, KeptDraws, Record, new_rows
from .schema import Schema

FORMAT = "arviz_localrhat.sbc"
VERSION = 2

_PLAIN_FIELDS = ("sim", "error", "traceback", "n_chains", "n_draws")


class Damaged(Exception):
    """An archive that nobody can read any more."""


class Foreign(Exception):
    """A file that is not the simulation that its name suggests."""


class LaterVersion(Exception):
    """A simulation from a later release."""


def pack(record: Record, seed: int) -> bytes:
    """Return the content of a simulation's file."""
    fields = {name: getattr(record, name) for name in _PLAIN_FIELDS}
    fields["layout"] = record.schema.entries
    fields["data_digest"] = record.data_digest
    fields["diagnostics"] = record.diagnostics
    fields["kept"] = record.kept._asdict() if record.kept else None
    header = {"format": FORMAT, "version": VERSION, "seed": str(seed), "record": fields}
    arrays: dict[str, Any] = {"rows": record.rows, "sides": record.sides}
    if record.kept:
        arrays["draws"] = record.draws
    content = io.BytesIO()
    np.savez(content, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return content.getvalue()


def unpack(content: bytes, sim: int) -> tuple[Record, int]:
    """Return the record of simulation `sim`, without its draws, and the study's seed."""
    if not b"PK".startswith(content[:2]):
        raise Foreign
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as checked:
            is_whole = checked.testzip() is None
    except Exception:
        raise Damaged from None
    if not is_whole:
        raise Damaged
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == FORMAT and header["version"] > VERSION:
                raise LaterVersion(
                    f"has format version {header['version']}, and this release reads up to "
                    f"version {VERSION}; upgrade arviz_localrhat"
                )
            if header["format"] != FORMAT or header["record"]["sim"] != sim:
                raise Foreign
            read = _read_version_1 if header["version"] == 1 else _read_version_2
            return read(header["record"], arrays), int(header["seed"])
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Foreign from None


def read_draws(path: Path) -> np.ndarray:
    """Load the kept draws of a file that `unpack` has accepted."""
    with np.load(path, allow_pickle=False) as arrays:
        return arrays["draws"]


def _read_version_2(fields: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Record:
    return Record(
        **{name: fields[name] for name in (*_PLAIN_FIELDS, "data_digest", "diagnostics")},
        schema=Schema.from_entries(fields["layout"]),
        rows=arrays["rows"].astype(ROW),
        sides=arrays["sides"],
        kept=KeptDraws(**fields["kept"]) if fields["kept"] else None,
    )


def _read_version_1(fields: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Record:
    """Its ties are broken already, and its digest of the data has another formula."""
    record = Record(
        **{name: fields[name] for name in _PLAIN_FIELDS},
        schema=Schema.from_entries(fields["layout"]),
        rows=new_rows(arrays["truth"]),
        data_digest=[],
    )
    if record.error:
        return record
    rows, below = record.rows, arrays["below"]
    rows["estimates"], rows["times"] = arrays["estimates"], arrays["times"]
    # The mean and the sd bound the draws well enough to tell a constant.
    mean, sd = rows["estimates"][:, :1], rows["estimates"][:, 1:2]
    with np.errstate(invalid="ignore", over="ignore"):
        rows["extremes"] = mean + sd * [-3, 3]
    rows["rhat_inf"], rows["min_ess"] = fields["rhat_inf"], fields["min_ess"]
    rows["agreement"], rows["stride"] = np.nan, 1
    record.sides = np.stack([below, np.zeros_like(below)], axis=1)
    record.diagnostics = {"divergences": fields["divergences"]}
    return record
