"""The contracts' events, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from .index import Index

MAX_STREAMS = 500
KEEPALIVE_SECONDS = 15
EVENTS_PER_WRITE = 200


class Streams:
    """All streams share the index's one reading of the chain, and each has only a cursor of its own."""

    def __init__(self, index: Index) -> None:
        self.open = 0
        self._index = index
        self._loop: asyncio.AbstractEventLoop | None = None
        self._news = asyncio.Event()
        self._closed = False

    def wake(self) -> None:
        """Safe from any thread."""
        if self._loop is not None:
            with suppress(RuntimeError):  # the loop has ended
                self._loop.call_soon_threadsafe(self._ring)

    def close(self) -> None:
        self._closed = True
        self.wake()

    async def follow(self, last_id: str | None) -> AsyncIterator[str]:
        index, self._loop = self._index, asyncio.get_running_loop()
        cursor = last_id or index.state.feed.last_id
        self.open += 1
        try:
            yield f"retry: 1000\nid: {cursor}\n\n"
            while not self._closed:
                news = self._news
                with index.lock:
                    feed = index.state.feed
                    pending, latest = feed.after(cursor, EVENTS_PER_WRITE), feed.last_id
                if pending is None:
                    cursor = latest
                    yield f"id: {cursor}\nevent: reset\ndata: {{}}\n\n"
                elif pending:
                    cursor = pending[-1][0]
                    yield "".join(f"id: {id}\ndata: {event}\n\n" for id, event in pending)
                elif not await _within(KEEPALIVE_SECONDS, news):
                    yield ":\n\n"
        finally:
            self.open -= 1

    def _ring(self) -> None:
        self._news.set()
        self._news = asyncio.Event()


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
