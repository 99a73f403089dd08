"""The index on disk: a line that names the format and the federation, and then one JSON document.

It only saves time. A file that is damaged, foreign or of another version is ignored, and the chain is read.
"""

import gc
import logging
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from ...contracts.types import Phase
from ..config.federation import Invite
from ..ledger.state import Ledger
from .feed import Feed

VERSION = 1

log = logging.getLogger(__name__)


@dataclass
class Receipts:
    """A round's gas in each phase, which is empty until its receipts have been read."""

    first_block: int
    gas: dict[Phase, int | None] = field(default_factory=dict)


@with_config(ConfigDict(ser_json_bytes="hex", val_json_bytes="hex"))
@dataclass
class Snapshot:
    block: int
    block_hash: bytes = b""
    ledger: Ledger = field(default_factory=Ledger)
    # By run and round.
    receipts: dict[int, dict[int, Receipts]] = field(default_factory=dict)
    feed: Feed = field(default_factory=Feed)


def path_of(invite: Invite, folder: Path | None) -> Path:
    name = f"{invite.first_block_hash[:16]}-{invite.federation}.index"
    return (folder or user_cache_path("fedseal") / "index") / name


def load(path: Path, invite: Invite) -> Snapshot | None:
    gc.disable()  # Collections would take as long as the parsing, and find nothing.
    try:
        with path.open("rb") as file:
            header = _header(invite)
            return _adapter().validate_json(file.read()) if file.read(len(header)) == header else None
    except (OSError, ValidationError):
        return None
    finally:
        gc.enable()


def save(path: Path, invite: Invite, snapshot: Snapshot) -> None:
    """Replaces the file in one step, so that any number of processes may share it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(_header(invite) + _adapter().dump_json(snapshot))
            draft.replace(path)
    except OSError as error:
        log.warning("Can't keep the index in %s (%s), so the next start is slower.", path, error.strerror)


def _header(invite: Invite) -> bytes:
    return f"fedseal index {VERSION} {invite.federation} {invite.first_block_hash}\n".encode()


@cache
def _adapter() -> TypeAdapter[Snapshot]:
    return TypeAdapter(Snapshot)
