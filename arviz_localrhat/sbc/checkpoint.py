"""A folder that holds each finished simulation. docs/studies.md describes the format."""

import dataclasses
import io
import json
import os
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from .simulation import Record

FORMAT = "arviz_localrhat.sbc"
VERSION = 1

_ARRAYS = ("truth", "data_digest", "below", "times", "estimates")


class Checkpoint:
    """The simulations found in a folder. Opening it changes nothing on disk."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"checkpoint must be a folder, but {str(folder)!r} is a file.")
        self.records: dict[int, Record] = {}
        #: The file names of simulations that cannot be read.
        self.damaged: dict[int, str] = {}
        self.seed: int | None = None
        for path in sorted(self.folder.glob("sim_*.npz")):
            if match := re.fullmatch(r"sim_(\d+)", path.stem):
                self._read(path, int(match[1]))

    def refusal(self, reason: str) -> ValueError:
        """Return the error for a checkpoint that belongs to another study."""
        return ValueError(
            f"Cannot resume from the checkpoint {str(self.folder)!r}: {reason}. It was left "
            "untouched. To start afresh, name a new folder or delete this one."
        )

    def prepare(self) -> None:
        """Make the folder and prove that it can be written, before any fit is spent on it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        probe = self.folder / f".{uuid.uuid4().hex}.tmp"
        probe.touch()
        probe.unlink()

    def save(self, record: Record, seed: int) -> None:
        """Write one simulation, so that its file is either whole or absent."""
        fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
        arrays = {name: fields.pop(name) for name in _ARRAYS}
        header = {"format": FORMAT, "version": VERSION, "seed": str(seed), "record": fields}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        path = self.folder / f"sim_{record.sim:06d}.npz"
        try:
            _write_atomically(path, lambda file: np.savez(file, **arrays))
        except OSError as error:
            raise OSError(
                error.errno,
                f"Could not save simulation {record.sim} in the checkpoint {str(self.folder)!r}: "
                f"{error.strerror or error}. Those saved before are intact: run again to resume.",
            ) from error

    def _read(self, path: Path, sim: int) -> None:
        # Reading comes apart from parsing: a file that may not be read is not damaged.
        content = io.BytesIO(path.read_bytes())
        try:
            with np.load(content, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                known = (header["format"], header["version"]) == (FORMAT, VERSION)
                if known:
                    record = Record(**header["record"], **{name: archive[name] for name in _ARRAYS})
                    seed = int(header["seed"])
        except Exception:
            self.damaged[sim] = path.name
            return
        if not known:
            raise self.refusal(
                f"{path.name} has format version {header['version']}, and this release reads "
                f"version {VERSION}; upgrade arviz_localrhat"
            )
        if self.seed not in (None, seed):
            raise self.refusal(f"{path.name} comes from another seed than the files before it")
        if record.sim != sim:
            self.damaged[sim] = path.name
            return
        self.seed, self.records[sim] = seed, record


def _write_atomically(path: Path, write: Callable[[IO[bytes]], Any]) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
