"""The editor's web server. It answers this machine alone, and only whoever has its token."""

import socket
from collections.abc import Callable
from secrets import compare_digest, token_urlsafe
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from msta3d.editor.session import Session
from msta3d.structures.errors import InputError, one_line

_HOST = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Server:
    """Serves one session. It listens from the start, and answers while it runs.

    Args:
        session: The open result.
        port: 0 takes a free one.

    Attributes:
        address: The page's, with the token.
        invitation: An address that leads there once. A browser is started with it, since other
            users of the machine can read a program's arguments.
    """

    def __init__(self, session: Session, port: int = 0) -> None:
        self._session, self._socket = session, socket.create_server((_HOST, port))
        port = self._socket.getsockname()[1]
        self._hosts = [f"{name}:{port}" for name in (_HOST, "localhost")]
        self._token, self._once = token_urlsafe(24), [token_urlsafe(24)]
        self.address, self.invitation = (
            f"http://{self._hosts[0]}/?token={token}" for token in (self._token, *self._once)
        )
        routes = [
            Route("/", self._page),
            Route("/state", self._answering(session.state), methods=["POST"]),
            Route("/act", self._answering(session.act), methods=["POST"]),
            Route("/save", self._answering(self._save), methods=["POST"]),
        ]
        self._app = Starlette(routes=routes)
        settings: dict = dict(interface="asgi3", lifespan="off", ws="none", proxy_headers=False)
        self.uvicorn = uvicorn.Server(uvicorn.Config(self._guard, log_level="error", **settings))

    def run(self) -> None:
        """Answer until the process is interrupted."""
        with self._socket:
            self.uvicorn.run([self._socket])

    async def _guard(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        host, token = request.headers.get("host"), request.query_params.get("token", "").encode()
        home = f"http://{host}"
        # A browser states the origin of all but a plain GET.
        origin = request.headers.get("origin", home if request.method == "GET" else None)
        app: Any = Response("Open the address that `msta3d edit` printed.", 403, _HEADERS)
        if host in self._hosts and origin == home:
            if compare_digest(token, self._token.encode()):
                app = self._app
            elif any(compare_digest(token, once.encode()) for once in self._once):
                app, self._once = RedirectResponse(self.address, 303, _HEADERS), []
        await app(scope, receive, send)

    def _page(self, _: Request) -> Response:
        return StreamingResponse(self._session.page(), 200, _HEADERS, "text/html")

    def _save(self) -> dict:
        return dict(told=self._session.save() or "There is nothing new to save")

    def _answering(self, function: Callable[..., dict]) -> Callable:
        """Return an endpoint that calls `function` with the values of a JSON object."""

        async def endpoint(request: Request) -> Response:
            try:
                answer, status = await run_in_threadpool(function, **await request.json()), 200
            except (InputError, OSError) as error:  # The user is told, and goes on.
                answer, status = dict(error=one_line(error)), 200
            except (LookupError, TypeError, ValueError) as error:
                answer, status = dict(error=one_line(error)), 400
            return JSONResponse(answer, status, _HEADERS)

        return endpoint
