"""All that `fedseal status` shows."""

from ..ledger import state
from ..rest.index import Index
from ..site.gas import rounds_of_gas
from .federation import Federation, federation_view
from .fields import View
from .rounds import Round, round_view
from .runs import Run, run_view
from .status import Status, status_view


class Gas(View):
    site: str
    rounds: int
    """How many the site's balance pays for, at today's price."""


class Report(Status):
    federation: Federation
    details: Run | None
    history: list[Round]
    """The latest rounds, oldest first."""
    gas: Gas | None
    """Only in the folder of a site that pays for a run in progress."""


class Reporter:
    def __init__(self, index: Index, run: str, rounds: int, site: str | None) -> None:
        self._index, self._run, self._rounds, self._site = index, run, rounds, site

    def report(self) -> Report:
        index = self._index
        index.refresh()
        ledger, now = index.ledger, index.now()
        run = ledger.run(self._run) if ledger.runs or self._run != "current" else None
        recent = list(run.rounds.values())[-self._rounds :] if run else []
        return Report(
            **dict(status_view(run, now)),
            federation=federation_view(index.invite, ledger, index.state.block),
            details=run and run_view(run),
            history=[round_view(run, each, now, index.gas(run.id, each.number)) for each in recent if run],
            gas=run and self._gas(run),
        )

    def _gas(self, run: state.Run) -> Gas | None:
        """The site is found by its name, which needs no password."""
        member = next((each for each in run.members.values() if each.name == self._site), None)
        if member is None or run.ending is not None:
            return None
        rounds = rounds_of_gas(self._index.link, run, member.account)
        return None if rounds is None else Gas(site=member.name, rounds=rounds)
