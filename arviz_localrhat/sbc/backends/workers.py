"""Carry a backend to other processes, and build it once in each."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, cast

import numpy as np

from .protocol import Arrays, Backend

#: Held while anything is built or compiled: neither PyTensor nor NumPyro is safe on threads.
COMPILING = threading.RLock()
_KEPT_PER_PROCESS = 4


@dataclass(frozen=True)
class Recipe:
    """A frozen copy of all that builds a backend, so that the user's objects are never touched."""

    pickled: bytes
    #: Tells apart equal bytes, which may refer by name to a function that has changed since.
    token: str
    survives_fork: bool

    @classmethod
    def of(cls, build: Callable[[], Backend], *, survives_fork: bool = True) -> "Recipe":
        """Copy `build` with its arguments, functions from a notebook included."""
        import cloudpickle

        try:
            pickled = cloudpickle.dumps(build)
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(
                f"The model, its simulator and its options must pickle, to be copied: {error}"
            ) from error
        return cls(pickled, uuid.uuid4().hex, survives_fork)

    def backend(self) -> Backend:
        """Return this process's backend."""
        with COMPILING:
            return _build(self)


@functools.lru_cache(_KEPT_PER_PROCESS)
def _build(recipe: Recipe) -> Backend:
    return pickle.loads(recipe.pickled)()


def backend_of(recipe: Recipe) -> Backend:
    """Return a backend that works in this process, however the process was started."""
    forked = type(multiprocessing.current_process()).__name__ == "ForkProcess"
    return _relay(recipe, os.getpid()) if forked and not recipe.survives_fork else recipe.backend()


@functools.lru_cache(1)
def _relay(recipe: Recipe, _pid: int) -> Backend:
    return _Relay(recipe)


class _Relay:
    """A backend in a fresh interpreter. JAX hangs in a process forked from one that has used it."""

    def __init__(self, recipe: Recipe) -> None:
        # Unlike multiprocessing's spawn, this does not run the user's script a second time.
        code = f"import sys; sys.path = {sys.path!r}; from {__name__} import _serve; _serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._lock = threading.Lock()
        _send(recipe, cast(IO[bytes], self._process.stdin))
        self.dims, self.coords = self._ask("dims"), self._ask("coords")

    def simulate(self, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        return self._ask("simulate", rng)

    def fit(self, data: Arrays, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        return self._ask("fit", data, rng)

    def _ask(self, member: str, *arguments: Any) -> Any:
        with self._lock:
            try:
                _send((member, arguments), cast(IO[bytes], self._process.stdin))
                reply = pickle.load(cast(IO[bytes], self._process.stdout))
            except BaseException:
                # A reply that came later would be taken for that of the next request.
                self._process.kill()
                _relay.cache_clear()
                raise
        if isinstance(reply, Exception):
            raise reply
        return reply


def _send(message: Any, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the model prints must not end up among the replies.
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        recipe = pickle.load(sys.stdin.buffer)
        while True:
            member, arguments = pickle.load(sys.stdin.buffer)
            try:
                found = getattr(recipe.backend(), member)
                reply = found(*arguments) if arguments else found
            except Exception as error:
                reply = error
            _send(reply, replies)
