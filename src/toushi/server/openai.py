"""OpenAI's API for chat, which most chat programs and libraries can be pointed at."""

import json
import secrets
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from toushi.messages import Message
from toushi.models.outputs import Reply
from toushi.server.refusals import CLOSING, refuse
from toushi.server.requests import LIMITS, MAX_MESSAGES, check_conversation_length
from toushi.server.service import Service
from toushi.server.worker import Abandoned

Stop = Annotated[str, Field(min_length=1, max_length=100)]


class Query(BaseModel):
    """Other fields, such as `model` and `user`, are ignored."""

    messages: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    # To ignore these would be to give a wrong answer.
    n: Literal[1] | None = 1
    logprobs: Literal[False] | None = False
    tool_choice: Literal["auto", "none"] | None = None  # these allow an answer without `tools`
    response_format: dict[str, Literal["text"]] | None = None

    def options(self) -> dict[str, Any]:
        limit = self.max_completion_tokens or self.max_tokens or LIMITS.new_tokens
        return {
            "max_new_tokens": min(limit, LIMITS.new_tokens),
            "temperature": self.temperature,
            "top_p": self.top_p,
            "seed": secrets.randbits(32) if self.seed is None else self.seed % 2**32,
        }


class Completion:
    """One answer, up to the first of the client's `stop` texts."""

    def __init__(self, reply: Reply, stop: str | Sequence[str] | None, model: str) -> None:
        self.reply = reply
        self.model = model
        self.id = f"chatcmpl-{secrets.token_hex(12)}"
        self.was_stopped = False
        stops = [stop] if isinstance(stop, str) else stop
        self.parts = self._cut_at_stop(reply.parts, stops or [])

    def _cut_at_stop(self, parts: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
        """Yield the text before the first stop. Hold back any that may be the start of one."""
        reserve = max(map(len, stops), default=1) - 1
        held = ""
        for part in parts:
            held += part
            places = [held.index(stop) for stop in stops if stop in held]
            if places:
                held = held[: min(places)]
                self.was_stopped = True
                break
            safe = max(len(held) - reserve, 0)
            yield held[:safe]
            held = held[safe:]
        yield held

    def build_body(self, kind: str, *choices: dict[str, Any], **more: Any) -> dict[str, Any]:
        return {
            "id": self.id,
            "model": self.model,
            "object": kind,
            "created": int(time.time()),
            "choices": [{"index": 0, "finish_reason": None} | choice for choice in choices],
            **more,
        }

    def format_event(self, *choices: dict[str, Any], **more: Any) -> str:
        chunk = self.build_body("chat.completion.chunk", *choices, **more)
        return f"data: {json.dumps(chunk)}\n\n"

    def finish_reason(self) -> str:
        return "stop" if self.was_stopped or self.reply.has_ended else "length"

    def count_tokens(self) -> dict[str, int]:
        read = len(self.reply.prompt)
        written = len(self.reply.written)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def build_router(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"])
    name = service.run.path.resolve().name
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "toushi"}

    async def stream_events(
        completion: Completion, request: Request, with_usage: bool
    ) -> AsyncIterator[str]:
        yield completion.format_event({"delta": {"role": "assistant", "content": ""}})
        try:
            async with aclosing(service.write_in_turns(request, completion.parts)) as texts:
                async for part in texts:
                    yield completion.format_event({"delta": {"content": part}})
        except Abandoned:
            yield completion.format_event(error={"message": CLOSING})
            return
        yield completion.format_event({"delta": {}, "finish_reason": completion.finish_reason()})
        if with_usage:
            yield completion.format_event(usage=completion.count_tokens())
        yield "data: [DONE]\n\n"

    @router.get("/models")
    async def list_models() -> dict[str, Any]:
        return {"object": "list", "data": [model]}

    @router.get("/models/{model_id:path}")
    async def show_model(request: Request, model_id: str) -> JSONResponse:
        if model_id != name:
            cause = Message("only-model", "The only model here is {name}.", name=name)
            return refuse(request, cause, 404)
        return JSONResponse(model)

    @router.post("/chat/completions")
    async def complete(request: Request, query: Query) -> Any:
        check_conversation_length(query.messages)
        reply = await service.worker.run(
            lambda: service.predictor(query.options()).reply(query.messages)
        )
        completion = Completion(reply, query.stop, name)
        if query.stream:
            with_usage = bool((query.stream_options or {}).get("include_usage"))
            stream = stream_events(completion, request, with_usage)
            return StreamingResponse(stream, media_type="text/event-stream")
        text = "".join([part async for part in service.write_in_turns(request, completion.parts)])
        choice = {
            "message": {"role": "assistant", "content": text},
            "finish_reason": completion.finish_reason(),
        }
        return completion.build_body("chat.completion", choice, usage=completion.count_tokens())

    return router
