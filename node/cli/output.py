"""Results go to stdout and progress to stderr, so that `--json` can be piped."""

import json
import os
from collections.abc import Iterable, Sequence

import click

from ..text import one_line, printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def say(text: str = "") -> None:
    click.echo(printable(text))


def progress(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False, default=os.fspath))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, *([one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
