"""Tells a node's log how its runs go, and what it is waiting for. It says each thing once."""

from ..contracts.types import Phase
from .ledger.state import Ledger, Round, Run
from .roles.seat import log


class Narrator:
    def __init__(self, account: str) -> None:
        self._account = account
        # By run, with None for the federation.
        self._said: dict[int | None, str] = {}
        self._last_ended: dict[int, int] = {}

    def narrate(self, ledger: Ledger, approved: set[bytes], now: int) -> None:
        mine = [run for run in ledger.runs.values() if run.seats(self._account)]
        # Runs that ended before this node started are no news.
        for run in (run for run in mine if run.ending is None or run.id in self._said):
            self._report_round(run)
            self._say(run.id, _standstill(run, run.hash in approved, now))
        self._say(None, "" if any(run.ending is None for run in mine) else self._idleness(ledger))

    def _report_round(self, run: Run) -> None:
        ended = next((each for each in reversed(run.rounds.values()) if each.outcome is not None), None)
        if ended and ended.outcome is not None and self._last_ended.get(run.id) != ended.number:
            self._last_ended[run.id] = ended.number
            facts = ended.number, ended.outcome.label, (ended.model or ended.base_model).hex()[:12]
            log.info("Round %d ended: %s, model %s", *facts, extra={"run": run.id})

    def _idleness(self, ledger: Ledger) -> str:
        if self._account in ledger.members:
            return f"Waiting for a run with {self._account} on its roster."
        return f"{self._account} is not a member. Waiting for the admin to add this site's card."

    def _say(self, run: int | None, text: str) -> None:
        if text and text != self._said.get(run):
            log.info("%s", text, extra={"run": run})
        self._said[run] = text


def _standstill(run: Run, is_approved: bool, now: int) -> str:
    if run.ending is not None:
        return f"Run {run.id} has ended: {run.ending.label}."
    if not is_approved:
        return f"Run {run.id} awaits this site's consent: see `fedseal approve {run.id}`."
    if run.phase is Phase.WAITING and run.paused:
        return f"Run {run.id} is paused."
    if run.phase is Phase.WAITING or run.latest is None:
        names = run.absent
    else:
        names = _overdue_validators(run, run.latest, now)
    return f"Run {run.id} is waiting for {', '.join(names)}." if names else ""


def _overdue_validators(run: Run, current: Round, now: int) -> list[str]:
    """No deadline ends a step that lacks the threshold, so the log must name who holds it up."""
    since = current.opened_at or current.closed_at
    if since is None or now <= since + run.settings.grace_seconds:
        return []
    steps = [current.checks] if current.phase is Phase.CHECK else [current.key_shares, current.votes]
    for answers in steps:
        if len(answers) < run.terms.threshold:
            return run.validator_names(set(range(len(run.roster.validators))) - answers.keys())
    return []
