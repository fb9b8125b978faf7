"""Progress bars, which appear only once the work has proved long."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from ._core.batch import on_progress
from ._data.labelled import Labelled

DELAY_SECONDS = 2.0


def progress_bar(description: str, shown: bool, **options: Any) -> Any:
    """Return a plain tqdm bar, which works in notebooks with no widgets installed."""
    options = {"desc": description, "disable": not shown, "delay": DELAY_SECONDS} | options
    return tqdm(**options)


@contextlib.contextmanager
def parameter_progress(data: Labelled, description: str, shown: bool) -> Iterator[None]:
    """Count the parameters that `map_batches` finishes, or dask's tasks for lazy data."""
    if data.is_lazy:
        from tqdm.dask import TqdmCallback

        def task_bar(total: int) -> Any:
            return progress_bar(description, shown, total=total, unit=" tasks", leave=False)

        with TqdmCallback(tqdm_class=task_bar):
            yield
        return
    options = {"total": data.n_parameters, "unit": " parameters", "leave": False}
    with progress_bar(description, shown, **options) as bar:
        token = on_progress.set(bar.update)
        try:
            yield
        finally:
            on_progress.reset(token)
