"""Only the page that was opened from the printed link may talk to the server."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

MAX_BODY_BYTES = 20_000_000
# The drawing library compiles its shaders with eval.
POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; img-src 'self' data: "
    "blob:; worker-src blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
HEADERS = {"Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
Handler = Callable[[Request], Awaitable[Response]]


def guard(token: str, port: int) -> Callable[[Request, Handler], Awaitable[Response]]:
    """The token is part of every path. A cookie would also be sent to other programs on this computer."""
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def check(request: Request, call_next: Handler) -> Response:
        host, given = request.headers.get("host"), request.scope["path"].lstrip("/").partition("/")[0]
        is_own_page = host in hosts and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        if not (is_own_page and secrets.compare_digest(given.encode(errors="replace"), token.encode())):
            return PlainTextResponse("Open the link that acinus review printed.", 403)
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES or "transfer-encoding" in request.headers:
            return PlainTextResponse("That is too large.", 413)
        response = await call_next(request)
        response.headers.update(HEADERS)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return check
