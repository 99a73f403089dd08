"""What an audit reads: one run's events in the chain's order, and the payloads that they name."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, Literal, Protocol

from pydantic import Field, StringConstraints

from ...contracts import events
from ...contracts.abi import Log
from ...contracts.types import MAX_VALUES, NO_DIGEST, Outcome
from ...secagg.key_sums import SHARE_SIZE
from ...secagg.sealing import wrapped_size
from ..config.federation import Address, Hash
from ..config.toml import Table
from ..ledger.state import Round, Run
from ..runs.manifest import MAX_SIZE

VERSION = 1
HEADER_FILE = "evidence.json"
SETUP_FILE = "events/setup.jsonl"
REGISTRY_EVENTS = (events.OwnershipTransferred, events.MemberAdded, events.MemberRemoved)

Emitter = Literal["Federation", "Rounds", "Checks", "Rewards", "Explanations"]
Hex = Annotated[str, StringConstraints(pattern="^([0-9a-f]{2})*$")]
Word = Annotated[int, Field(ge=0, lt=2**64)]


class Header(Table):
    version: Literal[1]
    chain_id: int = Field(ge=1, lt=2**256)
    contracts: dict[Emitter, Address] = Field(min_length=5)
    run: int = Field(ge=1, lt=2**32)
    store: Literal["calldata", "s3"]

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class Entry(Table):
    """One log, with all that it takes to find it on the chain."""

    event: str
    block: Word
    block_hash: Hash
    time: Word
    transaction: Hash
    index: Word
    address: Address
    topics: tuple[Hash, ...]
    data: Hex
    # What a `VectorsPosted` transaction carried, which no event repeats.
    values: Annotated[tuple[Word, ...], Field(max_length=MAX_VALUES)] | None = None

    @property
    def log(self) -> Log:
        topics, data = tuple(map(bytes.fromhex, self.topics)), bytes.fromhex(self.data)
        return Log(self.address, topics, data, self.block, bytes.fromhex(self.transaction), self.index)

    def to_bytes(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode() + b"\n"


class Source(Protocol):
    header: Header

    def entries(self) -> Iterator[Entry]: ...

    def fetch(self, digest: bytes, max_size: int) -> bytes:
        """The bytes that hash to `digest`. Raises `PayloadMissing` if the store did not have them."""
        ...


class Checksums:
    """The text of SHA256SUMS, which follows from the header and the events alone.

    So two readers of one chain get the same digest, whichever payloads each could still find.
    """

    def __init__(self, header: Header) -> None:
        self._lines = [checksum_line(hashlib.sha256(header.to_bytes()).hexdigest(), HEADER_FILE)]
        self.file, self._open = SETUP_FILE, hashlib.sha256()

    def add(self, entry: Entry, event: events.Event) -> None:
        if isinstance(event, events.RoundStarted):
            self._lines.append(checksum_line(self._open.hexdigest(), self.file))
            self.file, self._open = round_file(event.round), hashlib.sha256()
        self._open.update(entry.to_bytes())

    def to_bytes(self) -> bytes:
        return b"".join([*self._lines, checksum_line(self._open.hexdigest(), self.file)])

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()


def checksum_line(checksum: str, file: str) -> bytes:
    return f"{checksum}  {file}\n".encode()


def round_file(number: int) -> str:
    return f"events/round-{number:05}.jsonl"


def run_payloads(run: Run) -> dict[bytes, int]:
    """The payloads that a run starts from, each with its largest size."""
    return {run.terms.manifest: MAX_SIZE, run.terms.initial_model: run.terms.model_size}


def round_payloads(run: Run, ended: Round) -> dict[bytes, int]:
    """The payloads from which a round's sum is opened, and the model that came of it."""
    if ended.outcome not in (Outcome.UPDATED, Outcome.VOID):
        return {}
    shares = dict.fromkeys(set(ended.key_shares.values()) - {NO_DIGEST}, wrapped_size(SHARE_SIZE))
    updates = {ended.submitted[trainer]: run.upload_size(ended.number) for trainer in sorted(ended.summed)}
    return shares | updates | ({ended.model: run.terms.model_size} if ended.model else {})
