"""A round's submissions on disk. Each is downloaded once, and memory does not grow with the roster.

They outlast a restart: an accepted update that then vanished from the bucket would stall its round for good.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from ..payloads.digest import digest_of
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
        folder = self._folder / str(number)
        if number != self._round:
            if not folder.exists():
                self.empty()
            self._round = number
        path = folder / digest.hex()
        self._asked.add(digest)
        if digest not in self._held and not self._is_whole(path, digest):
            payload = self._store.fetch(digest, size)
            with self._journal.guarded():
                folder.mkdir(parents=True, exist_ok=True)
                path.write_bytes(payload)
        self._held.add(digest)
        return path

    def _is_whole(self, path: Path, digest: bytes) -> bool:
        """A crash may have cut the file short."""
        with self._journal.guarded():
            return path.exists() and digest_of(path.read_bytes()) == digest
