"""`fedseal check`: every problem that would stop a site, in one pass."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .main import exit_code
from .options import FILE, data_option, run_option, with_folder
from .output import json_option, print_json, say

if TYPE_CHECKING:
    from ..site.folder import Folder

RUN_FILE = Path("run.toml")


@click.command()
@click.argument("run_toml", type=FILE, required=False)
@data_option
@run_option
@json_option
@with_folder
def check(folder: "Folder", run_toml: Path | None, data: Path | None, run: str, as_json: bool) -> None:
    """List every problem with data, model, chain and gas, each with its remedy.

    In a site's folder it checks the federation's run, and executes that run's code only if the site has
    approved it. Given your own RUN_TOML, or in a folder that is no site, it needs no chain: it checks that
    file and the data, and executes its model.py.

    \b
    Example:
      fedseal check
      fedseal check run.toml --data patients.csv
    """
    is_site = folder.site_file.exists()
    if run_toml is None and not is_site and RUN_FILE.exists() and folder.site_file == Path("site.toml"):
        run_toml = RUN_FILE
    site = folder.site if is_site or run_toml is None else None

    from ..site.checkup import check_site
    from ..site.findings import Findings
    from ..site.rehearsal import check_draft

    findings = Findings()
    with redirect_stdout(sys.stderr):  # a print in model.py must not land in the report
        if run_toml:
            check_draft(findings, run_toml, site, data)
        else:
            check_site(findings, folder, run, data)

    problems = sum(each.level == "problem" for each in findings.found)
    if as_json:
        print_json({"problems": problems, "findings": [each._asdict() for each in findings.found]})
    else:
        for level, subject, message in findings.found:
            say(f"{level.upper() if level == 'problem' else level:8}{subject:10}{message}")
        say(f"{problems or 'No'} problem{'s' * (problems != 1)} found.")
    if findings.errors:
        sys.exit(exit_code(findings.errors[0]))
