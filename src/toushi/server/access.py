"""Keep the pages of other sites, which a user's browser runs, away from the server."""

import ipaddress
import re
from collections.abc import Collection, Iterable, Sequence

from fastapi import FastAPI, Request
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from toushi.console import shorten
from toushi.errors import InputError
from toushi.messages import Message
from toushi.server.errors import Refusal
from toushi.server.refusals import refuse

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?|null|\*")
# An IP address, or a name that only the local network can give: no site can have one of these.
_LOCAL_HOST = re.compile(r"(?:[0-9.]+|\[[0-9a-f:]+\]|[\w-]+(?:\.local)?)(?::[0-9]+)?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def restrict_access(app: FastAPI, hosts: Sequence[str], origins: Iterable[str]) -> None:
    """Refuse a `Host` that is not in `hosts`, and a foreign `Origin` that is not in `origins`."""
    allowed = {normalize_origin(origin) for origin in origins}
    # The middleware that is added last sees a request first.
    if allowed:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Retry-After"],
        )
    app.add_middleware(OriginCheck, allowed=allowed)
    # A site can point its own name at 127.0.0.1, and its pages then have the server's origin.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)


def require_trusted_page(request: Request, origins: Collection[str]) -> None:
    """Let a page change the server only if it is the server's own, or `origins` has its name.

    `*` and `null` name no site. And on 0.0.0.0 the server answers to any `Host`, so a site could
    point its name here, and pass for the server's own page.
    """
    origin = request.headers.get("origin")
    host = request.headers.get("host", "")
    is_own = origin == f"{request.scope['scheme']}://{host}" and _LOCAL_HOST.fullmatch(host)
    if origin is None or is_own or origin in {*origins} - {"*", "null"}:
        return
    cause = Message(
        "origin-may-not-correct",
        "A page of {origin} may not send corrections. "
        "If you trust it, start the server with --allow-origin and that origin.",
        origin=shorten(origin),
    )
    raise Refusal(403, cause)


def list_host_names(host: str, address: str) -> list[str]:
    """Return the names that a server answers to, if `host` has bound it to the IP `address`."""
    if not ipaddress.ip_address(address).is_loopback:
        return ["*"]  # other machines may know this one by any name
    return [*LOOPBACK_NAMES, format_host(host), format_host(address)]


def format_host(host: str) -> str:
    """Return the host as a URL has it: an IPv6 address stands in brackets."""
    return f"[{host}]" if ":" in host else host


def normalize_origin(typed: str) -> str:
    """Return the origin as a browser sends it."""
    origin = typed.lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise InputError(
            "not-an-origin",
            "--allow-origin {origin} is not an origin. Give a scheme, a host and any "
            "port, with no path, as in https://example.org or http://localhost:3000.",
            origin=shorten(typed),
        )
    scheme = origin.partition(":")[0]
    return origin.removesuffix(_DEFAULT_PORTS.get(scheme, ""))


class OriginCheck:
    """Refuses other origins. CORS alone hides the answer, but still lets the request run."""

    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self.app = app
        self.allowed = allowed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "*" in self.allowed:
            return await self.app(scope, receive, send)
        request = Request(scope)
        origin = request.headers.get("origin")
        own = f"{scope['scheme']}://{request.headers.get('host', '')}"
        if origin is None or origin == own or origin in self.allowed:
            return await self.app(scope, receive, send)
        cause = Message(
            "origin-not-allowed",
            "The origin {origin} is not allowed. "
            "If you trust it, start the server with --allow-origin and that origin.",
            origin=shorten(origin),
        )
        await refuse(request, cause, 403)(scope, receive, send)
