"""Serve the notebook to one person. The exercises run code, so the address is a secret.

The secret is in the path and not in a cookie, since a browser sends a cookie to every port of
a host, another user's included.
"""

import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from conjucheck.errors import InputError

type Message = MutableMapping[str, Any]
type Send = Callable[[Message], Awaitable[None]]
type Receive = Callable[[], Awaitable[Message]]
type App = Callable[[Message, Receive, Send], Awaitable[None]]

_HOST = "127.0.0.1"
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'",
    ),
    (b"referrer-policy", b"same-origin"),
]


def run(notebook: Path, port: int | None, browser: bool) -> None:
    if port is not None and not 0 <= port <= 65535:
        raise InputError(f"port: expected 0 to 65535, got {port}")
    if find_spec("marimo") is None:
        raise InputError(
            'the live lesson needs marimo: in the checkout, run pip install ".[lesson]" or '
            "uv sync --extra lesson. The handout, lesson --export FILE, needs nothing more."
        )
    try:
        listener = socket.create_server((_HOST, port or 0))
    except OSError as error:
        raise InputError(f"port: cannot listen on {port}: {error.strerror}") from error

    with listener, tempfile.TemporaryDirectory() as private, suppress(KeyboardInterrupt):
        import uvicorn

        origin = f"http://{_HOST}:{listener.getsockname()[1]}"
        root = f"/{secrets.token_urlsafe(24)}"
        app = _guarded(_notebook_app(notebook, root), root)
        config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
        print(f"The lesson is at {origin}{root}/", flush=True)
        print("Whoever has that address can run code as you. Ctrl-C stops it.", flush=True)
        if browser:
            # Other users can read a command line, so the browser is sent by way of a private file.
            door = Path(private, "lesson.html")
            door.write_text(f'<meta http-equiv="refresh" content="0; url={origin}{root}/">')
            threading.Thread(target=webbrowser.open, args=[door.as_uri()], daemon=True).start()
        uvicorn.Server(config).run(sockets=[listener])


def _notebook_app(notebook: Path, root: str) -> App:
    """marimo's app at `root`, made to close its sessions: an open one keeps Python from exiting."""
    import marimo

    mounted = []

    def remember(app: Any) -> Any:
        mounted.append(app)
        return app

    builder = marimo.create_asgi_app(quiet=True)
    outer = builder.with_app(path=root, root=str(notebook), middleware=[remember]).build()

    async def app(scope: Message, receive: Receive, send: Send) -> None:
        async def receive_and_close() -> Message:
            message = await receive()
            if message["type"] == "lifespan.shutdown":  # Starlette hides it from a mounted app
                await mounted[0].state.session_manager.shutdown()
            return message

        await outer(scope, receive_and_close, send)

    return app


def _guarded(app: App, root: str) -> App:
    """Admit only requests under `root` that no other site made, and forbid outside loads."""

    async def gate(scope: Message, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), *_HEADERS]
            await send(message)

        if scope["type"] == "lifespan" or _admitted(scope, root):
            await app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            plain = [(b"content-type", b"text/plain")]
            await send({"type": "http.response.start", "status": 403, "headers": plain})
            body = b"Open the whole address that conjucheck lesson printed."
            await send({"type": "http.response.body", "body": body})

    return gate


def _admitted(scope: Message, root: str) -> bool:
    headers = dict(scope["headers"])
    own = b"http://" + headers.get(b"host", b"")
    knows_secret = secrets.compare_digest(scope["raw_path"][: len(root)], root.encode())
    return knows_secret and headers.get(b"origin", own) == own
