"""`fedseal member` and `fedseal admin`: who belongs to the federation, and who runs it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import FILE, with_folder
from .output import json_option, print_json, print_table, say

if TYPE_CHECKING:
    from ..site.folder import Folder


def _wei(coins: str) -> int:
    from pydantic import TypeAdapter, ValidationError

    from ..config.federation import Ether, to_wei

    try:
        return to_wei(TypeAdapter(Ether).validate_python(coins))
    except ValidationError:
        raise ValueError(f"{coins!r} is no amount of the chain's coin. Write one like 0.5") from None


@click.group()
def member() -> None:
    """Admit, fund, remove and list members.

    \b
    Example:
      fedseal member add north/card.toml
    """


@member.command()
@click.argument("cards", metavar="CARD...", type=FILE, nargs=-1, required=True)
@click.option(
    "--gas-funds",
    type=_wei,
    metavar="COINS",
    help=(
        "What to send each for gas. [default: about 100 rounds' worth, and at most 1% of the admin's balance]"
    ),
)
@with_folder
def add(folder: "Folder", cards: tuple[Path, ...], gas_funds: int | None) -> None:
    """Admit the sites that wrote these cards, and fund their gas.

    \b
    Example:
      fedseal member add north/card.toml south/card.toml
    """
    from ..admin.members import admit
    from ..config.federation import WEI_PER_ETHER, read_card

    read, link = [read_card(path) for path in cards], folder.admin_link()
    sender, members = link.sender(folder.identity.private_key), link.read().members
    for card in read:
        if card.account in members:
            say(f"{card.name} is a member already.")
            continue
        funds = admit(link, sender, card, gas_funds)
        say(f"Added {card.name} ({card.account}), with {funds / WEI_PER_ETHER:.6g} ETH for gas.")


@member.command()
@click.argument("name")
@click.argument("coins", type=_wei)
@with_folder
def fund(folder: "Folder", name: str, coins: int) -> None:
    """Send a member some of this site's coins, for its gas.

    \b
    Example:
      fedseal member fund north 0.5
    """
    from ...contracts.abi import Transaction
    from ..chain.nonces import ether

    link = folder.link()
    account = link.read().member(name).account
    folder.send(link, Transaction(account, b"", None, coins))
    say(f"Sent {ether(coins)} to {name} ({account}).")


@member.command()
@click.argument("name")
@with_folder
def remove(folder: "Folder", name: str) -> None:
    """Keep a member off future rosters. Runs that have started keep theirs.

    \b
    Example:
      fedseal member remove north
    """
    link = folder.admin_link()
    folder.send(link, link.contracts.remove_member(link.read().member(name).account))
    say(f"Removed {name}.")


@member.command("list")
@json_option
@with_folder
def list_members(folder: "Folder", as_json: bool) -> None:
    """List the members.

    \b
    Example:
      fedseal member list --json
    """
    ledger = folder.link().read()
    members = [(each.name, each.account, each.account == ledger.admin) for each in ledger.members.values()]
    if as_json:
        print_json(
            {"members": [dict(zip(("name", "account", "admin"), each, strict=True)) for each in members]}
        )
    else:
        print_table(
            ("name", "account", ""), [(name, account, "admin" * admin) for name, account, admin in members]
        )


@click.group()
def admin() -> None:
    """Hand the admin's role on, in two steps.

    \b
    Example:
      fedseal admin offer north
    """


@admin.command()
@click.argument("name")
@with_folder
def offer(folder: "Folder", name: str) -> None:
    """Offer the role to a member. Nothing changes until it accepts.

    \b
    Example:
      fedseal admin offer north
    """
    link = folder.admin_link()
    folder.send(link, link.contracts.offer_admin(link.read().member(name).account))
    say(f"Offered the admin's role to {name}, who takes it with `fedseal admin accept`.")


@admin.command()
@with_folder
def accept(folder: "Folder") -> None:
    """Take the role that was offered to this site.

    \b
    Example:
      fedseal admin accept
    """
    from ..errors import IdentityError

    link = folder.link()
    if link.read().offered_admin != folder.identity.account:
        raise IdentityError(
            "The role was not offered to this site. Ask the admin for `fedseal admin offer NAME`."
        )
    folder.send(link, link.contracts.accept_admin())
    say("This site is now the admin.")
