"""Sets a folder up as a site of a federation."""

import os
from pathlib import Path

from ..chain.endpoint import Endpoint
from ..config.federation import Card, Invite, read_invite
from ..config.site import SiteConfig
from ..config.toml import validate, write_toml
from ..errors import ConfigError
from .keystore import Identity

SITE_FILE, INVITE_FILE, CARD_FILE, KEYSTORE_FILE = "site.toml", "invite.toml", "card.toml", "keystore.json"


def require_vacant(folder: Path, name: str) -> None:
    validate({"name": name, "rpc": {"url": "http://127.0.0.1"}}, SiteConfig, "the site's name")
    for file in (SITE_FILE, CARD_FILE):
        if (folder / file).exists():
            raise ConfigError(
                f"{folder / file} exists, so this folder is a site already. Use another folder. "
                f"To start over, delete {SITE_FILE}, {CARD_FILE} and {INVITE_FILE}; "
                "the keystore is then used again."
            )


def settle(
    folder: Path,
    name: str,
    identity: Identity,
    invite: Invite,
    endpoint: Endpoint,
    data: Path | None = None,
    password_file: Path | None = None,
) -> Card:
    """Writes the invite, the card and site.toml, which comes last because it marks the folder as a site."""
    if not (folder / INVITE_FILE).exists():
        write_toml(
            folder / INVITE_FILE, invite.model_dump(exclude_none=True), "How to find the federation. Public."
        )
    elif read_invite(folder / INVITE_FILE) != invite:
        raise ConfigError(
            f"{folder / INVITE_FILE} is another federation's. Use another folder, or delete it."
        )
    card = identity.card(invite, name)
    write_toml(folder / CARD_FILE, card.model_dump(), "This site's public card. Send it to the admin.")

    files = {
        key: str(file.resolve()) for key in ("token_file", "ca_file") if (file := getattr(endpoint, key))
    }
    paths = {"data": data, "password_file": password_file}
    settings = {"version": 1, "name": name, "keystore": KEYSTORE_FILE}
    settings |= {key: os.path.relpath(path, folder) for key, path in paths.items() if path}
    rpc = endpoint.model_dump(mode="json", exclude_none=True) | files
    write_toml(folder / SITE_FILE, settings | {"rpc": rpc}, "This site's settings. Private.", private=True)
    return card
