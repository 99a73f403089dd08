"""A federation and its members."""

from typing import Literal

from ..config.federation import Invite
from ..ledger import state
from .fields import Hex, View, Wei
from .runs import RoleName, roles


class Federation(View):
    address: Hex
    chain_id: int
    confirmations: int
    payloads: Literal["calldata", "s3"]
    admin: Hex
    offered_admin: Hex | None
    members: int
    runs: int
    block: int
    """The last block read."""


class Member(View):
    name: str
    account: Hex
    roles: list[RoleName]
    """In the latest run."""
    owed: Wei
    """What `fedseal claim` would withdraw."""


def federation_view(invite: Invite, ledger: state.Ledger, block: int) -> Federation:
    return Federation(
        address=invite.federation,
        chain_id=invite.chain_id,
        confirmations=invite.confirmations,
        payloads="calldata" if invite.s3 is None else "s3",
        admin=ledger.admin or "0x",
        offered_admin=ledger.offered_admin,
        members=len(ledger.members),
        runs=len(ledger.runs),
        block=block,
    )


def member_view(ledger: state.Ledger, member: state.Member) -> Member:
    return Member(
        name=member.name,
        account=member.account,
        roles=roles(ledger.run(), member.account) if ledger.runs else [],
        owed=str(ledger.owed.get(member.account, 0)),
    )
