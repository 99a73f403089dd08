"""federation.toml, which the admin writes; invite.toml, which `deploy` writes; and the card of `join`."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from ...contracts.types import MAX_NAME_BYTES
from ..chain.endpoint import Endpoint
from ..payloads.s3_config import S3Config
from .toml import Table, read_toml

DEVNET_URL = "http://127.0.0.1:8545"
WEI_PER_ETHER = 10**18


def _check_name(name: str) -> str:
    if not (0 < len(name.encode()) <= MAX_NAME_BYTES and name.isprintable() and name == name.strip()):
        raise ValueError(
            f"a name is 1 to {MAX_NAME_BYTES} bytes of printable text, with no space at either end"
        )
    return name


def _check_version(version: object) -> object:
    if isinstance(version, int) and version > 1:
        raise ValueError(f"a later fedseal wrote this file, in format {version}. Upgrade fedseal.")
    return version


Version = Annotated[Literal[1], BeforeValidator(_check_version)]
Name = Annotated[str, AfterValidator(_check_name)]
Address = Annotated[str, StringConstraints(pattern="^0x[0-9a-fA-F]{40}$", to_lower=True)]
Hash = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]
Ether = Annotated[Decimal, Field(ge=0, le=10**9, decimal_places=18)]


def to_wei(ether: Decimal) -> int:
    return int(ether * WEI_PER_ETHER)


class FederationConfig(Table):
    rpc: Endpoint = Field(default=Endpoint(url=DEVNET_URL), description="The admin's way to the chain.")
    public_rpc: str | None = Field(
        default=None,
        description="The URL to put in the invite. By default rpc.url, less any path or password.",
    )
    confirmations: int | None = Field(
        default=None,
        ge=0,
        le=256,
        description="Blocks on top of a step before nodes act on it. By default 2, or 0 on a devnet "
        "that mines on demand.",
    )
    s3: S3Config | None = Field(default=None, description="The bucket for payloads. By default, calldata.")


class Invite(Table):
    """All that anyone needs to find a federation. It holds no secret."""

    version: Version
    rpc: str
    chain_id: int = Field(ge=1)
    federation: Address
    first_block: int = Field(ge=0)
    # A restarted devnet deploys to the same addresses, so only this tells the chains apart.
    first_block_hash: Hash
    confirmations: int = Field(ge=0, le=256)
    s3: S3Config | None = None


class Card(Table):
    """A site's public identity in one federation, signed with its key."""

    version: Version
    federation: Address
    name: Name
    account: Address
    box_key: Hash
    signature: Annotated[str, StringConstraints(pattern="^[0-9a-f]{130}$")]


def read_invite(path: Path) -> Invite:
    return read_toml(path, Invite, "Ask the admin for the invite.toml that `fedseal deploy` wrote.")


def read_card(path: Path) -> Card:
    return read_toml(path, Card, "Ask the site for the card.toml that `fedseal join` wrote.")
