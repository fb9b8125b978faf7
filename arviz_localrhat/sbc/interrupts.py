"""Notice a Ctrl-C that a sampler catches. ``pm.sample`` does, and returns the draws so far."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def insisting_on_interrupts() -> Iterator[None]:
    """Raise KeyboardInterrupt on leaving if SIGINT raised it within, whatever became of that one.

    Python handles signals in the main thread only, so no other can swallow one.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    interrupted = False

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        try:
            previous(number, frame)
        except KeyboardInterrupt:
            interrupted = True
            raise

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    except Exception:
        # A sampler that was stopped early may fail for want of draws.
        if not interrupted:
            raise
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupted:
        raise KeyboardInterrupt
