"""`fedseal prune`: room in the bucket, at the price of what an audit can re-derive."""

import sys
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError
from .options import run_option, with_folder
from .output import json_option, print_json, progress, say

if TYPE_CHECKING:
    from ..site.folder import Folder


@click.command()
@click.option(
    "--keep", type=click.IntRange(min=0), default=10, show_default=True, help="Latest rounds to keep whole."
)
@click.option("--yes", is_flag=True, help="Delete without asking.")
@run_option
@json_option
@with_folder
def prune(folder: "Folder", keep: int, yes: bool, run: str, as_json: bool) -> None:
    """Delete a run's old updates and shares from the S3 bucket.

    Manifests, models and all that a live round or explanation needs stay. No audit can open a pruned
    round's sum again, so first keep the evidence with `fedseal audit --out`.

    \b
    Example:
      fedseal prune --keep 5
    """
    if folder.invite.s3 is None:
        raise ConfigError("This federation's payloads are calldata, which a chain keeps. None can be pruned.")
    from ..payloads.pruning import plan_pruning
    from ..payloads.s3 import S3Store

    ledger, store = folder.link().read(), S3Store(folder.invite.s3, patient=False)
    chosen = ledger.run(run)
    plan = plan_pruning(ledger, chosen, keep)
    present = [digest for digest in plan.digests if store.has(digest)]
    if present and not yes:
        loss = f" No audit can then open the sums up to round {plan.rounds[-1]} again." if plan.rounds else ""
        progress(f"This deletes {len(present):,} payloads of run {chosen.id} for every member.{loss}")
        if not sys.stdin.isatty():
            raise ConfigError("Nothing was deleted. Keep the evidence with `audit --out`, then pass --yes.")
        click.confirm("Delete them?", abort=True, err=True)
    for digest in present:
        store.delete(digest)
    if as_json:
        print_json({"run": chosen.id, "rounds": plan.rounds, "jobs": plan.jobs, "deleted": len(present)})
    else:
        say(f"Deleted {len(present):,} payloads of run {chosen.id}.")
