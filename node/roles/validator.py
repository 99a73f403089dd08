"""The validator in the train and check phases: it closes training, sketches updates, and has them judged."""

import os
from functools import partial

from ...contracts.types import Phase
from ...secagg.encryption import Ciphertext, Key
from ...secagg.errors import SecaggError
from ...secagg.sketch import Sketcher
from ...secagg.submission import unpack
from ..ledger.state import Round, Run
from ..payloads.store import PayloadMissing
from .inbox import Inbox
from .opener import Opener
from .seat import Duty, Seat
from .turns import Turns

MISSING = b""


class Validator:
    def __init__(self, seat: Seat, position: int) -> None:
        self.seat, self.position = seat, position
        self.learner = seat.learner()
        self.inbox = Inbox(seat.site.journal, seat.store, seat.hash)
        self.turns = Turns(position)
        self.opener = Opener(self)

    def duty(self, run: Run, now: int) -> Duty | None:
        current = run.latest
        if current is None:
            return self._before_the_first_round(run, now)
        match run.phase:
            case Phase.TRAIN:
                self.opener.forget()
                return self._while_training(run, current, now)
            case Phase.CHECK:
                return self._while_checking(run, current, now)
            case Phase.OPEN:
                return self.opener.duty(run, current, now)
            case Phase.ENDED:
                self.inbox.empty()
        return None

    def payload(self, run: Run, current: Round, trainer: int) -> bytes:
        return self.inbox.read(current.number, current.submitted[trainer], run.upload_size(current.number))

    def unseal(self, run: Run, current: Round, trainer: int) -> tuple[Ciphertext, Key]:
        """A trainer's ciphertext, and this validator's share of its key."""
        seat, layout = self.seat, self.seat.opened.scheme(current.number).layout
        binding, secret = seat.binding(current.number, trainer), seat.site.identity.box_secret
        return unpack(
            self.payload(run, current, trainer), layout, binding, len(seat.box_keys), self.position, secret
        )

    def check(self, run: Run, current: Round) -> list[bytes]:
        """A share of each update's sketch. Each new challenge would show 64 more projections, so a
        ciphertext gets one."""
        seat = self.seat
        subjects = {
            trainer: b"check" + digest + bytes([trainer]) for trainer, digest in current.submitted.items()
        }
        allowed = seat.site.journal.commit_to(seat.hash, dict.fromkeys(subjects.values(), current.challenge))
        sketcher = self._sketcher(current)
        shares = []
        for trainer in sorted(current.submitted):
            try:
                if subjects[trainer] not in allowed:
                    raise SecaggError("It was checked before, under another challenge.")
                shares.append(sketcher.share(*self.unseal(run, current, trainer)))
            except (PayloadMissing, SecaggError) as error:
                [name] = run.trainer_names([trainer])
                seat.warn("Round %d: reporting %s's update as missing. %s", current.number, name, error)
                shares.append(MISSING)
        return shares

    def _before_the_first_round(self, run: Run, now: int) -> Duty | None:
        is_due = (
            run.phase is Phase.WAITING and run.has_quorum and not run.paused and now > run.gathering_deadline
        )
        if is_due and self.turns.is_mine("begin", run, run.present_validators):
            return Duty("begin", partial(self.seat.send, self.seat.calls.begin()))
        return None

    def _while_training(self, run: Run, current: Round, now: int) -> Duty | None:
        step = f"close round {current.number}"
        previous = run.rounds.get(current.number - 1)
        active = previous.checks if previous and previous.checks else run.present_validators
        if (not current.unanswered or now > current.deadline) and self.turns.is_mine(step, run, active):
            return Duty(
                step, partial(self.seat.send, self.seat.calls.close_training(current.number, os.urandom(32)))
            )
        for digest in current.submitted.values():
            if not self.inbox.has_asked(current.number, digest):
                return Duty(
                    "download",
                    partial(self.inbox.collect, current.number, digest, run.upload_size(current.number)),
                )
        return None

    def _while_checking(self, run: Run, current: Round, now: int) -> Duty | None:
        calls = self.seat.calls
        if self.position not in current.checks and len(current.unjudged) == len(current.submitted):
            return Duty(f"check round {current.number}", partial(self._post_check, run, current))
        step, deadline = f"judge round {current.number}", current.check_deadline
        is_due = deadline is not None and (
            current.awaited_checkers <= current.checks.keys() or now > deadline
        )
        if not (is_due and self.turns.is_mine(step, run, current.checks)):
            return None
        by_update = zip(*(shares for _, shares in sorted(current.checks.items())), strict=True)
        shares = [
            each
            for trainer, each in zip(sorted(current.submitted), by_update, strict=True)
            if trainer in current.unjudged
        ]
        return Duty(step, lambda: self.seat.send(*calls.judge(current.number, shares)))

    def _post_check(self, run: Run, current: Round) -> None:
        self.seat.send(self.seat.calls.post_check(current.number, self.check(run, current)))
        self.seat.note("Round %d: checked %d updates", current.number, len(current.submitted))

    def _sketcher(self, current: Round) -> Sketcher:
        opened, direction = self.seat.opened, None
        if opened.terms.directed and current.number > 0:
            reference = opened.contents.reference_rows, opened.contents.reference_labels
            direction = self.learner.direction(opened.state(current.base_model), *reference)
        return Sketcher(opened.scheme(current.number), opened.sketch_seed(current.challenge), direction)
