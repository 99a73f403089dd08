"""Problems and notes, gathered over one pass through a file."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..errors import DataError

_MOST_PROBLEMS = 100


@dataclass
class Findings:
    """Many cells with one fault make one message, which gives the first of them and their count."""

    notes: list[str] = field(default_factory=list)
    _problems: dict[Hashable, tuple[str, int]] = field(default_factory=dict)

    def problem(self, message: str, *, group: Hashable = None, count: int = 1) -> None:
        first, earlier = self._problems.get(group or message, (message, 0))
        self._problems[group or message] = first, earlier + count if group else 1

    def raise_problems(self) -> None:
        messages = [
            message if count == 1 else f"{message} ({count - 1:,} more like it.)"
            for message, count in self._problems.values()
        ]
        if len(messages) > _MOST_PROBLEMS:
            messages[_MOST_PROBLEMS:] = [f"... and {len(messages) - _MOST_PROBLEMS:,} more problems."]
        if messages:
            raise DataError(*messages)
