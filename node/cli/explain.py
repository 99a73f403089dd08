"""`fedseal explain`: why a bundle's model predicts what it does, offline or by asking the federation."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from ...explainer.config import Method
from ..errors import ConfigError
from .options import ANY_PATH, FOLDER, rename_option, with_folder
from .output import json_option, print_json, print_table, progress

if TYPE_CHECKING:
    from ...trainer.data.records import Records
    from ...trainer.loader import Bundle
    from ..explaining.results import Explanation, Importance
    from ..site.folder import Folder

FIRST_ESTIMATE_SECONDS, LATER_ESTIMATE_SECONDS = 3, 30
FEW_BACKGROUND_ROWS = 30
LEADING_FEATURES = 3


@click.command()
@click.argument("bundle", type=ANY_PATH)
@click.argument("file", type=ANY_PATH, required=False)
@click.option("--background", type=ANY_PATH, help="Records to compare with. [default: the site's, else FILE]")
@click.option("--rows", type=click.IntRange(min=1), metavar="N", help="Explain only FILE's first N records.")
@click.option("--method", type=click.Choice(get_args(Method)), help="The estimator. [default: permutation]")
@rename_option
@click.option("--federated", is_flag=True, help="Ask the federation: all sites' records are the background.")
@click.option("--importance", is_flag=True, help="With --federated: mean |SHAP| over the sites' own records.")
@click.option("--yes", is_flag=True, help="Share FILE's records with the roster without asking.")
@click.option("--out", type=FOLDER, help="Draw pictures into this folder, as PNG and SVG.")
@json_option
@with_folder
def explain(
    folder: "Folder",
    bundle: Path,
    file: Path | None,
    background: Path | None,
    rows: int | None,
    method: Method | None,
    renames: dict[str, str],
    federated: bool,
    importance: bool,
    yes: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    """Explain the predictions for FILE with SHAP values.

    It works offline unless --federated is given. This runs the bundle's model.py, so use only a bundle that
    you trust.

    \b
    Example:
      fedseal explain model patients.csv --rows 20 --out pictures
      fedseal explain model --federated --importance
    """
    if importance and (file or rows or not federated):
        raise click.UsageError(
            "--importance covers the sites' own records. Give it --federated, and no FILE or --rows."
        )
    if not importance and file is None:
        raise click.UsageError("Name the FILE to explain, or pass --federated --importance.")
    if federated and (background or method):
        raise click.UsageError("With --federated, the run fixes --background and --method. Leave them out.")
    if out:
        out.mkdir(parents=True, exist_ok=True)

    from ...trainer.loader import Bundle
    from ..explaining.explain import explain_offline

    model = Bundle.load(bundle)
    if file is None:
        result = _ask_federation(folder, model, None, yes)
    else:
        whole = _noted(model.read(file, renames))
        records = whole.take(slice(rows))
        if federated:
            result = _ask_federation(folder, model, records, yes)
        else:
            others = _background(folder, model, background, renames, file, whole)
            result = explain_offline(model, records, others, method or "permutation", _timer(len(records)))

    if as_json:
        print_json(result.to_json())
    else:
        _print(result)
    if out:
        progress(f"Drew {', '.join(path.stem for path in result.draw(out)[::2])} in {out}, as PNG and SVG.")


def _background(
    folder: "Folder", model: "Bundle", given: Path | None, renames: dict[str, str], file: Path, own: "Records"
) -> "Records":
    from ..site.data import load_site_records

    if given:
        source, records = str(given), _noted(model.read(given, renames))
    elif folder.site_file.exists() and folder.site.data:
        progress(f"Reading this site's data, {folder.site.data}. --background names other records.")
        source, records = "this site", load_site_records(folder.site, model.schema)
    elif len(own) > 1:
        source, records = f"{file} itself", own
    else:
        raise ConfigError(
            f"{file} holds one record, and compared with itself every value is zero. "
            "Pass --background with typical records."
        )
    progress(f"Background: the {len(records):,} records of {source}.")
    if len(records) < FEW_BACKGROUND_ROWS:
        progress("The values only say how a record differs from those few. Pass a larger --background.")
    return records


def _ask_federation(
    folder: "Folder", model: "Bundle", records: "Records | None", yes: bool
) -> "Explanation | Importance":
    from ..explaining.explain import explain_federated, importance_federated
    from ..runs.jobs import Asker, find_model
    from ..runs.opened import open_run

    link = folder.link()
    run, number = find_model(link.read(), model.card)
    opened = open_run(link, run, folder.identity)
    asker = Asker(link, link.sender(folder.identity.private_key), run, opened, number, progress)
    if records is None:
        result = importance_federated(asker, model.predictor, model.schema)
    else:
        asker.require_room(len(records))
        members = link.ledger.members | run.members
        readers = [members[account].name if account in members else account for account in opened.readers]
        _get_consent(len(records), readers, yes)
        result = explain_federated(asker, model.predictor, model.schema, records)
    progress(f"Background: the records of {', '.join(result.sites)}.")
    if result.absent:
        progress(
            f"Left out, as they gave no valid answer to this model's first job: {', '.join(result.absent)}."
        )
    return result


def _get_consent(count: int, readers: list[str], yes: bool) -> None:
    progress(
        f"The {count:,} records go on the chain for good, where these members can read them: "
        f"{', '.join(readers)}.\nAnyone who reads the chain sees their predictions and SHAP values."
    )
    try:
        if yes or click.confirm("Share them?", err=True):
            return
    except click.Abort:
        progress("")
    raise ConfigError(
        "Nothing was shared. Answer yes or pass --yes, or leave out --federated to work offline."
    )


def _timer(total: int) -> Callable[[int], None]:
    """Says how long the rest will take, soon and then now and again."""
    start = time.monotonic()
    due = start + FIRST_ESTIMATE_SECONDS

    def on_row(done: int) -> None:
        nonlocal due
        now = time.monotonic()
        if now >= due and done < total:
            due, left = now + LATER_ESTIMATE_SECONDS, (now - start) / done * (total - done)
            wait = f"{left:.0f} s" if left < 120 else f"{left / 60:,.0f} minutes"
            progress(f"Explained {done:,} of {total:,} records; about {wait} to go. --rows N does fewer.")

    return on_row


def _noted(records: "Records") -> "Records":
    for note in records.notes:
        progress(note)
    return records


def _print(result: "Explanation | Importance") -> None:
    from ..explaining.results import Importance, scale_of

    if isinstance(result, Importance):
        order = (-result.values.sum(axis=0)).argsort(kind="stable")
        lines = ([result.features[index], *map(_number, result.values[:, index])] for index in order)
        print_table(["feature", *result.labels], lines)
        return
    lines = []
    for row, values in enumerate(result.values):
        leading = (-abs(values)).argsort(kind="stable")[:LEADING_FEATURES]
        causes = ", ".join(f"{result.features[index]} {_number(values[index], '+')}" for index in leading)
        lines.append(
            [row + 1, result.labels[row], _number(result.output[row]), _number(result.base[row]), causes]
        )
    print_table(["row", "label", scale_of(result.schema), "base", "largest SHAP values"], lines)


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign}.0f}" if abs(value) >= 1000 else f"{value:{sign}.3g}"
