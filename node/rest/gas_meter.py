"""Reads what ended rounds cost, since logs don't say how much gas their transactions used."""

from collections.abc import Iterator

from ...contracts.types import Phase
from ..chain.rpc import to_hex
from ..ledger.state import Round
from ..link import Link
from ..views.rounds import PHASES
from .index import Index


def meter_one_round(index: Index) -> bool:
    """Takes the newest that is left, and says whether there was one."""
    for run in reversed(index.ledger.runs.values()):
        for current in reversed(run.rounds.values()):
            receipts = index.state.receipts[run.id][current.number]
            if current.phase is Phase.ENDED and not receipts.gas:
                index.keep_gas(run.id, current, round_gas(index.link, current, receipts.first_block))
                return True
    return False


def round_gas(link: Link, ended: Round, first_block: int) -> dict[Phase, int | None]:
    phases = {mark.transaction: mark.phase for mark in ended.marks if mark.phase in PHASES}
    if link.invite.s3 is None and phases:
        phases.update(_chunk_transactions(link, ended, first_block))
    receipts = link.rpc.outcomes([("eth_getTransactionReceipt", to_hex(each)) for each in phases])
    if not all(isinstance(each, dict) for each in receipts):  # The node keeps none that old.
        return dict.fromkeys(PHASES)
    used = [(phase, int(each["gasUsed"], 16)) for phase, each in zip(phases.values(), receipts, strict=True)]
    return {phase: sum(gas for landed, gas in used if landed is phase) for phase in PHASES}


def _chunk_transactions(link: Link, ended: Round, first_block: int) -> Iterator[tuple[bytes, Phase]]:
    """Those that carried the round's payloads. Each chunk names the one before it."""
    last_block = max(mark.block for mark in ended.marks if mark.phase in PHASES)
    chunks = {
        log.topics[1]: log
        for log in link.rpc.logs([link.contracts.payloads.address], first_block, last_block)
    }
    payloads = dict.fromkeys(ended.submitted.values(), Phase.TRAIN)
    payloads |= dict.fromkeys([*ended.key_shares.values(), *ended.votes.values()], Phase.OPEN)
    for digest, phase in payloads.items():
        while chunk := chunks.pop(digest, None):
            yield chunk.transaction, phase
            digest = chunk.data
