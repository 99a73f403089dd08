"""Applies events to a ledger. It keeps what the contracts decided, and decides nothing itself."""

from ...contracts import events
from ...contracts.abi import Log
from ...contracts.types import NO_DIGEST, Phase, Role, Settings, Stage, positions
from ..errors import ChainError
from .state import Job, Ledger, Mark, Member, Round, Run, Standing

ZERO_ADDRESS = "0x" + "00" * 20


def apply(ledger: Ledger, event: events.Event, log: Log) -> None:
    try:
        _apply(ledger, event, log)
    except (KeyError, IndexError) as error:
        raise ChainError(
            f"{type(event).__name__} in block {log.block} does not follow from the events before it. "
            "The RPC has left some out, or the invite's first block is wrong: try another RPC."
        ) from error


def _apply(ledger: Ledger, event: events.Event, log: Log) -> None:
    match event:
        case events.OwnershipTransferStarted():
            ledger.offered_admin = None if event.new_owner == ZERO_ADDRESS else event.new_owner
        case events.OwnershipTransferred():
            ledger.admin, ledger.offered_admin = event.new_owner, None
        case events.MemberAdded():
            ledger.members[event.account] = Member(event.account, event.name, event.box_key)
        case events.MemberRemoved():
            del ledger.members[event.account]
        case events.RunProposed():
            ledger.runs[event.run] = _proposed(ledger, event)
        case events.Earned():
            ledger.owed[event.account] = ledger.owed.get(event.account, 0) + event.amount
            _earn(ledger.runs[event.run].standings[event.account], event)
        case events.Refunded():
            ledger.owed[event.funder] = ledger.owed.get(event.funder, 0) + event.amount
            ledger.runs[event.run].refunded = event.amount
        case events.Claimed():
            ledger.owed[event.account] -= event.amount
        case _:
            _apply_to_run(ledger.runs[vars(event)["run"]], event, log)


def _proposed(ledger: Ledger, event: events.RunProposed) -> Run:
    roster = event.roster
    accounts = (*roster.trainers, *roster.validators, *roster.auditors)
    return Run(
        id=event.run,
        hash=event.run_hash,
        terms=event.terms,
        roster=roster,
        members={account: ledger.members[account] for account in accounts},
        standings={account: Standing() for account in accounts},
        pool=event.pool,
        model=event.terms.initial_model,
        settings=Settings(0, 0, 0, 0, 0),  # the same transaction sets them
    )


def _earn(standing: Standing, event: events.Earned) -> None:
    standing.earned += event.amount
    if event.role is Role.TRAINER:
        standing.trainer_points += event.points
    else:
        standing.validator_points += event.points


def _apply_to_run(run: Run, event: events.Event, log: Log) -> None:
    match event:
        case events.SettingsChanged():
            run.settings = event.settings
        case events.PauseChanged():
            run.paused = event.paused
        case events.RunScheduled():
            run.proposed_at, run.gathering_deadline = event.time, event.deadline
        case events.AttendanceChanged():
            run.present_trainers = positions(event.trainers)
            run.present_validators = positions(event.validators)
        case events.StrikesChanged():
            run.standings[run.roster.trainers[event.trainer]].strikes = event.strikes
        case events.TrainerSuspended():
            run.standings[run.roster.trainers[event.trainer]].returns_at = event.returns_at
        case events.RunEnded():
            if run.latest is not None and run.latest.phase is not Phase.ENDED:
                run.latest.phase, run.latest.ended_at = Phase.ENDED, event.time
            run.ending, run.ended_at = event.ending, event.time
        case events.RoundStarted():
            run.rounds[event.round] = Round(
                number=event.round,
                base_model=run.model,
                started_at=event.time,
                deadline=event.deadline,
                sampled=positions(event.sampled),
                bound=event.bound,
                learning_rate=event.learning_rate,
                epochs=event.epochs,
            )
        case events.JobRequested():
            awaited = positions(event.awaited)
            run.jobs[event.job] = Job(event.job, event.requester, event.request, awaited, event.deadline)
        case _ if "job" in vars(event):
            _apply_to_job(run, run.jobs[vars(event)["job"]], event)
        case _:
            _apply_to_round(run, run.rounds[vars(event)["round"]], event, log)


def _apply_to_round(run: Run, current: Round, event: events.Event, log: Log) -> None:
    if isinstance(event, events.ScoresReported) and event.trainer in current.scores:
        return
    if not current.marks or current.marks[-1].transaction != log.transaction:
        current.marks.append(Mark(current.phase, type(event).__name__, log.block, log.transaction))
    match event:
        case events.UpdateSubmitted():
            current.submitted[event.trainer] = event.digest
        case events.UpdateDeclined():
            current.declined.add(event.trainer)
        case events.TrainingClosed():
            current.phase, current.closed_at, current.challenge = Phase.CHECK, event.time, event.challenge
            current.awaited_checkers, current.unjudged = run.present_validators, frozenset(current.submitted)
        case events.CheckPosted():
            current.checks[event.validator] = event.shares
            current.check_deadline = event.deadline or None
        case events.JudgmentAdvanced():
            current.unjudged = positions(event.unjudged)
            if not current.unjudged:
                current.checks = dict.fromkeys(current.checks, ())
        case events.UpdateJudged():
            current.findings[event.trainer] = event.finding
            current.reputations[event.trainer] = event.reputation
            run.standings[run.roster.trainers[event.trainer]].reputation = event.reputation
        case events.OpeningStarted():
            current.phase, current.opened_at, current.summed = (
                Phase.OPEN,
                event.time,
                positions(event.accepted),
            )
        case events.KeySharePosted():
            current.key_shares[event.validator] = event.digest
        case events.VoteCast():
            current.votes[event.validator] = event.model
        case events.RoundEnded():
            current.phase, current.ended_at, current.outcome = Phase.ENDED, event.time, event.outcome
            if event.model != NO_DIGEST:
                current.model = run.model = event.model
        case events.ScoresReported():
            current.scores[event.trainer] = event.scores


def _apply_to_job(run: Run, job: Job, event: events.Event) -> None:
    match event:
        case events.VectorsPosted():
            job.masks[event.trainer] = event.masks
        case events.UnmaskingStarted():
            job.stage, job.awaited, job.deadline = Stage.UNMASK, positions(event.awaited), event.deadline
        case events.MaskSharePosted():
            job.mask_shares[event.validator], job.deadline = event.share, event.deadline
        case events.JobFinished():
            job.stage, job.mean = Stage.DONE, event.mean
        case events.JobFailed():
            job.stage, job.failure, job.blamed = Stage.FAILED, event.failure, positions(event.members)
    if job.stage in (Stage.UNMASK, Stage.DONE):
        run.explainers[job.request.round] = frozenset(job.masks)
    if not job.is_open:
        job.mask_shares = dict.fromkeys(job.mask_shares, b"")
