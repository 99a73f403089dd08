"""A run's record, read from an evidence folder. Nothing in it is trusted, and no chain is asked."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path

from pydantic import ValidationError

from ..errors import ConfigError
from ..payloads.digest import CHUNK, EMPTY_DIGEST, extend
from ..payloads.store import PayloadMissing
from .errors import Contradiction
from .record import HEADER_FILE, SETUP_FILE, VERSION, Entry, Header, checksum_line, round_file

CHECKSUM_FILE = "SHA256SUMS"
REPORT_FILE, REPORT_CHECKSUM_FILE = "report.md", "report.sha256"
LONGEST_LINE = 2**20


def payload_file(digest: bytes) -> str:
    return f"payloads/{digest.hex()}"


def absence_file(digest: bytes) -> str:
    """An empty file that stands for a payload which the store no longer had."""
    return f"{payload_file(digest)}.absent"


def checksum_of(directory: Path, file: str) -> bytes:
    """The file's line in SHA256SUMS, or nothing if there is no such file."""
    if not (directory / file).is_file():
        return b""
    with (directory / file).open("rb") as stream:
        return checksum_line(hashlib.file_digest(stream, "sha256").hexdigest(), file)


class FolderSource:
    def __init__(self, directory: Path) -> None:
        if not any((directory / file).is_file() for file in (HEADER_FILE, CHECKSUM_FILE)):
            raise ConfigError(f"{directory} holds no evidence. Name a folder that `audit --out` wrote.")
        self._directory = directory
        self._event_files = [SETUP_FILE, *map(round_file, self._round_numbers())]
        self.header = self._read_header()

    def entries(self) -> Iterator[Entry]:
        self._verify_checksums()
        for file in self._event_files:
            with (self._directory / file).open("rb") as stream:
                for line in iter(partial(stream.readline, LONGEST_LINE), b""):
                    try:
                        entry = Entry.model_validate_json(line)
                    except ValidationError:
                        entry = None
                    if entry is None or entry.to_bytes() != line:
                        raise _blame(file, "holds a line that is no event")
                    yield entry

    def fetch(self, digest: bytes, max_size: int) -> bytes:
        path = self._directory / payload_file(digest)
        if not path.is_file():
            if (self._directory / absence_file(digest)).is_file():
                raise PayloadMissing(digest, "was gone or altered when the evidence was collected")
            raise Contradiction(f"{payload_file(digest)} is missing")
        with path.open("rb") as stream:
            if reduce(extend, iter(partial(stream.read, CHUNK), b""), EMPTY_DIGEST) != digest:
                raise Contradiction(f"{payload_file(digest)} was altered")
            if stream.tell() > max_size:  # a member named another's larger payload as its own
                raise PayloadMissing(digest, "is larger than it may be")
            stream.seek(0)
            return stream.read()

    def digest(self) -> str:
        return checksum_of(self._directory, CHECKSUM_FILE).split()[0].decode()

    def _round_numbers(self) -> list[int]:
        names = (path.name for path in self._directory.glob("events/*"))
        found = (re.fullmatch(r"round-([0-9]{5,10})\.jsonl", name) for name in names)
        return sorted(int(match[1]) for match in found if match)

    def _read_header(self) -> Header:
        listed = checksum_of(self._directory, HEADER_FILE)
        if not listed or not self._read(CHECKSUM_FILE).startswith(listed):
            raise _blame(HEADER_FILE, f"does not match its line in {CHECKSUM_FILE}")
        data = self._read(HEADER_FILE)
        with suppress(ValidationError):
            if (header := Header.model_validate_json(data)).to_bytes() == data:
                return header
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if json.loads(data)["version"] > VERSION:
                raise ConfigError(f"The evidence in {self._directory} is from a later fedseal. Upgrade.")
        raise _blame(HEADER_FILE, "is not the header of any evidence")

    def _verify_checksums(self) -> None:
        with (self._directory / CHECKSUM_FILE).open("rb") as stream:
            stream.readline()
            for file in self._event_files:
                line, actual = stream.readline(LONGEST_LINE), checksum_of(self._directory, file)
                if not actual or line != actual:
                    raise self._missing(line) or _blame(file, f"does not match its line in {CHECKSUM_FILE}")
            if line := stream.readline(LONGEST_LINE):
                raise self._missing(line) or _blame(CHECKSUM_FILE, "goes on after its last line")
        if self._read(REPORT_CHECKSUM_FILE) != checksum_of(self._directory, REPORT_FILE):
            raise _blame(REPORT_FILE, f"does not match {REPORT_CHECKSUM_FILE}")

    def _missing(self, line: bytes) -> Contradiction | None:
        """If the line lists a round's file that is gone, and is not just another file's line, altered."""
        match = re.fullmatch(rb"([0-9a-f]{64})  (events/round-[0-9]{5,10}\.jsonl)\n", line)
        if match is None or match[2].decode() in self._event_files:
            return None
        if any(checksum_of(self._directory, file).startswith(match[1]) for file in self._event_files):
            return None
        return _blame(match[2].decode(), "is missing")

    def _read(self, file: str) -> bytes:
        """The start of a small file."""
        if not (self._directory / file).is_file():
            return b""
        with (self._directory / file).open("rb") as stream:
            return stream.read(LONGEST_LINE)


def _blame(file: str, fault: str) -> Contradiction:
    number = re.search("round-([0-9]+)", file)
    return Contradiction(f"{file} {fault}", int(number[1]) if number else None)
