"""The contracts' latest events as JSON, each with an id from which a stream can resume."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from ...contracts.abi import Log
from ...contracts.events import Event
from ...contracts.types import Named, positions
from ..chain.rpc import to_hex

KEPT_EVENTS = 10_000
START = "0"
ID_PATTERN = "^[0-9]{1,18}(-[0-9a-f]{8})?$"
# Wei and sets of up to 128 members outgrow the 53 bits of a JavaScript number.
WEI = {"amount", "pool"}
BITMAPS = {
    "trainers",
    "validators",
    "required_trainers",
    "sampled",
    "accepted",
    "awaited",
    "unjudged",
    "members",
}
# Kilobytes that only validators and audits can use.
OMITTED_FIELDS = {"shares", "share", "mean"}


@dataclass
class Feed:
    """An id is the event's number and a checksum of all events so far, so none outlives a reorg."""

    count: int = 0
    checksum: int = 0
    # Pairs of an id and its event.
    recent: list[tuple[str, str]] = field(default_factory=list)

    @property
    def last_id(self) -> str:
        return self.recent[-1][0] if self.recent else START

    def extend(self, news: Sequence[tuple[Event, Log]]) -> None:
        for remaining, (event, log) in zip(range(len(news), 0, -1), news, strict=True):
            self.count += 1
            self.checksum = crc32(log.block.to_bytes(8) + log.transaction, self.checksum)
            if remaining <= KEPT_EVENTS:
                self.recent.append((f"{self.count}-{self.checksum:08x}", _describe(event, log)))
        del self.recent[:-KEPT_EVENTS]

    def after(self, last_id: str, limit: int) -> list[tuple[str, str]] | None:
        """None if that event is no longer kept, or is not on this chain."""
        start = int(last_id.partition("-")[0]) - (self.count - len(self.recent))
        if start == 0:
            is_known = last_id == START
        else:
            is_known = 0 < start <= len(self.recent) and self.recent[start - 1][0] == last_id
        return self.recent[start : start + limit] if is_known else None


def _describe(event: Event, log: Log) -> str:
    place = {"event": type(event).__name__, "block": log.block, "transaction": log.transaction}
    return json.dumps(_plain(place | vars(event)), separators=(",", ":"))


def _field(name: str, value: Any) -> Any:
    if name in BITMAPS and isinstance(value, int):
        return sorted(positions(value))
    return str(value) if name in WEI else _plain(value)


def _plain(value: Any) -> Any:
    match value:
        case Named():
            return value.label
        case bytes():
            return to_hex(value)
        case dict():
            return {name: _field(name, item) for name, item in value.items() if name not in OMITTED_FIELDS}
        case tuple() if hasattr(value, "_asdict"):
            return _plain(getattr(value, "_asdict")())  # noqa: B009
        case tuple() | list():
            return [_plain(item) for item in value]
    return value
