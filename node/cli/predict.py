"""`fedseal predict`: a bundle's predictions for a file, offline."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import ConfigError
from ..text import inert
from .options import rename_option
from .output import json_option, print_json, print_table, progress

if TYPE_CHECKING:
    from ...trainer.loader import Predictions

Row = dict[str, Any]

_OUR_HEADER = re.compile(rb"\xef\xbb\xbfrow,(file,)?(label,|value\r)")


@click.command()
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@json_option
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), metavar="CSV", help="Write a CSV file."
)
@rename_option
def predict(bundle: Path, file: Path, as_json: bool, out: Path | None, renames: dict[str, str]) -> None:
    """Predict each record of FILE with the exported model in BUNDLE.

    FILE needs no target. This runs the bundle's model.py, so use only a bundle that you trust.

    \b
    Example:
      fedseal predict out/model patients.csv --out predictions.csv
    """
    if out:
        _refuse_overwriting(out)

    from ...trainer.data.images import image_files
    from ...trainer.data.load import format_of
    from ...trainer.loader import Bundle

    model = Bundle.load(bundle)
    records = model.read(file, renames)
    for note in records.notes:
        progress(note)
    rows = _rows(model.predict(records), image_files(file) if format_of(file) == "images" else [])

    if out:
        _write_csv(out, rows, model.schema.classes)
        progress(f"Wrote {len(rows):,} predictions to {out}.")
    if as_json:
        print_json({"classes": model.schema.classes, "rows": rows})
    elif not out:
        header = ["probability" if name == "probabilities" else name for name in rows[0]]
        print_table(header, (list(map(_shown, row.values())) for row in rows))


def _rows(predictions: "Predictions", files: list[Path]) -> list[Row]:
    if predictions.labels:
        pairs = zip(predictions.labels, predictions.probabilities.tolist(), strict=True)
        results = [{"label": label, "probabilities": probabilities} for label, probabilities in pairs]
    else:
        results = [{"value": value} for value in predictions.values.tolist()]
    return [
        {"row": index + 1, **({"file": str(files[index])} if files else {}), **result}
        for index, result in enumerate(results)
    ]


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"{max(value):.4f}"
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _refuse_overwriting(out: Path) -> None:
    try:
        with out.open("rb") as existing:
            beginning = existing.read(32)
    except FileNotFoundError:
        return
    except OSError as error:
        raise ConfigError(f"Can't use {out}: {error.strerror}. Choose another --out.") from error
    if beginning and not _OUR_HEADER.match(beginning):
        raise ConfigError(f"{out} exists, and holds something other than predictions. Choose another --out.")


def _write_csv(out: Path, rows: list[Row], classes: list[str]) -> None:
    names = [name for name in rows[0] if name != "probabilities"]
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        # Without the byte order mark, Excel misreads UTF-8.
        with out.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
            writer = csv.writer(file)
            writer.writerow([*names, *(f"P({name})" for name in classes)])
            writer.writerows(
                [*(inert(str(row[name])) for name in names), *row.get("probabilities", ())] for row in rows
            )
    except OSError as error:
        raise ConfigError(f"Can't write {out}: {error.strerror}. Choose another --out.") from error
