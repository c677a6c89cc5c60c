"""Tagging over HTTP."""

from mingshi.errors import needs_extra

with needs_extra("serve"):
    from mingshi.server.app import create_app
    from mingshi.server.running import serve

__all__ = ["create_app", "serve"]
