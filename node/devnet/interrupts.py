"""Keeps Ctrl-C and SIGTERM from getting lost in a fork."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Python ignores an exception in a fork's hooks, so an interrupt there would end nothing."""
    caught: list[int] = []
    is_interruptible = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_interruptible
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in caught:
            signal.raise_signal(number)
