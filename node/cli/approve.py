"""`fedseal approve`: a site's consent to one run."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from .options import with_folder
from .output import json_option, print_json, progress, say

if TYPE_CHECKING:
    from ..site.consent import Review
    from ..site.folder import Folder


@click.command()
@click.argument("reference", metavar="RUN")
@click.option("--yes", is_flag=True, help="Consent without being asked.")
@click.option(
    "--hash", "expected", metavar="HASH", help="Consent without being asked, only if this is its hash."
)
@json_option
@with_folder
def approve(folder: "Folder", reference: str, yes: bool, expected: str | None, as_json: bool) -> None:
    """Review what a run asks of this site, and consent to it.

    The run's model.py will execute on this machine with the node's rights, so read it. None of it runs
    before you consent.

    \b
    Example:
      fedseal approve 1
    """
    from ..errors import ConfigError
    from ..runs.opened import open_run
    from ..site.consent import review

    link, identity = folder.link(), folder.identity
    link.require_genuine()
    run = link.read().run(reference)
    reviewed = review(link.ledger, run, open_run(link, run, identity), identity.account)
    (progress if as_json else say)(_text(reviewed))

    if expected is not None and expected.lower().removeprefix("0x") != reviewed.hash:
        raise ConfigError(f"Run {run.id}'s hash is {reviewed.hash}, not the one given. Ask the admin why.")
    if not (yes or expected):
        if not sys.stdin.isatty():
            raise ConfigError(f"Nothing was approved. To consent from a script, add --hash {reviewed.hash}")
        click.confirm(f"Let run {run.id} execute this code on this site's data?", abort=True, err=True)
    folder.journal().approve(run.hash)
    if as_json:
        print_json(asdict(reviewed) | {"approved": True})
    else:
        say(f"Approved run {run.id}. This site takes part while `fedseal node` runs.")


def _text(reviewed: "Review") -> str:
    # Python also ends a line at a carriage return, so one must not hide a statement behind a comment.
    code = reviewed.code.replace("\r\n", "\n").replace("\r", "\n").expandtabs(4).split("\n")
    sections = {"model.py": [f"| {line}" for line in code]} | reviewed.sections
    lines = [f"Run {reviewed.run}, hash {reviewed.hash}"]
    for title, section in sections.items():
        lines += ["", title, *("  " + line.replace("\n", "\\n") for line in section)]
    return "\n".join([*lines, ""])
