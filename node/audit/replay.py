"""The audit itself: every event is held against the rules, and every sum is opened again.

It executes none of the run's code, and keeps one round's state at a time.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...contracts import events
from ...contracts.abi import artifact
from ...contracts.client import run_hash
from ...contracts.decoding import decode_event
from ...contracts.errors import ContractError
from ...contracts.types import Phase
from ...secagg.errors import SecaggError
from ...trainer.errors import TrainerError
from ..errors import ChainError
from ..ledger.fold import apply
from ..ledger.state import Ledger, Round, Run
from ..payloads.store import PayloadMissing
from ..runs.manifest import MAX_SIZE, Manifest
from ..runs.opened import OpenedRun
from .errors import Contradiction, require, require_same
from .folder import FolderSource
from .jobs import JobEvent, JobReferee
from .record import REGISTRY_EVENTS, Checksums, Entry, Source, round_payloads, run_payloads
from .referee import Referee, sketch_shares
from .report import MemberResult, Report, RoundResult, describe_job, describe_round
from .sums import SketchShares, rederive

# Gives the run key, or None for an audit of what is public.
Keyholder = Callable[[Manifest], bytes | None]


def no_key(_: Manifest) -> None:
    return None


def audit(source: Source, keyholder: Keyholder = no_key) -> Report:
    header = source.header
    report = Report(chain_id=header.chain_id, federation=header.contracts["Federation"], run=header.run)
    replay = Replay(source, keyholder, report)
    try:
        for entry in source.entries():
            replay.follow(entry)
        replay.finish()
    except Contradiction as contradiction:
        report.problem = str(contradiction)
        report.round = replay.round if contradiction.round is None else contradiction.round
    return report


def audit_folder(directory: Path, keyholder: Keyholder = no_key) -> Report:
    try:
        source = FolderSource(directory)
    except Contradiction as contradiction:
        return Report(problem=str(contradiction))
    report = audit(source, keyholder)
    if report.verified and report.digest != source.digest():
        report.problem = "the events are not filed by round"
    return report


class Replay:
    def __init__(self, source: Source, keyholder: Keyholder, report: Report) -> None:
        self.round: int | None = None
        self._source, self._header, self._keyholder, self._report = source, source.header, keyholder, report
        self._ledger, self._checksums = Ledger(), Checksums(source.header)
        self._previous: Entry | None = None
        self._due: deque[events.Event] = deque()
        self._models: set[int] = set()
        self._sketches: SketchShares = {}
        self._opened: OpenedRun | None = None
        self._fetched: set[bytes] = set()

    def follow(self, entry: Entry) -> None:
        if entry.event == "RoundStarted" and self._ledger.runs and not self._due:
            self.round = self._referee.next_round
        event = self._read(entry)
        self._checksums.add(entry, event)
        if not self._ledger.runs:
            return self._before_the_run(event, entry)
        require(vars(event).get("run") == self._run.id, f"{entry.event} is not of this run")
        if self._due and not isinstance(event, events.AttendanceChanged):
            require_same(event, self._due.popleft())
        elif isinstance(event, events.ScoresReported):  # a site's own word, with nothing to re-derive
            is_seated = event.trainer < len(self._run.roster.trainers)
            return require(is_seated and event.round in self._models, "scores come for no model, or no site")
        elif isinstance(event, JobEvent):
            return self._follow_job(event, entry)
        else:
            self._due += self._referee.follow(event, entry.time)
        self._advance(event, entry)

    def finish(self) -> None:
        require(self._ledger.runs, "no run is proposed")
        if self._due:
            raise Contradiction(f"the record ends before {type(self._due[0]).__name__}")
        run, report = self._run, self._report
        require(self._referee.is_at_rest, "the record ends before the run's next step")
        if run.latest is not None and run.latest.phase is not Phase.ENDED:
            report.rounds.append(describe_round(run, run.latest))
        report.explanations += [describe_job(run, job, True) for job in run.jobs.values()]
        report.state = "in progress" if run.ending is None else run.ending.label
        report.members = [
            MemberResult(run.members[account].name, account, standing.earned, standing.strikes)
            for account, standing in run.standings.items()
        ]
        report.digest = self._checksums.digest

    @property
    def _run(self) -> Run:
        return self._ledger.runs[self._header.run]

    def _read(self, entry: Entry) -> events.Event:
        try:
            event = decode_event(entry.log)
        except ContractError:
            raise Contradiction(f"block {entry.block} holds a log that no contract emits") from None
        name, contracts = type(event).__name__, self._header.contracts
        [emitter] = [address for each, address in contracts.items() if name in artifact(each).events]
        is_authentic = (entry.event, entry.address) == (name, emitter)
        require(is_authentic, f"a log in block {entry.block} has the wrong name or sender")
        require(
            vars(event).get("time", entry.time) == entry.time, f"{entry.event} misstates its block's time"
        )
        previous, self._previous = self._previous or entry, entry
        is_same_block = (entry.block_hash, entry.time) == (previous.block_hash, previous.time)
        in_order = entry.block > previous.block or (entry.block == previous.block and is_same_block)
        require(in_order, f"{entry.event} in block {entry.block} is out of the chain's order")
        require(
            not self._due or entry.transaction == previous.transaction,
            f"{entry.event} is in another transaction than its cause",
        )
        self._report.block, self._report.block_hash = entry.block, entry.block_hash
        return event

    def _before_the_run(self, event: events.Event, entry: Entry) -> None:
        is_proposal = isinstance(event, events.RunProposed) and event.run == self._header.run
        require(is_proposal or isinstance(event, REGISTRY_EVENTS), f"{entry.event} comes before the run")
        try:
            apply(self._ledger, event, entry.log)
        except ChainError:
            raise Contradiction(f"{entry.event} names someone who is no member") from None
        if is_proposal:
            self._begin(self._run)

    def _begin(self, run: Run) -> None:
        header, terms, roster = self._header, run.terms, run.roster
        derived = run_hash(header.chain_id, header.contracts["Federation"], run.id, terms, roster)
        require(run.hash == derived, "the run's hash is not that of its terms and roster")
        self._report.run_hash = run.hash.hex()
        is_sound = (
            len(roster.validators) // 2 < terms.threshold <= len(roster.validators)
            and 2 <= terms.min_contributors <= len(roster.trainers) == len(roster.samples)
            and min(*roster.samples, terms.strike_limit, terms.first_bound, terms.bound_floor) > 0
        )
        require(is_sound, "the run has terms that the contract refuses")
        self._referee, self._jobs = Referee(run, self._ledger.admin), JobReferee(run, self._models)
        if self._gone(run_payloads(run)):
            require(
                header.store == "s3", "the manifest or the first model is left out, and calldata keeps both"
            )
            self._report.lost.append("The manifest or the first model is gone, so no sum could be opened.")
            return
        manifest = Manifest(self._source.fetch(terms.manifest, MAX_SIZE))
        if (run_key := self._keyholder(manifest)) is not None:
            self._opened, self._report.with_key = OpenedRun(run, manifest, run_key, self._fetch), True

    def _advance(self, event: events.Event, entry: Entry) -> None:
        run, current = self._run, self._run.latest
        was_running = current is not None and current.phase is not Phase.ENDED
        if isinstance(event, events.JudgmentAdvanced) and current is not None:
            self._sketches = sketch_shares(current)  # the ledger is about to drop them
        apply(self._ledger, event, entry.log)
        if was_running and current is not None and current.phase is Phase.ENDED:
            self._report.rounds.append(self._conclude(run, current))
            del run.rounds[current.number]

    def _conclude(self, run: Run, ended: Round) -> RoundResult:
        result, payloads = describe_round(run, ended), round_payloads(run, ended)
        if not payloads:
            return result
        if ended.model:
            self._models.add(ended.number)
        result.rederived = self._rederive(run, ended)
        gone, lost = self._gone(payloads), self._report.lost
        # Of a round's payloads, the contract vouches for all but the key shares.
        vouched = {ended.model, *(ended.submitted[trainer] for trainer in ended.summed)}
        is_excused = self._header.store == "s3" or gone.isdisjoint(vouched)
        require(is_excused, "an update or the model is left out, and calldata keeps both")
        result.payloads_gone = len(gone - {ended.model})
        if ended.model in gone:
            lost.append(f"The stored model of round {ended.number} is gone or altered.")
        if result.rederived:
            names = run.validator_names(each for each, digest in ended.key_shares.items() if digest in gone)
            lost += [f"The key share of {name} in round {ended.number} is gone." for name in names]
        return result

    def _rederive(self, run: Run, ended: Round) -> bool:
        if self._opened is None:
            return False
        try:
            remarks = rederive(self._fetch, self._opened, run, ended, self._sketches)
        except PayloadMissing:
            return False
        except (SecaggError, TrainerError) as error:
            raise Contradiction(f"its model can't be made from the one before ({error})") from None
        self._report.remarks += [f"Round {ended.number}: {remark}" for remark in remarks]
        return True

    def _follow_job(self, event: JobEvent, entry: Entry) -> None:
        run = self._run
        try:
            self._jobs.follow(event, entry.time, entry.values)
        except Contradiction as contradiction:
            asked = event if isinstance(event, events.JobRequested) else run.jobs.get(event.job)
            problem = f"in explanation {event.job}, {contradiction}"
            raise Contradiction(problem, asked.request.round if asked else None) from None
        apply(self._ledger, event, entry.log)
        if not (job := run.jobs[event.job]).is_open:
            self._report.explanations.append(describe_job(run, run.jobs.pop(job.id), self._jobs.forget(job)))

    def _fetch(self, digest: bytes, max_size: int) -> bytes:
        payload = self._source.fetch(digest, max_size)
        self._fetched.add(digest)
        return payload

    def _gone(self, payloads: dict[bytes, int]) -> set[bytes]:
        """Those that the store did not have. Each is fetched once, which checks its digest."""
        for digest, size in payloads.items():
            if digest not in self._fetched:
                with suppress(PayloadMissing):
                    self._fetch(digest, size)
        fetched, self._fetched = self._fetched, set()
        return payloads.keys() - fetched
