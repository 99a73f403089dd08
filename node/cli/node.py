"""`fedseal node`: the daemon."""

import logging
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import data_option, variable_option, with_folder

if TYPE_CHECKING:
    from ..site.folder import Folder


@click.command()
@data_option
@variable_option("log-format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@variable_option(
    "threads", type=click.IntRange(1, 1024), help="Threads for torch. [default: one for each core]"
)
@with_folder
def node(folder: "Folder", data: Path | None, log_format: str, threads: int | None) -> None:
    """Play this site's roles in every run that it has approved.

    It only dials out. Stop it at any moment: it carries on from the chain and its journal.

    \b
    Example:
      fedseal node --log-format json
    """
    from ..errors import NodeError
    from ..logs import start_logging

    start_logging(logging.INFO, folder.site.name, as_json=log_format == "json")
    log, identity, journal = logging.getLogger("fedseal"), folder.identity, folder.journal()
    with journal.exclusive():
        link = folder.link(patient=True)
        import torch

        from ..daemon import Daemon
        from ..roles.seat import Site
        from ..site.data import load_site_records

        if threads:
            torch.set_num_threads(threads)
        site = Site(
            identity, journal, partial(load_site_records, folder.site, override=data), folder.site.device
        )
        log.info("Started as %s", identity.account)
        try:
            Daemon(site, link).run()
        except KeyboardInterrupt:
            log.info("Stopped")
            _exit(0)
        except NodeError as error:
            log.error("%s", error)
            _exit(error.exit_code)


def _exit(code: int) -> None:
    """A role may be inside torch, which aborts if the interpreter shuts down around it."""
    sys.stderr.flush()
    os._exit(code)
