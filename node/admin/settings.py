"""The settings that may change between rounds."""

from collections.abc import Sequence

from ...contracts.types import Settings
from ...trainer.config import TrainingConfig
from ..config.run import Deadlines
from ..config.toml import Table, validate
from ..errors import ConfigError
from .units import to_rate

# Each key, and the table and key of run.toml whose limits it shares.
KEYS: dict[str, tuple[type[Table] | type[TrainingConfig], str]] = {
    "rounds": (TrainingConfig, "rounds"),
    "epochs": (TrainingConfig, "epochs"),
    "learning_rate": (TrainingConfig, "learning_rate"),
    "deadline": (Deadlines, "train"),
    "grace": (Deadlines, "grace"),
}
FIELDS = {"deadline": "train_seconds", "grace": "grace_seconds"}


def changed_settings(current: Settings, assignments: Sequence[str]) -> Settings:
    changes = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        key = key.lower().replace("-", "_").removeprefix("training.")
        if not equals or key not in KEYS:
            raise ConfigError(
                f"Can't set {assignment!r}. Write KEY=VALUE, where KEY is one of {', '.join(KEYS)}. "
                "Anything else needs the sites' consent, and so a new run."
            )
        table, name = KEYS[key]
        value = getattr(validate({name: text}, table, assignment), name)
        changes[FIELDS.get(key, key)] = to_rate(value) if key == "learning_rate" else value
    return current._replace(**changes)
