"""The routes."""

import base64
import hashlib
import logging
import re
import time
import traceback
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from mingshi.errors import SettingError
from mingshi.server import messages
from mingshi.server.gate import Gate, Visit
from mingshi.server.lanes import Lanes
from mingshi.server.messages import AllTagged, Health, Many, One, Question, Refusal, Tagged, described
from mingshi.server.metrics import Metrics
from mingshi.tagging import Tagger

_JSON = "application/json"
_log = logging.getLogger("mingshi.server")


class _DirectRoute(APIRoute):
    """Hands the request straight to its function. Solving its dependencies would cost more than tagging."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.app = self._call

    async def _call(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)


class _Service:
    def __init__(self, tagger: Tagger, api_key: str | None, max_body: int, max_waiting: int) -> None:
        self._lanes = lanes = Lanes(tagger)
        self._gate = Gate(api_key, max_body, max_waiting, lanes.short_bytes, lanes.long_threads)
        self._metrics = Metrics(self._gate)
        self._health = msgspec.json.encode(Health("ok", api_key is not None))
        self._page = (Path(__file__).parent / "page.html").read_text("utf-8")

    async def tag(self, request: Request) -> Response:
        """Find the entities in one text."""
        return await self._answer(request, One)

    async def batch(self, request: Request) -> Response:
        """Find the entities in many texts."""
        return await self._answer(request, Many)

    async def health(self, request: Request) -> Response:
        """Answers only once the model is loaded and warm."""
        return Response(self._health, media_type=_JSON)

    async def metrics(self, request: Request) -> Response:
        try:
            self._gate.check_key(request)
        except Refusal as refusal:
            return _refused(refusal)
        return PlainTextResponse(self._metrics.page(), media_type="text/plain; version=0.0.4")

    async def page(self, request: Request) -> Response:
        return HTMLResponse(self._page, headers={"Content-Security-Policy": _policy(self._page)})

    async def _answer(self, request: Request, kind: type[Question]) -> Response:
        started = time.perf_counter()
        try:
            self._gate.check_key(request)
            with Visit(self._gate) as visit:
                body = await visit.read_body(request)
                answer = await self._lanes.answer(messages.parse(body, kind), len(body))
        except Exception as error:
            refusal = error if isinstance(error, Refusal) else _logged(error)
            self._metrics.refused(refusal.status)
            return _refused(refusal)
        self._metrics.answered(len(body), time.perf_counter() - started)
        return Response(answer, media_type=_JSON)


def create_app(
    tagger: Tagger, *, api_key: str | None = None, max_body: int = 4 << 20, max_waiting: int = 1024
) -> FastAPI:
    """The ASGI application of `mingshi serve`. It returns once the model is warm."""
    if api_key is not None and not re.fullmatch("[!-~]+", api_key):
        raise SettingError("the API key is empty, or has spaces or characters outside ASCII. Choose another.")
    service = _Service(tagger, api_key, max_body, max_waiting)
    # FastAPI's documentation pages load scripts from another host, and its telemetry can export requests.
    app = FastAPI(
        title="mingshi",
        version=version("mingshi"),
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.router.route_class = _DirectRoute
    plain: dict[str, Any] = {
        "response_class": Response,
        "generate_unique_id_function": lambda route: route.name,
    }
    app.post("/tag", **plain, **described(Tagged, One))(service.tag)
    app.post("/batch", **plain, **described(AllTagged, Many))(service.batch)
    app.get("/health", **plain, **described(Health))(service.health)
    app.get("/metrics", include_in_schema=False)(service.metrics)
    app.get("/", include_in_schema=False)(service.page)
    description = app.openapi()
    description["components"] = {"schemas": messages.schemas()}
    if api_key is not None:
        description["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path in ("/tag", "/batch"):
            description["paths"][path]["post"]["security"] = [{"key": []}]
    return app


def _refused(refusal: Refusal) -> Response:
    return JSONResponse({"detail": refusal.message}, refusal.status, refusal.headers)


def _logged(error: Exception) -> Refusal:
    """Log where a fault happened, but not its message, which may quote a user's text."""
    _log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "The server failed on this request. Its log says where.")


def _policy(page: str) -> str:
    """The browser may run the page's own script and style, talk to this server, and do nothing else."""
    allowed = [
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
        for tag, content in re.findall(r"(?s)<(script|style)>(.*?)</\1>", page)
    ]
    return "; ".join(
        ["default-src 'none'", *allowed, "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"]
    )
