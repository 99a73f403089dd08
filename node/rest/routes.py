"""The /v1 routes. Each answers from the index, and so never waits for the chain."""

from collections.abc import Callable, Collection
from itertools import islice
from typing import Annotated, Generic, Literal, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response

from ..ledger import state
from ..views.explanations import Explanation, ExplanationDetail, explanation_detail, explanation_view
from ..views.federation import Federation, Member, federation_view, member_view
from ..views.fields import View
from ..views.rounds import Round, RoundDetail, round_detail, round_view
from ..views.runs import Run, run_view
from ..views.status import Status, status_view
from .errors import documented
from .index import Index
from .spreadsheet import updates_csv

MAX_PAGE = 200

Item = TypeVar("Item")
Entry = TypeVar("Entry")
Reference = Annotated[
    str, Path(pattern="^(current|[0-9]{1,10})$", description="A number, or `current` for the latest.")
]
# Adds to a job's explanation what only a member's key opens.
Reveal = Callable[[state.Run, state.Job, ExplanationDetail], ExplanationDetail]


class Page(View, Generic[Item]):
    items: list[Item]
    total: int
    next_offset: int | None
    """Null on the last page."""


class Paging:
    def __init__(
        self,
        offset: Annotated[int, Query(ge=0, le=2**32)] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50,
        order: Literal["oldest", "newest"] = "oldest",
    ) -> None:
        self.offset, self.end, self.order = offset, offset + limit, order

    def page(self, entries: Collection[Entry], view: Callable[[Entry], Item]) -> Page[Item]:
        ordered = entries if self.order == "oldest" else reversed(list(entries))
        return Page(
            items=[view(entry) for entry in islice(ordered, self.offset, self.end)],
            total=len(entries),
            next_offset=self.end if self.end < len(entries) else None,
        )


Paged = Annotated[Paging, Depends()]


def find(entries: dict[int, Entry], reference: str, kind: str) -> Entry:
    if not entries:
        raise HTTPException(404, f"There is no {kind} yet. /v1/status says what is awaited.")
    first, last = next(iter(entries)), next(reversed(entries))
    number = last if reference == "current" else int(reference)
    if number not in entries:
        raise HTTPException(
            404, f"There is no {kind} {number}. Name one from {first} to {last}, or `current`."
        )
    return entries[number]


def ledger_routes(index: Index, reveal: Reveal | None) -> APIRouter:
    """These run on worker threads, so that a long page holds up neither /v1/status nor the streams."""
    router = APIRouter(responses=documented(400, 404))

    @router.get("/federation")
    def get_federation() -> Federation:
        with index.lock:
            return federation_view(index.invite, index.ledger, index.state.block)

    @router.get("/members")
    def list_members(paging: Paged) -> Page[Member]:
        with index.lock:
            return paging.page(index.ledger.members.values(), lambda each: member_view(index.ledger, each))

    @router.get("/runs")
    def list_runs(paging: Paged) -> Page[Run]:
        with index.lock:
            return paging.page(index.ledger.runs.values(), run_view)

    @router.get("/runs/{run}")
    def get_run(run: Reference) -> Run:
        with index.lock:
            return run_view(find(index.ledger.runs, run, "run"))

    @router.get("/runs/{run}/status")
    def get_run_status(run: Reference) -> Status:
        with index.lock:
            return status_view(find(index.ledger.runs, run, "run"), index.now())

    @router.get("/runs/{run}/rounds")
    def list_rounds(run: Reference, paging: Paged) -> Page[Round]:
        with index.lock:
            found, now = find(index.ledger.runs, run, "run"), index.now()
            return paging.page(
                found.rounds.values(),
                lambda each: round_view(found, each, now, index.gas(found.id, each.number)),
            )

    @router.get("/runs/{run}/rounds/{round}")
    def get_round(run: Reference, round: Reference) -> RoundDetail:
        with index.lock:
            found = find(index.ledger.runs, run, "run")
            current = find(found.rounds, round, "round")
            return round_detail(found, current, index.now(), index.gas(found.id, current.number))

    @router.get(
        "/runs/{run}/updates.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
    )
    def get_updates_as_csv(run: Reference) -> Response:
        """One line for each round and trainer."""
        with index.lock:
            found = find(index.ledger.runs, run, "run")
        text = updates_csv(found, index.lock)
        disposition = f'attachment; filename="run-{found.id}-updates.csv"'
        return Response(text, media_type="text/csv", headers={"Content-Disposition": disposition})

    @router.get("/runs/{run}/explanations")
    def list_explanations(run: Reference, paging: Paged) -> Page[Explanation]:
        with index.lock:
            found = find(index.ledger.runs, run, "run")
            return paging.page(found.jobs.values(), lambda job: explanation_view(found, job))

    @router.get("/runs/{run}/explanations/{id}", responses=documented(503))
    def get_explanation(run: Reference, id: Reference) -> ExplanationDetail:
        with index.lock:
            found = find(index.ledger.runs, run, "run")
            job = find(found.jobs, id, "explanation")
            public = explanation_detail(found, job)
        return reveal(found, job, public) if reveal else public

    return router
