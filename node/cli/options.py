"""The options with which commands find the site and the federation."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
ANY_PATH = click.Path(path_type=Path)

Command = Callable[..., Any]


def variable_option(name: str, **settings: Any) -> Callable[[Command], Command]:
    """`--some-name`, which FEDSEAL_SOME_NAME also sets."""
    variable = "FEDSEAL_" + name.upper().replace("-", "_")
    return click.option(f"--{name}", envvar=variable, show_envvar=True, **settings)


run_option = variable_option(
    "run", default="current", metavar="RUN", help="A run's number. [default: the latest]"
)
rpc_option = variable_option("rpc", metavar="URL", help="The chain's RPC, in place of the configured one.")
password_option = variable_option(
    "password-file", type=FILE, help="Holds the keystore's password. FEDSEAL_PASSWORD or a prompt also works."
)


def _split_renames(_context: click.Context, _option: click.Parameter, pairs: list[str]) -> dict[str, str]:
    renames = {}
    for pair in pairs:
        yours, _, schemas = pair.partition("=")
        if not yours or not schemas:
            raise click.BadParameter(f"write {pair!r} as YOURS=SCHEMA, like Alter=age.")
        renames[yours] = schemas
    return renames


rename_option = click.option(
    "--rename",
    "renames",
    multiple=True,
    callback=_split_renames,
    metavar="YOURS=SCHEMA",
    help="Read your column as one of the schema's. Repeatable.",
)


def with_folder(command: Command) -> Command:
    """Adds --site, --invite, --rpc and --password-file, and passes them on as one `Folder`."""

    @variable_option("site", type=FILE, default="site.toml", help="The site's settings. [default: site.toml]")
    @variable_option("invite", type=FILE, help="The federation's invite, in place of the site's.")
    @rpc_option
    @password_option
    @functools.wraps(command)
    def located(
        site: Path, invite: Path | None, rpc: str | None, password_file: Path | None, **rest: Any
    ) -> None:
        from ..site.folder import Folder

        command(Folder(site, invite, rpc, password_file), **rest)

    return located


data_option = variable_option(
    "data", type=ANY_PATH, help="The site's records, in place of those in site.toml."
)
