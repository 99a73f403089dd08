"""`fedseal node`: the daemon."""

import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from .options import data_option, variable_option, with_folder

if TYPE_CHECKING:
    from ..site.folder import Folder

log = logging.getLogger("fedseal")


@click.command()
@data_option
@variable_option("log-format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@variable_option(
    "threads", type=click.IntRange(1, 1024), help="Threads for torch. [default: one for each core]"
)
@variable_option("metrics-port", type=click.IntRange(1, 65535), help="Serve Prometheus metrics on this port.")
@variable_option("metrics-host", default="127.0.0.1", show_default=True, help="The address for metrics.")
@with_folder
def node(
    folder: "Folder",
    data: Path | None,
    log_format: str,
    threads: int | None,
    metrics_port: int | None,
    metrics_host: str,
) -> None:
    """Play this site's roles in every run that it has approved.

    It only dials out. Stop it at any moment: it carries on from the chain and its journal.

    \b
    Example:
      fedseal node --log-format json
    """
    from ..errors import NodeError, StateError
    from ..logs import start_logging

    os.umask(0o077)
    start_logging(logging.INFO, folder.site.name, as_json=log_format == "json")
    try:
        _serve(folder, data, threads, (metrics_host, metrics_port) if metrics_port else None)
    except KeyboardInterrupt:
        log.info("Stopped")
        _exit(0)
    except NodeError as error:
        log.error("%s", error)
        _exit(error.exit_code)
    except OSError as error:
        log.error("%s. Check the path, its permissions and the free space.", error)
        _exit(StateError.exit_code)
    except BaseException:
        log.exception("Stopped by an error in fedseal or in the run's model.py. Please report it.")
        _exit(NodeError.exit_code)


def _serve(folder: "Folder", data: Path | None, threads: int | None, metrics: tuple[str, int] | None) -> None:
    """What may be wrong with the site shows before torch is loaded."""
    from ..config.site import read_site
    from ..site.data import load_site_records

    journal = folder.journal()
    with journal.exclusive():
        identity, link = folder.identity, folder.link(patient=True)
        if metrics:
            from ..rest.metrics import serve_node_metrics

            serve_node_metrics(link, *metrics)
        import torch

        from ..daemon import Daemon
        from ..roles.seat import Site

        if threads:
            torch.set_num_threads(threads)
        site = Site(
            identity,
            journal,
            # Read afresh, so that a corrected `data` or `renames` needs no restart.
            lambda schema: load_site_records(read_site(folder.site_file), schema, data),
            folder.site.device,
        )
        daemon = Daemon(site, link)
        log.info("Started as %s", identity.account)
        daemon.run()


def _exit(code: int) -> NoReturn:
    """A role may be inside torch, which aborts if the interpreter shuts down around it."""
    sys.stderr.flush()
    os._exit(code)
