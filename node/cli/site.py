"""`fedseal join`, `claim` and `leave`: a site's membership."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import FILE, data_option, password_option, rpc_option, variable_option, with_folder
from .output import json_option, print_json, say

if TYPE_CHECKING:
    from ..site.folder import Folder


@click.command()
@click.argument("invite_file", metavar="INVITE", type=FILE)
@variable_option("name", help="The site's name in the federation. [default: the folder's name]")
@data_option
@rpc_option
@password_option
@json_option
def join(
    invite_file: Path,
    name: str | None,
    data: Path | None,
    rpc: str | None,
    password_file: Path | None,
    as_json: bool,
) -> None:
    """Make this folder a site: a keystore, a card and site.toml.

    \b
    Example:
      fedseal join invite.toml --name north --data patients.csv
    """
    from ..chain.endpoint import Endpoint
    from ..config.federation import read_invite
    from ..config.toml import validate
    from ..site.joining import CARD_FILE, KEYSTORE_FILE, require_vacant, settle
    from ..site.keystore import open_or_create_keystore

    here, name, invite = Path(), name or Path.cwd().name, read_invite(invite_file)
    endpoint = validate({"url": rpc or invite.rpc}, Endpoint, "the RPC's address")
    require_vacant(here, name)
    if data and not data.exists():
        raise click.BadParameter(f"{data} does not exist. Correct it, or leave it out.", param_hint="--data")
    identity = open_or_create_keystore(here / KEYSTORE_FILE, password_file)
    settle(here, name, identity, invite, endpoint, data, password_file)
    if as_json:
        print_json({"name": name, "account": identity.account, "card": CARD_FILE})
    else:
        say(f"{name} is {identity.account}. Send {CARD_FILE} to the admin, and back up {KEYSTORE_FILE}.")


@click.command()
@click.option("--to", metavar="ADDRESS", help="Who receives it. [default: this site]")
@json_option
@with_folder
def claim(folder: "Folder", to: str | None, as_json: bool) -> None:
    """Withdraw this site's rewards, or the rest of a pool that it funded.

    \b
    Example:
      fedseal claim
    """
    from eth_utils.address import is_checksum_address, is_checksum_formatted_address, is_hex_address

    from ..config.federation import WEI_PER_ETHER

    if to and not (is_hex_address(to) and (is_checksum_address(to) or not is_checksum_formatted_address(to))):
        raise click.BadParameter(
            "it is no address, or its checksum is wrong. Copy it again.", param_hint="--to"
        )
    link, account = folder.link(), folder.identity.account
    recipient, amount = (to or account).lower(), link.read().owed.get(account, 0)
    if amount:
        folder.send(link, link.contracts.claim(recipient))
    if as_json:
        print_json({"claimed_wei": str(amount), "recipient": recipient})
    else:
        say(
            f"Sent {amount / WEI_PER_ETHER:.6g} ETH to {recipient}."
            if amount
            else "There is nothing to claim."
        )


@click.command()
@click.option("--run", "reference", metavar="RUN", help="Leave only this run, and stay a member.")
@with_folder
def leave(folder: "Folder", reference: str | None) -> None:
    """Withdraw consent, and leave the federation or one run.

    The site's node stops taking part at once. Rewards can still be claimed.

    \b
    Example:
      fedseal leave --run 2
    """
    from ...contracts.client import RunCalls
    from ..errors import IdentityError

    link, journal, account = folder.link(), folder.journal(), folder.identity.account
    ledger = link.read()
    if not reference and account == ledger.admin:
        raise IdentityError("The admin can't leave. Hand the role on first, with `fedseal admin offer NAME`.")
    runs = [ledger.run(reference)] if reference else list(ledger.runs.values())
    for run in runs:
        journal.withdraw(run.hash)
    for run in runs:
        if run.ending is None and run.seats(account):
            folder.send(link, RunCalls(link.contracts, run.id, run.roster, run.terms.threshold).check_out())
            say(f"Left run {run.id}.")
        elif reference:
            say(f"Withdrew consent to run {run.id}.")
    if not reference and account in ledger.members:
        folder.send(link, link.contracts.remove_member(account))
        say("Left the federation.")
    elif not reference:
        say("This site is not a member.")
