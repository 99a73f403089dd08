"""`fedseal status`: where the run is, in a terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import run_option, with_folder
from .output import json_option, print_json
from .serve import index_option

if TYPE_CHECKING:
    from ..site.folder import Folder


@click.command()
@run_option
@click.option("--watch", is_flag=True, help="Keep it up to date until Ctrl-C.")
@click.option(
    "--rounds",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="How many of the latest rounds to show.",
)
@json_option
@index_option
@with_folder
def status(folder: "Folder", run: str, watch: bool, rounds: int, as_json: bool, index: Path | None) -> None:
    """Show the round, who is awaited, verdicts and rewards.

    It needs only the invite. In a site's folder it also says how long the site's gas will last.

    \b
    Example:
      fedseal status --watch
    """
    if watch and as_json:
        raise click.UsageError(
            "--json prints one document. To follow a run in JSON, read `serve`'s /v1/events."
        )
    from ..rest.index import Index
    from ..views.report import Reporter

    reporter = Reporter(Index(folder.invite, folder.endpoint, index), run, rounds, _own_name(folder))
    if as_json:
        print_json(reporter.report().model_dump(mode="json"))
        return
    from ..views import terminal

    if watch:
        terminal.watch(reporter.report)
    else:
        terminal.show(reporter.report())


def _own_name(folder: "Folder") -> str | None:
    return folder.site.name if folder.site_file.exists() else None
