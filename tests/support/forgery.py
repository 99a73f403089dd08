"""Rewrites an evidence folder as a careful forger would, with every checksum made good."""

from eth_abi import abi as codec

from fedseal.contracts.decoding import decode_event, signatures
from fedseal.node.audit.folder import FolderSource
from fedseal.node.audit.record import Checksums


def read_events(directory):
    """A list of (entry, event)."""
    return [(entry, decode_event(entry.log)) for entry in FolderSource(directory).entries()]


def with_event(entry, event):
    kinds = signatures()[entry.log.topics[0]].inputs
    return entry.model_copy(update={"data": codec.encode(kinds, list(vars(event).values())).hex()}), event


def write_events(directory, record):
    checksums = Checksums(FolderSource(directory).header)
    for path in (directory / "events").iterdir():
        path.unlink()
    for entry, event in record:
        checksums.add(entry, event)
        with (directory / checksums.file).open("ab") as file:
            file.write(entry.to_bytes())
    (directory / "SHA256SUMS").write_bytes(checksums.to_bytes())
