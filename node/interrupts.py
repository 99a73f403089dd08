"""Keeps Ctrl-C and SIGTERM from getting lost."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

REPEAT_SECONDS = 10


def interrupt_until_exit() -> None:
    """From now on, either signal raises KeyboardInterrupt, and goes on doing so at intervals.

    Once is not always enough: a finalizer swallows it, or it leaves a lock held that the cleanup waits for.
    """

    def interrupt(*_: object) -> None:
        signal.alarm(REPEAT_SECONDS)
        raise KeyboardInterrupt

    def report(swallowed: "sys.UnraisableHookArgs") -> None:
        if swallowed.exc_type is KeyboardInterrupt:
            signal.alarm(1)
        else:
            sys.__unraisablehook__(swallowed)

    sys.unraisablehook = report
    signal.signal(signal.SIGTERM, interrupt)
    signal.signal(signal.SIGALRM, interrupt)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is for a script's background job
        signal.signal(signal.SIGINT, interrupt)


def interrupt_once() -> None:
    """For a command whose cleanup is long, and must finish."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)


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
