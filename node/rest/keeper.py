"""Keeps an index up to date on a thread of its own, and knows when it can't."""

import logging
import threading
import time
from collections.abc import Callable

from ...contracts.errors import ContractError
from ..errors import NodeError
from ..views.fields import View
from .gas_meter import meter_one_round
from .index import Index

POLL_SECONDS, POLL_SECONDS_AFTER_FAILURE = 0.5, 2
# Old rounds' receipts get this much of each turn, so that they never hold the news up for long.
METERING_SECONDS = 0.1
# An index that has not caught up for this long lags, whether the chain is slow to answer or we are.
STALE_SECONDS = 15

log = logging.getLogger(__name__)


class Health(View):
    healthy: bool
    problem: str | None
    block: int
    """The last block in the index."""
    blocks_behind: int
    seconds_since_refresh: float


class Keeper:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.failure: str | None = None
        # Called on the keeper's thread, after each refresh that brought events.
        self.listeners: list[Callable[[], object]] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="index", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self.index.link.rpc.close()
        self._thread.join(timeout=5)

    def health(self) -> Health:
        index, problem = self.index, None
        age = time.monotonic() - index.caught_up_at
        if self.failure:  # It names the site's own RPC, and /health answers to anyone.
            problem = (
                "The chain can't be read. Check that it is up; the log of `fedseal serve` has the cause."
            )
        elif age > STALE_SECONDS:
            problem = f"The index last caught up with the chain {age:.0f} s ago. Check the RPC's load."
        return Health(
            healthy=problem is None,
            problem=problem,
            block=index.state.block,
            blocks_behind=index.blocks_behind,
            seconds_since_refresh=round(age, 2),
        )

    def _follow(self) -> None:
        while not self._stopped.wait(POLL_SECONDS_AFTER_FAILURE if self.failure else POLL_SECONDS):
            try:
                self._step()
                self._report(None)
            except (NodeError, ContractError) as error:
                self._report(str(error))
            except (AttributeError, LookupError, TypeError, ValueError):
                self._report(f"The RPC at {self.index.link.endpoint} gives malformed answers. Try another.")

    def _step(self) -> None:
        index = self.index
        before = index.state.feed.last_id
        index.refresh()
        if index.state.feed.last_id != before:
            for listener in self.listeners:
                listener()
        until = time.monotonic() + METERING_SECONDS
        while meter_one_round(index) and time.monotonic() < until:
            pass

    def _report(self, failure: str | None) -> None:
        if failure != self.failure and not self._stopped.is_set():
            log.warning("%s", failure or "The chain answers again.")
        self.failure = failure
