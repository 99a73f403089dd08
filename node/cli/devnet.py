"""`fedseal devnet`: the chain alone."""

from contextlib import suppress
from pathlib import Path

import click

from ..devnet.anvil import Devnet
from ..errors import ChainError
from ..interrupts import interrupt_once


@click.command(context_settings={"show_default": True})
@click.option(
    "--host",
    default="127.0.0.1",
    envvar="FEDSEAL_DEVNET_HOST",
    show_envvar=True,
    help="Address to listen on.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8545,
    envvar="FEDSEAL_DEVNET_PORT",
    show_envvar=True,
    help="0 takes any free port.",
)
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=".fedseal/devnet",
    envvar="FEDSEAL_DEVNET_STATE",
    show_envvar=True,
    help="Folder that keeps the chain across restarts. Delete it to start a new chain.",
)
@click.option(
    "--block-time",
    type=click.FloatRange(0.01, 3600),
    metavar="SECONDS",
    envvar="FEDSEAL_DEVNET_BLOCK_TIME",
    show_envvar=True,
    help="Mine at this interval, instead of once per transaction.",
)
def devnet(host: str, port: int, state: Path, block_time: float | None) -> None:
    """Run a local chain for trials, until Ctrl-C.

    Anyone who reaches its port can rewrite it, so a real consortium needs a real chain.

    \b
    Example:
      fedseal devnet --port 8545 --block-time 2
    """
    interrupt_once()
    with suppress(KeyboardInterrupt), Devnet(port, host, state, block_time) as chain:
        click.echo(f"Devnet at {chain.url}, kept in {state}. Ctrl-C stops it.")
        code = chain.wait()
        if code != 0:
            raise ChainError(f"Anvil ended with code {code}. Start the devnet again to go on from {state}.")
