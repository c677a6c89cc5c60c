"""The server's process: its socket, its start and its end."""

import gc
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from mingshi.errors import MingshiError

_SHUTDOWN_SECONDS = 30
_BACKLOG = 2048


def serve(
    app: FastAPI, host: str = "127.0.0.1", port: int = 8000, ready: Callable[[str], None] = print
) -> None:
    """Serve until SIGINT or SIGTERM, then answer the requests in hand and return. `ready` hears the URL."""
    # An access log would show query strings, where a client may have put text.
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        ws="none",
        backlog=_BACKLOG,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    with _listen(host, port) as listener:
        # Uvicorn raises the signal again when it is done. With its handler in place, the exit status is 0.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        sys.setswitchinterval(0.0005)  # How long a long document's thread may keep the event loop waiting.
        gc.freeze()  # Numba's many objects would otherwise be searched at each full collection.
        address, port = listener.getsockname()[:2]
        ready(f"http://{f'[{address}]' if ':' in address else address}:{port}")
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # An unset shell variable must not open the server to the network.
        raise MingshiError("--host is empty. Give an address, such as 127.0.0.1, or 0.0.0.0 for every one.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise MingshiError(
            f"cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Its connections inherit this.
    return listener
