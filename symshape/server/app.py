"""Define the routes."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from ..workers.pool import Pool
from . import openapi
from .answering import Answering, BatchResponse
from .gate import Gate, Refusal, busy
from .metrics import Metrics
from .settings import Settings

_PLAYGROUND = Path(__file__).parent / "playground"
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-cache",  # or an upgrade would leave browsers with a mix of scripts
}


def create_app(pool: Pool, settings: Settings, metrics: Metrics) -> FastAPI:
    app = FastAPI(
        title="symshape",
        summary="Proofs and counterexamples about tensors whose sizes are symbols",
        version=version("symshape"),
        docs_url=None,  # these pages load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_such_route},
    )
    metrics.workers_ready.set_function(lambda: pool.ready)
    metrics.workers_busy.set_function(lambda: pool.busy)
    answering = Answering(pool, settings, metrics)
    assets = {path.name: path for path in _PLAYGROUND.iterdir()}
    app.add_middleware(Gate, settings=settings, metrics=metrics)

    @app.post("/v1/query", **openapi.QUERY)
    async def query(request: Request) -> Response:
        """Answer one query."""
        return await answering.query(request)

    @app.post("/v1/batch", **openapi.BATCH)
    async def batch() -> Response:
        """Answer JSON Lines: one answer a line, in order, each as soon as it is ready."""
        return BatchResponse(answering)

    @app.api_route("/healthz", methods=["HEAD"], include_in_schema=False)
    @app.get("/healthz", **openapi.HEALTH)
    async def health() -> dict[str, str]:
        """Whether a worker is running. It never waits for one."""
        if not pool.ready:
            raise busy("no worker is running")
        return {"status": "ok"}

    @app.get("/metrics", **openapi.METRICS)
    async def prometheus_metrics() -> Response:
        """Counts and latencies, in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    @app.api_route("/playground/{name}", methods=["GET", "HEAD"], include_in_schema=False)
    async def playground(request: Request) -> Response:
        if (asset := assets.get(request.path_params.get("name", "index.html"))) is None:
            raise HTTPException(404)
        return FileResponse(asset, headers=_PAGE_HEADERS)

    openapi.complete(app.openapi(), needs_token=settings.token is not None)
    return app


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    message = f"{error.detail.lower()}; POST a query to /v1/query, or JSON Lines to /v1/batch"
    return Refusal(error.status_code, message, error.headers).response
