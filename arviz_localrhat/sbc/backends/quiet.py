"""Silence a sampler's log while it runs for us."""

import collections
import contextlib
import logging
import threading
from collections.abc import Iterator

_lock = threading.Lock()
_users: collections.Counter[str] = collections.Counter()
_levels: dict[str, int] = {}


@contextlib.contextmanager
def quiet(library: str) -> Iterator[None]:
    """Silence a logger until the last thread that asked for it has left."""
    logger = logging.getLogger(library)
    with _lock:
        if not _users[library]:
            _levels[library] = logger.level
            logger.setLevel(logging.CRITICAL + 1)
        _users[library] += 1
    try:
        yield
    finally:
        with _lock:
            _users[library] -= 1
            if not _users[library]:
                logger.setLevel(_levels[library])
