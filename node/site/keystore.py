"""A member's one key, kept in a standard Ethereum keystore (Web3 Secret Storage, version 3)."""

import getpass
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ...contracts.client import card_hash
from ...secagg import sealing
from ..chain.signer import Signer
from ..config.federation import Card, Invite
from ..config.toml import write_new
from ..errors import IdentityError

PASSWORD_VARIABLE = "FEDSEAL_PASSWORD"


@dataclass(frozen=True)
class Identity:
    private_key: bytes = field(default_factory=lambda: os.urandom(32), repr=False)

    @cached_property
    def account(self) -> str:
        return Signer(self.private_key).address

    @cached_property
    def box_secret(self) -> bytes:
        return sealing.box_secret(self.private_key)

    @cached_property
    def box_key(self) -> bytes:
        return sealing.box_public(self.box_secret)

    def card(self, invite: Invite, name: str) -> Card:
        from eth_account import Account
        from eth_account.messages import encode_defunct

        message = encode_defunct(card_hash(invite.chain_id, invite.federation, name, self.box_key))
        return Card(
            version=1,
            federation=invite.federation,
            name=name,
            account=self.account,
            box_key=self.box_key.hex(),
            signature=bytes(Account.sign_message(message, self.private_key).signature).hex(),
        )


def open_or_create_keystore(path: Path, password_file: Path | None) -> Identity:
    if path.exists():
        return open_keystore(path, lambda: read_password(password_file))
    from eth_account import Account

    identity = Identity()
    keystore = Account.encrypt(identity.private_key, read_password(password_file, confirm=True))
    write_new(path, json.dumps(keystore), private=True)
    return identity


def open_keystore(path: Path, password: Callable[[], str]) -> Identity:
    from eth_account import Account

    try:
        text = path.read_bytes()
    except OSError as error:
        raise IdentityError(
            f"Can't read {path}: {error.strerror}. Correct `keystore` in site.toml."
        ) from None
    try:
        return Identity(bytes(Account.decrypt(json.loads(text), password())))
    except Exception as error:  # eth_keyfile has no root for what a damaged file makes it raise
        if isinstance(error, IdentityError):
            raise
        if "MAC mismatch" in str(error):
            raise IdentityError(
                f"The password does not open {path}. Check {PASSWORD_VARIABLE} or the password file."
            ) from None
        raise IdentityError(f"{path} is not a keystore, or is damaged. Restore it from a backup.") from None


def read_password(file: Path | None, confirm: bool = False) -> str:
    if file is not None:
        try:
            password = file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeDecodeError):
            raise IdentityError(
                f"Can't read the password from {file}. Check its path and that it is UTF-8."
            ) from None
    elif PASSWORD_VARIABLE in os.environ or not sys.stdin.isatty():
        password = os.environ.get(PASSWORD_VARIABLE, "")
    else:
        password = getpass.getpass("Keystore password: ")
        if confirm and password != getpass.getpass("The same again: "):
            raise IdentityError("The two passwords differ. Run the command again.")
    if not password:
        raise IdentityError(
            f"The keystore needs a password. Set {PASSWORD_VARIABLE}, or pass --password-file."
        )
    return password
