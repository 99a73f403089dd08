"""`fedseal run`: the admin proposes and steers runs."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import FILE, run_option, with_folder
from .output import json_option, print_json, progress, say

if TYPE_CHECKING:
    from ..site.folder import Folder


@click.group()
def run() -> None:
    """Start and steer runs.

    \b
    Example:
      fedseal run start run.toml
    """


@run.command()
@click.argument("run_toml", type=FILE, default="run.toml")
@click.option("--from", "origin", metavar="RUN[:ROUND]", help="Go on from this model, with any roster.")
@json_option
@with_folder
def start(folder: "Folder", run_toml: Path, origin: str | None, as_json: bool) -> None:
    """Propose a run. It starts once its sites have approved it.

    \b
    Example:
      fedseal run start run.toml --from 1:20
    """
    from ..config.run import read_run

    config, link, admin = read_run(run_toml), folder.admin_link(), folder.identity
    progress("Building the model")
    from ..admin.proposal import check_roster, draft, propose
    from ..admin.start import continued_start, fresh_start

    check_roster(config)
    link.require_genuine()  # a successor did not deploy them
    beginning = continued_start(config, link, admin, origin) if origin else fresh_start(config)
    proposed = propose(link, admin, draft(link, admin, config, beginning))
    folder.journal().approve(proposed.hash)  # the admin wrote it
    if as_json:
        print_json({"run": proposed.id, "hash": proposed.hash.hex()})
    else:
        say(f"Proposed run {proposed.id}, with hash {proposed.hash.hex()}.")
        say(f"Each site now reviews it with `fedseal approve {proposed.id}`.")


@run.command("set")
@click.argument("assignments", metavar="KEY=VALUE...", nargs=-1, required=True)
@run_option
@with_folder
def set_settings(folder: "Folder", assignments: tuple[str, ...], run: str) -> None:
    """Change rounds, epochs, learning_rate, deadline or grace from the next round on.

    \b
    Example:
      fedseal run set learning_rate=0.01 deadline=1800
    """
    from ..admin.settings import changed_settings

    link = folder.admin_link()
    chosen = link.read().run(run)
    folder.send(link, link.contracts.configure(chosen.id, changed_settings(chosen.settings, assignments)))
    say(f"Changed run {chosen.id}, from its next round on.")


@run.command()
@run_option
@with_folder
def pause(folder: "Folder", run: str) -> None:
    """Let the current round finish, and start no other.

    \b
    Example:
      fedseal run pause
    """
    say(f"Paused run {_set_paused(folder, run, paused=True)}. A round that has started will finish.")


@run.command()
@run_option
@with_folder
def resume(folder: "Folder", run: str) -> None:
    """Go on with a paused run.

    \b
    Example:
      fedseal run resume
    """
    say(f"Resumed run {_set_paused(folder, run, paused=False)}.")


@run.command()
@run_option
@with_folder
def stop(folder: "Folder", run: str) -> None:
    """End a run now. Its models stay, and the rest of its pool can be claimed.

    \b
    Example:
      fedseal run stop --run 2
    """
    link = folder.admin_link()
    number = link.read().run(run).id
    folder.send(link, link.contracts.stop(number))
    say(f"Stopped run {number}.")


def _set_paused(folder: "Folder", reference: str, paused: bool) -> int:
    link = folder.admin_link()
    number = link.read().run(reference).id
    folder.send(link, link.contracts.set_paused(number, paused))
    return number
