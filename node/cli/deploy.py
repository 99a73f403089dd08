"""`fedseal deploy`: a new federation."""

from pathlib import Path

import click

from .options import FILE, password_option, rpc_option, variable_option
from .output import json_option, print_json, progress, say

DEFAULT_CONFIG = Path("federation.toml")


@click.command()
@variable_option(
    "federation", type=FILE, help="The chain and the payload store. [default: federation.toml, if any]"
)
@variable_option("name", default="admin", show_default=True, help="The admin's name as a member.")
@rpc_option
@password_option
@json_option
def deploy(
    federation: Path | None, name: str, rpc: str | None, password_file: Path | None, as_json: bool
) -> None:
    """Deploy a federation, and write its invite.toml.

    The current folder becomes the admin's: it gets a keystore and a site.toml. With no federation.toml, the
    chain is the local devnet, which also pays the admin's gas.

    \b
    Example:
      fedseal deploy
    """
    from ..admin.deploy import deploy_federation
    from ..admin.members import admit
    from ..chain.endpoint import Endpoint
    from ..config.federation import FederationConfig
    from ..config.toml import read_toml, validate
    from ..errors import ConfigError
    from ..link import Link
    from ..site.joining import INVITE_FILE, KEYSTORE_FILE, require_vacant, settle
    from ..site.keystore import open_or_create_keystore

    here, config = Path(), FederationConfig()
    if federation or DEFAULT_CONFIG.exists():
        config = read_toml(federation or DEFAULT_CONFIG, FederationConfig, "Correct --federation.")
    if rpc:
        config = config.model_copy(update={"rpc": validate({"url": rpc}, Endpoint, "--rpc")})
    require_vacant(here, name)
    if Path(INVITE_FILE).exists():
        raise ConfigError(f"{INVITE_FILE} exists, and names another federation. Deploy from another folder.")

    admin = open_or_create_keystore(here / KEYSTORE_FILE, password_file)
    progress(f"Deploying as {admin.account}")
    invite = deploy_federation(config, admin)
    card = settle(here, name, admin, invite, config.rpc, password_file=password_file)
    link = Link(invite, config.rpc)
    admit(link, link.sender(admin.private_key), card)
    if as_json:
        print_json({"admin": admin.account, "invite": INVITE_FILE, **invite.model_dump()})
    else:
        say(f"Deployed the federation at {invite.federation}. Send {INVITE_FILE} to each site.")
