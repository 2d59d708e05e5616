"""Turn a request away before it costs anything: if the queue is full, or it is large or slow."""

import asyncio

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as Event

from toushi.messages import Message
from toushi.server.refusals import refuse
from toushi.server.requests import LIMITS


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.requests_inside = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if self.requests_inside >= LIMITS.queue:
            cause = Message(
                "queue-full",
                "The queue of {limit} requests is full. Try again in a moment.",
                limit=LIMITS.queue,
            )
            response = refuse(Request(scope), cause, 429, {"Retry-After": "1"})
            return await response(scope, receive, send)
        self.requests_inside += 1
        try:
            await self._admit(scope, receive, send)
        finally:
            self.requests_inside -= 1

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            async with asyncio.timeout(LIMITS.body_seconds):  # a stalled client holds a place
                events = await _receive_body(request, receive)
        except TimeoutError:
            cause = Message(
                "body-too-slow", "The body took over {limit} s.", limit=LIMITS.body_seconds
            )
            return await refuse(request, cause, 408)(scope, receive, send)
        if events is None:
            cause = Message(
                "body-too-large", "The body is over {limit:,} bytes.", limit=LIMITS.body_bytes
            )
            return await refuse(request, cause, 413)(scope, receive, send)

        async def replay() -> Event:
            return events.pop(0) if events else await receive()

        await self.app(scope, replay, send)


async def _receive_body(request: Request, receive: Receive) -> list[Event] | None:
    """Return the events that hold the body, or None as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > LIMITS.body_bytes:
        return None
    events = []
    size = 0
    while True:
        event = await receive()
        events.append(event)
        size += len(event.get("body", b""))
        if size > LIMITS.body_bytes:
            return None
        if not event.get("more_body"):
            return events
