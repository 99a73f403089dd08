"""The validator in the open phase: it shares the key sum, decrypts, and votes on the next model."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...contracts.types import NO_DIGEST, VOID, Phase
from ...secagg.encryption import CiphertextSum, Key
from ...secagg.errors import SecaggError
from ...secagg.key_sums import add_shares, open_sum
from ...secagg.submission import ciphertext_of
from ..ledger.state import Round, Run
from ..payloads.digest import digest_of
from ..payloads.store import PayloadMissing
from ..runs.opened import wrap_state
from .seat import Duty

if TYPE_CHECKING:
    from .validator import Validator


@dataclass
class Opening:
    """What this validator has worked out about one round. A restart works it out again."""

    round: Round
    shares: dict[bytes, Key]
    total: CiphertextSum | None = None
    shares_tried: int = 0
    model: bytes | None = None
    digest: bytes = NO_DIGEST


class Opener:
    def __init__(self, validator: "Validator") -> None:
        self.validator, self.seat, self.position = validator, validator.seat, validator.position
        self._opening: Opening | None = None

    def duty(self, run: Run, current: Round, now: int) -> Duty | None:
        if self._opening is None or self._opening.round is not current:
            self._opening = Opening(current, {})
        opening, number, posted = self._opening, current.number, dict(current.key_shares)
        if self.position not in posted:
            return Duty(f"share round {number}'s key", partial(self._post_key_share, run, opening))
        if len(posted) < run.terms.threshold:
            return None

        if opening.model is None:
            if len(posted) > opening.shares_tried:
                return Duty(f"open round {number}", partial(self._open, run, opening, posted))
            # A void round is followed by a second sum over the same model, so every share gets its chance.
            overdue = now > (current.opened_at or now) + run.settings.train_seconds
            if (run.present_validators <= posted.keys() or overdue) and self.position not in current.votes:
                return Duty(f"void round {number}", partial(self._vote_void, number))
            return None

        model, turns, calls = opening.model, self.validator.turns, self.seat.calls
        if current.votes.get(self.position) != opening.digest:
            return Duty(
                f"vote in round {number}",
                partial(self._vote, opening, model, turns.is_first(run, current.checks)),
            )
        step = f"publish round {number}'s model"
        agreed = list(current.votes.values()).count(opening.digest) >= run.terms.threshold
        if agreed and turns.is_mine(step, run, current.checks):
            return Duty(step, partial(self.seat.publish, model, partial(calls.finalize, number)))
        return None

    def key_share(self, run: Run, current: Round) -> Key:
        """This validator's share of the summed keys. Two sums with different trainers would reveal an update
        by subtraction, so a round gets one, and the approved minimum holds whatever the chain says."""
        seat = self.seat
        trainers = sorted(current.summed)
        subject = b"open" + current.number.to_bytes(4)
        chosen = hashlib.sha256(
            b"".join(bytes([each]) + current.submitted[each] for each in trainers)
        ).digest()
        if len(trainers) < seat.terms.min_contributors or not seat.site.journal.commit_to(
            seat.hash, {subject: chosen}
        ):
            raise SecaggError(
                "The set of updates is too small, or is not the one first named for this round."
            )
        return add_shares(self.validator.unseal(run, current, trainer)[1] for trainer in trainers)

    def _post_key_share(self, run: Run, opening: Opening) -> None:
        seat, number = self.seat, opening.round.number
        post = partial(seat.calls.post_key_share, number)
        try:
            share = self.key_share(run, opening.round)
        except (PayloadMissing, SecaggError) as error:
            seat.warn("Round %d: giving no share of the key sum. %s", number, error)
            seat.send(post(NO_DIGEST))
            return
        wrapped = seat.opened.wrap_key_share(number, share)
        opening.shares[digest_of(wrapped)] = share
        seat.publish(wrapped, post)

    def _open(self, run: Run, opening: Opening, posted: dict[int, bytes]) -> None:
        opened, current = self.seat.opened, opening.round
        try:
            mean = self._decrypt(run, opening, posted)
        except (PayloadMissing, SecaggError) as error:
            self.seat.warn("Round %d: can't add the accepted updates. %s", current.number, error)
            mean = None
        if mean is not None:
            state = opened.next_state(current, mean)
            opening.total, opening.model = None, wrap_state(opened.run_key, state)
            opening.digest = digest_of(opening.model)
            opened.remember(opening.digest, state)
        opening.shares_tried = len(posted)

    def _decrypt(self, run: Run, opening: Opening, posted: dict[int, bytes]) -> np.ndarray | None:
        opened, current = self.seat.opened, opening.round
        scheme = opened.scheme(current.number)
        if opening.total is None:
            total = CiphertextSum(scheme.layout)
            for trainer in current.summed:
                payload = self.validator.payload(run, current, trainer)
                total.add(ciphertext_of(payload, scheme.layout, len(self.seat.box_keys)))
            opening.total = total

        # The checkers' shares go first: the contract has seen them agree.
        shares: dict[int, Key] = {}
        for validator in sorted(posted, key=lambda each: each not in current.checks):
            digest = posted[validator]
            with suppress(PayloadMissing, SecaggError):  # an unreadable share counts as a wrong one
                if digest not in opening.shares:
                    opening.shares[digest] = opened.key_share(current.number, digest)
                shares[validator] = opening.shares[digest]
        weight = run.total_weight(current.summed)
        return open_sum(scheme, opening.total, shares, run.terms.threshold, weight, current.norm_bound)

    def _vote(self, opening: Opening, model: bytes, publishes: bool) -> None:
        if opening.round.phase is not Phase.OPEN:
            return
        # With an object store, staging uploads, so every voter knows that the model is there.
        digest, chunks = self.seat.store.stage(model)
        self.seat.send(*(chunks if publishes else ()), self.seat.calls.vote(opening.round.number, digest))
        self.seat.note("Round %d: voted for model %s", opening.round.number, digest.hex()[:12])

    def _vote_void(self, number: int) -> None:
        self.seat.warn("Round %d: no subset of the key shares opens the sum, so voting it void", number)
        self.seat.send(self.seat.calls.vote(number, VOID))
