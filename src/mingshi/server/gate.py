"""What stands between a request and the model: the API key, and the limits on size, time and load."""

import asyncio
import hmac
from typing import Self

from starlette.requests import Request

from mingshi.server.messages import Refusal

BODY_SECONDS = 60
_LONG_PER_THREAD = 16


class Gate:
    """Short and long requests are counted apart, so that a flood of long ones leaves room for the short."""

    def __init__(
        self, api_key: str | None, max_body: int, max_waiting: int, short_bytes: int, long_threads: int
    ) -> None:
        self._key = None if api_key is None else api_key.encode(errors="surrogateescape")
        self.max_body, self.short_bytes = max_body, short_bytes
        self.limits = {"short": max_waiting, "long": min(max_waiting, _LONG_PER_THREAD * long_threads)}
        self.inside = {"short": 0, "long": 0}

    def check_key(self, request: Request) -> None:
        if self._key is None:
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = token.strip() if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")
        if not hmac.compare_digest(given.encode("latin-1"), self._key):
            message = "The API key is missing or wrong. Send the header Authorization: Bearer KEY."
            raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})


class Visit:
    """One request's place in a lane, from its first byte to its answer."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._lane: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._lane is not None:
            self._gate.inside[self._lane] -= 1
            self._lane = None

    async def read_body(self, request: Request) -> bytes:
        """An oversized body is refused by its header if it has one, and otherwise as soon as it shows."""
        declared = request.headers.get("content-length", "")
        declared_size = int(declared) if declared.isdecimal() else 0
        self._make_room(declared_size)
        parts, size, more = [], 0, True
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while more:
                    message = await request.receive()
                    if message["type"] != "http.request":
                        raise Refusal(400, "The connection closed before the body's end.")
                    parts.append(message.get("body", b""))
                    size, more = size + len(parts[-1]), message.get("more_body", False)
                    if size > declared_size:
                        self._make_room(size)
        except TimeoutError:
            raise Refusal(
                408, f"The body took over {BODY_SECONDS} s to arrive.", {"Connection": "close"}
            ) from None
        return b"".join(parts)

    def _make_room(self, size: int) -> None:
        gate = self._gate
        if size > gate.max_body:
            raise Refusal(
                413, f"The body is over {gate.max_body:,} bytes. Send it in parts, or raise --max-body."
            )
        if (lane := "long" if size > gate.short_bytes else "short") != self._lane:
            if gate.inside[lane] >= gate.limits[lane]:
                raise Refusal(503, "The server is overloaded. Try again soon.", {"Retry-After": "1"})
            self.__exit__()
            gate.inside[lane] += 1
            self._lane = lane
