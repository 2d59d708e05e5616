"""Turn a request away before it costs anything: if the queue is full, or it is large or slow."""

import asyncio
from collections import Counter

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as Event

from toushi.messages import Message
from toushi.server.refusals import refuse
from toushi.server.requests import LIMITS

DOCUMENT_ROUTES = ("/document/segments", "/document/translation", "/translate_file")


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.inside = Counter[str]()  # by the names of their limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        request = Request(scope)
        queues = _list_queues(request)
        for name, limit in queues.items():
            if self.inside[name] >= limit:
                cause = Message(
                    "queue-full",
                    "The queue of {limit} requests is full. Try again in a moment.",
                    limit=limit,
                )
                return await refuse(request, cause, 429, {"Retry-After": "1"})(scope, receive, send)
        self.inside.update(queues.keys())
        try:
            await self._admit(scope, receive, send)
        finally:
            self.inside.subtract(queues.keys())

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        max_bytes = LIMITS.document_bytes if _is_large_document(request) else LIMITS.body_bytes
        try:
            async with asyncio.timeout(LIMITS.body_seconds):  # a stalled client holds a place
                events = await _receive_body(request, receive, max_bytes)
        except TimeoutError:
            cause = Message(
                "body-too-slow", "The body took over {limit} s.", limit=LIMITS.body_seconds
            )
            return await refuse(request, cause, 408)(scope, receive, send)
        if events is None:
            cause = Message("body-too-large", "The body is over {limit:,} bytes.", limit=max_bytes)
            return await refuse(request, cause, 413)(scope, receive, send)

        async def replay() -> Event:
            return events.pop(0) if events else await receive()

        await self.app(scope, replay, send)


def _list_queues(request: Request) -> dict[str, int]:
    """Return the length of each queue in which the request takes a place."""
    queues = {"all": LIMITS.queue}
    if _is_large_document(request):
        queues["large"] = LIMITS.large_bodies
    if request.scope["path"] == "/translate_file":
        queues["files"] = LIMITS.files_to_translate
    return queues


def _is_large_document(request: Request) -> bool:
    return request.scope["path"] in DOCUMENT_ROUTES and _stated_size(request) > LIMITS.body_bytes


def _stated_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


async def _receive_body(request: Request, receive: Receive, max_bytes: int) -> list[Event] | None:
    """Return the events that hold the body, or None as soon as it is known to be too large."""
    if _stated_size(request) > max_bytes:
        return None
    events = []
    size = 0
    while True:
        event = await receive()
        events.append(event)
        size += len(event.get("body", b""))
        if size > max_bytes:
            return None
        if not event.get("more_body"):
            return events
