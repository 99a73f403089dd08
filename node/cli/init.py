"""`fedseal init`: a run.toml and a model.py, drafted from one site's data."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError
from .options import ANY_PATH, FOLDER
from .output import json_option, print_json, say

if TYPE_CHECKING:
    from ...trainer.data.schema import Schema


@click.command()
@click.option(
    "--from",
    "source",
    type=ANY_PATH,
    metavar="DATA",
    help="A table, a folder of images by class, an .npz, or a .py that defines dataset(). [default: MNIST]",
)
@click.option(
    "--target", metavar="COLUMN", help="The table's column to predict: a name, or a position from 1."
)
@click.option("--out", type=FOLDER, default=".", help="Where the two files go. [default: here]")
@json_option
def init(source: Path | None, target: str | None, out: Path, as_json: bool) -> None:
    """Write a run.toml and a model.py that suit your data.

    Drafts the schema, and says what it dropped and why. It never overwrites a file.

    \b
    Example:
      fedseal init --from patients.csv --target outcome
    """
    if target is not None and source is None:
        raise click.UsageError("--target names a column of a table. Give the table with --from.")
    run_file, model_file = out / "run.toml", out / "model.py"
    for file in (run_file, model_file):
        if os.path.lexists(file):
            raise ConfigError(f"{file} exists, and init never overwrites. Move it, or choose another --out.")

    from ...trainer.data.draft import draft_schema
    from ...trainer.defaults import MNIST_CNN, MNIST_TRAINING, suggest
    from ..config.scaffold import run_text
    from ..config.toml import write_new
    from ..sample import __file__ as sample

    data = source or Path(sample).with_name("mnist-train.npz")
    draft = draft_schema(data, target)
    code, training = suggest(draft.schema, draft.rows) if source else (MNIST_CNN, MNIST_TRAINING)
    write_new(run_file, run_text(draft.schema, training))
    write_new(model_file, code)

    if as_json:
        print_json({"run": str(run_file), "model": str(model_file), "rows": draft.rows, "notes": draft.notes})
        return
    say(f"Read {draft.rows:,} records from {data}, to predict {_goal(draft.schema)}.")
    for note in draft.notes:
        say(f"  {note}")
    say(f"Wrote {run_file} and {model_file}. Try them with:")
    say(f"  {shlex.join(['fedseal', 'simulate', str(run_file), str(data)])}")


def _goal(schema: "Schema") -> str:
    from ...trainer.data.spelling import listed, quoted

    outcome = f"one of {listed(schema.classes)}" if schema.classes else "a number"
    if schema.kind != "table":
        return outcome
    return f"{quoted(schema.target.name)} ({outcome}) from {len(schema.features):,} of its columns"
