"""The run.toml that `init` writes: what was decided from the data, and the rest as comments."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from ...trainer.config import TrainingConfig
from ...trainer.data.schema import Schema
from .toml import spell

_ALWAYS_SHOWN = {"rounds", "epochs", "batch_size", "learning_rate", "algorithm"}

_RUN = """\
# One federated run. model.py, beside this file, holds its model.

# `fedseal simulate` makes up its own roster. A real consortium names its members:
# [roster]
# trainers = {{ north = 1200, south = 800, east = 950 }}  # each site's name and number of rows
# validators = ["north", "south", "east"]  # a majority of them opens each sum

# Every site's data is read against this. The whole roster sees it, so read it before you start a run.
[schema]
{schema}

[training]
{training}

# [deadlines]
# train = 600  # seconds that a site has for a round

# [privacy.differential]
# epsilon = 3.0  # each site trains with DP-SGD, and stops at this budget
"""


def run_text(schema: Schema, training: TrainingConfig) -> str:
    settings = training.model_dump(include=_ALWAYS_SHOWN | training.model_fields_set)
    return _RUN.format(
        schema=_lines(TypeAdapter(Schema).dump_python(schema, mode="json", exclude_defaults=True)),
        training="\n".join(
            f"{key} = {spell(value)}".ljust(26) + f"  # {TrainingConfig.model_fields[key].description}"
            for key, value in settings.items()
        ),
    )


def _lines(schema: Mapping[str, Any]) -> str:
    """`kind` comes first, and each column has a line of its own."""
    lines = []
    for key in sorted(schema, key=lambda key: key != "kind"):
        if key == "columns":
            lines += ["columns = [", *(f"    {spell(column)}," for column in schema[key]), "]"]
        else:
            lines.append(f"{key} = {spell(schema[key])}")
    return "\n".join(lines)
