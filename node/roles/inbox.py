"""A round's submissions on disk. Each is downloaded once, and memory does not grow with the roster."""

import shutil
from pathlib import Path

from ..payloads.store import PayloadMissing, PayloadStore
from ..site.journal import Journal


class Inbox:
    def __init__(self, journal: Journal, store: PayloadStore, run_hash: bytes) -> None:
        self._journal, self._store = journal, store
        self._folder = journal.folder / "inbox" / run_hash.hex()[:16]
        self._round: int | None = None
        # What became of each digest that was asked for: its file, or why there is none.
        self._known: dict[bytes, Path | PayloadMissing] = {}

    def collect(self, number: int, digest: bytes, size: int) -> None:
        if number != self._round:
            self.empty()
            self._round = number
        if digest in self._known:
            return
        try:
            payload = self._store.fetch(digest, size)
        except PayloadMissing as missing:
            self._known[digest] = missing
            return
        path = self._folder / digest.hex()
        with self._journal.guarded():
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(payload)
        self._known[digest] = path

    def read(self, number: int, digest: bytes, size: int) -> bytes:
        self.collect(number, digest, size)
        found = self._known[digest]
        if isinstance(found, PayloadMissing):
            raise found
        with self._journal.guarded():
            return found.read_bytes()

    def has(self, number: int, digest: bytes) -> bool:
        return number == self._round and digest in self._known

    def empty(self) -> None:
        self._known = {}
        shutil.rmtree(self._folder, ignore_errors=True)
