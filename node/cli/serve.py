"""`fedseal serve`: REST and the dashboard."""

import logging
import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError, NodeError
from .options import FOLDER, variable_option, with_folder
from .output import progress

if TYPE_CHECKING:
    from ..site.folder import Folder

TOKEN_VARIABLE = "FEDSEAL_SERVE_TOKEN"
SHORTEST_TOKEN = 16

index_option = variable_option(
    "index", type=FOLDER, help="Where to keep the index of events. [default: the user's cache folder]"
)


@click.command()
@click.option(
    "--host",
    envvar="FEDSEAL_SERVE_HOST",
    show_envvar=True,
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on.",
)
@click.option(
    "--port",
    envvar="FEDSEAL_SERVE_PORT",
    show_envvar=True,
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes a free one.",
)
@click.option(
    "--with-key",
    is_flag=True,
    help="Use the site's key to show column names and explained rows. Requests then need a token.",
)
@click.option("--tensorboard", type=FOLDER, help="Also write each round's scores to this folder.")
@index_option
@with_folder
def serve(
    folder: "Folder", host: str, port: int, with_key: bool, tensorboard: Path | None, index: Path | None
) -> None:
    """Serve the dashboard, REST and Prometheus metrics.

    It only reads, and needs only the invite. FEDSEAL_SERVE_TOKEN sets a token that requests must bring.

    \b
    Example:
      fedseal serve --invite invite.toml --port 8080
    """
    from ..logs import start_logging
    from ..rest.server import serving

    start_logging(logging.WARNING, "serve")
    token, identity = _chosen_token(), folder.identity if with_key else None
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        server = stack.enter_context(
            serving(folder.invite, folder.endpoint, host, port, identity, token=token, index_folder=index)
        )
        if tensorboard:
            from ..rest.tensorboard import ScoreBoard

            stack.enter_context(closing(ScoreBoard(tensorboard, server.keeper)))
        # A token that the user chose outlives this process, and so stays out of its log.
        progress(f"Dashboard: {server.origin + '/' if token else server.url}")
        server.thread.join()
        raise NodeError("The HTTP server ended. Its message is above.")


def _chosen_token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not (len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise ConfigError(
            f"{TOKEN_VARIABLE} must be at least {SHORTEST_TOKEN} characters of ASCII. "
            "Make one with `openssl rand -hex 16`."
        )
    return token or None
