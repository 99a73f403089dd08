"""The application: the ledger's routes, and those about this moment and this server."""

from collections.abc import Iterator
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Header, HTTPException, Response
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import Metric

from ..dashboard import __file__ as dashboard
from ..views.status import Status, status_view
from .errors import answer_errors, documented
from .feed import ID_PATTERN
from .keeper import Health, Keeper
from .metrics import LedgerMetrics, chain_metrics, gauge, registry_of
from .routes import Reveal, ledger_routes
from .stream import MAX_STREAMS, Streams

STATIC = Path(dashboard).with_name("static")


def create_app(keeper: Keeper, streams: Streams, reveal: Reveal | None) -> FastAPI:
    index = keeper.index
    app = FastAPI(
        title="fedseal",
        summary="A read-only view of one federation.",
        version=version("fedseal"),
        responses=documented(401, 421),
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    answer_errors(app)

    @lru_cache(maxsize=1)
    def status_json(_last_event: str, now: int) -> str:
        with index.lock:
            return status_view(index.ledger.run() if index.ledger.runs else None, now).model_dump_json()

    @app.get("/v1/status", response_model=Status)
    async def get_status() -> Response:
        """The current round: its phase, its deadline, who has submitted and who is awaited."""
        body = status_json(index.state.feed.last_id, index.now())
        return Response(body, media_type="application/json")

    @app.get("/health", responses=documented(503))
    async def get_health() -> Health:
        """Fails while the chain is down or the index lags. Other routes then answer as of before."""
        health = keeper.health()
        if health.problem:
            raise HTTPException(503, health.problem)
        return health

    @app.get("/v1/events", response_class=Response, responses=_of("text/event-stream") | documented(400, 429))
    async def stream_events(
        last_event_id: Annotated[str | None, Header(pattern=ID_PATTERN)] = None,
    ) -> Response:
        """The contracts' events from now, or after `Last-Event-ID`. A `reset` says that some were lost."""
        if streams.open >= MAX_STREAMS:
            raise HTTPException(429, f"{MAX_STREAMS} streams are open. Close one, or poll /v1/status.")
        return StreamingResponse(
            streams.follow(last_event_id), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
        )

    def read_metrics() -> Iterator[Metric]:
        health = keeper.health()
        yield from chain_metrics(health.healthy, health.block)
        yield gauge("index_age_seconds", "Since the index last caught up.", health.seconds_since_refresh)
        yield gauge("event_streams", "Open event streams.", streams.open)
        yield from ledger_metrics.read(index.ledger)

    ledger_metrics, registry = LedgerMetrics(), registry_of(read_metrics)

    @app.get("/metrics", response_class=Response, responses=_of("text/plain"))
    def get_metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def get_dashboard() -> Response:
        return FileResponse(STATIC / "index.html")

    app.include_router(ledger_routes(index, reveal), prefix="/v1")
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def _of(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {}}}}
