"""The validator in the open phase: it shares the key sum, decrypts, and votes on the next model."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...contracts.types import NO_DIGEST, VOID, Phase, positions
from ...secagg.encryption import CiphertextSum, Key
from ...secagg.errors import SecaggError
from ...secagg.key_sums import add_shares, open_sum
from ...secagg.submission import chunks_of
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
            if self.position not in current.votes and _is_hopeless(run, len(posted), current, now):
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

    def forget(self) -> None:
        self._opening = None

    def key_share(self, run: Run, current: Round) -> Key:
        """This validator's share of the summed keys. Two sums with different trainers would reveal an update
        by subtraction, so a round gets one, and the approved minimums hold whatever the chain says."""
        seat = self.seat
        trainers = sorted(current.summed)
        subject = b"open" + current.number.to_bytes(4)
        chosen = hashlib.sha256(
            b"".join(bytes([each]) + current.submitted[each] for each in trainers)
        ).digest()
        required = positions(seat.terms.required_trainers)
        if len(trainers) < seat.terms.min_contributors or not required <= current.summed:
            raise SecaggError("The set of updates is too small, or lacks a required site.")
        if not seat.site.journal.commit_to(seat.hash, {subject: chosen}):
            raise SecaggError("The set of updates is not the one first named for this round.")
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
        """An update that can't be fetched raises, and is tried again: it is no reason to void the round."""
        opened, current = self.seat.opened, opening.round
        if (mean := self._decrypt(run, opening, posted)) is not None:
            opening.total = None
            state = opened.next_state(current, mean)
            del mean  # each of these is as large as the model
            opening.model = wrap_state(opened.run_key, state)
            opening.digest = digest_of(opening.model)
            opened.remember(opening.digest, state)
        opening.shares_tried = len(posted)

    def _decrypt(self, run: Run, opening: Opening, posted: dict[int, bytes]) -> np.ndarray | None:
        opened, current = self.seat.opened, opening.round
        scheme = opened.scheme(current.number)
        if opening.total is None:
            total, validators = CiphertextSum(scheme.layout), len(self.seat.box_keys)
            for trainer in current.summed:
                total.add(chunks_of(self.validator.payload(run, current, trainer), scheme.layout, validators))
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


def _is_hopeless(run: Run, posted: int, current: Round, now: int) -> bool:
    """Whether to give up on a sum that no subset of the posted shares opens.

    A void round is followed by a second sum over the same model. With no share to spare, one liar could post
    a wrong one, open the sum in private, and so see both. Then the round waits, however long it takes.
    """
    is_overdue = now > (current.opened_at or now) + run.settings.train_seconds
    return posted == len(run.roster.validators) or (posted > run.terms.threshold and is_overdue)
