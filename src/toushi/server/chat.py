"""The conversation of the server's page. It goes on past the context, as `toushi chat` does."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from toushi.models.outputs import Reply, note_cut_off
from toushi.server.refusals import CLOSING
from toushi.server.requests import Conversation, add_option_fields, check_conversation_length
from toushi.server.service import Service
from toushi.server.wording import in_clients_language
from toushi.server.worker import Abandoned


def build_router(service: Service) -> APIRouter:
    router = APIRouter()
    body_type: Any = add_option_fields(Conversation, service.run.task_class)

    @router.post("/chat", response_class=StreamingResponse)
    async def chat(request: Request, body: body_type) -> StreamingResponse:
        """Lines of JSON: each has some `text`, and the last has `notices` and `forgotten`."""
        check_conversation_length(body.messages)
        reply = await service.worker.run(
            lambda: service.predictor(body.options()).reply(body.messages, forget=True)
        )
        lines = _stream_lines(service, request, reply)
        return StreamingResponse(lines, media_type="application/x-ndjson")

    return router


async def _stream_lines(service: Service, request: Request, reply: Reply) -> AsyncIterator[str]:
    try:
        async with aclosing(service.write_in_turns(request, reply.parts)) as parts:
            async for part in parts:
                yield _format_line(text=part)
    except Abandoned:
        yield _format_line(error=in_clients_language(request, CLOSING))
        return
    notices = [] if reply.has_ended else [note_cut_off(len(reply.written))]
    yield _format_line(
        notices=[in_clients_language(request, notice) for notice in notices],
        forgotten=reply.forgotten,
    )


def _format_line(**fields: Any) -> str:
    return json.dumps(fields) + "\n"
