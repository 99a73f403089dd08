"""Tells the run that this site is here: at its start, and whenever the run has stopped waiting for it."""

from ...contracts.types import Phase
from ..ledger.state import Run
from .seat import Duty, Seat


class Attendant:
    def __init__(self, seat: Seat) -> None:
        self.seat = seat

    def duty(self, run: Run, now: int) -> Duty | None:
        seat = self.seat
        is_awaited = (seat.trainer is None or seat.trainer in run.present_trainers) and (
            seat.validator is None or seat.validator in run.present_validators
        )
        if is_awaited or run.phase is Phase.ENDED:
            return None
        return Duty("check in", self._check_in)

    def _check_in(self) -> None:
        self.seat.send(self.seat.calls.check_in())
        self.seat.note("Checked in")
