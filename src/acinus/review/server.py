"""The app, and serving it on this computer alone."""

import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from acinus.errors import AcinusError
from acinus.review import correcting, rating, running, viewing
from acinus.review.guard import guard
from acinus.review.session import Session
from acinus.review.workspace import Workspace

STATIC = Path(__file__).parent / "static"


def make_app(folder: Path | None, token: str, port: int) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    is_results = folder is not None and (folder / "run.json").exists()
    app.state.session = (
        Session(workspace=Workspace(folder)) if folder and is_results else Session(output=folder and folder.absolute())
    )
    app.middleware("http")(guard(token, port))

    @app.exception_handler(AcinusError)
    def explain(request: Request, error: AcinusError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    for routes in (running, viewing, correcting, rating):
        app.include_router(routes.router, prefix=f"/{token}/api")
    app.mount(f"/{token}", StaticFiles(directory=STATIC, html=True))
    return app


def serve(folder: Path | None, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. Port 0 is any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise AcinusError(f"Port {port} cannot be used ({error}). Leave out --port.") from error
    # Without this, each small reply waits some 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    app = make_app(folder, token, port)
    config = uvicorn.Config(app, log_level="warning")
    config.load()
    announce(f"http://127.0.0.1:{port}/{token}/")
    uvicorn.Server(config).run([listener])
