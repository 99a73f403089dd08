"""`fedseal audit`: a run replayed, from the chain or from an evidence folder."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError
from .options import FILE, FOLDER, run_option, with_folder
from .output import json_option, print_json, print_table, progress, say

if TYPE_CHECKING:
    from ..audit.replay import Keyholder
    from ..audit.report import Report
    from ..runs.manifest import Manifest
    from ..site.folder import Folder


@click.command()
@click.option("--out", type=FOLDER, help="Also write the evidence and a report to this new folder.")
@click.option("--from", "evidence", type=FOLDER, help="Verify this evidence folder, with no chain.")
@click.option("--key", type=FILE, help="The run key's file. [default: the site's keystore, if there is one]")
@click.option("--save-key", type=FILE, help="Write the run key here. It opens all of the run's models.")
@click.option("--block", type=click.IntRange(min=0), help="Stop at this block. [default: the last confirmed]")
@run_option
@json_option
@with_folder
def audit(
    folder: "Folder",
    out: Path | None,
    evidence: Path | None,
    key: Path | None,
    save_key: Path | None,
    block: int | None,
    run: str,
    as_json: bool,
) -> None:
    """Replay a run, and re-derive its verdicts, models, rewards and explanations.

    Without the run key it checks what is public, and says what it could not. It never executes model.py.
    A contradiction ends it with exit code 7.

    \b
    Example:
      fedseal audit --out evidence
      fedseal audit --from evidence --key run.key
    """
    from ..audit import replay
    from ..audit.chain import ChainSource
    from ..audit.evidence import collect_and_audit

    if evidence and (out or block is not None):
        raise click.UsageError("--out and --block read the chain, and --from reads a folder. Choose one.")
    if out and save_key and save_key.resolve().is_relative_to(out.resolve()):
        raise ConfigError("The evidence must hold no key. Name a file outside it for --save-key.")
    keyholder = _keyholder(folder, key, save_key)
    if evidence:
        report = replay.audit_folder(evidence, keyholder)
        if report.verified and run not in ("current", str(report.run)):
            raise ConfigError(f"{evidence} holds run {report.run}, not run {run}. Name the right folder.")
    else:
        source = ChainSource(folder.link(), run, block)
        report = collect_and_audit(source, out, keyholder) if out else replay.audit(source, keyholder)
    if as_json:
        print_json(report.to_json() | {"evidence": out and str(out)})
    elif report.verified:
        _print(report)
    if out:
        progress(f"Wrote the evidence and report.md to {out}.")
    report.require_verified()


def _keyholder(folder: "Folder", key_file: Path | None, save_to: Path | None) -> "Keyholder":
    from ..audit.evidence import read_run_key, write_run_key

    if key_file and not key_file.exists():
        raise ConfigError(f"There is no {key_file}. Name the run key's file, or leave --key out.")
    given = read_run_key(key_file) if key_file else None
    identity = folder.identity if given is None and folder.site_file.exists() else None

    def run_key(manifest: "Manifest") -> bytes | None:
        key = given
        if identity is not None and identity.account in manifest.sealed_keys:
            key = manifest.run_key(identity.account, identity.box_secret)
        if save_to:
            if key is None:
                raise ConfigError("Only the run's roster holds its key. Run this in a member's folder.")
            write_run_key(key, save_to)
        return key

    return run_key


def _print(report: "Report") -> None:
    from ..audit.markdown import ROUND_COLUMNS, round_row

    if report.rounds:
        print_table(ROUND_COLUMNS, map(round_row, report.rounds))
    for job in report.explanations:
        say(f"Explanation {job.job} ({job.kind}, round {job.round}): {job.outcome}")
    for sentence in (*report.remarks, *report.unchecked):
        say(sentence.replace("\n", "\\n"))
    say(f"{report.verdict} Its state: {report.state}.")
    say(f"Digest up to block {report.block}: {report.digest}")
