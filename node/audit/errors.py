"""The one way in which an audit fails."""

from ...contracts.events import Event
from ...contracts.types import Named
from ..errors import AuditError

LONGEST_VALUE = 120


class Contradiction(AuditError):
    """A clause that says what is wrong. The replay adds where, unless `round` already does."""

    def __init__(self, problem: str, round: int | None = None) -> None:
        super().__init__(problem)
        self.round = round


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Contradiction(problem)


def require_same(recorded: Event, derived: Event) -> None:
    name = type(recorded).__name__
    require(
        type(recorded) is type(derived), f"the rules give {type(derived).__name__}, and the record has {name}"
    )
    for field, value in vars(recorded).items():
        if value != (expected := getattr(derived, field)):
            raise Contradiction(f"{name} has {field} {_shown(value)}, and the rules give {_shown(expected)}")


def _shown(value: object) -> str:
    if isinstance(value, Named):
        return value.label
    text = value.hex() if isinstance(value, bytes) else str(value)
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..."
