"""What `check` has found so far. A step that fails is recorded, and the others go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...contracts.errors import ContractError
from ...secagg.errors import SecaggError
from ...trainer.errors import DataError, TrainerError
from ..errors import NodeError


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    subject: str
    message: str


@dataclass
class Findings:
    found: list[Finding] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)

    def ok(self, subject: str, message: str) -> None:
        self.found.append(Finding("ok", subject, message))

    def note(self, subject: str, message: str) -> None:
        self.found.append(Finding("note", subject, message))

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        try:
            yield
        except (NodeError, ContractError, SecaggError, TrainerError) as error:
            self.errors.append(error)
            messages = error.problems if isinstance(error, DataError) else [str(error)]
            self.found += [Finding("problem", subject, message) for message in messages]
