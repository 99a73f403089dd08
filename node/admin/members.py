"""Admits members."""

from ..chain.sender import Sender
from ..config.federation import Card
from ..errors import ConfigError, IdentityError
from ..ledger.state import Ledger
from ..link import Link, transact
from ..site.keystore import Identity

# A site that both trains and validates the default CNN spends about 60 M gas a round over calldata.
ALLOWANCE_GAS = 6_000_000_000
LARGEST_SHARE_OF_BALANCE = 100


def require_admin(ledger: Ledger, identity: Identity) -> None:
    if ledger.admin != identity.account:
        name = ledger.members[ledger.admin].name if ledger.admin in ledger.members else ledger.admin
        raise IdentityError(f"Only the admin ({name}) may do this. Run it in the admin's folder.")


def admit(link: Link, sender: Sender, card: Card, funds: int | None = None) -> int:
    """Returns the wei passed on for the member's gas: by default, about 100 such rounds' worth, and never
    more than a hundredth of what the admin has."""
    if card.federation != link.invite.federation:
        raise ConfigError(
            f"{card.name}'s card is for another federation. Have the site join with this invite."
        )
    if funds is None:
        affordable = link.rpc.balance(sender.address) // LARGEST_SHARE_OF_BALANCE
        funds = 0 if card.account == sender.address else min(ALLOWANCE_GAS * link.rpc.gas_price(), affordable)
    box_key, signature = bytes.fromhex(card.box_key), bytes.fromhex(card.signature)
    transact(sender, [link.contracts.add_member(card.account, card.name, box_key, signature, funds)])
    return funds
