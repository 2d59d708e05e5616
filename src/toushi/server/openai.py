"""OpenAI's API for chat, which most chat programs and libraries can be pointed at."""

import asyncio
import json
import secrets
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from toushi.api.run import Run
from toushi.errors import InputError
from toushi.models.outputs import Reply
from toushi.server.requests import LIMITS, Abandoned, refusal

InTheWorker = Callable[[Callable[[], Any]], Awaitable[Any]]
Stop = Annotated[str, Field(min_length=1, max_length=100)]
ANSWERS_AT_ONCE = 4  # they take turns at each token, and each holds a cache
MAX_CHARACTERS = LIMITS.inputs * LIMITS.characters


class Query(BaseModel):
    """Other fields, such as `model` and `user`, are ignored."""

    messages: list[dict[str, Any]] = Field(min_length=1, max_length=1000)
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
        self.reply, self.was_stopped = reply, False
        self.parts = self._until([stop] if isinstance(stop, str) else stop or [], reply.parts)
        self.about = {"id": f"chatcmpl-{secrets.token_hex(12)}", "model": model}

    def _until(self, stops: Sequence[str], parts: Iterable[str]) -> Iterator[str]:
        """Text that may be the beginning of a stop is held back."""
        held, reserve = "", max(map(len, stops), default=1) - 1
        for part in parts:
            held += part
            if places := [held.index(stop) for stop in stops if stop in held]:
                held, self.was_stopped = held[: min(places)], True
                break
            safe = max(len(held) - reserve, 0)
            yield held[:safe]
            held = held[safe:]
        yield held

    def body(self, kind: str, *choices: dict[str, Any], **more: Any) -> dict[str, Any]:
        listed = [{"index": 0, "finish_reason": None} | choice for choice in choices]
        return self.about | {"object": kind, "created": int(time.time()), "choices": listed} | more

    def ending(self) -> dict[str, str]:
        return {"finish_reason": "stop" if self.was_stopped or self.reply.has_ended else "length"}

    def usage(self) -> dict[str, int]:
        read, written = len(self.reply.prompt), len(self.reply.written)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def routes(run: Run, in_the_worker: InTheWorker) -> APIRouter:
    router, turns = APIRouter(prefix="/v1", tags=["OpenAI"]), asyncio.Semaphore(ANSWERS_AT_ONCE)
    name = run.path.resolve().name
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "toushi"}

    async def parts(completion: Completion, request: Request) -> AsyncGenerator[str, None]:
        async with turns:
            while not await request.is_disconnected():
                if (part := await in_the_worker(lambda: next(completion.parts, None))) is None:
                    return
                if part:
                    yield part

    async def events(completion: Completion, request: Request, usage: bool) -> AsyncIterator[str]:
        def event(*choices: dict[str, Any], **more: Any) -> str:
            chunk = completion.body("chat.completion.chunk", *choices, **more)
            return f"data: {json.dumps(chunk)}\n\n"

        yield event({"delta": {"role": "assistant", "content": ""}})
        try:
            async with aclosing(parts(completion, request)) as texts:
                async for part in texts:
                    yield event({"delta": {"content": part}})
        except Abandoned:
            yield event(error={"message": "The server is closing."})
            return
        yield event({"delta": {}, **completion.ending()})
        if usage:
            yield event(usage=completion.usage())
        yield "data: [DONE]\n\n"

    @router.get("/models")
    async def list_models() -> dict[str, Any]:
        return {"object": "list", "data": [model]}

    @router.get("/models/{model_id:path}")
    async def one_model(model_id: str) -> JSONResponse:
        if model_id != name:
            return refusal("/v1/models", f"The only model here is {name}.", 404)
        return JSONResponse(model)

    @router.post("/chat/completions")
    async def complete(request: Request, query: Query) -> Any:
        if sum(len(str(message)) for message in query.messages) > MAX_CHARACTERS:
            raise InputError(f"The messages have over {MAX_CHARACTERS:,} characters.")
        reply = await in_the_worker(lambda: run.reply(query.messages, **query.options()))
        completion = Completion(reply, query.stop, name)
        if query.stream:
            usage = bool((query.stream_options or {}).get("include_usage"))
            stream = events(completion, request, usage)
            return StreamingResponse(stream, media_type="text/event-stream")
        text = "".join([part async for part in parts(completion, request)])
        choice = {"message": {"role": "assistant", "content": text}, **completion.ending()}
        return completion.body("chat.completion", choice, usage=completion.usage())

    return router
