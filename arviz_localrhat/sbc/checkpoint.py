"""A folder that holds each finished simulation."""

import contextlib
import itertools
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from . import archive
from .record import Record

_NAME = re.compile(r"sim_(\d{6})(_\d+)?\.npz")
_LOCK = ".arviz_localrhat.lock"


class Checkpoint:
    """The simulations found in a folder, without their draws. Opening it changes nothing."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self.records: dict[int, Record] = {}
        self.seed: int | None = None
        #: The name of a file that is damaged or someone else's, for simulations with no other.
        self.unusable: dict[int, str] = {}
        #: The files that may be replaced.
        self._own: dict[int, Path] = {}
        for path in sorted(self.folder.glob("sim_*.npz")):
            if match := _NAME.fullmatch(path.name):
                self._read(path, int(match[1]))

    def refusal(self, reason: str, remedy: str = "") -> ValueError:
        """Return the error for a checkpoint that belongs to another study."""
        return ValueError(
            f"Cannot resume from the checkpoint {str(self.folder)!r}: {reason}. It was left "
            f"untouched. To start afresh, name a new folder or delete this one. {remedy}".rstrip()
        )

    def prove_writable(self) -> None:
        """Fail before any fit is spent on a folder that cannot take it."""
        probe = self._temporary()
        probe.touch()
        probe.unlink()

    def draws_of(self, sim: int) -> np.ndarray:
        """Load the (row, chain, draw) values that were kept of a simulation."""
        return archive.read_draws(self._own[sim])

    def save(self, record: Record, seed: int) -> None:
        """Write one simulation, so that its file is either whole or absent."""
        before = self.records.get(record.sim)
        same_outcome = before and (before.error, before.schema) == (record.error, record.schema)
        if record.error and same_outcome:
            return
        path = self._own.get(record.sim) or self._free_path(record.sim)
        temporary = self._temporary()
        try:
            with temporary.open("wb") as file:
                file.write(archive.pack(record, seed))
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, path)
        except OSError as error:
            raise OSError(
                error.errno,
                f"Could not save simulation {record.sim} in the checkpoint {str(self.folder)!r}: "
                f"{error.strerror or error}. Those saved before are intact: run again to resume.",
            ) from error
        finally:
            temporary.unlink(missing_ok=True)

    def _temporary(self) -> Path:
        return self.folder / f".{uuid.uuid4().hex}.tmp"

    def _free_path(self, sim: int) -> Path:
        suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(1)))
        paths = (self.folder / f"sim_{sim:06d}{suffix}.npz" for suffix in suffixes)
        return next(path for path in paths if not os.path.lexists(path))

    def _read(self, path: Path, sim: int) -> None:
        if sim in self.records:
            return
        try:
            # Reading comes apart from parsing: a file that may not be read is not damaged.
            record, seed = archive.unpack(path.read_bytes() if path.is_file() else b"?", sim)
        except archive.LaterVersion as error:
            raise self.refusal(f"{path.name} {error}") from None
        except (archive.Damaged, archive.Foreign) as error:
            self.unusable[sim] = path.name
            if isinstance(error, archive.Damaged):
                self._own[sim] = path
            return
        if self.seed not in (None, seed):
            raise self.refusal(f"{path.name} comes from another seed than the files before it")
        self.seed, self.records[sim], self._own[sim] = seed, record, path
        self.unusable.pop(sim, None)


def is_checkpoint(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a folder of simulations, or one that a run has only just opened."""
    folder = Path(path).expanduser()
    names = os.listdir(folder) if folder.is_dir() else []
    return any(_NAME.fullmatch(name) or name == _LOCK for name in names)


@contextlib.contextmanager
def claimed(folder: str | os.PathLike[str]) -> Iterator[Checkpoint]:
    """Make the folder and open it, keeping other runs out. A lock ends with its process."""
    # Imported here, since most uses of the package have no checkpoint.
    import filelock

    path = Path(folder).expanduser()
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"checkpoint must be a folder, but {str(folder)!r} is a file.")
    path.mkdir(parents=True, exist_ok=True)
    if not os.access(path, os.W_OK):
        yield Checkpoint(path)
        return
    lock = filelock.FileLock(path / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(
            f"Another run is using the checkpoint {str(path)!r}. Wait for it or stop it, or name "
            "another folder. To see its results so far, pass the folder to sbc.summary."
        ) from None
    try:
        yield Checkpoint(path)
    finally:
        # Windows refuses, and there the release removes the file.
        with contextlib.suppress(OSError):
            (path / _LOCK).unlink()
        lock.release()
