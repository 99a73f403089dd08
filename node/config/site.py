"""site.toml: one organisation's private settings."""

from pathlib import Path

from pydantic import ConfigDict, Field

from ..chain.endpoint import Endpoint
from .federation import Name, Version
from .toml import FilePath, Table, read_toml


class SiteConfig(Table):
    model_config = ConfigDict(validate_default=True)

    version: Version = 1
    name: Name = Field(description="The site's name in the federation.")
    rpc: Endpoint = Field(description="This site's way to the chain.")
    invite: FilePath = Field(default=Path("invite.toml"), description="The federation's invite.")
    keystore: FilePath = Field(default=Path("keystore.json"), description="The site's encrypted key.")
    password_file: FilePath | None = Field(default=None, description="Holds the keystore's password.")
    data: FilePath | None = Field(default=None, description="The site's records. Only trainers need any.")
    renames: dict[str, str] = Field(default={}, description="This site's column names, to the schema's.")
    device: str = Field(default="cpu", description="Where torch trains: cpu, cuda, cuda:1 or mps.")
    state: FilePath = Field(default=Path("state"), description="The folder for the journal.")


def read_site(path: Path) -> SiteConfig:
    site = read_toml(
        path, SiteConfig, "Run this in the site's folder, or make one with `fedseal join INVITE`."
    )
    files = {key: path.parent / file for key in ("token_file", "ca_file") if (file := getattr(site.rpc, key))}
    return site.model_copy(update={"rpc": site.rpc.model_copy(update=files)})
