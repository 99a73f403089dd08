"""The contracts' events, as server-sent events. An id counts the federation's events so far."""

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

    async def follow(self, last_id: int | None) -> AsyncIterator[str]:
        index, self._loop = self._index, asyncio.get_running_loop()
        generation, cursor = index.generation, index.state.events if last_id is None else last_id
        self.open += 1
        try:
            yield f"retry: 1000\nid: {cursor}\n\n"
            while not self._closed:
                news = self._news
                with index.lock:
                    pending = index.events_after(cursor) if generation == index.generation else None
                    generation, latest = index.generation, index.state.events
                if pending is None:
                    cursor = latest
                    yield f"id: {cursor}\nevent: reset\ndata: {{}}\n\n"
                elif pending:
                    batch = list(enumerate(pending[:EVENTS_PER_WRITE], cursor + 1))
                    cursor += len(batch)
                    yield "".join(f"id: {number}\ndata: {event}\n\n" for number, event in batch)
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
