"""Writes cli.md and config.md from the commands' help and the settings' models. Run by `make docs`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from fedseal.node.cli.main import fedseal
from fedseal.node.config.federation import FederationConfig
from fedseal.node.config.run import RunConfig
from fedseal.node.config.site import SiteConfig

NOTICE = "<!-- Written by `make docs`. Change the code, not this page. -->\n"

CLI_INTRODUCTION = """\
# Commands

Commands find `site.toml` and `invite.toml` in the current folder; flags and `FEDSEAL_*` variables override
them. With `--json`, stdout holds one JSON document and progress goes to stderr. [Operations](operations.md)
lists the exit codes. For completion, put `eval "$(_FEDSEAL_COMPLETE=bash_source fedseal)"` in `~/.bashrc`;
`zsh_source` and `fish_source` work likewise.
"""

CONFIG_INTRODUCTION = """\
# Settings

An unknown key is an error that names the nearest known one. A path is relative to the file that holds it.
[Data](data.md) describes run.toml's `[schema]`.
"""

FILES = {"run.toml": RunConfig, "site.toml": SiteConfig, "federation.toml": FederationConfig}


def commands(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, info_name=name, terminal_width=100, **command.context_settings)
    if parent is None or not isinstance(command, click.Group):
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), child, context)


def settings(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        kinds = (field.annotation, *get_args(field.annotation))
        table = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        if table:
            yield from settings(table, f"{key}.")
        elif key not in ("schema", "version"):
            if not field.description:
                raise click.ClickException(f"{model.__name__}.{name} has no description. Give it one.")
            yield f"| `{key}` | {default(field)} | {field.description} |"


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value: Any = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value in (None, "", [], {}) else f"`{json.dumps(value)}`"


def config_page() -> Iterator[str]:
    for file, model in FILES.items():
        yield "\n".join(
            [f"## {file}\n", "| Key | Default | Meaning |", "|---|---|---|", *settings(model), ""]
        )


@click.command(help=__doc__)
@click.option("--check", is_flag=True, help="Write nothing, and fail if a page is stale.")
def main(check: bool) -> None:
    pages = {
        "cli.md": [CLI_INTRODUCTION, *commands(fedseal, "fedseal")],
        "config.md": [CONFIG_INTRODUCTION, *config_page()],
    }
    for name, parts in pages.items():
        path, text = Path(__file__).with_name(name), "\n".join([NOTICE, *parts])
        if not check:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            raise click.ClickException(f"docs/{name} is stale. Run `make docs` and commit the result.")


if __name__ == "__main__":
    main()
