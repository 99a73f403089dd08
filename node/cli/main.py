"""The command table. A command's module imports what is heavy only once it runs, so that help is instant."""

import os
import sys
from importlib import import_module

import click

from ...contracts.errors import ContractError
from ...explainer.errors import ExplainerError
from ...secagg.errors import SecaggError
from ...trainer.errors import TrainerError
from ..errors import ConfigError, NodeError, StateError
from ..interrupts import interrupt_until_exit
from .output import progress

INTERRUPTED = 130

# Each section's commands, and the module that defines each.
SECTIONS = {
    "Try it": {
        "demo": "simulate",
        "init": "init",
        "simulate": "simulate",
        "devnet": "devnet",
    },
    "Admin": {
        "deploy": "deploy",
        "member": "member",
        "run": "run",
        "admin": "member",
        "prune": "prune",
    },
    "Site": {
        "join": "site",
        "check": "check",
        "approve": "approve",
        "node": "node",
        "claim": "site",
        "leave": "site",
    },
    "Anyone": {
        "status": "status",
        "serve": "serve",
        "audit": "audit",
        "export": "export",
        "predict": "predict",
        "explain": "explain",
    },
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        return getattr(import_module(f".{MODULES[cmd_name]}", __package__), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [command for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl(
                    [(str(command.name), command.get_short_help_str(80)) for command in commands]
                )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="fedseal", message="fedseal %(version)s")
def fedseal() -> None:
    """Federated learning on a blockchain, with encrypted and validated updates.

    \b
    Example:
      fedseal demo
    """


def main() -> None:
    interrupt_until_exit()
    try:
        sys.exit(fedseal(prog_name="fedseal", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        # All is cleaned up by now. An interrupt can leave a lock held, on which a finalizer would then hang.
        sys.stdout.flush()
        os._exit(INTERRUPTED)
    except (NodeError, ContractError, ExplainerError, SecaggError, TrainerError) as error:
        progress(f"Error: {error}")
        sys.exit(exit_code(error))
    except OSError as error:
        progress(f"Error: {error}. Check the path, its permissions and the free space.")
        sys.exit(StateError.exit_code)


def exit_code(error: Exception) -> int:
    if isinstance(error, NodeError):
        return error.exit_code
    return ConfigError.exit_code if isinstance(error, TrainerError) else NodeError.exit_code
