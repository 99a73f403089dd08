"""What a node must remember across a crash, and the chain can't tell it. Each write is on disk on return."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import StateError

VERSION = 1
TABLES = """
CREATE TABLE IF NOT EXISTS approvals (run BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS submissions (run BLOB PRIMARY KEY, occasion BLOB, payload BLOB);
CREATE TABLE IF NOT EXISTS answers (run BLOB, subject BLOB, answer BLOB, PRIMARY KEY (run, subject));
CREATE TABLE IF NOT EXISTS spending (run BLOB, noise_multiplier REAL, sample_rate REAL, steps INTEGER);
"""


class Journal:
    """Runs are named by their hash, so one journal never confuses two chains or federations."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        path = folder / "journal.sqlite"
        with self.guarded():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            self._database = sqlite3.connect(path, timeout=30, check_same_thread=False)
            [version] = self._database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise StateError(f"{path} is from a later fedseal (format {version}). Upgrade fedseal.")
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            if version == 0:
                self._database.executescript(f"BEGIN; {TABLES} PRAGMA user_version = {VERSION}; COMMIT;")

    def approve(self, run: bytes) -> None:
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO approvals VALUES (?)", (run,))

    def withdraw(self, run: bytes) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM approvals WHERE run = ?", (run,))

    def approved(self) -> set[bytes]:
        with self._transaction() as database:
            return {run for (run,) in database.execute("SELECT run FROM approvals")}

    def keep_submission(self, run: bytes, occasion: bytes, payload: bytes) -> None:
        with self._transaction() as database:
            database.execute("INSERT OR REPLACE INTO submissions VALUES (?, ?, ?)", (run, occasion, payload))

    def submission(self, run: bytes, occasion: bytes) -> bytes | None:
        with self._transaction() as database:
            query = "SELECT payload FROM submissions WHERE run = ? AND occasion = ?"
            return next((payload for (payload,) in database.execute(query, (run, occasion))), None)

    def commit_to(self, run: bytes, answers: Mapping[bytes, bytes]) -> set[bytes]:
        """Records a first answer on each subject. Returns the subjects whose answer is, or was, this one."""
        with self._transaction() as database:
            rows = [(run, subject, answer) for subject, answer in answers.items()]
            database.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", rows)
            query = "SELECT 1 FROM answers WHERE run = ? AND subject = ? AND answer = ?"
            return {row[1] for row in rows if database.execute(query, row).fetchone()}

    def spend(self, run: bytes, entry: Sequence[float]) -> None:
        with self._transaction() as database:
            database.execute("INSERT INTO spending VALUES (?, ?, ?, ?)", (run, *entry))

    def spending(self, run: bytes) -> list[tuple[float, float, int]]:
        with self._transaction() as database:
            query = "SELECT noise_multiplier, sample_rate, steps FROM spending WHERE run = ? ORDER BY rowid"
            return database.execute(query, (run,)).fetchall()

    def beat(self) -> None:
        """The file's age tells a health check when the node last read the chain."""
        with self.guarded():
            (self.folder / "heartbeat").touch(mode=0o600)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keeps a second daemon out. The system drops the lock when its holder dies, however it dies."""
        with self.guarded():
            lock = (self.folder / "daemon.lock").open("w")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StateError(f"Another node is running on {self.folder}. Stop it first.") from None
            yield

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Around any use of the state folder."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StateError(
                f"Can't use the state folder {self.folder}: {error}. Free some disk space, check its "
                "permissions, or restore it from a backup, then start again."
            ) from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self.guarded(), self._database:
            yield self._database
