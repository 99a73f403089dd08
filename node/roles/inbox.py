"""A round's submissions on disk. Each is downloaded once, and memory does not grow with the roster."""

import shutil
from contextlib import suppress
from pathlib import Path

from ..payloads.store import PayloadMissing, PayloadStore
from ..site.journal import Journal


class Inbox:
    def __init__(self, journal: Journal, store: PayloadStore, run_hash: bytes) -> None:
        self._journal, self._store = journal, store
        self._folder = journal.folder / "inbox" / run_hash.hex()[:16]
        self._round: int | None = None
        self._asked: set[bytes] = set()
        self._held: set[bytes] = set()

    def collect(self, number: int, digest: bytes, size: int) -> None:
        """Downloads ahead of need. A payload that is missing now is asked for again when it is read."""
        with suppress(PayloadMissing):
            self._download(number, digest, size)

    def read(self, number: int, digest: bytes, size: int) -> bytes:
        path = self._download(number, digest, size)
        with self._journal.guarded():
            return path.read_bytes()

    def has_asked(self, number: int, digest: bytes) -> bool:
        return number == self._round and digest in self._asked

    def empty(self) -> None:
        self._asked, self._held = set(), set()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _download(self, number: int, digest: bytes, size: int) -> Path:
        if number != self._round:
            self.empty()
            self._round = number
        path = self._folder / digest.hex()
        if digest not in self._held:
            self._asked.add(digest)
            payload = self._store.fetch(digest, size)
            with self._journal.guarded():
                self._folder.mkdir(parents=True, exist_ok=True)
                path.write_bytes(payload)
            self._held.add(digest)
        return path
