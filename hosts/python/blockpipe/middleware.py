"""Marks each request of a web application as a frame, for `blockpipe report FILE --slowest 5`.

Without a session they cost two calls that do nothing.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any

from blockpipe._native import frame_begin, frame_end


class ASGIMiddleware:
    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self.app = app

    async def __call__(self, scope: Mapping[str, Any], receive: object, send: object) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        frame_begin(f"{scope['method']} {scope['path']}")
        try:
            await self.app(scope, receive, send)
        finally:
            frame_end()


class _StreamedBody:
    """A request lasts until the server closes its body."""

    def __init__(self, body: Iterable[bytes]) -> None:
        self.body = body

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.body)

    def close(self) -> None:
        try:
            if hasattr(self.body, "close"):
                self.body.close()
        finally:
            frame_end()


def _is_ready(body: Iterable[bytes], environ: Mapping[str, Any]) -> bool:
    """Servers send these in ways of their own, which a wrapper would hide."""
    files = environ.get("wsgi.file_wrapper")
    return isinstance(body, list | tuple) or (isinstance(files, type) and isinstance(body, files))


class WSGIMiddleware:
    def __init__(self, app: Callable[..., Iterable[bytes]]) -> None:
        self.app = app

    def __call__(self, environ: Mapping[str, Any], start_response: object) -> Iterable[bytes]:
        path = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
        # WSGI hands over the path's bytes as Latin-1.
        path = path.encode("latin-1", "replace").decode("utf-8", "replace")
        frame_begin(f"{environ['REQUEST_METHOD']} {path}")
        try:
            body = self.app(environ, start_response)
        except BaseException:
            frame_end()
            raise
        if not _is_ready(body, environ):
            return _StreamedBody(body)
        frame_end()
        return body
