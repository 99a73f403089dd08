"""The trainer: one encrypted update a round, and afterwards its scores on the new model."""

from functools import partial

import numpy as np

from ...contracts.types import RATE_ONE, Phase
from ...secagg.encoding import clip
from ...secagg.submission import pack
from ...trainer.data.records import Records
from ...trainer.data.split import holdout
from ...trainer.data.statistics import site_statistics
from ...trainer.errors import TrainerError
from ...trainer.privacy import PrivateTraining, plan_round
from ..ledger.scores import to_chain
from ..ledger.state import Round, Run
from .seat import Duty, Seat


class Trainer:
    def __init__(self, seat: Seat, position: int, records: Records, run: Run) -> None:
        self.seat, self.position, self.records = seat, position, records
        self.learner = seat.learner(seat.site.device)
        self.training_rows, self.held_out = holdout(
            records, seat.spec.training.holdout, is_private=seat.spec.differential is not None
        )
        self._weight = run.weight(position)
        self._submitted_before = sum(position in each.submitted for each in run.rounds.values())
        # A site that was away scores the latest model, not all that it missed.
        self._next_to_score = max((each.number for each in run.rounds.values() if each.model), default=1)

    def duty(self, run: Run, now: int) -> Duty | None:
        current = run.latest
        if (
            current
            and run.phase is Phase.TRAIN
            and self.position in current.unanswered
            and now <= current.deadline
        ):
            return Duty(f"submit for round {current.number}", partial(self.submit, current))
        unscored = self._unscored(run)
        if unscored and unscored.model:
            return Duty(
                f"score round {unscored.number}", partial(self._score, unscored.number, unscored.model)
            )
        return None

    def submit(self, current: Round) -> None:
        """A key encrypts one update: after a crash, the stored bytes are sent again."""
        seat, journal = self.seat, self.seat.site.journal
        occasion = current.number.to_bytes(4) + current.bound.to_bytes(8) + current.base_model
        payload = journal.submission(seat.hash, occasion)
        if payload is None:
            try:
                payload = self.encrypt(self.clipped(self.update(current), current), current)
            except TrainerError as error:
                seat.warn("Round %d: sending no update. %s", current.number, error)
                seat.send(seat.calls.decline(current.number))
                return
            journal.keep_submission(seat.hash, occasion, payload)
        size = len(payload)
        seat.publish(payload, lambda digest: seat.calls.submit(current.number, digest, size))
        seat.note("Round %d: submitted %s bytes", current.number, f"{size:,}")

    def update(self, current: Round) -> np.ndarray:
        spec = self.seat.spec
        if current.number == 0:
            if spec.differential:
                raise TrainerError(
                    "Differential privacy does not cover statistics, so this site shares none."
                )
            return site_statistics(self.records, spec.data_schema)
        state = self.seat.opened.state(current.base_model)
        rate, seed = current.learning_rate / RATE_ONE, training_seed(self.seat.site.seed, current.number)
        update = self.learner.train(
            state, self.training_rows, rate, current.epochs, seed, self._spend(current)
        )
        if not np.isfinite(update).all():
            raise TrainerError("Training gave NaN or infinity. Check the data, or lower the learning rate.")
        return update

    def clipped(self, update: np.ndarray, current: Round) -> np.ndarray:
        update, was_clipped = clip(update, current.norm_bound, self.seat.opened.scheme(current.number).layout)
        if was_clipped:
            self.seat.note(
                "Round %d: clipped the update to the bound, %.3g", current.number, current.norm_bound
            )
        return update

    def encrypt(self, update: np.ndarray, current: Round) -> bytes:
        seat = self.seat
        ciphertext, key = seat.opened.scheme(current.number).encrypt(update, self._weight, current.norm_bound)
        return pack(
            ciphertext, key, seat.binding(current.number, self.position), seat.box_keys, seat.terms.threshold
        )

    def _spend(self, current: Round) -> PrivateTraining | None:
        """Books the round's privacy cost before any row is read, so that a crash can't hide it."""
        seat, journal = self.seat, self.seat.site.journal
        if seat.spec.differential is None:
            return None
        history = journal.spending(seat.hash)
        if len(history) < self._submitted_before:
            raise TrainerError(
                "The journal lacks privacy that this site has spent, so it trains no more in this run. "
                "Restore the latest state folder, or have the admin start a new run."
            )
        plan = plan_round(
            seat.spec.differential, len(self.training_rows), seat.spec.training, current.epochs, history
        )
        journal.spend(seat.hash, plan.entry)
        seat.note("Round %d: epsilon is now %.3g", current.number, plan.epsilon_after)
        return plan

    def _unscored(self, run: Run) -> Round | None:
        # Differential privacy does not cover scores, so under it there are none.
        if self.seat.spec.differential or len(self.held_out) == 0:
            return None
        while (candidate := run.rounds.get(max(1, self._next_to_score))) and candidate.phase is Phase.ENDED:
            if candidate.model and self.position not in candidate.scores:
                return candidate
            self._next_to_score = candidate.number + 1
        return None

    def _score(self, number: int, model: bytes) -> None:
        self._next_to_score = number + 1  # one try: scores must never keep a site from its next round
        scores = self.learner.evaluate(self.seat.opened.state(model), self.held_out)
        self.seat.send(self.seat.calls.report_scores(number, to_chain(scores)))


def training_seed(site_seed: int | None, number: int) -> int | None:
    if site_seed is None:
        return None
    return int(np.random.SeedSequence([site_seed, number]).generate_state(1)[0])
