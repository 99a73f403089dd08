"""A node for each site, forked from this interpreter so that they share its torch and their records."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.process import BaseProcess

import torch

from ..daemon import Daemon
from ..devnet.anvil import tie_to_this_process
from ..errors import NodeError
from ..interrupts import interrupts_deferred
from ..logs import start_logging


class Processes:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._by_name: dict[str, BaseProcess] = {}

    def start(self, name: str, make_daemon: Callable[[], Daemon]) -> None:
        arguments = (name, make_daemon, self._threads, tie_to_this_process())
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=arguments, name=name, daemon=True
        )
        with interrupts_deferred():
            process.start()
            self._by_name[name] = process

    def pid(self, name: str) -> int | None:
        return self._by_name[name].pid

    def exit_codes(self) -> dict[str, int]:
        """Of the nodes that have ended."""
        return {
            name: code for name, process in self._by_name.items() if (code := process.exitcode) is not None
        }

    def kill(self, *names: str) -> None:
        """Ends these nodes, or all. A node needs no warning: its journal is always up to date."""
        processes = [self._by_name[name] for name in names or self._by_name]
        for process in processes:
            process.kill()
        for process in processes:
            process.join()


def _serve(
    name: str, make_daemon: Callable[[], Daemon], threads: int, tie: Callable[[], None] | None
) -> None:
    gc.freeze()  # a collection would touch, and so copy, every page that is shared with the parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its nodes
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if tie:
        tie()
    sys.stdout = sys.stderr  # a print in model.py must not land in the report
    torch.set_num_threads(threads)
    start_logging(logging.WARNING, site=name)
    try:
        make_daemon().run()
    except NodeError as error:
        logging.getLogger("fedseal").error("%s", error)
        os._exit(error.exit_code)
