"""`fedseal export`: a model to take home."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import FOLDER, run_option, with_folder
from .output import json_option, print_json, say

if TYPE_CHECKING:
    from ..site.folder import Folder


@click.command()
@click.option(
    "--round", "choice", default="best", show_default=True, metavar="N|best|last", help="Which model."
)
@click.option("--out", type=FOLDER, required=True, help="The bundle's folder.")
@run_option
@json_option
@with_folder
def export(folder: "Folder", choice: str, out: Path, run: str, as_json: bool) -> None:
    """Write one round's model as a bundle that predicts without fedseal.

    `best` has the lowest loss on the sites' held-out rows.

    \b
    Example:
      fedseal export --round last --out model
    """
    from ..runs.models import export_bundle

    link = folder.link()
    chosen = link.read().run(run)
    card = export_bundle(folder.open_approved(link, chosen), chosen, choice.lower(), out)
    if as_json:
        print_json(card | {"bundle": str(out)})
    else:
        say(f"Wrote round {card['round']} of run {chosen.id} to {out}.")
