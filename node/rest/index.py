"""A ledger that resumes from disk, follows the chain, and knows how fresh it is."""

import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...contracts import events
from ...contracts.abi import Log
from ...contracts.decoding import decode_event
from ...contracts.types import Phase
from ..chain.endpoint import Endpoint
from ..chain.follower import Rewound
from ..config.federation import Invite
from ..ledger.fold import apply
from ..ledger.state import Ledger, Round
from ..link import Link
from . import snapshot
from .snapshot import Receipts, Snapshot

# Reading this many events again takes a fraction of a second, so fewer are not worth a write.
EVENTS_BETWEEN_SAVES = 2_000


class Index:
    """One thread calls `refresh`. Others read under `lock`, which is never held across an RPC."""

    def __init__(self, invite: Invite, endpoint: Endpoint, folder: Path | None = None) -> None:
        self.invite, self.link = invite, Link(invite, endpoint)
        self.lock = threading.Lock()
        self._path = snapshot.path_of(invite, folder)
        self.state = snapshot.load(self._path, invite) or Snapshot(invite.first_block - 1)
        self.link.follower.resume((self.state.block, self.state.block_hash))
        self._unsaved = 0
        self.caught_up_at = time.monotonic()
        self._clock_offset = 0.0

    @property
    def ledger(self) -> Ledger:
        return self.state.ledger

    @property
    def blocks_behind(self) -> int:
        return max(0, self.link.follower.head - self.invite.confirmations - self.state.block)

    def now(self) -> int:
        """The chain's time, which goes on while the chain is out of reach."""
        return int(time.monotonic() + self._clock_offset)

    def gas(self, run: int, number: int) -> Mapping[Phase, int | None]:
        return self.state.receipts[run][number].gas

    def keep_gas(self, run: int, ended: Round, gas: dict[Phase, int | None]) -> None:
        self.state.receipts[run][ended.number].gas = gas
        self._unsaved += len(ended.marks)

    def refresh(self) -> None:
        try:
            self._catch_up()
        except Rewound:
            self._start_over()
        offset = self.link.follower.now() - time.monotonic()
        # `now` comes in whole seconds, so the highest offset is the best, unless the clock was set back.
        if not self._clock_offset - 1 <= offset <= self._clock_offset:
            self._clock_offset = offset
        if not self.blocks_behind:
            self.caught_up_at = time.monotonic()
        if self._unsaved >= EVENTS_BETWEEN_SAVES:
            snapshot.save(self._path, self.invite, self.state)
            self._unsaved = 0

    def _catch_up(self) -> None:
        follower = self.link.follower
        try:
            news = [(decode_event(log), log) for log in follower.poll()]
            with self.lock:
                fold(self.state, news)
                self.state.block, self.state.block_hash = follower.position
            self._unsaved += len(news)
        finally:  # Logs that could not be folded are never skipped.
            follower.resume((self.state.block, self.state.block_hash))

    def _start_over(self) -> None:
        link, state = Link(self.invite, self.link.endpoint), Snapshot(self.invite.first_block - 1)
        fold(state, [(decode_event(log), log) for log in link.follower.poll()])
        state.block, state.block_hash = link.follower.position
        with self.lock:
            self.link, self.state, self._unsaved = link, state, state.feed.count


def fold(state: Snapshot, news: Sequence[tuple[events.Event, Log]]) -> None:
    try:
        for event, log in news:
            apply(state.ledger, event, log)
            if isinstance(event, events.RoundStarted):
                state.receipts.setdefault(event.run, {})[event.round] = Receipts(log.block)
    except Exception:
        state.block_hash = b"half folded"  # No block has this hash, so the next refresh starts over.
        raise
    state.feed.extend(news)
