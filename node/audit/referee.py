"""The contracts' rules for rounds, played again. Each member's step is checked against the state before
it, and yields the events that the contracts must emit in answer."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from eth_hash.auto import keccak

from ...contracts import events, judgment
from ...contracts.types import (
    NO_DIGEST,
    RATE_ONE,
    VOID,
    Ending,
    Finding,
    Outcome,
    Phase,
    Role,
    bitmap,
    positions,
)
from ..ledger.state import Round, Run
from .errors import Contradiction, require, require_same

Consequences = Iterator[events.Event]


class Referee:
    """`run` is the ledger's, as it stands before each event."""

    def __init__(self, run: Run, funder: str) -> None:
        self._run, self._funder = run, funder
        self._transcript = run.hash
        self.next_round = 0 if run.terms.statistics_size else 1
        self._bound, self._learning_rate, self._retuned = judgment.Bound(run.terms.first_bound), 0, False
        self._reputations: dict[int, judgment.Reputation] = {}
        self._strikes = [0] * len(run.roster.trainers)
        self._returns_at = [0] * len(run.roster.trainers)
        self._unspent, self._round_budget = run.pool, 0

    @property
    def is_at_rest(self) -> bool:
        """Whether a transaction could have left the run like this, with no round or ending due at once."""
        run = self._run
        has_begun = self.next_round > (0 if run.terms.statistics_size else 1)
        is_due = self.next_round > run.settings.rounds or (has_begun and run.has_quorum and not run.paused)
        return run.proposed_at > 0 and not (run.phase is Phase.WAITING and is_due)

    def follow(self, event: events.Event, now: int) -> Consequences:
        run = self._run
        require(run.phase is not Phase.ENDED, f"{type(event).__name__} comes after the run's end")
        match event:
            case events.RunScheduled():
                require(not run.proposed_at, "the run is scheduled twice")
                require_same(event, replace(event, deadline=now + run.settings.train_seconds))
            case events.SettingsChanged():
                self._configure(event)
            case events.PauseChanged():
                pass
            case events.AttendanceChanged():
                seats = len(run.roster.trainers), len(run.roster.validators)
                require(
                    not (event.trainers >> seats[0] or event.validators >> seats[1]), "a stranger attends"
                )
            case events.RoundStarted():
                require_same(event, self._start_round(now))
            case events.UpdateSubmitted() | events.UpdateDeclined():
                self._answer(event, self._during(Phase.TRAIN, event.round), now)
            case events.TrainingClosed():
                yield from self._close_training(event, self._during(Phase.TRAIN, event.round), now)
            case events.CheckPosted():
                self._post_check(event, self._during(Phase.CHECK, event.round), now)
            case events.JudgmentAdvanced():
                current = self._during(Phase.CHECK, event.round)
                require(current.check_deadline, "updates are judged on too few validators' shares")
                is_due = current.awaited_checkers <= current.checks.keys() or now > (
                    current.check_deadline or 0
                )
                require(is_due, "updates are judged while a validator is still awaited")
                require(positions(event.unjudged) < current.unjudged, "a judgment judges nothing")
                if not event.unjudged:
                    yield from self._conclude_check(current, now)
            case events.KeySharePosted():
                self._require_first_answer(event.validator, self._during(Phase.OPEN, event.round).key_shares)
            case events.VoteCast():
                self._require_first_answer(event.validator, ())  # a later vote replaces an earlier one
                shares = self._during(Phase.OPEN, event.round).key_shares
                require(len(shares) >= run.terms.threshold, "a vote comes before enough key shares")
            case events.RoundEnded():
                yield from self._finalize(event, self._during(Phase.OPEN, event.round), now)
            case events.RunEnded():
                is_complete = run.phase is Phase.WAITING and self.next_round > run.settings.rounds
                require_same(
                    event, replace(event, ending=Ending.COMPLETED if is_complete else Ending.STOPPED)
                )
                yield self._refund()
            case _:
                raise Contradiction(f"nothing before it leads to {type(event).__name__}")

    def _configure(self, event: events.SettingsChanged) -> None:
        old, new = self._run.settings, event.settings
        require(new.rounds > 0, "the settings ask for no round")
        if old.rounds == 0:
            self._round_budget = self._run.pool // new.rounds
        if new.learning_rate != old.learning_rate:
            self._learning_rate = new.learning_rate
        self._retuned |= (new.learning_rate, new.epochs) != (old.learning_rate, old.epochs)

    def _start_round(self, now: int) -> events.RoundStarted:
        run, terms, number, rate = self._run, self._run.terms, self.next_round, self._learning_rate
        is_ready = run.phase is Phase.WAITING and run.has_quorum and not run.paused and run.proposed_at
        require(is_ready and number <= run.settings.rounds, "a round starts although none may")
        self.next_round += 1
        if self._retuned:
            self._bound, self._retuned = judgment.Bound(terms.first_bound), False
        sampled, bound = run.present_trainers, terms.statistics_bound
        if number > 0:
            suspended = [trainer for trainer, back in enumerate(self._returns_at) if number < back]
            sampled, bound = judgment.sample(sampled, suspended, self._transcript, terms), self._bound.value
            self._learning_rate = rate * terms.learning_rate_decay // RATE_ONE
        deadline, epochs = now + run.settings.train_seconds, run.settings.epochs
        return events.RoundStarted(run.id, number, now, deadline, bitmap(sampled), bound, rate, epochs)

    def _answer(
        self, event: events.UpdateSubmitted | events.UpdateDeclined, current: Round, now: int
    ) -> None:
        require(event.trainer in current.unanswered, "a trainer answers twice, or without being sampled")
        require(now <= current.deadline, "a trainer answers after the deadline")
        if isinstance(event, events.UpdateSubmitted):
            self._transcript = keccak(self._transcript + event.trainer.to_bytes(32) + event.digest)

    def _close_training(self, event: events.TrainingClosed, current: Round, now: int) -> Consequences:
        require(not current.unanswered or now > current.deadline, "training closes on an awaited trainer")
        self._transcript = keccak(self._transcript + event.nonce)
        require_same(event, replace(event, challenge=self._transcript))
        yield from self._strike(current, current.unanswered)
        if not judgment.may_open(current.submitted, self._run.terms):
            yield from self._fail(current, len(current.submitted), Outcome.TOO_FEW_SUBMITTED, now)

    def _post_check(self, event: events.CheckPosted, current: Round, now: int) -> None:
        run = self._run
        self._require_first_answer(event.validator, current.checks)
        require(current.unjudged == current.submitted.keys(), "a check comes after the judgment began")
        size = 8 * (judgment.SKETCH_ROWS + self._is_directed(current))
        fits = len(event.shares) == len(current.submitted) and {*map(len, event.shares)} <= {0, size}
        require(fits, "a validator's sketch shares do not fit the updates")
        starts_grace = len(current.checks) + 1 == run.terms.threshold
        deadline = now + run.settings.grace_seconds if starts_grace else current.check_deadline or 0
        require_same(event, replace(event, deadline=deadline))

    def _conclude_check(self, current: Round, now: int) -> Consequences:
        run, number, findings = self._run, current.number, self._examine(current)
        if self._is_directed(current):
            findings, self._reputations = judgment.weigh_direction(findings, self._reputations)
        for trainer, finding in findings.items():
            reputation = self._reputations.get(trainer, judgment.Reputation())
            yield events.UpdateJudged(run.id, number, trainer, finding, reputation.value)

        accepted = judgment.accepted(findings)
        yield from self._strike(current, (trainer for trainer in findings if findings[trainer].strike))
        yield from self._pardon(current, accepted)
        if opens := judgment.may_open(accepted, run.terms):
            yield events.OpeningStarted(run.id, number, now, bitmap(accepted))
        if number > 0:
            self._bound = judgment.next_bound(self._bound, findings, run.terms)
            yield from self._credit(current, accepted)
        if not opens:
            yield from self._fail(current, len(accepted), Outcome.TOO_FEW_ACCEPTED, now)

    def _examine(self, current: Round) -> dict[int, Finding]:
        samples, threshold = self._run.roster.samples, self._run.terms.threshold
        return {
            trainer: judgment.examine(shares, threshold, current.bound, samples[trainer], max(samples))
            for trainer, shares in sketch_shares(current).items()
        }

    def _strike(self, current: Round, trainers: Iterable[int]) -> Consequences:
        run, returns_at = self._run, current.number + 1 + self._run.terms.suspension_rounds
        for trainer in sorted(trainers):
            self._strikes[trainer] = (self._strikes[trainer] + 1) % run.terms.strike_limit
            yield events.StrikesChanged(run.id, current.number, trainer, self._strikes[trainer])
            if self._strikes[trainer] == 0:
                self._returns_at[trainer] = returns_at
                yield events.TrainerSuspended(run.id, current.number, trainer, returns_at)

    def _pardon(self, current: Round, accepted: list[int]) -> Consequences:
        for trainer in accepted:
            if self._strikes[trainer]:
                self._strikes[trainer] -= 1
                yield events.StrikesChanged(self._run.id, current.number, trainer, self._strikes[trainer])

    def _credit(self, current: Round, accepted: list[int]) -> Consequences:
        run, roster, budget = self._run, self._run.roster, min(self._round_budget, self._unspent)
        earnings = judgment.rewards(
            budget,
            accepted,
            current.checks,
            roster.samples,
            len(roster.validators),
            run.terms.validator_share,
        )
        self._unspent -= sum(earnings.trainers.values()) + sum(earnings.validators.values())
        for trainer, amount in earnings.trainers.items():
            account, points = roster.trainers[trainer], roster.samples[trainer]
            yield events.Earned(run.id, current.number, account, Role.TRAINER, points, amount)
        for validator, amount in earnings.validators.items():
            yield events.Earned(
                run.id, current.number, roster.validators[validator], Role.VALIDATOR, 1, amount
            )

    def _finalize(self, event: events.RoundEnded, current: Round, now: int) -> Consequences:
        is_void = event.outcome is Outcome.VOID
        require(
            event.model == NO_DIGEST if is_void else event.outcome is Outcome.UPDATED, "the outcome is wrong"
        )
        votes = list(current.votes.values()).count(VOID if is_void else event.model)
        require(votes >= self._run.terms.threshold, "too few validators voted for the round's result")
        if is_void:
            yield from self._end_without_statistics(current, now)

    def _fail(self, current: Round, updates: int, if_too_few: Outcome, now: int) -> Consequences:
        outcome = if_too_few if updates < self._run.terms.min_contributors else Outcome.REQUIRED_SITE_MISSING
        yield events.RoundEnded(self._run.id, current.number, now, outcome, NO_DIGEST)
        yield from self._end_without_statistics(current, now)

    def _end_without_statistics(self, failed: Round, now: int) -> Consequences:
        if failed.number == 0:
            yield events.RunEnded(self._run.id, now, Ending.NO_STATISTICS)
            yield self._refund()

    def _refund(self) -> events.Refunded:
        return events.Refunded(self._run.id, self._funder, self._unspent)

    def _during(self, phase: Phase, number: int) -> Round:
        current = self._run.latest
        if current is None or (current.number, current.phase) != (number, phase):
            raise Contradiction(f"a step of round {number}'s {phase.label} phase is taken outside it")
        return current

    def _require_first_answer(self, validator: int, answered: Iterable[int]) -> None:
        is_seated = validator < len(self._run.roster.validators)
        require(is_seated and validator not in answered, "a validator answers twice, or is not on the roster")

    def _is_directed(self, current: Round) -> bool:
        return self._run.terms.directed and current.number > 0


def sketch_shares(current: Round) -> dict[int, dict[int, bytes]]:
    """For each submitted update, what each checker posted for it."""
    return {
        trainer: {validator: shares[place] for validator, shares in current.checks.items()}
        for place, trainer in enumerate(sorted(current.submitted))
    }
