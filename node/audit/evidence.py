"""Writes the evidence folder, which holds no key, and the key file, which is kept apart from it."""

import re
import tempfile
from pathlib import Path

from ...contracts import events
from ...contracts.decoding import decode_event
from ..config.toml import write_new
from ..errors import ConfigError
from ..ledger.fold import apply
from ..ledger.state import Ledger, Run
from ..link import Link
from ..payloads.store import PayloadMissing
from .chain import ChainSource
from .folder import CHECKSUM_FILE, REPORT_CHECKSUM_FILE, REPORT_FILE, absence_file, checksum_of, payload_file
from .markdown import render
from .record import HEADER_FILE, Checksums, Source, round_payloads, run_payloads
from .replay import Keyholder, audit_folder, no_key
from .report import Report

KEY_PREFIX = "fedseal-run-key-1:"
LONGEST_KEY_FILE = 1024


def write_evidence(link: Link, run: Run, directory: Path, run_key: bytes | None = None) -> Report:
    """Collects the run's evidence and audits it. Raises `AuditError` if that fails."""
    report = collect_and_audit(ChainSource(link, run.id), directory, lambda _: run_key)
    report.require_verified()
    return report


def collect_and_audit(source: Source, directory: Path, keyholder: Keyholder = no_key) -> Report:
    """The folder appears whole or not at all. The evidence of a failed audit is kept too."""
    check_destination(directory)
    directory = directory.resolve()
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".evidence-", dir=directory.parent) as scratch:
        draft = Path(scratch) / "evidence"
        _collect(source, draft)
        report = audit_folder(draft, keyholder)
        (draft / REPORT_FILE).write_bytes(render(report).encode())
        (draft / REPORT_CHECKSUM_FILE).write_bytes(checksum_of(draft, REPORT_FILE))
        draft.replace(directory)
    return report


def check_destination(directory: Path) -> None:
    """Earlier evidence may hold payloads that have since been pruned, so it is never overwritten."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise ConfigError(f"{directory} is not empty. Name a new folder for the evidence, or move that one.")


def write_run_key(run_key: bytes, path: Path) -> None:
    write_new(path, f"{KEY_PREFIX}{run_key.hex()}\n", private=True)


def read_run_key(path: Path) -> bytes:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        match = re.fullmatch(f"{KEY_PREFIX}([0-9a-f]{{64}})", file.read(LONGEST_KEY_FILE).strip())
    if match is None:
        raise ConfigError(f"{path} holds no run key. Name the file that `--save-key` or `--audit` wrote.")
    return bytes.fromhex(match[1])


def _collect(source: Source, directory: Path) -> None:
    for part in ("events", "payloads"):
        (directory / part).mkdir(parents=True)
    ledger, checksums = Ledger(), Checksums(source.header)
    for entry in source.entries():
        event = decode_event(entry.log)
        checksums.add(entry, event)
        with (directory / checksums.file).open("ab") as file:
            file.write(entry.to_bytes())
        if isinstance(event, events.ScoresReported) or "job" in vars(event):
            continue
        apply(ledger, event, entry.log)
        if isinstance(event, events.RunProposed):
            _copy(source, run_payloads(ledger.runs[event.run]), directory)
        elif isinstance(event, events.RoundEnded):
            run = ledger.runs[event.run]
            _copy(source, round_payloads(run, run.rounds.pop(event.round)), directory)
    (directory / HEADER_FILE).write_bytes(source.header.to_bytes())
    (directory / CHECKSUM_FILE).write_bytes(checksums.to_bytes())


def _copy(source: Source, payloads: dict[bytes, int], directory: Path) -> None:
    for digest, size in payloads.items():
        try:
            (directory / payload_file(digest)).write_bytes(source.fetch(digest, size))
        except PayloadMissing:
            (directory / absence_file(digest)).touch()
