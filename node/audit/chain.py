"""A run's record, read from the chain a stretch of blocks at a time."""

from collections.abc import Iterator, Sequence

from eth_abi import abi as codec
from eth_abi.exceptions import DecodingError

from ...contracts import events
from ...contracts.abi import Log, artifact
from ...contracts.decoding import EMITTERS, decode_event
from ..chain.follower import Header as Block
from ..chain.follower import read_headers
from ..chain.rpc import from_hex, to_hex
from ..errors import ChainError, ConfigError
from ..link import Link
from .record import REGISTRY_EVENTS, VERSION, Entry, Header

BLOCKS_AT_ONCE = 1_000


class ChainSource:
    def __init__(self, link: Link, run: int | str = "current", last_block: int | None = None) -> None:
        self._link = link
        confirmed = link.rpc.head() - link.invite.confirmations
        if last_block is not None and last_block > confirmed:
            raise ConfigError(f"The chain is confirmed up to block {confirmed}. Name no later one.")
        self._last_block = confirmed if last_block is None else last_block
        self.header = Header(
            version=VERSION,
            chain_id=link.invite.chain_id,
            contracts=dict(zip(EMITTERS, link.contracts.emitters, strict=True)),
            run=self._run_number(run),
            store="calldata" if link.invite.s3 is None else "s3",
        )

    def entries(self) -> Iterator[Entry]:
        """The registry's events up to the run's proposal, and from there on the run's own."""
        rpc, is_proposed = self._link.rpc, False
        [anchor] = self._blocks([self._last_block]).values()
        for first in range(self._link.invite.first_block, anchor.number + 1, BLOCKS_AT_ONCE):
            last, found = min(anchor.number, first + BLOCKS_AT_ONCE - 1), []
            for log in rpc.scan(self._link.contracts.emitters, first, last):
                event = decode_event(log)
                is_ours = vars(event).get("run") == self.header.run
                is_proposed |= is_ours
                if is_ours or (isinstance(event, REGISTRY_EVENTS) and not is_proposed):
                    found.append((log, event))
            blocks = self._blocks(sorted({log.block for log, _ in found}))
            yield from (self._entry(log, event, blocks[log.block]) for log, event in found)
        if self._blocks([anchor.number]) != {anchor.number: anchor}:
            raise ChainError("The chain was reorganised while it was being read. Audit again.")
        if not is_proposed:
            raise ConfigError(f"Run {self.header.run} was proposed after block {anchor.number}. Audit later.")

    def fetch(self, digest: bytes, max_size: int) -> bytes:
        return self._link.store.fetch(digest, max_size)

    def _run_number(self, reference: int | str) -> int:
        federation = self._link.contracts.federation
        reply = self._link.rpc.call(federation.address, federation.encode("runCount"))
        [count] = federation.decode("runCount", reply)
        if count == 0:
            raise ConfigError(
                "This federation has no run yet. The admin starts one with `fedseal run start`."
            )
        if reference == "current":
            return count
        if str(reference) not in map(str, range(1, count + 1)):
            raise ConfigError(f"There is no run {reference!r}. Name one from 1 to {count}, or `current`.")
        return int(reference)

    def _blocks(self, numbers: Sequence[int]) -> dict[int, Block]:
        blocks = [block for block in read_headers(self._link.rpc, *map(hex, numbers)) if block]
        if len(blocks) < len(numbers):
            raise self._lacks_history()
        return {block.number: block for block in blocks}

    def _entry(self, log: Log, event: events.Event, block: Block) -> Entry:
        return Entry(
            event=type(event).__name__,
            block=log.block,
            block_hash=block.hash.hex(),
            time=block.timestamp,
            transaction=log.transaction.hex(),
            index=log.index,
            address=log.address,
            topics=tuple(topic.hex() for topic in log.topics),
            data=log.data.hex(),
            values=self._posted_values(log) if isinstance(event, events.VectorsPosted) else None,
        )

    def _posted_values(self, log: Log) -> tuple[int, ...] | None:
        """None if the site posted through another contract, whose calldata says nothing certain."""
        transaction = self._link.rpc.request("eth_getTransactionByHash", to_hex(log.transaction))
        if transaction is None:
            raise self._lacks_history()
        if str(transaction["to"]).lower() != log.address:
            return None
        kinds, arguments = (
            artifact("Explanations").functions["post"].inputs,
            from_hex(transaction["input"])[4:],
        )
        try:
            return codec.decode(kinds, arguments, strict=False)[2]
        except DecodingError:  # Solidity reads some layouts that eth_abi refuses
            return None

    def _lacks_history(self) -> ChainError:
        return ChainError(
            f"The RPC at {self._link.rpc.endpoint} lacks some of the run's blocks or transactions. "
            "Use a node that has caught up and keeps its history."
        )
