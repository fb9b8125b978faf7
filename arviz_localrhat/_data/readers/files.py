"""Paths: netCDF files, Zarr folders, and the way to CmdStan's CSV files."""

import contextlib
import functools
import glob
import importlib.util
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import xarray as xr

from ..._checks import listing
from ..group import Group
from .source import Layout, Source
from .stan import open_stan_files
from .trees import open_tree

_ZARR_MARKS = ("zarr.json", ".zgroup")
_LOADERS = {
    ".npz": "np.load",
    ".npy": "np.load",
    ".parquet": "pd.read_parquet",
    ".feather": "pd.read_feather",
    ".xlsx": "pd.read_excel",
    ".tsv": "pd.read_table",
}


def is_path(data: object) -> bool:
    """Whether `data` is a path or a pattern."""
    return isinstance(data, str | os.PathLike)


def is_list_of_paths(data: object) -> bool:
    """Whether `data` is a list of paths."""
    return isinstance(data, list | tuple) and len(data) > 0 and all(map(is_path, data))


def open_path(name: str | os.PathLike[str]) -> Source:
    """Open a saved fit, or CmdStan's output by its folder, a file or a pattern."""
    path = Path(name).expanduser()
    if not path.exists():
        matches = sorted(glob.glob(str(path)))
        if not matches:
            raise FileNotFoundError(f"There is no saved fit at {str(path)!r}.")
        return open_paths([match for match in matches if match.endswith(".csv")] or matches)
    if not path.is_dir():
        return open_stan_files(path) if path.suffix == ".csv" else _open_store(path, None)
    if any((path / mark).exists() for mark in _ZARR_MARKS):
        if importlib.util.find_spec("zarr") is None:
            raise ImportError(f"{str(path)!r} is a Zarr store. To read it: pip install zarr")
        return _open_store(path, "zarr")
    if any(path.glob("*.csv")):
        return open_stan_files(path)
    raise ValueError(
        f"The folder {str(path)!r} is no Zarr store and has no CSV files of CmdStan. It holds "
        f"{listing(sorted(os.listdir(path)), 8)}. Pass the path of the fit itself."
    )


def open_paths(names: Sequence[str | os.PathLike[str]]) -> Source:
    """Open the CSV files of one CmdStan fit."""
    paths = [Path(name).expanduser() for name in names]
    if missing := [path for path in paths if not path.exists()]:
        raise FileNotFoundError(f"There is no file {listing(missing)}.")
    if not any(path.suffix == ".csv" for path in paths):
        raise ValueError(
            "A list or a pattern of paths must give the CSV files of one CmdStan fit; got "
            f"{listing(paths, 5)}. Pass any other saved fit by its own path."
        )
    return open_stan_files(paths)


def _open_store(path: Path, engine: str | None) -> Source:
    # The file is never left open, so that it can be rewritten.
    @contextlib.contextmanager
    def opened() -> Iterator[Source]:
        try:
            with xr.open_datatree(path, engine=engine) as tree:
                yield open_tree(tree)
        except (PermissionError, MemoryError):
            raise
        except Exception as error:
            raise ValueError(_unreadable_message(path, engine, error)) from error

    @functools.cache
    def load(name: str) -> xr.Dataset:
        with opened() as source:
            group = source.read(name, Layout())
            return group.dataset.load().assign_attrs(group.attrs)

    def read(name: str, _: Layout) -> Group:
        return Group.of(load(name))

    with opened() as source:
        return Source({name: functools.partial(read, name) for name in source.groups})


def _unreadable_message(path: Path, engine: str | None, error: Exception) -> str:
    if path.suffix in _LOADERS:
        advice = f"Load it yourself, and pass {_LOADERS[path.suffix]}({str(path)!r})."
    else:
        cause = str(error).partition("\n")[0]
        advice = f"It may be of another format, damaged, or still being written. ({cause})"
    return f"Cannot read {str(path)!r} as a fit in {'Zarr' if engine else 'netCDF'}. {advice}"
